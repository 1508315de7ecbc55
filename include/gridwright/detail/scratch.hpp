// Scratch memory. Every kind is a `scratch`: a plan has some as members, a workspace keeps a stack
// of them, and each host thread has one for the CPU kernels' tiles.
#pragma once

#include <memory>
#include <span>

#include "gridwright/executor.hpp"
#include "gridwright/portable.hpp"

namespace gridwright::detail {

struct scratch_block {
  std::shared_ptr<void> memory;  ///< empty once a loan has gone back; see `core/loans.hpp`
  std::size_t bytes;
};

/// A temporary block's values are not needed after the call in hand.
std::shared_ptr<scratch_block> allocate_scratch(const executor& where, std::size_t bytes,
                                                bool is_temporary);

/// Copies from pageable host memory, in the order of the executor's stream.
void upload_bytes(const executor& where, void* target, const void* source, std::size_t bytes);

/// An array in the executor's memory, aligned to a cache line. On a GPU it is allocated and freed
/// in the stream's order, so a one-shot call need not wait for its kernels.
template <class T>
class scratch {
 public:
  scratch() = default;

  scratch(const executor& where, index_t count) : scratch(where, count, false) {}

  /// Room for at least so many values, which last only until the call in hand returns.
  T* reserve(const executor& where, index_t count) {
    if (count > size()) {
      *this = {};  // The old and the new need not fit side by side.
      *this = scratch(where, count, true);
    }
    return data();
  }

  /// Holds a copy of pageable host values, and keeps the address if their number is unchanged.
  void assign(const executor& where, std::span<const T> values) {
    if (std::ssize(values) != size()) *this = scratch(where, std::ssize(values));
    if (!values.empty()) upload_bytes(where, data(), values.data(), values.size_bytes());
  }

  [[nodiscard]] T* data() const { return block_ ? static_cast<T*>(block_->memory.get()) : nullptr; }
  [[nodiscard]] index_t size() const { return data() ? block_->bytes / sizeof(T) : 0; }

 private:
  scratch(const executor& where, index_t count, bool is_temporary)
      : block_(count == 0 ? nullptr : allocate_scratch(where, count * sizeof(T), is_temporary)) {}

  std::shared_ptr<scratch_block> block_;
};

/// The calling thread's own, on the host. A CPU kernel that takes no workspace keeps its tiles
/// here, so that threads can share its plan and a repeated call allocates nothing.
scratch<char>& thread_scratch();

template <class T>
T* thread_scratch(index_t count) {
  return reinterpret_cast<T*>(thread_scratch().reserve(executor::cpu(), count * sizeof(T)));
}

}  // namespace gridwright::detail
