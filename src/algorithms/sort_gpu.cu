// The sort of one long sequence. It writes the keys, sorts them with CUB, and converts the result.
// An output that can serve as one of CUB's buffers does, which saves the last step's pass.
#include "algorithms/radix.hpp"
#include "algorithms/sort.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

constexpr int sort_threads = 256;

/// Stores a pack at once if it is whole. The array is aligned to 16 bytes.
template <class T, int Pack>
__device__ __forceinline__ void store_pack(T* array, index_t first, index_t end,
                                           const T (&values)[Pack]) {
  struct alignas(min<int>(16, Pack * sizeof(T))) pack {
    T each[Pack];
  };
  pack whole;
#pragma unroll
  for (int i = 0; i < Pack; ++i) whole.each[i] = values[i];
  if (first + Pack <= end) {
    *reinterpret_cast<pack*>(array + first) = whole;
    return;
  }
#pragma unroll
  for (int i = 0; i < Pack; ++i) {
    if (first + i < end) array[first + i] = values[i];
  }
}

/// With `as_values`, it writes each key's canonical value, for CUB to sort as that type.
template <class Key, class Stored, class Item>
__global__ void __launch_bounds__(sort_threads)
    write_keys_kernel(const __grid_constant__ sort_task<Key> task, index_t count, bool as_values,
                      Stored* keys, Item* items) {
  constexpr int pack = key_source<Key>::pack;
  constexpr int step = sort_threads * pack;
  await_earlier_kernels();
  for (index_t first = index_t{blockIdx.x} * 4 * step + threadIdx.x * pack; first < count;
       first += index_t{gridDim.x} * 4 * step) {
    Key loaded[4 * pack];
    task.source.load(first, step, count, 0, loaded);
#pragma unroll
    for (int p = 0; p < 4; ++p) {
      const index_t at = first + p * step;
      Stored stored[pack];
      Item own[pack];
#pragma unroll
      for (int i = 0; i < pack; ++i) {
        const Key key = loaded[p * pack + i];
        stored[i] = as_values ? task.decoder.decode(key) : key;
        own[i] = static_cast<Item>(at + i);
      }
      if (task.carried) {
#pragma unroll
        for (int i = 0; i < pack; ++i) {
          if (at + i < count) own[i] = task.carried.template bits<std::uint32_t>(at + i);
        }
      }
      store_pack(keys, at, count, stored);
      if (items != nullptr) store_pack(items, at, count, own);
    }
  }
}

/// output[i] = convert(from[i]), four loads at a time.
template <class T, class Convert>
struct converter {
  __device__ void operator()(index_t thread) const {
    const index_t first = thread / sort_threads * 4 * sort_threads + thread % sort_threads;
    T loaded[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (first + k * sort_threads < count) loaded[k] = from[first + k * sort_threads];
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const index_t at = first + k * sort_threads;
      if (at < count) output.set_bits(at, convert(loaded[k]));
    }
  }

  const T* from;
  index_t count;
  flat_numbers output;
  Convert convert;
};

template <class T, class Convert>
void convert_into(const call_context& work, const T* from, index_t count,
                  const flat_numbers& output, const Convert& convert) {
  for_each_on_gpu(work.where(), round_up<index_t>(count, 4 * sort_threads) / 4,
                  converter<T, Convert>{from, count, output, convert});
}

template <class Key>
struct decoded {
  __device__ Key operator()(std::uint64_t key) const {
    return decoder.decode(static_cast<Key>(key));
  }

  ordering<Key> decoder;
};

struct unchanged {
  __device__ index_t operator()(index_t position) const { return position; }
};

template <class T>
double_buffer<T> buffers_for(call_context& work, const flat_numbers& output, index_t count) {
  T* first = output.is_aligned_array_of(sizeof(T)) ? static_cast<T*>(output.data)
                                                   : work.allocate<T>(count);
  return {first, work.allocate<T>(count)};
}

