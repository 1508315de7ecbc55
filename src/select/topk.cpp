// Of many lines, short ones are sorted. Longer ones first give short lists of candidates.
//
// In one long line, the top k elements all lie in the k chunks with the greatest maxima, ties going
// to the earlier chunk. So for a small k one read of the input leaves two small problems, whatever
// the data.
#include "algorithms/lines.hpp"
#include "algorithms/reduce.hpp"
#include "algorithms/sort.hpp"
#include "algorithms/sort_lanes.hpp"
#include "core/compaction.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "select/find.hpp"
#include "select/lines.hpp"
#include "select/tuning.hpp"

namespace gridwright::detail::selection {

/// What a warp loads at once.
template <class Key>
inline constexpr int top_chunk = 32 * key_source<Key>::items;

/// The top k of each line, in the order of their positions.
template <class Key>
struct top_list {
  Key* keys;
  index_t* positions;
};

/// Flags the keys above a line's k-th, and those equal to it, of which the first few get in.
template <class Key>
struct top_selector {
  static constexpr int width = key_source<Key>::items;

  [[nodiscard]] GRIDWRIGHT_INLINE flag_bits select(index_t first, index_t end) const {
    const Key threshold = thresholds[lines.count == 1 ? 0 : first / lines.length];
    Key keys[width];
    const int missing = source.load(first, source.pack, end, 0, keys);
    flag_bits found{};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < width; ++i) {
      found.first |= keys[i] > threshold ? 1U << i : 0;
      found.second |= keys[i] == threshold ? 1U << i : 0;
    }
    found.second &= (1U << (width - missing)) - 1;
    return found;
  }

  GRIDWRIGHT_INLINE void scatter(index_t line, index_t position, bool is_tie,
                                 const flag_counts& before, const flag_counts& total) const {
    const index_t ties_wanted = k - total.first;
    if (is_tie && before.second >= ties_wanted) return;
    const index_t slot = line * k + before.first + min(before.second, ties_wanted);
    top.keys[slot] = source[line * lines.length + position];
    top.positions[slot] = position;
  }

  key_source<Key> source;
  line_set lines;
  index_t k;
  const Key* thresholds;
  top_list<Key> top;
};

template <class Key>
struct chunk_copier {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t position = chunks[i / top_chunk<Key>] * top_chunk<Key> + i % top_chunk<Key>;
    // The padding comes last, so it loses every tie.
    keys[i] = position < source.numbers.layout.size ? source[position] : 0;
  }

  key_source<Key> source;
  const index_t* chunks;
  Key* keys;
};

template <class Key>
struct top_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t line = i / k;
    index_t position = positions[line * k + order[i]];
    if (chunks)
      position = chunks[position / top_chunk<Key>] * top_chunk<Key> + position % top_chunk<Key>;
    values.set_bits(i, plain.order.decode(plain[line * length + position]));
    indices.set_bits(i, position);
  }

  key_source<Key> plain;
  index_t length;
  index_t k;
  const index_t* chunks;
  const index_t* positions;
  const index_t* order;
  flat_numbers values;
  flat_numbers indices;
};

/// A magnitude's key has lost the sign, so the value is read again.
template <class Key>
struct signed_value_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    values.set_bits(i, plain.order.decode(plain[i / k * length + indices.bits(i)]));
  }

  key_source<Key> plain;
  index_t length;
  index_t k;
  flat_numbers values;
  flat_numbers indices;
};

