// `dynamic::plan` on DLPack arrays, with its options in dictionaries.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <chrono>

#include "bindings.hpp"

namespace gridwright::python {

dynamic::array as_dynamic(const array& given) {
  if (given.ndim() > max_axes) throw nb::value_error("an array has more than 16 axes");
  const auto size = static_cast<index_t>(given.itemsize());
  long_strides steps{};
  // CuPy divides a negative stride in bytes as if it were unsigned.
  for (std::size_t axis = 0; axis < given.ndim(); ++axis)
    steps[axis] =
        static_cast<index_t>(static_cast<std::uint64_t>(given.stride(axis)) * size) / size;
  return {given.data(),
          {static_cast<dynamic::kind>(given.dtype().code), static_cast<int>(size)},
          {given.shape_ptr(), given.ndim()},
          std::span(steps).first(given.ndim())};
}

namespace {

std::vector<dynamic::array> as_dynamic(const arrays& given) {
  std::vector<dynamic::array> found;
  found.reserve(given.size());
  for (const array& each : given) found.push_back(python::as_dynamic(each));
  return found;
}

dynamic::value::number as_number(nb::handle given) {
  if (PyFloat_Check(given.ptr())) return nb::cast<double>(given);
  if (PyBool_Check(given.ptr())) return nb::cast<bool>(given) ? 1 : 0;
  if (std::int64_t whole = 0; nb::try_cast(given, whole)) return whole;
  return nb::cast<std::uint64_t>(given);
}

/// An option that is None is left out. Arrays join `held`, which must outlive the options.
dynamic::options as_options(const nb::dict& given, arrays& held) {
  dynamic::options found;
  for (const auto [key, own] : given) {
    const auto name = nb::cast<std::string_view>(key);
    if (nb::isinstance<nb::str>(own)) {
      found.emplace(name, nb::cast<std::string>(own));
    } else if (nb::isinstance<nb::tuple>(own) || nb::isinstance<nb::list>(own)) {
      std::vector<dynamic::value::number> list;
      for (const nb::handle each : own) list.push_back(as_number(each));
      found.emplace(name, std::move(list));
    } else if (PyFloat_Check(own.ptr()) || PyLong_Check(own.ptr())) {
      found.emplace(name, as_number(own));
    } else if (!own.is_none()) {
      found.emplace(name, python::as_dynamic(held.emplace_back(nb::cast<array>(own))));
    }
  }
  return found;
}

/// `allocate(bytes)` gives an object that owns the memory, and its address.
std::shared_ptr<void> borrow(nb::handle allocate, std::size_t bytes) {
  const nb::gil_scoped_acquire acquired;
  auto [owner, address] = nb::cast<std::tuple<nb::object, std::uintptr_t>>(allocate(bytes));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): array libraries give addresses as integers
  return {reinterpret_cast<void*>(address), [held = owner.release()](void*) {
            const nb::gil_scoped_acquire again;
            held.dec_ref();
          }};
}

/// Lets Python handle its signals, such as Ctrl-C, about twenty times a second.
void handle_signals() {
  using clock = std::chrono::steady_clock;
  thread_local clock::time_point due;
  if (clock::now() < due) return;
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  due = clock::now() + std::chrono::milliseconds(50);
}

class bound_plan {
 public:
  bound_plan(std::string_view operation, const nb::dict& settings, nb::tuple stream)
      : stream_(std::move(stream)), plan_(operation, as_options(settings, held_)) {}

  std::optional<dynamic::results> run(const launch_context& at, const arrays& inputs,
                                      const arrays& outputs, const nb::dict& values,
                                      nb::handle allocate, bool keeps, bool checks) {
    arrays held;
    dynamic::run_options how{as_options(values, held), {.is_kept = keeps}, checks, handle_signals};
    if (!allocate.is_none())
      how.scratch.allocate = [allocate](std::size_t bytes) { return borrow(allocate, bytes); };
    const nb::gil_scoped_release released;
    dynamic::results found =
        plan_.run(executor_of(at), as_dynamic(inputs), as_dynamic(outputs), how);
    wait_if_asked(at);
    return found.owner ? std::optional(std::move(found)) : std::nullopt;
  }

  void check() { plan_.check(); }
  [[nodiscard]] std::size_t bytes() const { return plan_.bytes(); }

 private:
  nb::tuple stream_;  // The stream's owner, which must outlive the plan's memory.
  arrays held_;
  dynamic::plan plan_;
};

std::vector<std::vector<index_t>> shapes_of(const dynamic::results& found) {
  std::vector<std::vector<index_t>> shapes;
  shapes.reserve(found.arrays.size());
  for (const dynamic::array& each : found.arrays)
    shapes.emplace_back(each.extents.begin(), each.extents.begin() + each.rank);
  return shapes;
}

void copy_results(const dynamic::results& found, const launch_context& at, const arrays& targets) {
  const executor where = executor_of(at);
  for (std::size_t i = 0; i < found.arrays.size(); ++i)
    dynamic::copy(where, found.arrays[i], python::as_dynamic(targets.at(i)));
  where.synchronize();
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

void define_plan(nb::module_& module) {
  using released = nb::call_guard<nb::gil_scoped_release>;
  module.def("as_bfloat16", as_bfloat16);
  module.def("synchronize", wait_if_asked, released());
  nb::class_<dynamic::results>(module, "Results")
      .def("shapes", shapes_of)
      .def("copy_to", copy_results, released());
  nb::class_<bound_plan>(module, "Plan", nb::is_weak_referenceable())
      .def(nb::init<std::string_view, const nb::dict&, nb::tuple>())
      .def("run", &bound_plan::run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("check", &bound_plan::check, released())
      .def("bytes", &bound_plan::bytes, released());
}

}  // namespace gridwright::python
