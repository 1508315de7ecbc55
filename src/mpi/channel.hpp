// Messages between buffers in the executor's memory.
#pragma once

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "mpi/ranks.hpp"

namespace gridwright::detail::distributed {

/// A stretch of a buffer, in items, and the rank that it goes to or comes from.
struct route {
  int rank;
  index_t first;
  index_t count;
};

/// Owns a buffer to send from and one to receive into. If MPI cannot reach a GPU's memory, each has
/// a copy in pinned memory.
class channel {
 public:
  channel(ranks& all, const executor& where) : all_(all), where_(where) {}

  /// What the buffers hold is lost if they grow.
  void reserve(index_t outgoing_bytes, index_t incoming_bytes);

  [[nodiscard]] char* outgoing() { return outgoing_.own.data(); }
  [[nodiscard]] char* incoming() { return incoming_.own.data(); }

  /// Sends what the stream has put in `outgoing`, and leaves what arrives for the stream's later
  /// work. It agrees first. `meanwhile` runs, or is queued, while the messages travel.
  void exchange(std::span<const route> sends, std::span<const route> receives, index_t item_size,
                const std::function<void()>& meanwhile = {});

 private:
  /// Not scratch memory, as MPI libraries cannot all share the memory of a pool.
  struct side {
    [[nodiscard]] bool is_staged() const { return pinned.size() > 0; }
    [[nodiscard]] char* for_mpi() { return is_staged() ? pinned.data() : own.data(); }

    buffer<char> own;
    buffer<char> pinned;
  };

  void grow(side& buffers, index_t bytes) const;
  void transfer(std::span<const route> sends, std::span<const route> receives, index_t item_size,
                const std::function<void()>& meanwhile);

  ranks& all_;
  executor where_;
  side outgoing_;
  side incoming_;
  std::optional<gpu::event> packed_;
};

}  // namespace gridwright::detail::distributed
