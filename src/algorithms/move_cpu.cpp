#include "algorithms/keys.hpp"
#include "algorithms/move.hpp"
#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// Calls `body(size)` with a constant for the usual sizes, so that a copy is a move or two.
template <class Body>
void with_item_size(index_t size, const Body& body) {
  const auto tried = [&]<index_t... Size>(std::integer_sequence<index_t, Size...>) {
    return ((size == Size && (body(std::integral_constant<index_t, Size>{}), true)) || ...);
  };
  if (!tried(std::integer_sequence<index_t, 1, 2, 4, 8, 12, 16, 24>{})) body(size);
}

/// Calls `visit(first, byte offsets in the array, count)` on chunks of the list, in parallel.
template <class Visit>
void for_each_offsets(int threads, const position_list& list, const raw_view& array,
                      const Visit& visit) {
  const flat_layout layout(array);
  parallel_for(threads, list.length(), [&](int, index_t begin, index_t end) {
    index_t offsets[key_chunk];
    for (index_t first = begin; first < end; first += key_chunk) {
      const index_t count = min<index_t>(key_chunk, end - first);
      with_word(list.indices.type.size, [&]<class Index>(Index) {
        const auto* indices = static_cast<const Index*>(list.indices.data);
        const index_t step = list.indices.layout.step;
        list.indices.layout.for_each_run(first, first + count, [&](auto at, auto from, auto run) {
          for (index_t i = 0; i < run; ++i) {
            offsets[at - first + i] = list.indices.type.read(indices[from + i * step]);
          }
        });
      });
      for (index_t i = 0; i < count; ++i) offsets[i] = layout.offset(offsets[i]) * array.item_size;
      visit(first, offsets, count);
    }
  });
}

}  // namespace

void gather_on_cpu(const call_context& work, const position_list& from, const raw_transfer& array) {
  const auto* source = static_cast<const char*>(array.source.data);
  auto* target = static_cast<char*>(array.target.data);
  const flat_layout layout(array.target);
  const auto move_chunk = [&](index_t first, const index_t* offsets, index_t count) {
    with_item_size(array.source.item_size, [=](auto size) {
      layout.for_each_run(first, first + count, [=](index_t at, index_t to, index_t run) {
        constexpr int ahead = 24;
        for (index_t i = 0; i < run; ++i) {
          const index_t k = at - first + i;
          prefetch(source + offsets[min(k + ahead, count - 1)]);
          std::memcpy(target + (to + i * layout.step) * size, source + offsets[k], size);
        }
      });
    });
  };
  for_each_offsets(work.threads_for(4 * from.length()), from, array.source, move_chunk);
}

void fill_on_cpu(const call_context& work, const position_list& at, const raw_view& output,
                 const void* value) {
  auto* target = static_cast<char*>(output.data);
  const int threads = work.threads_for(at.length());
  with_item_size(output.item_size, [&](auto size) {
    if (at.indices) {
      // Repeated indices store the same bytes, in whichever order.
      return for_each_offsets(threads, at, output, [=](auto, const index_t* offsets, auto count) {
        for (index_t i = 0; i < count; ++i) std::memcpy(target + offsets[i], value, size);
      });
    }
    const flat_layout layout(output);
    parallel_for(threads, layout.size, [&](int, index_t begin, index_t end) {
      layout.for_each_run(begin, end, [=](index_t, index_t offset, index_t run) {
        // A packed row repeats its own start, which is still in cache.
        const index_t start = layout.step == 1 ? min(run, ceil_div<index_t>(4096, size)) : run;
        char* row = target + offset * size;
        for (index_t i = 0; i < start; ++i) std::memcpy(row + i * layout.step * size, value, size);
        for (index_t i = start; i < run; i += start) {
          std::memcpy(row + i * size, row, min(start, run - i) * size);
        }
      });
    });
  });
}

}  // namespace gridwright::detail::algorithms
