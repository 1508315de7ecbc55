// The memory that a plan owns.
#pragma once

#include <cstring>
#include <memory>
#include <span>

#include "core/gpu.hpp"
#include "core/host.hpp"

namespace gridwright::detail {

/// An array in the executor's memory. On a GPU it is taken and freed in the stream's order, so a
/// one-shot call need not wait for its kernels.
template <class T>
class scratch {
 public:
  scratch() = default;

  scratch(const executor& where, index_t count) : count_(count) {
    const std::size_t bytes = count * sizeof(T);
    if (bytes == 0) return;
    memory_ = where.is_gpu() ? gpu::allocate_scratch(where, bytes) : allocate_host(bytes);
  }

  /// Takes a copy of pageable host values, and keeps the address if their number is unchanged.
  void assign(const executor& where, std::span<const T> values) {
    if (std::ssize(values) != count_) *this = scratch(where, std::ssize(values));
    if (values.empty()) return;
    if (where.is_gpu()) {
      gpu::copy_bytes(where, data(), values.data(), values.size_bytes());
    } else {
      std::memcpy(data(), values.data(), values.size_bytes());
    }
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] index_t size() const { return count_; }

 private:
  std::shared_ptr<void> memory_;
  index_t count_ = 0;
};

}  // namespace gridwright::detail
