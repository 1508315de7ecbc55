// Like the inner kernel of a matrix product, these loops keep a patch of sums in registers while
// they go through a list of taps. So one loop serves every footprint.
#include "stencil/sums_cpu.hpp"

#include <cstring>

#include "core/highway.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stencil/sums_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/highway_ops.hpp"

#define GRIDWRIGHT_LOOP_BODY __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::stencil::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using detail::HWY_NAMESPACE::fused;

HWY_INLINE void fetch_lines(line_queue& queue, index_t bytes) {
  const char* from = queue.from;
  queue.from += bytes;
  queue.left -= bytes;
  for (index_t at = 0; at < bytes; at += cache_line) prefetch(from + at);
}

HWY_NOINLINE void fetch_across_runs(line_queue& queue, index_t bytes) {
  while (queue.left < bytes && queue.next < queue.count) {
    bytes -= queue.left;
    fetch_lines(queue, queue.left);
    const line_queue::run& run = queue.runs[queue.next++];
    queue.from = run.from;
    queue.left = run.bytes;
  }
  fetch_lines(queue, min(bytes, queue.left));
}

HWY_INLINE void stream_lines(line_queue& queue, index_t bytes) {
  const auto* from = reinterpret_cast<const std::uint8_t*>(queue.from);
  auto* to = reinterpret_cast<std::uint8_t*>(queue.to);
  queue.from += bytes;
  queue.left -= bytes;
  queue.to += bytes;
  const hn::ScalableTag<std::uint8_t> tag;
  for (index_t at = 0; at < bytes; at += cache_line) {
    if constexpr (hn::MaxLanes(tag) < 32) {
      std::memcpy(to + at, from + at, cache_line);
    } else {
      GRIDWRIGHT_UNROLL
      for (std::size_t part = 0; part < cache_line; part += hn::MaxLanes(tag)) {
        hn::Stream(hn::LoadU(tag, from + at + part), tag, to + at + part);
      }
    }
  }
}

HWY_NOINLINE void stream_across_runs(line_queue& queue, index_t bytes) {
  while (queue.left < bytes && queue.next < queue.count) {
    bytes -= queue.left;
    stream_lines(queue, queue.left);
    // The lines that a run only partly covers take ordinary stores.
    const line_queue::run& run = queue.runs[queue.next++];
    const index_t head = min<index_t>(elements_to_line(run.to), run.bytes);
    const index_t tail = (run.bytes - head) % cache_line;
    if (head > 0) std::memcpy(run.to, run.from, head);
    if (tail > 0) std::memcpy(run.to + run.bytes - tail, run.from + run.bytes - tail, tail);
    queue.from = run.from + head;
    queue.left = run.bytes - head - tail;
    queue.to = run.to + head;
  }
  stream_lines(queue, min(bytes, queue.left));
}

void finish_stores(line_queue& queue) {
  stream_across_runs(queue, INT64_MAX);
  queue.clear();
}

/// Does the share of the traffic that goes with a number of outputs, each time that it is called.
class pacer {
 public:
  HWY_INLINE pacer(memory_traffic& traffic, index_t outputs)
      : traffic_(traffic),
        fetched_(round_up<index_t>(traffic.fetches.pace * outputs / 256, cache_line)),
        stored_(round_up<index_t>(traffic.stores.pace * outputs / 256, cache_line)) {}

  HWY_INLINE void operator()() const {
    if (fetched_ > 0) {
      line_queue& queue = traffic_.fetches;
      queue.left >= fetched_ ? fetch_lines(queue, fetched_) : fetch_across_runs(queue, fetched_);
    }
    if (stored_ > 0) {
      line_queue& queue = traffic_.stores;
      queue.left >= stored_ ? stream_lines(queue, stored_) : stream_across_runs(queue, stored_);
    }
  }

 private:
  memory_traffic& traffic_;
  index_t fetched_;
  index_t stored_;
};

/// The vectors that are summed at once, where they follow one another in a row.
template <index_t Lanes>
struct adjacent_vectors {
  [[nodiscard]] HWY_INLINE index_t row(int /*v*/) const { return only_row; }
  [[nodiscard]] HWY_INLINE index_t column(int v) const { return first_column + v * Lanes; }
  [[nodiscard]] HWY_INLINE index_t offset(int v) const { return v * Lanes; }

  index_t only_row;
  index_t first_column;
  index_t first;  ///< the offset in a staged plane from which `offset` counts
};

/// The same where they lie in one column of neighbouring rows.
template <int Vectors>
struct stacked_vectors {
  [[nodiscard]] HWY_INLINE index_t row(int v) const { return first_row + rows[v]; }
  [[nodiscard]] HWY_INLINE index_t column(int /*v*/) const { return only_column; }
  [[nodiscard]] HWY_INLINE index_t offset(int v) const { return offsets[v]; }

  index_t rows[Vectors];
  index_t offsets[Vectors];
  index_t first_row;
  index_t only_column;
  index_t first;
};

