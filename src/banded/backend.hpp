// What a device does for a banded plan.
#pragma once

#include <memory>
#include <optional>

#include "banded/shared_factor.hpp"
#include "gridwright/executor.hpp"

namespace gridwright::detail::banded {

template <class T>
class banded_backend {
 public:
  banded_backend() = default;
  banded_backend(const banded_backend&) = delete;
  banded_backend& operator=(const banded_backend&) = delete;
  virtual ~banded_backend() = default;

  /// Factors a shared matrix, whose diagonals are on the host, for the solves that follow.
  virtual void factor(const banded_problem<T>& problem) = 0;

  /// Uses the shared factors if the backend was made for them, and else the problem's diagonals.
  virtual void solve(const banded_problem<T>& problem) = 0;

  /// Waits, and gives the first singular system since it was last asked.
  virtual std::optional<index_t> collect_singular() = 0;
};

template <class T>
std::unique_ptr<banded_backend<T>> banded_on_cpu(const executor& where, bool shared);

/// `like` has the sizes of the problems to come, and the strides of a typical right side.
template <class T>
std::unique_ptr<banded_backend<T>> banded_on_gpu(const executor& where,
                                                 const banded_problem<T>& like, bool shared);

}  // namespace gridwright::detail::banded
