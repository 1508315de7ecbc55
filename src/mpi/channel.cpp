#include "mpi/channel.hpp"
#include "gridwright/detail/profile_range.hpp"

namespace gridwright::detail::distributed {
namespace {

index_t end_of(std::span<const route> routes) {
  index_t end = 0;
  for (const route& each : routes) end = std::max(end, each.first + each.count);
  return end;
}

}  // namespace

void channel::grow(side& buffers, index_t bytes) const {
  if (bytes <= buffers.own.size()) return;
  where_.synchronize();
  buffers = {};
  side grown{buffer<char>(where_, bytes), {}};
  if (where_.is_gpu() && !all_.takes_device_buffers) {
    grown.pinned = buffer<char>(where_, bytes, memory::pinned);
  }
  buffers = std::move(grown);
}

void channel::reserve(index_t outgoing_bytes, index_t incoming_bytes) {
  grow(outgoing_, outgoing_bytes);
  grow(incoming_, incoming_bytes);
}

void channel::exchange(std::span<const route> sends, std::span<const route> receives,
                       index_t item_size, const std::function<void()>& meanwhile) {
  const profile_range traced("mpi exchange");
  if (!where_.is_gpu()) return transfer(sends, receives, item_size, meanwhile);
  if (outgoing_.is_staged()) {
    gpu::copy_bytes(where_, outgoing_.pinned.data(), outgoing(), end_of(sends) * item_size);
  }
  if (!packed_) packed_.emplace(where_.device());
  packed_->record(where_);
  if (meanwhile) meanwhile();
  // This also waits for whatever still read the last messages.
  packed_->wait();
  // A CUDA-aware MPI works in the thread's current context.
  gpu::with_device(where_.device(), [&] { transfer(sends, receives, item_size, {}); });
  if (incoming_.is_staged()) {
    gpu::copy_bytes(where_, incoming(), incoming_.pinned.data(), end_of(receives) * item_size);
  }
}

void channel::transfer(std::span<const route> sends, std::span<const route> receives,
                       index_t item_size, const std::function<void()>& meanwhile) {
  all_.agree();
  std::vector<MPI_Request> requests;
  for (const route& each : receives) {
    all_.start_receive(each.rank, incoming_.for_mpi() + each.first * item_size,
                       each.count * item_size, requests);
  }
  for (const route& each : sends) {
    all_.start_send(each.rank, outgoing_.for_mpi() + each.first * item_size, each.count * item_size,
                    requests);
  }
  try {
    if (meanwhile) meanwhile();
  } catch (...) {
    ranks::wait(requests);
    throw;
  }
  ranks::wait(requests);
}

}  // namespace gridwright::detail::distributed
