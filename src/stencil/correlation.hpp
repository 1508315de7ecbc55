// Weights with their options, checked and listed as taps.
#pragma once

#include <algorithm>

#include "core/gpu.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/stencil.hpp"
#include "stencil/parts.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {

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
    check_no_side_underflows<T>(operation, edges_of(options), options.spacing, rank, gain);
  }

  /// Settles where the calls run, and analyses the taps for that device.
  void prepare(const field_view& like) {
    const auto problem = prepare_stencil(call({like.parts}, {}, edges_of(options_)));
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

  [[nodiscard]] stencil_call<T> call(const stencil_input& input,
                                     std::span<const number_view> output,
                                     const boundaries& sides) const {
    return {operation_, where_, grid_.size(),     reach_, {&input, 1},
            output,     sides,  options_.spacing, grid_,  options_.memory_cap};
  }

  [[nodiscard]] const axis_list& grid() const { return grid_; }
  [[nodiscard]] boundaries sides() const { return edges_of(options_); }
  [[nodiscard]] const tap_list<T>& taps() const { return taps_; }

 private:
  template <class Run>
  void for_each_call(const field_view& input, const field_view& output, const Run& run) const {
    for_each_part(operation_, extents_, input, output, edges_of(options_), grid_.size(),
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
  /// The grid's kernel axis for each of the weights'.
  std::array<int, 3> axis_of_weights_{0, 1, 2};
  halo reach_{};
  tap_list<T> taps_;
  stencil_runner<T> run_;
};

}  // namespace gridwright::detail::stencil
