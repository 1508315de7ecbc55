#include "gridwright/detail/call_context.hpp"

#include <cstring>
#include <utility>
#include <vector>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/fault.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/host_only.hpp"

namespace gridwright {
namespace detail {
namespace {

void copy_to_host(const executor& where, void* target, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  if (!where.is_gpu()) {
    std::memcpy(target, source, bytes);
    return;
  }
  gpu::copy_bytes(where, target, source, bytes);
  where.synchronize();
}

}  // namespace

/// A stack of blocks. The n-th array that a call holds lies in the n-th, which grows if it must.
class arena {
 public:
  explicit arena(const executor& asked) : requested(asked), where_(asked) {}

  /// An automatic executor follows its arrays, and the memory follows it.
  void move_to(const executor& where) {
    if (where.is_gpu() != where_.is_gpu() || where.device() != where_.device()) {
      collect();
      blocks_.clear();
      status_ = {};
    }
    where_ = where;
  }

  void* block(std::size_t which, std::size_t bytes) {
    if (which == blocks_.size()) blocks_.emplace_back();
    return blocks_[which].reserve(where_, static_cast<index_t>(bytes));
  }

  fault* status() {
    if (status_.size() == 0) {
      status_ = scratch<fault>(where_, 1);
      clear_status();
    }
    return status_.data();
  }

  void check() {
    collect();
    if (where_.is_gpu()) where_.synchronize();
    const fault met = std::exchange(first_, {});
    if (met.what == fault::kind::target_too_short) {
      fail(met.operation, "a target has ", met.limit, " elements, expected at least the ",
           met.value, " that are kept");
    }
    if (met.what == fault::kind::index_out_of_range) {
      fail(
          met.operation, "indices[", met.position, "] is ",
          met.value_is_signed ? message(met.value) : message(static_cast<std::uint64_t>(met.value)),
          ", expected one within [0, ", met.limit, ")");
    }
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const scratch<char>& each : blocks_) total += each.size();
    return total;
  }

  executor requested;
  std::function<void(const char*)> observer;

 private:
  void clear_status() {
    if (where_.is_gpu()) return gpu::fill_bytes(where_, status_.data(), 0, sizeof(fault));
    *status_.data() = {};
  }

  void collect() {
    if (status_.size() == 0) return;
    fault met{};
    copy_to_host(where_, &met, status_.data(), sizeof(fault));
    if (met.what != fault::kind::none) clear_status();
    first_.record(met);
  }

  executor where_;
  std::vector<scratch<char>> blocks_;
  scratch<fault> status_;
  fault first_{};
};

call_context::call_context(const char* operation, const context& where,
                           std::span<const argument> arrays, int most_axes)
    : traced_(operation),
      operation_(operation),
      own_(where.space_ == nullptr ? std::make_unique<arena>(where.where_) : nullptr),
      arena_(own_ ? own_.get() : where.space_->arena_.get()) {
  if (arena_ == nullptr) fail(operation, "the workspace has been moved from, expected a live one");
  placement places(operation, arena_->requested, most_axes);
  for (const argument& each : arrays) {
    check_shape(operation, each, each.array.extents);
    places.add(each);
  }
  where_ = places.settle();
  arena_->move_to(where_);
}

call_context::~call_context() = default;

void* call_context::allocate_bytes(std::size_t bytes) { return arena_->block(allocated_++, bytes); }

void* call_context::clear(void* memory, std::size_t bytes) const {
  if (bytes == 0) return memory;
  if (!on_gpu()) return std::memset(memory, 0, bytes);
  gpu::fill_bytes(where_, memory, 0, bytes);
  return memory;
}

void call_context::fetch(void* target, const void* source, std::size_t bytes) const {
  copy_to_host(where_, target, source, bytes);
}

fault* call_context::faults() { return arena_->status(); }

void call_context::throw_faults() { arena_->check(); }

void call_context::report_faults() {
  if (own_) throw_faults();
}

void call_context::mark(const char* phase) const {
  if (is_observed()) arena_->observer(phase);
}

bool call_context::is_observed() const { return static_cast<bool>(arena_->observer); }

void call_context::observe(workspace& space, std::function<void(const char*)> observer) {
  space.arena_->observer = std::move(observer);
}

int call_context::threads_for(index_t elements) const {
  return useful_threads(where_, elements, elements / 8);
}

void refuse_host_function(const char* operation) {
  fail(operation,
       "the function is host code, expected GPU code for a call on a GPU: mark it "
       "GRIDWRIGHT_FUNCTION, and compile its file with nvcc");
}

}  // namespace detail

workspace::workspace(const executor& where) : arena_(std::make_unique<detail::arena>(where)) {}
workspace::workspace(workspace&&) noexcept = default;
workspace& workspace::operator=(workspace&&) noexcept = default;
workspace::~workspace() = default;

void workspace::check() {
  if (arena_) arena_->check();
}

std::size_t workspace::bytes() const { return arena_ ? arena_->bytes() : 0; }

}  // namespace gridwright