/// The same where they lie anywhere.
template <int Vectors>
struct scattered_vectors {
  [[nodiscard]] HWY_INLINE index_t row(int v) const { return rows[v]; }
  [[nodiscard]] HWY_INLINE index_t column(int v) const { return columns[v]; }
  [[nodiscard]] HWY_INLINE index_t offset(int v) const { return offsets[v]; }

  index_t rows[Vectors];
  index_t columns[Vectors];
  index_t offsets[Vectors];
  static constexpr index_t first = 0;
};

/// Calls `sum(vectors)` until a task is covered. What is left over at the ends of the rows is taken
/// together. A row's last vector overlaps the one before, and the very last may be repeated.
template <int Vectors, index_t Lanes, class Real, class Sum>
HWY_INLINE void for_each_group(const sum_task<Real>& task, const pacer& keep_pace, const Sum& sum) {
  constexpr index_t width = Vectors * Lanes;
  const bool has_gap = task.gap_begin < task.gap_end;
  const index_t whole = has_gap ? 0 : task.columns / width * width;
  for (index_t row = 0; row < task.rows && whole > 0; ++row) {
    for (index_t column = 0; column < whole; column += width) {
      keep_pace();
      sum(adjacent_vectors<Lanes>{row, column, task.first + row * task.pitch + column});
    }
  }
  const auto past_gap = [&](index_t at) { return at == task.gap_begin ? task.gap_end : at; };
  const index_t first = past_gap(whole);
  for (index_t row = 0, column = first; column < task.columns;) {
    keep_pace();
    scattered_vectors<Vectors> group;
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      group.rows[v] = row;
      group.columns[v] = min(column, task.columns - Lanes);
      group.offsets[v] = task.first + row * task.pitch + group.columns[v];
      column = past_gap(column + Lanes);
      if (column >= task.columns && row + 1 < task.rows) {
        column = first;
        ++row;
      }
    }
    sum(group);
  }
}

/// The same for rows that are shorter than the processor's vectors, such as a difference's edges.
template <int Vectors, index_t Lanes, class Real, class Sum>
HWY_INLINE void for_each_stack(const sum_task<Real>& task, const Sum& sum) {
  const index_t height = min<index_t>(Vectors, task.rows);
  stacked_vectors<Vectors> group;
  GRIDWRIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    group.rows[v] = min<index_t>(v, height - 1);
    group.offsets[v] = group.rows[v] * task.pitch;
  }
  for (index_t row = 0; row < task.rows; row += height) {
    group.first_row = min(row, task.rows - height);
    for (index_t column = 0; column < task.columns; column += Lanes) {
      group.only_column = min(column, task.columns - Lanes);
      group.first = task.first + group.first_row * task.pitch + group.only_column;
      sum(group);
    }
  }
}

/// Where a tap's values start. GCC would otherwise add the tap's offset to each vector's afresh.
template <class Real, class Tap>
HWY_INLINE const Real* source_of(const Real* const* planes, const Tap& tap, index_t first) {
  const Real* source = planes[tap.plane] + (tap.offset + first);
  asm("" : "+r"(source));
  return source;
}

/// With the values and a weight, the sums fill 21 of AVX-512's registers, or all 16 of AVX2's.
constexpr int block_vectors = HWY_TARGET == HWY_AVX2 ? 3 : 4;

template <class Real>
void sum_blocks(const sum_task<Real>& given, std::span<const block_tap<Real>> taps,
                memory_traffic& traffic) {
  constexpr int vectors = block_vectors;
  constexpr hn::ScalableTag<Real> tag;
  constexpr index_t lanes = hn::MaxLanes(tag);
  using vector = hn::Vec<decltype(tag)>;
  const sum_task<Real> task = given;
  const auto sum = [&](const auto& group) GRIDWRIGHT_LOOP_BODY {
    vector sums[block_rows][vectors];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < block_rows * vectors; ++k) sums[k / vectors][k % vectors] = hn::Zero(tag);
    for (const block_tap<Real>& tap : taps) {
      const Real* from = source_of(task.planes, tap, group.first);
      vector values[vectors];
      GRIDWRIGHT_UNROLL
      for (int v = 0; v < vectors; ++v) values[v] = hn::LoadU(tag, from + group.offset(v));
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < block_rows; ++j) {
        if ((tap.users >> j & 1) == 0) continue;
        const vector weight = hn::Set(tag, tap.weights[j]);
        GRIDWRIGHT_UNROLL
        for (int v = 0; v < vectors; ++v) sums[j][v] = fused(weight, values[v], sums[j][v]);
      }
    }
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < block_rows; ++j) {
      Real* to = task.results + j * task.result_pitch_in_block;
      GRIDWRIGHT_UNROLL
      for (int v = 0; v < vectors; ++v) {
        hn::StoreU(sums[j][v], tag, to + group.row(v) * task.result_pitch + group.column(v));
      }
    }
  };
  for_each_group<vectors, lanes>(task, pacer(traffic, block_rows * vectors * lanes), sum);
}

