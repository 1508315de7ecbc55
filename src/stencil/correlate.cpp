#include <algorithm>

#include "core/gpu.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/stencil.hpp"
#include "stencil/parts.hpp"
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
      return [shaped = shaped_taps_on_gpu(taps, problem.rank),
              any = any_taps_on_gpu(problem.where, taps)](const stencil_problem<T>& each) {
        (shaped && suits_shaped_taps(each) ? shaped : any)(each);
      };
    }
  }
  return taps_on_cpu(taps);
}

template stencil_runner<float> taps_runner(const stencil_problem<float>&, const tap_list<float>&);
template stencil_runner<double> taps_runner(const stencil_problem<double>&,
                                            const tap_list<double>&);

/// Checked weights and options.
template <class T>
class correlation {
 public:
  correlation(const char* operation, const executor& where, const shape& extents,
              view<const T> weights, const correlate_options& options)
      : operation_(operation),
        where_(where),
        extents_(extents),
        options_(options),
        grid_(grid_axes(operation, extents, options.axes)) {
    const int rank = grid_.size();
    constexpr index_t most_weights = 1 << 24;
    if (weights.rank() != rank || weights.size() == 0 || weights.size() > most_weights) {
      fail(operation, "weights has shape ", weights.shape(), ", expected the ",
           options.axes.empty() ? "input's " : "grid's ", rank, " axes and 1 to ", most_weights,
           " values");
    }
    check_shape(operation, {"weights", weights}, weights.shape());
    check_axis_count(operation, "origin", options.origin, rank);
    for (int axis = 0; axis < rank; ++axis) {
      const auto own = static_cast<int>(
          std::ranges::count_if(grid_, [&](int other) { return other < grid_[axis]; }));
      const int extent = static_cast<int>(weights.extent(own));
      const int origin = options.origin[axis];
      if (origin < -(extent / 2) || origin > (extent - 1) / 2) {
        fail(operation, "origin is ", origin, " on axis ", grid_[axis], ", expected ",
             -(extent / 2), " to ", (extent - 1) / 2);
      }
      const int k = kernel_axis(axis, rank);
      axis_of_weights_[kernel_axis(own, rank)] = k;
      reach_.below[k] = extent / 2 + origin;
      reach_.above[k] = (extent - 1) / 2 - origin;
    }
    collect_taps(to_vector(
        locate(weights.data()).kind == residence::host ? executor::cpu(1) : where, weights));
    double gain = 0;
    for (const tap<T>& each : taps_) gain = std::max<double>(gain, std::abs(each.weight));
    check_no_side_underflows<T>(operation, options.boundary, options.spacing, rank, gain);
  }

  /// Settles where the calls run, and analyses the taps for that device.
  void prepare(const field_view& like) {
    const auto problem = prepare_stencil(call({like.parts}, {}, options_.boundary));
    where_ = problem.where;
    run_ = taps_runner(problem, taps_);
  }

  void run(const field_view& input, const field_view& output) const {
    for_each_call(input, output, [this](const stencil_call<T>& each) {
      const stencil_problem<T> problem = prepare_stencil(each);
      if (problem.region.size() > 0) run_(problem);
    });
  }

  void stream(const field_view& input, const field_view& output) {
    for_each_call(input, output, [this](const stencil_call<T>& each) {
      stream_stencil<T>(each, [this](const stencil_problem<T>& slab) {
        if (!run_) run_ = taps_runner(slab, taps_);
        run_(slab);
      });
    });
  }

 private:
  [[nodiscard]] stencil_call<T> call(const stencil_input& input,
                                     std::span<const number_view> output,
                                     const boundaries& sides) const {
    return {operation_, where_, grid_.size(),     reach_, {&input, 1},
            output,     sides,  options_.spacing, grid_,  options_.memory_cap};
  }

  template <class Run>
  void for_each_call(const field_view& input, const field_view& output, const Run& run) const {
    for_each_part(operation_, extents_, input, output, options_.boundary, grid_.size(),
                  [&](const number_view& from, const number_view& to, const boundaries& sides) {
                    run(call({from}, {&to, 1}, sides));
                  });
  }

  void collect_taps(const std::vector<T>& weights) {
    const auto [slow, middle, fast] = axis_of_weights_;
    auto weight = weights.begin();
    tap<T> each{};
    int* const at = each.offset;
    for (at[slow] = -reach_.below[slow]; at[slow] <= reach_.above[slow]; ++at[slow]) {
      for (at[middle] = -reach_.below[middle]; at[middle] <= reach_.above[middle]; ++at[middle]) {
        for (at[fast] = -reach_.below[fast]; at[fast] <= reach_.above[fast]; ++at[fast]) {
          each.weight = *weight++;
          if (each.weight != 0) taps_.push_back(each);
        }
      }
    }
  }

  const char* operation_;
  executor where_;
  shape extents_;
  correlate_options options_;
  axis_list grid_;
  std::array<int, 3> axis_of_weights_{0, 1,
                                      2};  ///< the grid's kernel axis for each of the weights'
  halo reach_{};
  tap_list<T> taps_;
  stencil_runner<T> run_;
};

template <class T>
void correlate_in_slabs(const executor& where, const field_view& input, view<const T> weights,
                        const field_view& output, const correlate_options& options) {
  const profile_range traced("correlate_streamed");
  correlation<T>("correlate_streamed", where.is_automatic() ? executor::best() : where,
                 input.extents, weights, options)
      .stream(input, output);
}

template <class T>
std::shared_ptr<const correlation<T>> make_correlation(const executor& where,
                                                       const field_view& like,
                                                       view<const T> weights,
                                                       const correlate_options& options) {
  auto made = std::make_shared<correlation<T>>("correlate", where, like.extents, weights, options);
  made->prepare(like);
  return made;
}

template <class T>
void run_correlation(const correlation<T>& made, const field_view& input,
                     const field_view& output) {
  const profile_range traced("correlate");
  made.run(input, output);
}

template std::shared_ptr<const correlation<float>> make_correlation(const executor&,
                                                                    const field_view&,
                                                                    view<const float>,
                                                                    const correlate_options&);
template void run_correlation(const correlation<float>&, const field_view&, const field_view&);
template std::shared_ptr<const correlation<double>> make_correlation(const executor&,
                                                                     const field_view&,
                                                                     view<const double>,
                                                                     const correlate_options&);
template void run_correlation(const correlation<double>&, const field_view&, const field_view&);
template void correlate_in_slabs(const executor&, const field_view&, view<const float>,
                                 const field_view&, const correlate_options&);
template void correlate_in_slabs(const executor&, const field_view&, view<const double>,
                                 const field_view&, const correlate_options&);

}  // namespace detail::stencil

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
