// The reductions behind counts and extremes. Each reads its input once.
#include "algorithms/reduce.hpp"
#include "gridwright/detail/reduction.hpp"

namespace gridwright::detail::algorithms {

template <class Key>
struct count_reduction {
  using state = index_t;

  [[nodiscard]] GRIDWRIGHT_INLINE state identity() const { return 0; }
  [[nodiscard]] GRIDWRIGHT_INLINE state combine(state a, state b) const { return a + b; }
  GRIDWRIGHT_INLINE void store(index_t line, state count) const { counts.set_bits(line, count); }

  [[nodiscard]] state reduce_range(index_t begin, index_t end) const {
    state count = 0;
    source.for_each_chunk(begin, end, [&](index_t, const Key* keys, int length) {
      count += count_in_chunk(keys, length, range);
    });
    return count;
  }

#ifdef __CUDACC__
  __device__ void add(state& count, Key key, index_t) const { count += range.holds(key); }

  __device__ state reduce_share(index_t begin, index_t end) const {
    constexpr int pack = key_source<Key>::pack;
    const int step = blockDim.x * pack;
    state count = 0;
    for (index_t first = begin + threadIdx.x * pack; first < end; first += 4 * step) {
      Key keys[4 * pack];
      const int missing = source.load(first, step, end, 0, keys);
      int found = range.holds(0) ? -missing : 0;
#pragma unroll
      for (const Key key : keys) found += range.holds(key);
      count += found;
    }
    return count;
  }
#endif

  key_source<Key> source;
  key_range<Key> range;
  flat_numbers counts;
};

template <class Key>
struct extremes_reduction {
  struct state {
    Key least, most;
    index_t least_at, most_at;
  };

  static constexpr index_t nowhere = INT64_MAX;

  [[nodiscard]] GRIDWRIGHT_INLINE state identity() const {
    return {last_key<Key>, 0, nowhere, nowhere};
  }

  [[nodiscard]] GRIDWRIGHT_INLINE state combine(state a, const state& b) const {
    if (b.least < a.least || (b.least == a.least && b.least_at < a.least_at)) {
      a.least = b.least, a.least_at = b.least_at;
    }
    if (b.most > a.most || (b.most == a.most && b.most_at < a.most_at)) {
      a.most = b.most, a.most_at = b.most_at;
    }
    return a;
  }

  GRIDWRIGHT_INLINE void store(index_t line, state found) const {
    if (source.order.floating && found.most == source.order.nan_key()) {
      found.least = found.most, found.least_at = found.most_at;
    }
    if (results.minimum) results.minimum.set_bits(line, source.order.decode(found.least));
    if (results.maximum) results.maximum.set_bits(line, source.order.decode(found.most));
    if (results.argmin) results.argmin.set_bits(line, found.least_at - line * length);
    if (results.argmax) results.argmax.set_bits(line, found.most_at - line * length);
  }

  /// Notes only the chunk of each extreme, and looks within it at the end.
  [[nodiscard]] state reduce_range(index_t begin, index_t end) const {
    state found = identity();
    source.for_each_chunk(begin, end, [&](index_t first, const Key* keys, int count) {
      const key_range<Key> range = range_of_chunk(keys, count);
      found = combine(found, {range.low, range.high, first, first});
    });
    if (results.argmin || results.argmax) {
      while (source[found.least_at] != found.least) ++found.least_at;
      while (source[found.most_at] != found.most) ++found.most_at;
    }
    return found;
  }

#ifdef __CUDACC__
  __device__ void add(state& found, Key key, index_t at) const {
    found = combine(found, {key, key, at, at});
  }

