// Gather and stable compaction, over several arrays at once. Positions count in C order.
#pragma once

#include <vector>

#include "gridwright/detail/access.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/workspace.hpp"

namespace gridwright {
namespace detail::algorithms {

struct raw_transfer {
  raw_view source;
  raw_view target;
};

void gather_items(const context& where, const number_view& indices,
                  std::span<const raw_transfer> list);
index_t compact_items(const context& where, const number_view& flags,
                      std::span<const raw_transfer> arrays);
void compact_items(const context& where, const number_view& flags,
                   std::span<const raw_transfer> arrays, view<index_t> count);

}  // namespace detail::algorithms

/// An array of any trivially copyable type, and where its elements go: `{source, target}`.
class transfer {
 public:
  template <class Source, class Target>
  requires std::same_as<detail::value_of<Source>, detail::value_of<Target>> transfer(
      const Source& source, Target&& target)
      : arrays_{detail::to_read(source), detail::to_write(target)} {
    static_assert(std::is_trivially_copyable_v<detail::value_of<Source>>);
  }

 private:
  friend class transfers;

  detail::algorithms::raw_transfer arrays_;
};

/// An array that is its own target. The call takes scratch memory for a copy of it.
template <class Array>
transfer in_place(Array&& array) {
  return {array, array};
}

/// One `{source, target}`, several as in `{{x, new_x}, in_place(mass)}`, or a vector of them.
class transfers {
 public:
  transfers(std::initializer_list<transfer> list) { add(list); }
  transfers(const transfer& only) : list_{only.arrays_} {}

  template <class Source, class Target, class = detail::value_of<Source>>
  transfers(const Source& source, Target&& target) : transfers(transfer(source, target)) {}

  transfers(const std::vector<transfer>& list) { add(list); }

 private:
  friend struct detail::access;

  void add(std::span<const transfer> list) {
    for (const transfer& each : list) list_.push_back(each.arrays_);
  }

  [[nodiscard]] std::span<const detail::algorithms::raw_transfer> internals() const {
    return list_;
  }

  std::vector<detail::algorithms::raw_transfer> list_;
};

/// target[i] = source[indices[i]] for each array. The sources have one size, and the targets as
/// many elements as there are indices. An index out of range is an `argument_error`, and nothing is
/// written. Without a workspace, it waits.
template <detail::integer_array Indices>
void gather(const context& where, const Indices& indices, const transfers& arrays) {
  detail::algorithms::gather_items(where, detail::to_read(indices),
                                   detail::access::internals(arrays));
}

/// Copies the elements whose flag is not zero to the front of each target, in order, and returns
/// their number. The rest of a target is left alone. A target that is too short is an
/// `argument_error`, and nothing is written. It waits, and calls the workspace's `check` if there
/// is one.
template <detail::integer_array Flags>
index_t compact(const context& where, const Flags& flags, const transfers& arrays) {
  return detail::algorithms::compact_items(where, detail::to_read(flags),
                                           detail::access::internals(arrays));
}

/// The same, with the number left in `count`. With a workspace it does not wait, and a target that
/// is too short leaves a count of 0 and an error for the workspace's `check`.
template <detail::integer_array Flags>
void compact(const context& where, const Flags& flags, const transfers& arrays,
             view<index_t> count) {
  detail::algorithms::compact_items(where, detail::to_read(flags),
                                    detail::access::internals(arrays), count);
}

}  // namespace gridwright
