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
  /// Whether MPI takes a GPU's memory. Otherwise messages pass through pinned memory. Left out, it
  /// is what Open MPI 5 or later says of itself, and false for any other.
  std::optional<bool> device_buffers = {};
};

/// What one rank has sent.
struct traffic {
  index_t messages = 0;
  index_t bytes = 0;
  /// Reductions, gathers and broadcasts, whose messages are MPI's own affair.
  index_t collectives = 0;
};

/// Joins the caller's communicator through a duplicate, so that no message is mistaken for theirs.
/// Copies share it.
class communicator {
 public:
  explicit communicator(MPI_Comm parent, const communicator_options& options = {});

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// Among the ranks that share this one's memory.
  [[nodiscard]] int local_rank() const;
  [[nodiscard]] int local_size() const;

  /// The node's GPUs that the build has code for, in turn by local rank. Throws `device_error` on
  /// this rank if there is none, or if it does not work.
  [[nodiscard]] executor gpu() const;

  /// This rank's even share of the cores that it may run on.
  [[nodiscard]] executor cpu() const;

  /// That GPU if it works, or else the CPU.
  [[nodiscard]] executor best() const;

  /// Runs a step on each rank. If any throws, all throw the lowest such rank's error, which names
  /// it. The step may make this library's collective calls on this communicator, but no others.
  void together(const std::function<void()>& step) const;

  [[nodiscard]] traffic sent() const;

 private:
  friend struct detail::access;

  [[nodiscard]] detail::distributed::ranks& internals() const { return *ranks_; }

  std::shared_ptr<detail::distributed::ranks> ranks_;
};

}  // namespace gridwright::mpi
