// A block counts in shared memory, with a copy of the table for each lane if there is room, so that
// a warp's additions never meet in a bank. A table too large for that is counted in place.
#include "core/atomic.hpp"
#include "image/histogram.hpp"

namespace gridwright::detail::image {
namespace {

constexpr int histogram_threads = 512;
constexpr int most_shared_slots = 11 * 1024;

/// Bytes are counted as they are, and each distinct one is binned once.
template <class T>
__global__ void __launch_bounds__(histogram_threads)
    histogram_kernel(const __grid_constant__ flat_numbers values, const binning<binned_as<T>> bins,
                     int slots, int copies, index_t* counts) {
  using real = binned_as<T>;
  constexpr int count = 16 / sizeof(T);
  unsigned* table = shared_memory<unsigned>();
  for (int i = threadIdx.x; i < slots * copies; i += histogram_threads) table[i] = 0;
  __syncthreads();
  await_earlier_kernels();
  unsigned* own = table + (threadIdx.x & (copies - 1));
  const auto add = [&](T value) {
    const int slot = sizeof(T) == 1 ? static_cast<int>(static_cast<real>(value))
                                    : bins.slot_of(static_cast<real>(value));
    if (sizeof(T) == 1 || copies > 0) {
      atomicAdd(own + slot * copies, 1);
    } else if (slot > 0) {
      atomic_add(counts + slot, 1);
    }
  };
  const T* data = static_cast<const T*>(values.data);
  const index_t first = index_t{blockIdx.x} * histogram_threads + threadIdx.x;
  const index_t step = index_t{gridDim.x} * histogram_threads, size = values.layout.size;
  // Up to 15 bytes lie before the first pack.
  const bool is_packed = values.layout.is_packed();
  const index_t head =
      is_packed ? min<index_t>(-reinterpret_cast<std::uintptr_t>(data) % 16 / sizeof(T), size) : 0;
  const index_t pairs = is_packed ? (size - head) / (2 * count) : 0;
  const auto* packs = reinterpret_cast<const pack<T, count>*>(data + head);
  for (index_t i = first; i < pairs; i += step) {
    const pack<T, count> a = packs[i], b = packs[pairs + i];
#pragma unroll
    for (int k = 0; k < count; ++k) add(a.at[k]), add(b.at[k]);
  }
  for (index_t i = first; i < size - 2 * count * pairs; i += step)
    add(data[values.layout.offset(i < head ? i : i + 2 * count * pairs)]);
  __syncthreads();
  for (int slot = threadIdx.x; slot < slots && copies > 0; slot += histogram_threads) {
    index_t total = 0;
    for (int k = 0; k < copies; ++k) total += table[slot * copies + ((k + slot) & (copies - 1))];
    int to = slot;
    if constexpr (sizeof(T) == 1)
      to = bins.slot_of(value_of_bits<float>(values.type, values.type.read(static_cast<T>(slot))));
    if (total > 0 && to > 0) atomic_add(counts + to, total);
  }
}

}  // namespace

void count_on_gpu(const call_context& work, const histogram_task& task) {
  const auto run = [&]<class T>(T) {
    const int slots = sizeof(T) == 1 ? 256 : task.bins_for<T>().bins + 1;
    const int copies = std::bit_floor<unsigned>(min(most_shared_slots / slots, warp_size));
    const index_t size = task.values.layout.size;
    launch_shape shape = block_per_piece(1, histogram_threads, sizeof(unsigned) * slots * copies);
    const int device = work.where().device();
    const index_t resident =
        limits_of(device).sm_count * resident_blocks(histogram_kernel<T>, shape, device);
    // No block counts to 2^32.
    shape.blocks = max(min(ceil_div<index_t>(size, 32 * histogram_threads), resident), size >> 31);
    launch(work.where(), histogram_kernel<T>, shape, task.values, task.bins_for<T>(), slots, copies,
           task.counts);
  };
  if (task.values.type.size == 1) return run(std::uint8_t{});
  with_any_type(task.values.type, [&]<class T>(T value) {
    if constexpr (sizeof(T) > 1) run(value);
  });
}

}  // namespace gridwright::detail::image
