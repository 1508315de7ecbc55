// Owned arrays, and copies between views.
#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright {

/// The kind of memory that a buffer takes.
enum class memory {
  local,    ///< the executor's own: the GPU's for a GPU, and otherwise the host's
  pinned,   ///< page-locked host memory, which a GPU transfers at full speed
  managed,  ///< CUDA's managed memory, which suits either executor
};

namespace detail {

using allocation = std::unique_ptr<void, void (*)(void*)>;

allocation allocate(const executor& where, index_t count, index_t item_size, memory kind);
void copy_raw(const executor& where, const raw_view& source, const raw_view& target);

}  // namespace detail

/// An array in C order with no gaps, which frees itself. Its values start undefined.
template <class T>
class buffer {
  static_assert(std::is_trivially_copyable_v<T>, "gridwright::buffer holds plain values");

 public:
  using value_type = T;

  buffer() = default;

  buffer(const executor& where, const gridwright::shape& extents, memory kind = memory::local)
      : memory_(detail::allocate(where, extents.size(), sizeof(T), kind)), shape_(extents) {}

  [[nodiscard]] T* data() { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(memory_.get()); }
  [[nodiscard]] gridwright::shape shape() const { return memory_ ? shape_ : gridwright::shape(); }
  [[nodiscard]] index_t size() const { return shape().size(); }

  [[nodiscard]] gridwright::view<T> view() & { return {data(), shape()}; }
  [[nodiscard]] gridwright::view<const T> view() const& { return {data(), shape()}; }
  void view() && = delete;  ///< It would outlive the memory.

  operator gridwright::view<T>() & { return view(); }
  operator gridwright::view<const T>() const { return view(); }

 private:
  detail::allocation memory_{nullptr, nullptr};
  gridwright::shape shape_;
};

/// Copies between two arrays of one shape, wherever each lives, after the work already queued on
/// the executor's stream. It waits if either is host memory. They must not overlap.
template <class Source, class Target>
void copy(const executor& where, const Source& source, Target&& target) {
  using value = detail::value_of<Source>;
  detail::copy_raw(where, view<const value>(source), view<value>(target));
}

/// A packed copy of an array, in the executor's memory.
template <class Source>
buffer<detail::value_of<Source>> to_buffer(const executor& where, const Source& source) {
  const view<const detail::value_of<Source>> from(source);
  buffer<detail::value_of<Source>> result(where, from.shape());
  gridwright::copy(where, from, result);
  return result;
}

/// An array's values on the host, in C order. It waits.
template <class Source>
std::vector<detail::value_of<Source>> to_vector(const executor& where, const Source& source) {
  using value = detail::value_of<Source>;
  const view<const value> from(source);
  std::vector<value> result(static_cast<std::size_t>(from.size()));
  gridwright::copy(where, from, view<value>(result.data(), from.shape()));
  return result;
}

}  // namespace gridwright