  __device__ state reduce_share(index_t begin, index_t end) const {
    constexpr int pack = key_source<Key>::pack;
    const int step = blockDim.x * pack;
    const index_t own = begin + threadIdx.x * pack;
    if (own >= end) return identity();
    // A repeat of the thread's first key changes nothing.
    const Key padding = source[own];
    const bool wants_positions = results.argmin || results.argmax;
    state found{padding, padding, own, own};
    for (index_t first = own; first < end; first += 4 * step) {
      Key keys[4 * pack];
      source.load(first, step, end, padding, keys);
      Key least = found.least, most = found.most;
#pragma unroll
      for (const Key key : keys) least = min(least, key), most = max(most, key);
      const auto position_of = [&](Key wanted) {
        int within = 0;
#pragma unroll
        for (int i = 4 * pack - 1; i >= 0; --i) within = keys[i] == wanted ? i : within;
        return first + within / pack * step + within % pack;
      };
      if (wants_positions && least < found.least) found.least_at = position_of(least);
      if (wants_positions && most > found.most) found.most_at = position_of(most);
      found.least = least, found.most = most;
    }
    return found;
  }
#endif

  key_source<Key> source;
  index_t length;
  extreme_arrays results;
};

#ifdef __CUDACC__

/// A thread for each piece, with neighbouring threads on neighbouring lines.
template <class Reduction>
struct reduce_across_lines {
  __device__ void operator()(index_t which) const {
    const auto piece = cut.at(which % cut.count, which / cut.count);
    const flat_numbers& numbers = reduction.source.numbers;
    using key = decltype(reduction.source[0]);
    auto state = reduction.identity();
    const index_t offset = numbers.layout.offset(piece.begin);
    const index_t count = piece.end - piece.begin;
    for (index_t first = 0; first < count; first += batch) {
      key bits[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const index_t at = min(first + i, count - 1);
        bits[i] = numbers.bits_at_offset<key>(offset + at * numbers.layout.step);
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i >= count) break;
        reduction.add(state, reduction.source.order.encode(bits[i]), piece.begin + first + i);
      }
    }
    if (cut.parts == 1) return reduction.store(piece.line, state);
    partial[piece.line * cut.parts + piece.part] = state;
  }

  static constexpr int batch = 8;

  Reduction reduction;
  line_parts cut;
  typename Reduction::state* partial;
};

#endif

namespace {

template <class Reduction>
void reduce_lines(call_context& work, const line_set& lines, const Reduction& reduction) {
  if (lines.count == 0) return;
  if (!work.on_gpu()) return reduce_on_cpu(work, lines, reduction);
#ifdef __CUDACC__
  const bool across =
      lines.count > 1 && (reduction.source.numbers.layout.step != 1 || lines.length < 64);
  if (!across) return reduce_on_gpu(work, lines, reduction);
  const line_parts cut(lines, 1 << 20, 64);
  const call_context::scope temporary(work);
  auto* partial = work.allocate<typename Reduction::state>(cut.parts > 1 ? cut.pieces() : 0);
  for_each_on_gpu(work.where(), cut.pieces(),
                  reduce_across_lines<Reduction>{reduction, cut, partial});
  combine_parts(work, cut, reduction, partial);
#endif
}

}  // namespace

template <class Key>
void count_in_lines(call_context& work, const key_source<Key>& source, const line_set& lines,
                    const key_range<Key>& range, const flat_numbers& counts) {
  reduce_lines(work, lines, count_reduction<Key>{source, range, counts});
}

template void count_in_lines(call_context&, const key_source<std::uint32_t>&, const line_set&,
                             const key_range<std::uint32_t>&, const flat_numbers&);
template void count_in_lines(call_context&, const key_source<std::uint64_t>&, const line_set&,
                             const key_range<std::uint64_t>&, const flat_numbers&);

void extremes_of_lines(call_context& work, const flat_numbers& input, const line_set& lines,
                       const extreme_arrays& results) {
  with_key(input.type, [&](auto key) {
    using Key = decltype(key);
    reduce_lines(work, lines,
                 extremes_reduction<Key>{key_source<Key>(input), lines.length, results});
  });
}

}  // namespace gridwright::detail::algorithms
