#include "image/rank.hpp"

#include <algorithm>
#include <cmath>

namespace gridwright::detail::image {
namespace {

constexpr const char* rank_operation = "rank_filter";

index_t count_taps(const shape& box, const rank_options& options) {
  if (options.footprint.empty()) return box.size();
  if (std::ssize(options.footprint) != box.size()) {
    fail(rank_operation, "the footprint has ", options.footprint.size(),
         " flags, expected one for each cell of ", box);
  }
  return box.size() - std::ranges::count(options.footprint, 0);
}

std::uint64_t bits_of_constant(const number_type& type, double value) {
  if (type.is_floating()) return bits_of_real(type, value);
  const double past =
      type.is_boolean() ? 2 : std::ldexp(1, 8 * type.size - (type.has_sign() ? 1 : 0));
  if (!(value >= (type.has_sign() ? -past : 0) && value < past) || value != std::trunc(value))
    fail(rank_operation, "the constant is ", value, ", which ", name_of(type), " cannot hold");
  return value < 0 ? static_cast<std::uint64_t>(static_cast<index_t>(value))
                   : static_cast<std::uint64_t>(value);
}

void filter(call_context& work, const window& cells, std::span<const std::uint8_t> footprint,
            index_t rank) {
  rank_task task{cells};
  task.constant_bits = bits_of_constant(cells.input.type, cells.constant.value_or(0));
  for (int i = 0; i < cells.box[0] * cells.box[1] * cells.box[2]; ++i) {
    if (footprint.empty() || footprint[i] != 0) task.taps.push_back(cells.tap_of(i));
  }
  const auto taps = static_cast<int>(task.taps.size());
  task.rank = static_cast<int>(rank < 0 ? rank + taps : rank);
  const bool is_cube = taps == 27 && std::ranges::count(task.box, 3) == 3;
  task.method = task.rank == 0               ? rank_method::least
                : task.rank == taps - 1      ? rank_method::most
                : is_cube && task.rank == 13 ? rank_method::cube_median
                : taps <= small_network_taps ? rank_method::small_network
                : taps <= large_network_taps ? rank_method::large_network
                                             : rank_method::bisection;
  if (task.input.size() == 0) return;
  if constexpr (has_cuda) {
    if (work.on_gpu()) return filter_on_gpu(work, task);
  }
  filter_on_cpu(work, task);
}

}  // namespace

index_t middle_rank(const shape& box, const rank_options& options) {
  return count_taps(box, options) / 2;
}

void filter_by_rank(const context& where, const number_view& input, const shape& box, index_t rank,
                    const number_view& output, const rank_options& options) {
  const char* operation = rank_operation;
  call_context work(operation, where, {{"input", input}, {"output", output}});
  if (output.type() != input.type())
    fail(operation, "output has type ", name_of(output.type()), ", expected ",
         name_of(input.type()));
  window whole(operation, input, output, edges_of(options));
  if (box.rank() != whole.axes)
    fail(operation, "the box is ", box, ", expected ", whole.axes, " axes");
  const auto origin = for_each_axis(operation, "origin", options.origin, whole.axes, 0);
  std::vector<int> long_axes;
  for (int axis = 0; axis < whole.axes; ++axis) {
    whole.set_side(axis, box[axis], origin[3 - whole.axes + axis]);
    if (box[axis] > 1) long_axes.push_back(axis);
  }
  const index_t taps = count_taps(box, options);
  if (rank < -taps || rank >= taps)
    fail(operation, "the rank is ", rank, ", but the footprint has ", taps, " cells");
  const bool is_least = rank == 0 || rank == -taps, is_most = rank == -1 || rank == taps - 1;
  if ((is_least || is_most) && taps == box.size() && taps > small_network_taps) {
    // A box's extreme is that along each axis in turn.
    return in_passes(work, input, output, static_cast<int>(long_axes.size()), false,
                     [&](int i, const number_view& from, const number_view& to) {
                       window line(operation, from, to, edges_of(options));
                       line.set_side(long_axes[i], box[long_axes[i]],
                                     origin[3 - whole.axes + long_axes[i]]);
                       filter(work, line, {}, is_least ? 0 : -1);
                     });
  }
  if (box.size() > most_taps)
    fail(operation, "the box is ", box, ", expected at most ", most_taps, " cells");
  filter(work, whole, options.footprint, rank);
}

}  // namespace gridwright::detail::image
