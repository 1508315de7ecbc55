// The library's calls by name, on arrays whose types are run-time values. It is what a binding to
// another language or an array library is built on. Link `gridwright::expression`.
//
// docs/bindings.md lists the operations, with their arrays and options.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "gridwright/detail/argument.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/expression.hpp"

namespace gridwright::dynamic {

/// What an element is. The numbers are DLPack's type codes.
enum class kind { signed_integer, unsigned_integer, floating, bfloat = 4, complex, boolean };

struct dtype {
  friend bool operator==(const dtype&, const dtype&) = default;

  dynamic::kind kind = kind::floating;
  int bytes = 8;
};

template <class T>
constexpr dtype dtype_of() {
  return {detail::complex_number<T>                            ? kind::complex
          : std::same_as<T, bfloat16>                          ? kind::bfloat
          : std::floating_point<T> || std::same_as<T, float16> ? kind::floating
          : std::same_as<T, bool>                              ? kind::boolean
          : std::is_signed_v<T>                                ? kind::signed_integer
                                                               : kind::unsigned_integer,
          sizeof(T)};
}

/// A view whose type is a value. It may have no axes. Strides count elements.
struct array {
  /// Without strides, it is packed in C order.
  array(const void* its_data, dtype its_type, std::span<const index_t> its_extents,
        std::span<const index_t> its_strides = {});

  template <class T>
  array(const view<T>& typed)
      : data(const_cast<std::remove_const_t<T>*>(typed.data())),
        type(dtype_of<std::remove_const_t<T>>()),
        rank(typed.rank()),
        strides(typed.all_strides()) {
    for (int axis = 0; axis < rank; ++axis) extents[axis] = typed.extent(axis);
  }

  void* data;
  dtype type;
  int rank;
  long_strides extents{};
  long_strides strides{};
};

/// As `gridwright::copy`. The arrays have one shape and type.
void copy(const executor& where, const array& source, const array& target);

/// An option's value: a number, a list of numbers, text, or an array. A flag is 0 or 1, and a list
/// of names is text with spaces between them. It does not own an array, which may be on the GPU.
struct value {
  /// It holds every 64-bit integer, and every double.
  using number = long double;

  template <class Number>
  requires std::is_arithmetic_v<Number> value(Number one)
      : held(std::vector{static_cast<number>(one)}) {}
  value(std::initializer_list<number> list) : held(std::vector(list)) {}
  value(std::vector<number> list) : held(std::move(list)) {}
  value(std::string text) : held(std::move(text)) {}
  value(const char* text) : held(std::string(text)) {}
  value(const array& numbers) : held(numbers) {}

  std::variant<std::vector<number>, std::string, array> held;
};

using options = std::map<std::string, value, std::less<>>;

/// A formula's results, as the text that the option `formula` takes.
std::string listing(const std::vector<expression>& results);

/// Where a run's large scratch arrays come from, and for how long.
struct scratch_options {
  /// Gives memory of the run's device that may be used in the order of its stream. Dropping the
  /// pointer gives it back, though work on it may still be queued. By default the library
  /// allocates.
  std::function<std::shared_ptr<void>(std::size_t bytes)> allocate = {};
  /// Whether that memory may be held after the run.
  bool may_outlast_run = true;
  /// Whether the plan keeps the temporary arrays for its next run. It always does while its stream
  /// records a CUDA graph.
  bool is_kept = true;
};

struct run_options {
  /// The options that an operation lets change from run to run.
  options values = {};
  scratch_options scratch = {};
  /// Whether the run waits to throw a fault in the data. If not, `check` throws it later.
  bool checks = false;
  /// A time loop calls it now and then. It may throw to end the loop.
  std::function<void()> progress = {};
};

/// Results whose sizes depend on the data, where the run was. They are ready in its stream's order.
struct results {
  std::vector<array> arrays;
  std::shared_ptr<void> owner;
};

/// An operation with its options. It belongs to no device or stream: its first run on each prepares
/// what it needs there, for arrays of those shapes and types. Threads may share it.
class plan {
 public:
  /// Throws if there is no such operation, or if it lacks one of the options.
  plan(std::string_view operation, options settings);
  plan(plan&&) noexcept;
  plan& operator=(plan&&) noexcept;
  ~plan();

  /// The stream must outlive the plan. The results are empty unless the operation's sizes depend on
  /// the data, and it is given no outputs.
  results run(const executor& where, std::span<const array> inputs, std::span<const array> outputs,
              const run_options& how = {});

  /// Waits, and throws a fault in the data that a run has met since the last check.
  void check();

  /// Roughly, the memory that it holds.
  [[nodiscard]] std::size_t bytes() const;

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace gridwright::dynamic
