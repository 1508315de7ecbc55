// A line is summed in blocks of a fixed length, whatever the thread count. A thread sums a block
// from zero into its cache, takes its turn to add to the line's total, and stores: one pass.
#include <atomic>
#include <thread>
#include <utility>

#include "algorithms/scan.hpp"
#include "core/host.hpp"

namespace gridwright::detail::algorithms {
namespace {

constexpr index_t scan_block = 1 << 16;

/// sums[i] is the sum of the first i elements.
template <class Sum>
void sum_block(const flat_numbers& input, index_t begin, index_t end, Sum* sums) {
  sums[0] = 0;
  with_any_type(input.type, [&]<class T>(T) {
    if constexpr (std::floating_point<Sum> || std::integral<T>) {
      input.layout.for_each_run(begin, end, [&](index_t at, index_t offset, index_t run) {
        const T* from = static_cast<const T*>(input.data) + offset;
        const index_t step = input.layout.step;
        Sum* to = sums + (at - begin);
        Sum sum = *to;
        const number_type type = input.type;
        for (index_t i = 0; i < run; ++i) {
          to[i + 1] = sum += static_cast<Sum>(type.read(from[i * step]));
        }
      });
    }
  });
}

template <class Stored, class Sum>
void store_block_as(const flat_numbers& output, index_t begin, index_t end, Sum before,
                    const Sum* sums) {
  output.layout.for_each_run(begin, end, [&](index_t at, index_t offset, index_t run) {
    Stored* to = static_cast<Stored*>(output.data) + offset;
    const index_t step = output.layout.step;
    const Sum* from = sums + (at - begin);
    for (index_t i = 0; i < run; ++i) to[i * step] = static_cast<Stored>(before + from[i]);
  });
}

template <class Sum>
void store_block(const flat_numbers& output, index_t begin, index_t end, Sum before,
                 const Sum* sums) {
  if constexpr (std::same_as<Sum, std::uint32_t>) {
    if (output.type.size == 1)
      return store_block_as<std::uint8_t>(output, begin, end, before, sums);
    if (output.type.size == 2)
      return store_block_as<std::uint16_t>(output, begin, end, before, sums);
  }
  if constexpr (std::same_as<Sum, float>) {
    if (output.type == type_of<float16>())
      return store_block_as<float16>(output, begin, end, before, sums);
    if (output.type.is_half()) return store_block_as<bfloat16>(output, begin, end, before, sums);
  }
  store_block_as<Sum>(output, begin, end, before, sums);
}

template <class Sum>
void scan_lines(call_context& work, const scan_task& task) {
  const int threads = work.threads_for(task.lines.size());
  const index_t length = task.lines.length;
  const index_t blocks = ceil_div(length, scan_block);
  const index_t room = round_up<index_t>(min(length, scan_block) + 1, 16);
  Sum* buffers = work.allocate<Sum>(threads * room);
  const auto scan_one = [&](index_t thread, index_t line, index_t block, const auto& add_to_total) {
    Sum* sums = buffers + thread * room;
    const index_t begin = line * length + block * scan_block;
    const index_t end = min(begin + scan_block, (line + 1) * length);
    sum_block(task.input, begin, end, sums);
    store_block(task.output, begin, end, add_to_total(sums[end - begin]),
                task.inclusive ? sums + 1 : sums);
  };
  if (task.lines.count >= threads || blocks == 1) {
    return parallel_for(threads, task.lines.count, [&](int thread, index_t first, index_t last) {
      for (index_t line = first; line < last; ++line) {
        Sum total = 0;
        for (index_t block = 0; block < blocks; ++block) {
          scan_one(thread, line, block, [&](Sum sum) { return std::exchange(total, total + sum); });
        }
      }
    });
  }
  // Threads take blocks in order, and wait their turn only to add to the total. OpenMP's ordered
  // section would make the next thread wait through the store as well.
  Sum total = 0;
  alignas(64) std::atomic<index_t> next = 0;
  alignas(64) std::atomic<index_t> turn = 0;
  parallel_for(threads, [&](index_t thread) {
    for (index_t which = next++; which < task.lines.count * blocks; which = next++) {
      scan_one(thread, which / blocks, which % blocks, [&](Sum sum) {
        for (int spins = 0; turn.load(std::memory_order_acquire) != which; ++spins) {
          if (spins > 2000) std::this_thread::yield();
        }
        const Sum before = which % blocks == 0 ? 0 : total;
        total = before + sum;
        turn.store(which + 1, std::memory_order_release);
        return before;
      });
    }
  });
}

}  // namespace

void scan_on_cpu(call_context& work, const scan_task& task) {
  with_sum_type(task.output.type, [&]<class Sum>(Sum) { scan_lines<Sum>(work, task); });
}

}  // namespace gridwright::detail::algorithms
