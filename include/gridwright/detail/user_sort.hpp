// Stable sorts with a user's comparison.
#pragma once

#include <algorithm>
#include <optional>

#include "gridwright/algorithms/gather.hpp"
#include "gridwright/detail/for_each.hpp"

#ifdef __CUDACC__
#include <cub/device/device_merge_sort.cuh>
#endif

namespace gridwright::detail::algorithms {

/// What a sort reads, and the outputs that are wanted.
struct sort_arrays {
  raw_view input;
  std::optional<raw_view> sorted = {};
  std::optional<number_view> indices = {};
  std::span<const raw_transfer> values = {};

  /// For a call to check and place.
  [[nodiscard]] std::vector<argument> arguments() const;
};

void check_sort(const call_context& work, const sort_arrays& arrays, index_t line_length);

/// Writes the indices and the values, from the input's positions in sorted order.
void finish_sort(call_context& work, const sort_arrays& arrays, const number_view& positions);

/// Merges sorted runs in pairs until one is left. Each merge is cut so that all threads share it.
template <class Item, class Less>
Item* stable_sort_on_cpu(call_context& work, Item* items, index_t count, const Less& less) {
  const int threads = work.threads_for(4 * count);
  const auto edge = [&](index_t part) { return count * min<index_t>(part, threads) / threads; };
  parallel_for(threads, [&](index_t part) {
    std::stable_sort(items + edge(part), items + edge(part + 1), less);
  });
  Item* spare = work.allocate<Item>(threads > 1 ? count : 0);
  for (index_t width = 1; width < threads; width *= 2, std::swap(items, spare)) {
    parallel_for(threads, [&](index_t part) {
      const index_t pair = part / (2 * width) * 2 * width;
      const index_t begin = edge(pair), middle = edge(pair + width), end = edge(pair + 2 * width);
      // Where the first run stands when the merged one has reached `done`.
      const auto split = [&](index_t done) {
        index_t low = max(begin, middle - (end - done)), high = min(done, middle);
        while (low < high) {
          const index_t probe = (low + high) / 2;
          if (less(items[middle + done - probe - 1], items[probe])) {
            high = probe;
          } else {
            low = probe + 1;
          }
        }
        return low;
      };
      const index_t first = edge(part), last = edge(part + 1);
      const index_t from = split(first);
      // An order that is not strict and weak gives nonsense, but stays within the arrays.
      const index_t to = clamp(split(last), from, from + last - first);
      std::merge(items + from, items + to, items + middle + first - from,
                 items + middle + last - to, spare + first, less);
    });
  }
  return items;
}

inline namespace GRIDWRIGHT_COMPILER {

template <class T, class Less>
struct position_order {
  GRIDWRIGHT_CALLS_USER
  GRIDWRIGHT_FUNCTION bool operator()(index_t a, index_t b) const {
    return less(items[a], items[b]);
  }

  const T* items;
  Less less;
};

struct position_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { positions[i] = i; }

  index_t* positions;
};

/// Sorts packed scratch memory, and returns where the result lies.
template <class Function, class Item, class Less>
Item* stable_sort(call_context& work, Item* items, index_t count, const Less& less) {
  if (!work.on_gpu()) return stable_sort_on_cpu(work, items, count, less);
  if constexpr (reaches_gpu<Function>) {
#ifdef __CUDACC__
    const device_scope scope(work.where().device());
    std::size_t bytes = 0;
    const auto run = [&](void* memory) {
      check_cuda(cub::DeviceMergeSort::StableSortKeys(memory, bytes, items, count, less,
                                                      work.where().stream()),
                 "sorting");
    };
    run(nullptr);
    run(work.allocate<char>(static_cast<index_t>(bytes) + 1));
#endif
    return items;
  } else {
    refuse_host_function(work.operation());
  }
}

/// With `ByPosition` it sorts positions, which the indices and the values need.
template <class T, bool ByPosition, class Less>
void sort_by(const char* operation, const context& where, const sort_arrays& arrays,
             const Less& less) {
  require_gpu_code<Less, T, T>();
  call_context work(operation, where, arrays.arguments());
  const shape& extents = arrays.input.extents;
  const index_t count = extents.size();
  check_sort(work, arrays, count);
  if (count == 0) return;
  T* items = work.allocate<T>(count);
  copy_raw(work.where(), arrays.input, view<T>(items, extents));
  if constexpr (ByPosition) {
    auto* positions = work.allocate<index_t>(count);
    for_each(work, count, position_writer{positions});
    positions = stable_sort<Less>(work, positions, count, position_order<T, Less>{items, less});
    std::vector<raw_transfer> moved(arrays.values.begin(), arrays.values.end());
    if (arrays.sorted) moved.push_back({view<T>(items, extents), *arrays.sorted});
    finish_sort(work, {arrays.input, {}, arrays.indices, moved}, view<index_t>(positions, count));
  } else {
    items = stable_sort<Less>(work, items, count, less);
    copy_raw(work.where(), view<T>(items, extents), *arrays.sorted);
  }
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail::algorithms
