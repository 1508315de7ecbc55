#include "core/gpu.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/stencil.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"
#include "stencil/taps.hpp"

namespace gridwright {
namespace detail::stencil {

template <class T>
stencil_runner<T> taps_runner(const stencil_problem<T>& problem, const tap_list<T>& taps) {
  if (problem.region.size() == 0) return [](const stencil_problem<T>&) {};
  if constexpr (has_cuda) {
    if (problem.where.is_gpu()) {
      if (auto shaped = shaped_taps_on_gpu(taps, problem.rank)) return shaped;
      return any_taps_on_gpu(problem.where, taps, problem.region);
    }
  }
  return taps_on_cpu(taps);
}

template stencil_runner<float> taps_runner(const stencil_problem<float>&, const tap_list<float>&);
template stencil_runner<double> taps_runner(const stencil_problem<double>&,
                                            const tap_list<double>&);

namespace {

/// Checked weights and options.
template <class T>
class correlation {
 public:
  correlation(const char* operation, const executor& where, int rank, view<const T> weights,
              const correlate_options& options)
      : operation_(operation), options_(options), rank_(rank) {
    constexpr index_t most_weights = 1 << 24;
    if (weights.rank() != rank || weights.size() == 0 || weights.size() > most_weights) {
      fail(operation, "weights has shape ", weights.shape(), ", expected the input's ", rank,
           " axes and 1 to ", most_weights, " values");
    }
    check_shape(operation, {"weights", weights}, weights.shape());
    check_axis_count(operation, "origin", options.origin, rank);
    for (int axis = 0; axis < rank; ++axis) {
      const int extent = static_cast<int>(weights.extent(axis));
      const int origin = options.origin[axis];
      if (origin < -(extent / 2) || origin > (extent - 1) / 2) {
        fail(operation, "origin is ", origin, " on axis ", axis, ", expected ", -(extent / 2),
             " to ", (extent - 1) / 2);
      }
      reach_.below[kernel_axis(axis, rank)] = extent / 2 + origin;
      reach_.above[kernel_axis(axis, rank)] = (extent - 1) / 2 - origin;
    }
    collect_taps(to_vector(
        locate(weights.data()).kind == residence::host ? executor::cpu(1) : where, weights));
    double gain = 0;
    for (const tap<T>& each : taps_) gain = std::max<double>(gain, std::abs(each.weight));
    check_no_side_underflows<T>(operation, options.boundary, options.spacing, rank, gain);
  }

  [[nodiscard]] stencil_call<T> call(const executor& where, const stencil_input<T>& input,
                                     std::span<const view<T>> output) const {
    return {operation_,
            where,
            rank_,
            reach_,
            {&input, 1},
            output,
            options_.boundary,
            options_.spacing,
            options_.memory_cap};
  }

  [[nodiscard]] const tap_list<T>& taps() const { return taps_; }

 private:
  void collect_taps(const std::vector<T>& weights) {
    auto weight = weights.begin();
    for (int z = -reach_.below[0]; z <= reach_.above[0]; ++z) {
      for (int y = -reach_.below[1]; y <= reach_.above[1]; ++y) {
        for (int x = -reach_.below[2]; x <= reach_.above[2]; ++x, ++weight) {
          if (*weight != 0) taps_.push_back({{z, y, x}, *weight});
        }
      }
    }
  }

  const char* operation_;
  correlate_options options_;
  int rank_;
  halo reach_{};
  tap_list<T> taps_;
};

template <class T>
void correlate_in_slabs(const executor& asked, view<const T> input, view<const T> weights,
                        view<T> output, const correlate_options& options) {
  const profile_range traced("correlate_streamed");
  const executor where = asked.is_automatic() ? executor::best() : asked;
  const correlation<T> stencil("correlate_streamed", where, input.rank(), weights, options);
  stencil_runner<T> run;
  stream_stencil<T>(stencil.call(where, {input}, {&output, 1}),
                    [&](const stencil_problem<T>& slab) {
                      if (!run) run = taps_runner(slab, stencil.taps());
                      run(slab);
                    });
}

}  // namespace
}  // namespace detail::stencil

template <class T>
struct correlate_plan<T>::state {
  state(const executor& asked, view<const T> like, view<const T> weights,
        const correlate_options& options)
      : stencil("correlate", asked, like.rank(), weights, options), extents(like.shape()) {
    const auto problem = detail::stencil::prepare_stencil(stencil.call(asked, {like}, {}));
    where = problem.where;
    run = detail::stencil::taps_runner(problem, stencil.taps());
  }

  detail::stencil::correlation<T> stencil;
  shape extents;
  executor where;
  detail::stencil::stencil_runner<T> run;
};

template <class T>
correlate_plan<T>::correlate_plan(const executor& where, view<const T> like, view<const T> weights,
                                  const correlate_options& options)
    : state_(std::make_shared<const state>(where, like, weights, options)) {}

template <class T>
void correlate_plan<T>::run(view<const T> input, view<T> output) const {
  const detail::profile_range traced("correlate");
  detail::check_shape("correlate", {"input", input}, state_->extents);
  state_->run(
      detail::stencil::prepare_stencil(state_->stencil.call(state_->where, {input}, {&output, 1})));
}

template class correlate_plan<float>;
template class correlate_plan<double>;

void correlate(const executor& where, view<const float> input, view<const float> weights,
               view<float> output, const correlate_options& options) {
  correlate_plan<float>(where, input, weights, options).run(input, output);
}

void correlate(const executor& where, view<const double> input, view<const double> weights,
               view<double> output, const correlate_options& options) {
  correlate_plan<double>(where, input, weights, options).run(input, output);
}

void correlate_streamed(const executor& where, view<const float> input, view<const float> weights,
                        view<float> output, const correlate_options& options) {
  detail::stencil::correlate_in_slabs(where, input, weights, output, options);
}

void correlate_streamed(const executor& where, view<const double> input, view<const double> weights,
                        view<double> output, const correlate_options& options) {
  detail::stencil::correlate_in_slabs(where, input, weights, output, options);
}

}  // namespace gridwright
