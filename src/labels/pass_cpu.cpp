// Shares a pass among the CPU's threads.
#include <cfenv>

#include "core/host.hpp"
#include "labels/thread_pass.hpp"

namespace gridwright::detail::labels {
namespace {

/// Sets the default floating-point mode for a scope. A program linked with -ffast-math flushes
/// subnormal numbers to zero, which would make a `sum_window` inexact.
class default_floating_point {
 public:
  default_floating_point() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_floating_point(const default_floating_point&) = delete;
  default_floating_point& operator=(const default_floating_point&) = delete;
  ~default_floating_point() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

/// Each thread needs an index entry, and perhaps a window, for every slot of the table. So fewer
/// threads are used if that would outweigh their share of the cells, or not fit in memory.
int threads_for_pass(const call_context& work, index_t cells, index_t capacity,
                     index_t window_bytes) {
  index_t threads = min<index_t>(work.threads_for(4 * cells), 4 * cells / (capacity + 1) + 1);
  const index_t each = (capacity + 1) * window_bytes;
  if (threads * each > 1 << 30) {
    threads = clamp<index_t>(static_cast<index_t>(available_host_memory() / 2 / each), 1, threads);
  }
  return static_cast<int>(threads);
}

}  // namespace

void run_pass_on_cpu(call_context& work, const label_pass& pass) {
  const index_t cells = pass.extent[0] * pass.extent[1] * pass.extent[2];
  const index_t capacity = pass.table.capacity, bytes = label_windows::bytes(pass.column_count);
  const int threads = threads_for_pass(work, cells, capacity, bytes);
  const index_t room = round_up<index_t>(min(capacity, cells / threads + 1) * bytes, 64);
  const call_context::scope temporary(work);
  int* places = work.allocate<int>(threads * capacity);
  char* windows = work.allocate<char>(threads * room);
  for (index_t begin = 0; begin < cells; begin += cells_between_carries) {
    if (begin > 0) carry_all(work, pass.table);
    const index_t count = min(cells_between_carries, cells - begin);
    parallel_for(threads, count, [&](index_t part, index_t first, index_t last) {
      const default_floating_point mode;
      run_thread_pass(
          {pass, begin + first, begin + last, places + part * capacity, windows + part * room});
    });
  }
}

}  // namespace gridwright::detail::labels