template <class Tag, class Real>
HWY_NOINLINE void sum_rows_by(Tag tag, const sum_task<Real>& given,
                              std::span<const row_tap<Real>> taps, memory_traffic& traffic) {
  // Two units with a latency of four cycles need eight sums.
  constexpr int vectors = 8;
  constexpr index_t lanes = hn::MaxLanes(Tag());
  using vector = hn::Vec<Tag>;
  const sum_task<Real> task = given;
  const auto sum = [&](const auto& group) GRIDWRIGHT_LOOP_BODY {
    vector sums[vectors];
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(tag);
    for (const row_tap<Real>& tap : taps) {
      const Real* from = source_of(task.planes, tap, group.first);
      const vector weight = hn::Set(tag, tap.weight);
      const auto add = [&](const auto& weight_of) GRIDWRIGHT_LOOP_BODY {
        GRIDWRIGHT_UNROLL
        for (int v = 0; v < vectors; ++v) {
          sums[v] = fused(weight_of(v), hn::LoadU(tag, from + group.offset(v)), sums[v]);
        }
      };
      const auto by_row = [&](int v) GRIDWRIGHT_LOOP_BODY {
        return hn::Mul(weight, hn::Set(tag, tap.by_row[group.row(v)]));
      };
      const auto by_column = [&](int v) GRIDWRIGHT_LOOP_BODY {
        const vector own = tap.by_row == nullptr ? weight : by_row(v);
        return hn::Mul(own, hn::LoadU(tag, tap.by_column + group.column(v)));
      };
      if (HWY_UNLIKELY(tap.by_column != nullptr)) {
        add(by_column);
      } else if (HWY_UNLIKELY(tap.by_row != nullptr)) {
        add(by_row);
      } else {
        add([&](int /*v*/) GRIDWRIGHT_LOOP_BODY { return weight; });
      }
    }
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < vectors; ++v) {
      hn::StoreU(sums[v], tag, task.results + group.row(v) * task.result_pitch + group.column(v));
    }
  };
  if constexpr (lanes == hn::MaxLanes(hn::ScalableTag<Real>())) {
    for_each_group<vectors, lanes>(task, pacer(traffic, vectors * lanes), sum);
  } else {
    for_each_stack<vectors, lanes>(task, sum);
  }
}

template <class Real>
void sum_rows(const sum_task<Real>& task, std::span<const row_tap<Real>> taps,
              memory_traffic& traffic) {
  const auto fits = [&](auto tag) { return task.columns >= static_cast<index_t>(hn::Lanes(tag)); };
  if (const hn::ScalableTag<Real> tag; fits(tag)) return sum_rows_by(tag, task, taps, traffic);
  if (const hn::CappedTag<Real, 4> tag; fits(tag)) return sum_rows_by(tag, task, taps, traffic);
  sum_rows_by(hn::CappedTag<Real, 1>(), task, taps, traffic);
}

template <int Vectors, class Real>
HWY_INLINE void sum_vectors(std::span<const line_tap<Real>> taps, index_t first, Real* results) {
  constexpr hn::ScalableTag<Real> tag;
  constexpr index_t lanes = hn::MaxLanes(tag);
  hn::Vec<decltype(tag)> sums[Vectors];
  GRIDWRIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = hn::Zero(tag);
  for (const line_tap<Real>& tap : taps) {
    const Real* from = tap.values + first;
    asm("" : "+r"(from));  // As in `source_of`.
    const auto weight = hn::Set(tag, tap.weight);
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = fused(weight, hn::LoadU(tag, from + v * lanes), sums[v]);
  }
  GRIDWRIGHT_UNROLL
  for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[v], tag, results + v * lanes);
}

template <class Real>
void sum_line(std::span<const line_tap<Real>> taps, index_t first, index_t count, Real* results) {
  constexpr index_t lanes = hn::MaxLanes(hn::ScalableTag<Real>());
  index_t at = 0;
  for (; at + 8 * lanes <= count; at += 8 * lanes) sum_vectors<8>(taps, first + at, results + at);
  for (; at + 3 * lanes <= count; at += 3 * lanes) sum_vectors<3>(taps, first + at, results + at);
  for (; at < count; at += lanes) {
    at = min(at, count - lanes);
    sum_vectors<1>(taps, first + at, results + at);
  }
}

template <class Real>
sum_loops<Real> own_sum_loops() {
  const auto lanes = static_cast<int>(hn::Lanes(hn::ScalableTag<Real>()));
  return {lanes,          block_vectors * lanes, sum_blocks<Real>,
          sum_rows<Real>, sum_line<Real>,        finish_stores};
}

}  // namespace gridwright::detail::stencil::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::stencil {

template <class Real>
sum_loops<Real> sum_loops<Real>::active() {
  return GRIDWRIGHT_DISPATCH(own_sum_loops<Real>)();
}

template struct sum_loops<float>;
template struct sum_loops<double>;

}  // namespace gridwright::detail::stencil
#endif
