// A thread gathers what it meets of one label in registers, and adds that to the label's row only
// when it meets another. While they are added up, the lower bounds are stored complemented, so that
// a row starts as zeros and only grows.
#include "core/atomic.hpp"
#include "core/checks.hpp"
#include "image/volume.hpp"

namespace gridwright::detail::image {
namespace {

using bound = std::uint64_t;

struct tally {
  index_t count;
  bound lower[3], upper[3];
  index_t position_sums[3];
  index_t sum;
  bound least, most;
};
static_assert(sizeof(tally) == sizeof(region));

struct tally_clearer {
  GRIDWRIGHT_INLINE void operator()(index_t i) const { rows[i] = {}; }

  tally* rows;
};

/// An item is a patch of rows: whole ones on the CPU, and one voxel of each on a GPU.
struct region_gatherer {
  GRIDWRIGHT_INLINE static void raise(bound* stored, bound found) {
    if (found > atomic_load(stored)) atomic_max(stored, found);
  }

  GRIDWRIGHT_INLINE void add(bound label, const tally& found) const {
    if (found.count == 0) return;
    tally& row = rows[label - 1];
    atomic_add(&row.count, found.count);
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      raise(row.lower + axis, found.lower[axis]);
      raise(row.upper + axis, found.upper[axis]);
      atomic_add(row.position_sums + axis, found.position_sums[axis]);
    }
    if (values.data == nullptr) return;
    atomic_add(&row.sum, found.sum);
    raise(&row.least, found.least);
    raise(&row.most, found.most);
  }

  GRIDWRIGHT_INLINE static bound bits_at(const volume& array, int z, int y, int x) {
    if (array.type.size == 4) return *array.at<std::uint32_t>(z, y, x);
    if (array.type.size == 1) return array.type.read(*array.at<std::uint8_t>(z, y, x));
    return array.type.size == 2 ? *array.at<std::uint16_t>(z, y, x) : *array.at<bound>(z, y, x);
  }

  GRIDWRIGHT_INLINE void note(tally& found, int z, int y, int x) const {
    const int at[] = {z, y, x};
    ++found.count;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      found.lower[axis] = max(found.lower[axis], ~static_cast<bound>(at[axis]));
      found.upper[axis] = max(found.upper[axis], static_cast<bound>(at[axis]) + 1);
      found.position_sums[axis] += at[axis];
    }
    if (values.data == nullptr) return;
    const bound bits = bits_at(values, z, y, x);
    if (!values.type.is_floating())  // It may wrap round.
      found.sum = static_cast<index_t>(found.sum + value_of_bits<bound>(values.type, bits));
    const auto value = value_of_bits<double>(values.type, bits);
    const bound key = order.encode(bits_as<bound>(value));
    found.least = value == value ? max(found.least, ~key) : ~bound{0};
    found.most = value == value ? max(found.most, key) : ~bound{0};
  }

  GRIDWRIGHT_INLINE void operator()(index_t item) const {
    const index_t across = ceil_div(labels.extents[2], width), first_row = item / across * height;
    const int first = static_cast<int>(item % across) * width;
    const int end = min(first + width, labels.extents[2]);
    auto z = static_cast<int>(first_row / labels.extents[1]);
    auto y = static_cast<int>(first_row % labels.extents[1]);
    tally found{};
    bound current = 0;
    for (int i = 0; i < height && z < labels.extents[0]; ++i) {
      for (int x = first; x < end; ++x) {
        const auto label = value_of_bits<bound>(labels.type, bits_at(labels, z, y, x));
        if (label - 1 >= count) continue;
        if (label != current) add(current, found), found = {}, current = label;
        note(found, z, y, x);
      }
      if (++y == labels.extents[1]) y = 0, ++z;
    }
    add(current, found);
  }

  volume labels, values;
  tally* rows;
  bound count;
  int height, width;
  narrow_order<bound> order{type_of<double>()};
};

struct tally_finisher {
  GRIDWRIGHT_INLINE void operator()(index_t i) const {
    tally& row = rows[i];
    if (row.count == 0) return;
    for (bound& each : row.lower) each = ~each;
    if (has_values) row.least = order.decode(~row.least), row.most = order.decode(row.most);
  }

  tally* rows;
  bool has_values;
  narrow_order<bound> order{type_of<double>()};
};

}  // namespace

void measure(const context& where, const number_view& labels, const number_view* values,
             view<region> regions) {
  const char* operation = "measure_regions";
  const argument arrays[] = {
      {"labels", labels}, {"regions", regions}, {"values", values != nullptr ? *values : labels}};
  call_context work(operation, where, arrays);
  if (labels.type().is_floating())
    fail(operation, "labels has type ", name_of(labels.type()), ", expected integers");
  check_shape(operation, arrays[2], labels.extents);
  if (regions.rank() != 1 || (regions.size() > 1 && regions.stride(0) != 1))
    fail(operation, "regions is not one packed axis");
  check_apart(operation, arrays[1], arrays[0]);
  check_apart(operation, arrays[1], arrays[2]);
  auto* rows = reinterpret_cast<tally*>(regions.data());
  for_each(work, regions.size(), tally_clearer{rows});
  const volume own(operation, labels);
  if (own.size() == 0) return;
  const int height = work.on_gpu() ? 256 : 16, width = work.on_gpu() ? 1 : 1024;
  const region_gatherer gather{own,    values != nullptr ? volume(operation, *values) : volume(),
                               rows,   static_cast<bound>(regions.size()),
                               height, width};
  for_each(work, ceil_div<index_t>(own.rows(), height) * ceil_div(own.extents[2], width), gather,
           index_t{height} * min(width, own.extents[2]));
  for_each(work, regions.size(), tally_finisher{rows, values != nullptr});
}

}  // namespace gridwright::detail::image
