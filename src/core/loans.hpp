// Scratch memory that a run borrows from its caller's allocator.
#pragma once

#include <functional>
#include <vector>

#include "gridwright/detail/scratch.hpp"

namespace gridwright::detail {

struct loan_terms {
  /// Gives memory of the device that the run is on. Without one, the library allocates.
  std::function<std::shared_ptr<void>(std::size_t bytes)> allocate;
  bool may_outlast_run;
  /// Whether large temporary arrays stay for the next run, as a CUDA graph needs.
  bool keeps;
};

/// The scratch memory that one plan's runs have allocated.
class scratch_ledger {
 public:
  /// While it lives, the thread's large arrays come from the allocator. The temporary ones, which
  /// `scratch::reserve` gives, go back when it ends.
  class scope {
   public:
    scope(scratch_ledger& ledger, const executor& where, loan_terms terms);
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope();

    std::shared_ptr<scratch_block> allocate(const executor& where, std::size_t bytes,
                                            bool is_temporary);

   private:
    scratch_ledger& ledger_;
    executor where_;
    loan_terms terms_;
    scope* outer_;
    std::vector<std::weak_ptr<scratch_block>> due_;
  };

  /// What is still held.
  [[nodiscard]] std::size_t bytes() const;

 private:
  std::vector<std::weak_ptr<scratch_block>> blocks_;
};

}  // namespace gridwright::detail
