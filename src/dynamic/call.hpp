// What an operation is given at each run, and how it reads its arrays and options.
#pragma once

#include <cmath>
#include <iomanip>
#include <limits>
#include <optional>

#include "core/fail.hpp"
#include "core/per_axis.hpp"
#include "gridwright/detail/field_view.hpp"
#include "gridwright/dynamic.hpp"
#include "gridwright/iterate_options.hpp"
#include "gridwright/workspace.hpp"

namespace gridwright::detail::operations {

using dynamic::array;
using number_list = std::vector<dynamic::value::number>;

/// The axes from `first` on. An array with none is one value. A complex array is a real one with a
/// last axis of 2.
number_view as_numbers(const array& given, int first = 0);
std::vector<number_view> as_numbers(std::span<const array> given);
stencil::field_view as_field(const array& given);
array as_array(const number_view& given);

/// One name or amount for all the sides, or one for the low and the high side of each axis in turn.
boundaries boundaries_named(const char* operation, std::string_view modes,
                            std::span<const double> amounts);
std::vector<std::string_view> words_of(std::string_view text);

struct call {
  /// Among the run's values and the plan's settings.
  [[nodiscard]] const dynamic::value* find(std::string_view option) const;
  [[nodiscard]] bool has(std::string_view option) const { return find(option) != nullptr; }

  /// These are empty if the option is not given. An array on a GPU is fetched, which waits.
  [[nodiscard]] number_list numbers(std::string_view option) const;
  [[nodiscard]] std::string_view text(std::string_view option) const;

  template <class T>
  [[nodiscard]] std::vector<T> list(std::string_view option) const {
    std::vector<T> found;
    for (const auto each : numbers(option)) {
      if constexpr (std::integral<T>) {
        if (!(each >= std::numeric_limits<T>::min() && each <= std::numeric_limits<T>::max()) ||
            each != std::floor(each))
          fail(name, option, " has ", std::setprecision(20), each,
               ", which its integers cannot hold");
      }
      found.push_back(static_cast<T>(each));
    }
    return found;
  }

  template <class T>
  [[nodiscard]] std::optional<T> maybe(std::string_view option) const {
    if (!has(option)) return std::nullopt;
    const std::vector<T> found = list<T>(option);
    if (found.size() != 1) fail(name, option, " has ", found.size(), " values, expected one");
    return found[0];
  }

  template <class T>
  [[nodiscard]] T get(std::string_view option, std::optional<T> usual = {}) const {
    if (const std::optional<T> found = maybe<T>(option)) return *found;
    if (!usual) fail(name, "the option ", option, " is missing");
    return *usual;
  }

  [[nodiscard]] bool flag(std::string_view option, bool usual = false) const {
    return get<int>(option, usual) != 0;
  }

  /// The place of the option's text among some names. The first is the default.
  [[nodiscard]] int choice(std::string_view option, std::string_view names) const;

  template <class T>
  [[nodiscard]] per_axis<T> for_axes(std::string_view option, T usual) const {
    return detail::for_axes(name, list<T>(option), usual);
  }

  /// The bits of one value of a type. An integer type must hold it exactly.
  [[nodiscard]] std::uint64_t element(std::string_view option, const number_type& type) const;

  /// From `mode`, `cval` and `periodic`.
  [[nodiscard]] boundaries sides(std::string_view usual = "reflect") const;
  [[nodiscard]] axis_list axes() const { return axis_list(list<int>("axes")); }

  /// A time loop's, with the progress of whichever run is in hand.
  [[nodiscard]] iterate_options loop_options() const;
  /// With a cap, the arrays are on the host, and a loop takes a GPU if there is one.
  [[nodiscard]] executor loop_executor() const { return has("memory_cap") ? executor() : where; }

  [[nodiscard]] const array& input(std::size_t i) const;
  [[nodiscard]] const array& output(std::size_t i) const;
  /// An output that must have this type.
  [[nodiscard]] number_view output(std::size_t i, const number_type& type) const;

  /// T is that of a complex array's parts.
  template <class T>
  [[nodiscard]] view<T> typed(const array& given, int first = 0) const {
    const number_view found = as_numbers(given, first);
    check_type(found.type(), type_of<std::remove_const_t<T>>());
    return {static_cast<T*>(found.data), found.extents, found.steps};
  }

  /// Calls `body(float{})` or `body(double{})`, by the option `arithmetic` or else by an array.
  template <class Body>
  auto with_real(const array& like, const Body& body) const {
    const bool is_single = has("arithmetic") ? choice("arithmetic", "float64 float32") == 1
                                             : as_numbers(like).type() == type_of<float>();
    return is_single ? body(float{}) : body(double{});
  }

  void check_type(const number_type& found, const number_type& expected) const;

  /// Hands over results whose first extent depends on the data. If the call has `sized` outputs,
  /// they are copied there, and the rest of each is set to its `fill`.
  void deliver(const std::vector<number_view>& found, std::span<const array> sized,
               std::span<const std::uint64_t> fills, std::shared_ptr<void> owner) const;

  const char* name;
  executor where;
  std::span<const array> inputs;
  std::span<const array> outputs;
  const dynamic::options& settings;
  const dynamic::options& values;
  const std::function<void()>& progress;  ///< it lasts as long as the plan
  dynamic::results& results;
};

/// An operation, prepared for one executor. `check` throws a fault in the data.
struct kernel {
  std::function<void(const call&)> run;
  std::function<void()> check = {};
  std::size_t host_bytes = 0;  ///< that it holds beside its scratch memory
};

struct operation {
  const char* name;
  kernel (*make)(const call& first);
  std::string_view options;
  std::string_view values = {};  ///< more options, which a run may give
  /// Whether all that a run allocates is freed by its end, if it has outputs.
  bool is_one_shot = false;
};

/// An array algorithm has nothing to prepare but a workspace.
template <void (*Body)(workspace&, const call&), bool HasFaults = false>
kernel on_workspace(const call& first) {
  const auto space = std::make_shared<workspace>(first.where);
  kernel made{[space](const call& now) { Body(*space, now); }};
  if (HasFaults) made.check = [space] { space->check(); };
  return made;
}

std::span<const operation> algorithm_operations();
std::span<const operation> banded_operations();
std::span<const operation> formula_operations();
std::span<const operation> image_operations();
std::span<const operation> label_operations();
std::span<const operation> lattice_operations();
std::span<const operation> selection_operations();
std::span<const operation> stencil_operations();

}  // namespace gridwright::detail::operations
