#include "gridwright/detail/scratch.hpp"

#include <cstring>
#include <utility>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "core/loans.hpp"

namespace gridwright::detail {
namespace {

// Smaller blocks stay with their plan, since borrowing them would show in a call's time: a GPU's
// allocator takes some microseconds, and the host's new pages must each be touched once.
constexpr std::size_t least_gpu_loan = 4 << 20, least_host_loan = 64 << 20;

thread_local scratch_ledger::scope* innermost_scope = nullptr;

std::shared_ptr<scratch_block> own_block(const executor& where, std::size_t bytes) {
  return std::make_shared<scratch_block>(scratch_block{
      where.is_gpu() ? gpu::allocate_scratch(where, bytes) : allocate_host(bytes), bytes});
}

}  // namespace

scratch_ledger::scope::scope(scratch_ledger& ledger, const executor& where, loan_terms terms)
    : ledger_(ledger),
      where_(where),
      terms_(std::move(terms)),
      outer_(std::exchange(innermost_scope, this)) {}

scratch_ledger::scope::~scope() {
  innermost_scope = outer_;
  for (const auto& each : due_) {
    if (const auto block = each.lock()) block->memory.reset();
  }
}

std::shared_ptr<scratch_block> scratch_ledger::scope::allocate(const executor& where,
                                                               std::size_t bytes,
                                                               bool is_temporary) {
  const bool is_large = bytes >= (where.is_gpu() ? least_gpu_loan : least_host_loan);
  const bool is_due =
      is_large && is_temporary && !terms_.keeps && !(where.is_gpu() && gpu::is_capturing(where));
  const bool is_lent = is_large && terms_.allocate && (is_due || terms_.may_outlast_run) &&
                       where.is_gpu() == where_.is_gpu() && where.stream() == where_.stream();
  auto block = is_lent
                   ? std::make_shared<scratch_block>(scratch_block{terms_.allocate(bytes), bytes})
                   : own_block(where, bytes);
  if (is_due) due_.push_back(block);
  std::erase_if(ledger_.blocks_, [](const auto& each) { return each.expired(); });
  ledger_.blocks_.push_back(block);
  return block;
}

std::size_t scratch_ledger::bytes() const {
  std::size_t total = 0;
  for (const auto& each : blocks_) {
    if (const auto block = each.lock(); block && block->memory) total += block->bytes;
  }
  return total;
}

std::shared_ptr<scratch_block> allocate_scratch(const executor& where, std::size_t bytes,
                                                bool is_temporary) {
  return innermost_scope != nullptr ? innermost_scope->allocate(where, bytes, is_temporary)
                                    : own_block(where, bytes);
}

void upload_bytes(const executor& where, void* target, const void* source, std::size_t bytes) {
  if (where.is_gpu()) return gpu::copy_bytes(where, target, source, bytes);
  std::memcpy(target, source, bytes);
}

scratch<char>& thread_scratch() {
  thread_local scratch<char> own;
  return own;
}

}  // namespace gridwright::detail
