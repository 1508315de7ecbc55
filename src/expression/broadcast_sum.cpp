#include "expression/broadcast_sum.hpp"

#include "core/axes.hpp"
#include "core/checks.hpp"
#include "gridwright/detail/for_each.hpp"
#include "stencil/stored.hpp"

namespace gridwright::detail::formulas {
namespace broadcast {

/// Adds up one of the parts into which each line is cut. A GPU's parts are interleaved.
struct add_part {
  GRIDWRIGHT_FUNCTION void operator()(index_t item) const {
    const index_t line = parts_are_fastest ? item / parts : item % lines.size;
    const index_t part = parts_are_fastest ? item % parts : item / lines.size;
    const index_t origin = lines.offset(line), at = targets.offset(line) + part;
    double sum = adds ? stencil::load_stored<double>(target, target_type, at) : 0;
    const index_t length = ceil_div(along.size, parts);
    const index_t end = interleaves ? along.size : min(along.size, (part + 1) * length);
    for (index_t i = interleaves ? part : part * length; i < end; i += interleaves ? parts : 1)
      sum += stencil::load_stored<double>(source, source_type, origin + along.offset(i));
    stencil::store_stored(target, target_type, at, sum);
  }

  const void* source;
  number_type source_type;
  flat_layout lines;
  flat_layout along;
  void* target;
  number_type target_type;
  flat_layout targets;
  index_t parts;
  bool adds;
  bool interleaves;
  bool parts_are_fastest;
};

}  // namespace broadcast

void sum_to_broadcast(const executor& where, const number_view& source, const number_view& target,
                      bool adds, scratch<double>& partial_sums) {
  check_shape("sum", {"target", target}, source.extents);
  const axis_list order = memory_order(source);
  raw_view lines = with_axes(source, order), along = lines, targets = with_axes(target, order);
  for (int axis = 0; axis < order.size(); ++axis) {
    raw_view& shortened = targets.steps[axis] == 0 ? lines : along;
    shortened.extents = shortened.extents.with(axis, 1);
  }
  targets.extents = lines.extents;
  const index_t count = lines.extents.size();
  if (along.extents.size() == 1 && !adds && source.type() == target.type())
    return copy_raw(where, source, target);

  // There are enough parts to fill a GPU, and each round leaves a 32nd of them.
  constexpr index_t wanted_parts = 1 << 17, least_length = 32;
  const auto parts_of = [count](index_t length) {
    return max<index_t>(1, min(wanted_parts / count, ceil_div(length, least_length)));
  };
  const index_t first_parts = parts_of(along.extents.size());
  double* spare = partial_sums.reserve(where, first_parts == 1 ? 0 : 2 * count * first_parts);
  const call_context work("sum", where, {});
  broadcast::add_part round{source.data, source.type(), flat_layout(lines), flat_layout(along)};
  round.interleaves = where.is_gpu();
  round.parts_are_fastest = targets.steps[order.size() - 1] == 0;
  while ((round.parts = parts_of(round.along.size)) > 1) {
    round.target = spare;
    round.target_type = type_of<double>();
    round.targets = flat_layout(count);
    round.targets.step = round.parts;
    for_each(work, count * round.parts, round, round.along.size / round.parts);
    round.source = spare;
    round.source_type = round.target_type;
    round.lines = round.targets;
    round.along = flat_layout(round.parts);
    round.parts_are_fastest = true;
    spare += count * round.parts;
  }
  round.target = target.data;
  round.target_type = target.type();
  round.targets = flat_layout(targets);
  round.adds = adds;
  for_each(work, count, round, round.along.size);
}

}  // namespace gridwright::detail::formulas
