// The ranks that work together, and where each one runs.
#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>

#include "gridwright/detail/access.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/portable.hpp"

namespace gridwright::detail::distributed {
class ranks;
}

namespace gridwright::mpi {

struct communicator_options {
  /// Whether MPI is CUDA-aware, and so takes pointers to GPU memory. If not, messages pass through
  /// pinned host memory. By default it is what Open MPI 5 or later reports, and false for any other
  /// MPI.
  std::optional<bool> device_buffers = {};
};

/// What one rank has sent.
struct traffic {
  index_t messages = 0;
  index_t bytes = 0;
  /// Reductions, gathers and broadcasts, whose messages and bytes are not counted above.
  index_t collectives = 0;
};

/// Holds a duplicate of the caller's MPI communicator, so that the library's messages are never
/// mistaken for the caller's. Copies share the duplicate.
class communicator {
 public:
  explicit communicator(MPI_Comm parent, const communicator_options& options = {});

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// This rank's number among those on its node, which share its memory.
  [[nodiscard]] int local_rank() const;
  [[nodiscard]] int local_size() const;

  /// This rank's GPU. The node's GPUs that the build has code for are dealt out in turn by local
  /// rank. Throws `device_error` on this rank if there is none, or if it does not work.
  [[nodiscard]] executor gpu() const;

  /// This rank's even share of the cores that it may run on.
  [[nodiscard]] executor cpu() const;

  /// `gpu()` if that works, or else `cpu()`.
  [[nodiscard]] executor best() const;

  /// Runs a step on each rank. If any throws, all throw the error of the lowest rank that failed,
  /// with that rank's number in its message. The step may make this library's collective calls on
  /// this communicator, but no others.
  void together(const std::function<void()>& step) const;

  [[nodiscard]] traffic sent() const;

 private:
  friend struct detail::access;

  [[nodiscard]] detail::distributed::ranks& internals() const { return *ranks_; }

  std::shared_ptr<detail::distributed::ranks> ranks_;
};

}  // namespace gridwright::mpi