namespace {

#ifdef __CUDACC__

template <class Key>
__global__ void __launch_bounds__(reduce_threads)
    chunk_maxima_kernel(const __grid_constant__ key_source<Key> source, index_t chunks,
                        Key* maxima) {
  constexpr int warps = reduce_threads / warp_size;
  await_earlier_kernels();
  for (index_t chunk = index_t{blockIdx.x} * warps + threadIdx.x / warp_size; chunk < chunks;
       chunk += index_t{gridDim.x} * warps) {
    Key keys[key_source<Key>::items];
    source.load(chunk * top_chunk<Key> + lane_index() * source.pack, warp_size * source.pack,
                source.numbers.layout.size, 0, keys);
    Key most = 0;
#pragma unroll
    for (const Key key : keys) most = max(most, key);
    most = warp_reduce(most, [](Key a, Key b) { return max(a, b); });
    if (lane_index() == 0) maxima[chunk] = most;
  }
}

#endif

template <class Key>
key_source<Key> chunk_maxima(call_context& work, const key_source<Key>& source) {
  const index_t length = source.numbers.layout.size;
  const auto chunks = ceil_div<index_t>(length, top_chunk<Key>);
  Key* maxima = work.allocate<Key>(chunks);
#ifdef __CUDACC__
  if (work.on_gpu()) {
    launch(work.where(), chunk_maxima_kernel<Key>,
           block_per_piece(ceil_div<index_t>(chunks, 64), reduce_threads), source, chunks, maxima);
    return {maxima, chunks};
  }
#endif
  parallel_for(work.threads_for(length), chunks, [&](index_t, index_t begin, index_t end) {
    alignas(64) Key keys[top_chunk<Key>];
    for (index_t chunk = begin; chunk < end; ++chunk) {
      const index_t first = chunk * top_chunk<Key>;
      const auto count = static_cast<int>(min<index_t>(top_chunk<Key>, length - first));
      source.read(first, count, keys);
      maxima[chunk] = range_of_chunk(keys, count).high;
    }
  });
  return {maxima, chunks};
}

template <class Key>
top_list<Key> list_top(call_context& work, const key_source<Key>& source, const line_set& lines,
                       index_t k) {
  const top_list<Key> top{work.allocate<Key>(lines.count * k),
                          work.allocate<index_t>(lines.count * k)};
  const call_context::scope temporary(work);
  const Key* thresholds =
      find_keys(work, source, lines, targets::at_rank(lines.length - k, lines.length)).keys;
  const top_selector<Key> selector{source, lines, k, thresholds, top};
  scatter_selected(work, count_selected(work, lines, selector), selector);
  return top;
}

/// The task sorts the lines so that the best come first, and keeps k. Returns false if that would
/// take longer than `write_top`.
template <class Key>
bool sort_top(call_context& work, sort_task<Key> task) {
  const auto [count, length] = task.lines;
  const index_t k = task.kept;
  if (!task.is_strided() || length > longest_in_batch ||
      (count == 1 && length > most_with_positions))
    return false;
  const bool is_short = length <= (work.on_gpu() ? line_tuning::longest_sorted_for_top
                                                 : group_tuning::longest_sorted_for_top);
  const bool sorts_all = (is_short && (work.on_gpu() || suits_lanes(task.lines, true))) ||
                         k > length / (work.on_gpu() ? 4 : 2);
  if (!sorts_all) {
    if (work.on_gpu() && k > most_with_positions) return false;
    candidate_lists<Key> lists{};
    if constexpr (has_cuda) {
      if (work.on_gpu()) lists = list_least_on_gpu<Key>(work, {task.source, task.lines}, k);
    }
    if (!work.on_gpu()) lists = list_least_on_cpu<Key>(work, {task.source, task.lines}, k);
    work.mark("candidates");
    task.lines.length = lists.each;
    task.source = {lists.keys, task.lines.size()};
    task.positions = lists.positions;
  }
  sort_lines(work, task);
  return true;
}

template <class Key>
void write_top(call_context& work, const flat_numbers& input, line_set lines, index_t k,
               const topk_options& options, const flat_numbers& values,
               const flat_numbers& indices) {
  const index_t length = lines.length;
  key_source<Key> source(input, ordering<Key>(input.type, options.magnitude, !options.largest));
  const index_t* chunks = nullptr;
  if (lines.count == 1 && length >= 1 << 18 && k <= length / (4 * top_chunk<Key>)) {
    const key_source<Key> maxima = chunk_maxima(work, source);
    work.mark("maxima");
    chunks = list_top(work, maxima, {1, maxima.numbers.layout.size}, k).positions;
    lines.length = k * top_chunk<Key>;
    Key* keys = work.allocate<Key>(lines.length);
    for_each(work, lines.length, chunk_copier<Key>{source, chunks, keys}, 4);
    source = {keys, lines.length};
    work.mark("chunks");
  }
  const top_list<Key> top = list_top(work, source, lines, k);
  const index_t count = lines.count * k;
  auto* order = work.allocate<index_t>(count);
  key_source<Key> descending(top.keys, count);
  descending.order.reverse = last_key<Key>;
  sort_lines(work, sort_task<Key>{descending, {lines.count, k}, {}, {}, {order, count}});
  for_each(work, count,
           top_writer<Key>{key_source<Key>(input), length, k, chunks, top.positions, order, values,
                           indices},
           8);
}

}  // namespace

void select_top(const context& where, const number_view& input, index_t k, const raw_view& values,
                const number_view& indices, const topk_options& options) {
  const argument from{"input", input}, to_values{"values", values}, to_indices{"indices", indices};
  call_context work("topk", where, {from, to_values, to_indices}, max_axes);
  const lines_along lines("topk", input.extents, options.axis);
  if (k < 0 || k > lines.length) fail("topk", "k is ", k, ", expected 0 to ", lines.length);
  lines.check_results("values", values, k);
  lines.check_results("indices", indices, k);
  check_index_type("topk", indices.type(), lines.length);
  check_outputs_apart("topk", from, {to_values, to_indices});
  if (lines.count * k == 0) return;
  const line_order order(input, options.axis);
  const flat_numbers numbers = order.arrange(input),
                     value_list = order.arrange({values, input.kind}),
                     index_list = order.arrange(indices);
  with_key(input.type(), [&]<class Key>(Key) {
    const ordering<Key> best_first(input.type(), options.magnitude, options.largest);
    const bool rereads = best_first.by_magnitude;
    if (!sort_top(work, sort_task<Key>{{numbers, best_first},
                                       lines,
                                       rereads ? flat_numbers() : value_list,
                                       best_first,
                                       index_list,
                                       {},
                                       k})) {
      return write_top<Key>(work, numbers, lines, k, options, value_list, index_list);
    }
    if (!rereads) return;
    for_each(
        work, lines.count * k,
        signed_value_writer<Key>{key_source<Key>(numbers), lines.length, k, value_list, index_list},
        16);
  });
}

}  // namespace gridwright::detail::selection
