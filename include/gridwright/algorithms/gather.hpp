// Gather and stable compaction, over several arrays at once. Positions count in C order.
#pragma once

#include <vector>

#include "gridwright/detail/argument.hpp"
#include "gridwright/workspace.hpp"

namespace gridwright {

/// An array of any trivially copyable type, and where its elements go: `{source, target}`.
class transfer {
 public:
  template <class Source, class Target>
  requires std::same_as<detail::value_of<Source>, detail::value_of<Target>> transfer(
      const Source& source, Target&& target)
      : source_(detail::to_read(source)), target_(detail::to_write(target)) {
    static_assert(std::is_trivially_copyable_v<detail::value_of<Source>>);
  }

  transfer(const detail::raw_view& source, const detail::raw_view& target)
      : source_(source), target_(target) {}

  [[nodiscard]] const detail::raw_view& source() const { return source_; }
  [[nodiscard]] const detail::raw_view& target() const { return target_; }

 private:
  detail::raw_view source_;
  detail::raw_view target_;
};

/// An array that is its own target. The call takes room for a copy of it.
template <class Array>
transfer in_place(Array&& array) {
  return {array, array};
}

/// One `{source, target}`, several as in `{{x, new_x}, in_place(mass)}`, or a vector of them.
class transfers {
 public:
  transfers(std::initializer_list<transfer> list) : list_(list) {}
  transfers(const transfer& only) : list_{only} {}

  template <class Source, class Target, class = detail::value_of<Source>>
  transfers(const Source& source, Target&& target) : list_{transfer(source, target)} {}

  transfers(std::vector<transfer> list) : list_(std::move(list)) {}

  [[nodiscard]] std::span<const transfer> list() const { return list_; }

 private:
  std::vector<transfer> list_;
};

namespace detail {

void gather_items(const context& where, const number_view& indices, const transfers& arrays);
index_t compact_items(const context& where, const number_view& flags, const transfers& arrays);
void compact_items(const context& where, const number_view& flags, const transfers& arrays,
                   view<index_t> count);

}  // namespace detail

/// target[i] = source[indices[i]] for each array. The sources have one size, and the targets as
/// many elements as there are indices. An index out of range is an `argument_error`, and nothing is
/// written. Without a workspace, it waits.
template <detail::integer_array Indices>
void gather(const context& where, const Indices& indices, const transfers& arrays) {
  detail::gather_items(where, detail::to_read(indices), arrays);
}

/// Copies the elements whose flag is not zero to the front of each target, in order, and returns
/// their number. The rest of a target is left alone. One too short is an `argument_error`, and
/// nothing is written. It waits, and checks the workspace if there is one.
template <detail::integer_array Flags>
index_t compact(const context& where, const Flags& flags, const transfers& arrays) {
  return detail::compact_items(where, detail::to_read(flags), arrays);
}

/// The same, with the number left in `count`. With a workspace it does not wait, and a
/// fault leaves 0.
template <detail::integer_array Flags>
void compact(const context& where, const Flags& flags, const transfers& arrays,
             view<index_t> count) {
  detail::compact_items(where, detail::to_read(flags), arrays, count);
}

}  // namespace gridwright
