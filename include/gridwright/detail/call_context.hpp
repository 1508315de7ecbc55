// The context of one call of an array algorithm: where it runs, its scratch memory, its faults.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/parallel.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/workspace.hpp"

namespace gridwright::detail {

struct fault;

class call_context {
 public:
  /// Throws unless every array is a valid view that can be reached from where the call runs, and
  /// has at most `most_axes`.
  call_context(const char* operation, const context& where, std::span<const argument> arrays,
               int most_axes = max_rank);
  call_context(const char* operation, const context& where, std::initializer_list<argument> arrays,
               int most_axes = max_rank)
      : call_context(operation, where, std::span(arrays.begin(), arrays.size()), most_axes) {}
  call_context(const call_context&) = delete;
  call_context& operator=(const call_context&) = delete;
  ~call_context();

  [[nodiscard]] const char* operation() const { return operation_; }
  [[nodiscard]] const executor& where() const { return where_; }
  [[nodiscard]] bool on_gpu() const { return where_.is_gpu(); }

  /// Scratch memory with undefined values, until the call or the innermost `scope` ends.
  template <class T>
  T* allocate(index_t count) {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

  template <class T>
  T* allocate_zeroed(index_t count) {
    return static_cast<T*>(clear(allocate<T>(count), count * sizeof(T)));
  }

  class scope {
   public:
    explicit scope(call_context& owner) : owner_(owner), allocated_(owner.allocated_) {}
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope() { owner_.allocated_ = allocated_; }

   private:
    call_context& owner_;
    std::size_t allocated_;
  };

  /// Waits, and copies from where the call runs to the host.
  void fetch(void* target, const void* source, std::size_t bytes) const;

  template <class T>
  T fetch(const T* source) const {
    alignas(T) unsigned char bytes[sizeof(T)];
    fetch(bytes, source, sizeof(T));
    return __builtin_bit_cast(T, bytes);
  }

  /// Where kernels record a fault: an error in the data, such as an index out of range. A call that
  /// asks for this address must end with `report_faults`.
  fault* faults();

  /// Waits for the stream, and throws the first recorded fault, if any.
  void throw_faults();

  /// The same, unless the caller gave a workspace. That keeps the fault until its `check`.
  void report_faults();

  /// Tells a workspace's observer that a phase is queued. Benchmarks and tests set one.
  void mark(const char* phase) const;
  [[nodiscard]] bool is_observed() const;
  static void observe(workspace& space, std::function<void(const char*)> observer);

  /// How many CPU threads are worth waking for so many elements.
  [[nodiscard]] int threads_for(index_t elements) const;

 private:
  void* allocate_bytes(std::size_t bytes);
  void* clear(void* memory, std::size_t bytes) const;

  profile_range traced_;
  const char* operation_;
  executor where_;
  std::unique_ptr<arena> own_;
  arena* arena_;
  std::size_t allocated_ = 0;
};

}  // namespace gridwright::detail
