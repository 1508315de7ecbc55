#include <cub/device/device_radix_sort.cuh>

#include "algorithms/radix.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::algorithms {
namespace {

template <class Sort, class... T>
void run_cub_sort(call_context& work, const Sort& sort, double_buffer<T>&... arrays) {
  const device_scope scope(work.where().device());
  const call_context::scope temporary(work);
  const auto run = [&](cub::DoubleBuffer<T>... buffers) {
    std::size_t bytes = 0;
    check_cuda(sort(nullptr, bytes, buffers...), "sorting");
    check_cuda(sort(work.allocate<char>(bytes), bytes, buffers...), "sorting");
    ((arrays = {buffers.Current(), buffers.Alternate()}), ...);
  };
  run(cub::DoubleBuffer<T>(arrays.now, arrays.spare)...);
}

}  // namespace

template <class Key>
void radix_sort(call_context& work, double_buffer<Key>& keys, index_t count, int bits) {
  const auto sort = [&](void* memory, std::size_t& bytes, cub::DoubleBuffer<Key>& buffer) {
    return cub::DeviceRadixSort::SortKeys(memory, bytes, buffer, count, 0, bits,
                                          work.where().stream());
  };
  run_cub_sort(work, sort, keys);
}

/// The count is passed as an Item, which can hold it, since CUB is quicker with a 32-bit count.
template <class Key, class Item>
void radix_sort(call_context& work, double_buffer<Key>& keys, double_buffer<Item>& items,
                index_t count, int bits) {
  const auto sort = [&](void* memory, std::size_t& bytes, cub::DoubleBuffer<Key>& key_buffer,
                        cub::DoubleBuffer<Item>& item_buffer) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, key_buffer, item_buffer,
                                           static_cast<Item>(count), 0, bits,
                                           work.where().stream());
  };
  run_cub_sort(work, sort, keys, items);
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void radix_sort(call_context&, double_buffer<float>&, index_t, int);
template void radix_sort(call_context&, double_buffer<std::int32_t>&, index_t, int);
template void radix_sort(call_context&, double_buffer<u32>&, index_t, int);
template void radix_sort(call_context&, double_buffer<u64>&, index_t, int);
template void radix_sort(call_context&, double_buffer<u32>&, double_buffer<u32>&, index_t, int);
template void radix_sort(call_context&, double_buffer<u64>&, double_buffer<u32>&, index_t, int);
template void radix_sort(call_context&, double_buffer<u64>&, double_buffer<u64>&, index_t, int);

}  // namespace gridwright::detail::algorithms