template <class Key, class Stored, class Item>
void write_keys(const call_context& work, const sort_task<Key>& task, bool as_values, Stored* keys,
                Item* items) {
  const index_t count = task.lines.size();
  const index_t tiles = ceil_div<index_t>(count, sort_threads * key_source<Key>::items);
  launch(work.where(), write_keys_kernel<Key, Stored, Item>, block_per_piece(tiles, sort_threads),
         task, count, as_values, keys, items);
}

template <class Key, class Stored>
void store_keys(const call_context& work, const Stored* keys, index_t count,
                const flat_numbers& sorted, const ordering<Key>& decoder) {
  if (!sorted || (keys == sorted.data && decoder.is_identity())) return;
  convert_into(work, keys, count, sorted, decoded<Key>{decoder});
}

template <class Native>
void sort_as(call_context& work, double_buffer<std::uint32_t>& keys, index_t count) {
  double_buffer<Native> values{reinterpret_cast<Native*>(keys.now),
                               reinterpret_cast<Native*>(keys.spare)};
  radix_sort(work, values, count, 32);
  if (static_cast<void*>(values.now) != keys.now) std::swap(keys.now, keys.spare);
}

template <class Key>
void sort_keys_alone(call_context& work, const sort_task<Key>& task) {
  const index_t count = task.lines.length;
  const ordering<Key>& order = task.decoder;
  double_buffer<Key> keys = buffers_for<Key>(work, task.sorted, count);
  // Decoding would add a tenth to the four passes of a 32-bit sort, so CUB orders those itself.
  const bool as_values = sizeof(Key) == 4 && order.width == 32 && order.sign != 0 &&
                         order.reverse == 0 && !order.by_magnitude;
  write_keys<Key, Key, std::uint32_t>(work, task, as_values, keys.now, nullptr);
  if (!as_values) {
    radix_sort(work, keys, count, task.source.order.width);
  } else if constexpr (sizeof(Key) == 4) {
    order.floating ? sort_as<float>(work, keys, count) : sort_as<std::int32_t>(work, keys, count);
  }
  store_keys(work, keys.now, count, task.sorted, as_values ? ordering<Key>() : order);
}

template <class Stored, class Item, class Key>
void sort_with_items(call_context& work, const sort_task<Key>& task) {
  const index_t count = task.lines.length;
  auto keys = buffers_for<Stored>(work, task.sorted, count);
  auto items = buffers_for<Item>(work, task.indices, count);
  write_keys(work, task, false, keys.now, items.now);
  radix_sort(work, keys, items, count, task.source.order.width);
  store_keys(work, keys.now, count, task.sorted, task.decoder);
  if (items.now != task.indices.data)
    convert_into(work, items.now, count, task.indices, unchanged{});
}

template <class Key>
void sort_by_digits(call_context& work, const sort_task<Key>& task) {
  const call_context::scope temporary(work);
  if (!task.indices) return sort_keys_alone(work, task);
  if (task.lines.length <= index_t{1} << 31) return sort_with_items<Key, std::uint32_t>(work, task);
  sort_with_items<std::uint64_t, std::uint64_t>(work, task);
}

}  // namespace

template <class Key>
void sort_on_gpu(call_context& work, const sort_task<Key>& task) {
  const auto [count, length] = task.lines;
  if (count == 1 && !(length <= most_with_positions && task.is_strided() && !task.carried)) {
    return sort_by_digits(work, task);
  }
  if (length <= longest_in_batch) return sort_in_tiles_on_gpu(work, task);
  for (index_t line = 0; line < count; ++line) {
    const auto of = [&](const flat_numbers& array) {
      return array ? strided_lines(array, task.lines.length).line(line, task.lines.length) : array;
    };
    sort_by_digits(work, sort_task<Key>{{of(task.source.numbers), task.source.order},
                                        {1, length},
                                        of(task.sorted),
                                        task.decoder,
                                        of(task.indices)});
  }
}

template void sort_on_gpu(call_context&, const sort_task<std::uint32_t>&);
template void sort_on_gpu(call_context&, const sort_task<std::uint64_t>&);

}  // namespace gridwright::detail::algorithms
