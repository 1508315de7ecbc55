// The array algorithms. Inputs come first, and a single value is a host array of the input's type.
#include "gridwright/algorithms.hpp"

#include "numbers.hpp"
#include "workspace.hpp"

namespace gridwright::python {
namespace {

/// Python cannot flatten a result itself, since JAX would make a copy.
number_view as_result(const array& given, bool is_flat) {
  return is_flat ? as_packed(given) : as_numbers(given);
}

void run_count(workspace& space, const arrays& given, double tolerance,
               const std::vector<int>& axes, bool is_flat) {
  const number_view counts = as_result(given.at(2), is_flat);
  detail::algorithms::count_numbers(
      space, as_numbers(given.at(0)), given.at(1).data(),
      {static_cast<index_t*>(counts.data), counts.extents, counts.steps},
      {{}, tolerance, axis_list(axes)});
}

/// `wanted` numbers the outputs among the minimum, the maximum, and their positions.
void run_extremes(workspace& space, const arrays& given, const std::vector<int>& wanted,
                  const std::vector<int>& axes, bool is_flat) {
  std::array<detail::raw_view, 4> slots;
  for (std::size_t i = 0; i < wanted.size(); ++i)
    slots.at(wanted[i]) = as_result(given.at(i + 1), is_flat);
  detail::algorithms::find_extremes(space, as_numbers(given.at(0)),
                                    {slots[0], slots[1], slots[2], slots[3]},
                                    {{}, axis_list(axes)});
}

void run_scan(workspace& space, const arrays& given, bool inclusive, axis_t axis) {
  const number_view input = as_numbers(given.at(0));
  detail::algorithms::scan_numbers(space, input, as_output(given.at(1), input.extents), inclusive,
                                   {axis});
}

void run_sort(workspace& space, const arrays& given, axis_t axis) {
  const number_view input = as_numbers(given.at(0));
  detail::algorithms::sort_numbers("sort", space, {input, as_output(given.at(1), input.extents)},
                                   input.kind, {axis});
}

void run_argsort(workspace& space, const arrays& given, axis_t axis) {
  const number_view input = as_numbers(given.at(0));
  detail::algorithms::sort_numbers(
      "argsort", space, {input, {}, as_output(given.at(1), input.extents)}, input.kind, {axis});
}

/// An array of one axis, or a packed one whose rows are the items.
detail::raw_view as_rows(const array& given) {
  if (given.ndim() == 1) return as_numbers(given);
  detail::raw_view rows = as_packed(given, {given.shape(0)});
  for (std::size_t axis = 1; axis < given.ndim(); ++axis) rows.item_size *= given.shape_ptr()[axis];
  return rows;
}

/// The arrays from `first` on are a source and its target in turn.
std::vector<detail::algorithms::raw_transfer> as_transfers(const arrays& given, std::size_t first) {
  std::vector<detail::algorithms::raw_transfer> list;
  for (std::size_t i = first; i < given.size(); i += 2) {
    list.push_back({as_rows(given[i]), as_rows(given.at(i + 1))});
  }
  return list;
}

void run_sort_by_key(workspace& space, const arrays& given) {
  const number_view keys = as_numbers(given.at(0));
  const std::vector<detail::algorithms::raw_transfer> values = as_transfers(given, 2);
  detail::algorithms::sort_numbers("sort_by_key", space,
                                   {keys, as_numbers(given.at(1)), {}, values}, keys.kind, {});
}

void run_gather(workspace& space, const arrays& given) {
  detail::algorithms::gather_items(space, as_numbers(given.at(0)), as_transfers(given, 1));
}

void run_compact(workspace& space, const arrays& given) {
  detail::algorithms::compact_items(space, as_numbers(given.at(0)), as_transfers(given, 1));
}

void run_fill(workspace& space, const arrays& given) {
  detail::algorithms::fill_items(space, as_numbers(given.at(0)), given.at(1).data());
}

void run_fill_at(workspace& space, const arrays& given) {
  detail::algorithms::fill_items_at(space, as_numbers(given.at(0)), as_numbers(given.at(1)),
                                    given.at(2).data());
}

void run_fill_sequence(workspace& space, const arrays& given) {
  detail::algorithms::fill_number_sequence(space, as_numbers(given.at(0)), given.at(1).data(),
                                           given.at(2).data());
}

/// The same memory, which comes as 16-bit integers from a library that cannot export bfloat16.
array as_bfloat16(const array& bits) {
  if (bits.itemsize() != 2) throw nb::type_error("expected an array of 16-bit integers");
  const std::vector<std::size_t> extents(bits.shape_ptr(), bits.shape_ptr() + bits.ndim());
  const nb::capsule owner(new array(bits),
                          [](void* held) noexcept { delete static_cast<array*>(held); });
  const nb::dlpack::dtype type{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};
  return {bits.data(),       bits.ndim(), extents.data(),     owner,
          bits.stride_ptr(), type,        bits.device_type(), bits.device_id()};
}

}  // namespace

void define_algorithms(nb::module_& module) {
  module.def("as_bfloat16", as_bfloat16);
  nb::class_<shared_workspace>(module, "Workspace", nb::is_weak_referenceable())
      .def(nb::init<const launch_context&, const nb::tuple&>());
  define_algorithm<run_count>(module, "count");
  define_algorithm<run_extremes>(module, "extremes");
  define_algorithm<run_scan>(module, "scan");
  define_algorithm<run_sort>(module, "sort");
  define_algorithm<run_argsort>(module, "argsort");
  define_algorithm<run_sort_by_key>(module, "sort_by_key");
  define_algorithm<run_gather, faults::in_data>(module, "gather");
  define_algorithm<run_compact, faults::in_data>(module, "compact");
  define_algorithm<run_fill>(module, "fill");
  define_algorithm<run_fill_at, faults::in_data>(module, "fill_at");
  define_algorithm<run_fill_sequence>(module, "fill_sequence");
}

}  // namespace gridwright::python
