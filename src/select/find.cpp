#include "select/find.hpp"

#include "algorithms/sample.hpp"
#include "algorithms/sort.hpp"
#include "algorithms/sort_lanes.hpp"
#include "core/gpu.hpp"
#include "select/lines.hpp"
#include "select/tuning.hpp"

namespace gridwright::detail::selection {

template <class Key>
struct sampler {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    sample[i] = source[begin + sample_position(i, samples, length, seed)];
  }

  key_source<Key> source;
  index_t begin;
  index_t length;
  Key* sample;
  index_t samples;
  std::uint64_t seed;
};

template <class Key>
struct sorted_reader {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const index_t line = lines.count == 1 ? 0 : i / wanted.count;
    found.keys[i] = key_of_sorted(sorted + line * lines.length, lines.length, wanted,
                                  i - line * wanted.count, found.nans + line);
  }

  const Key* sorted;
  line_set lines;
  targets wanted;
  findings<Key> found;
};

/// Uploads a short list as a kernel's argument. Unlike a copy from host memory, that is captured by
/// value in a CUDA graph.
template <class T>
struct short_list_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { target[i] = values[i]; }

  T* target;
  T values[most_targets];
};

namespace {

/// A bracket pays if it should keep less than 3.5% of the line.
bool bracket_pays(const call_context& work, index_t length, int key_bits, const targets& wanted) {
  // Narrow keys need two rounds at most, and a GPU's cache serves those of a short line.
  if (key_bits < 32 || wanted.count > 16 || length < (work.on_gpu() ? 1 << 22 : 1 << 19)) {
    return false;
  }
  const index_t samples = bracket_samples(length);
  const auto margins = static_cast<double>(2 * wanted.bracket_in(samples).margin);
  return wanted.high - wanted.low + margins / static_cast<double>(samples) < 0.035;
}

/// The CPU sorts the sample where it lies.
template <class Key>
const Key* bracket_ends(call_context& work, Key* sample, index_t samples, const targets& ends) {
  if (work.on_gpu())
    return find_keys(work, key_source<Key>(sample, samples), {1, samples}, ends).keys;
  sort_on_this_thread(sample, samples);
  Key* keys = work.allocate<Key>(2);
  index_t nans = 0;
  for (const int side : {0, 1}) keys[side] = key_of_sorted(sample, samples, ends, side, &nans);
  return keys;
}

template <class Key>
void narrow_to_bracket(call_context& work, search_task<Key>& task) {
  const index_t samples = bracket_samples(task.length);
  task.capacity = task.length / 25;
  // The sample is spent before anything is kept, so they share their memory.
  task.kept = work.allocate<Key>(task.capacity);
  draw_sample(work, task.source, task.begin, task.length, task.kept, samples, 0);
  work.mark("sample");

  task.bracket = bracket_ends(work, task.kept, samples, task.wanted.bracket_in(samples));
  work.mark("bracket");

  if constexpr (has_cuda) {
    if (work.on_gpu()) pass_bracket_on_gpu(work, task);
  }
  if (!work.on_gpu()) pass_bracket_on_cpu(work, task);
  if (!work.is_observed()) return;
  const bracket_outcome outcome = work.fetch(&task.state->outcome);
  work.mark(outcome == bracket_outcome::held     ? "pass"
            : outcome == bracket_outcome::missed ? "missed pass"
                                                 : "overflowed pass");
}

/// With `add_up`, the line is this process's part of one with `whole_length` keys.
template <class Key>
void search_line(call_context& work, const key_source<Key>& source, index_t begin, index_t length,
                 const targets& wanted, const findings<Key>& found, index_t whole_length,
                 const counter_sum& add_up = {}) {
  const call_context::scope temporary(work);
  // Processes that share a line must use digits of one width, whatever their devices. Every GPU's
  // shared memory has room for 2^13 counters.
  int counter_bits = add_up ? 13 : 15;
  if constexpr (has_cuda) {
    if (work.on_gpu()) counter_bits = min(counter_bits, counter_bits_on_gpu(work.where().device()));
  }
  const digit_plan digits(wanted.count, counter_bits);
  constexpr auto state_bytes = round_up<index_t>(sizeof(search<Key>), 16);
  char* memory =
      work.allocate_zeroed<char>(state_bytes + digits.most_counters() * index_t{sizeof(index_t)});
  auto* state = reinterpret_cast<search<Key>*>(memory);
  auto* counters = reinterpret_cast<index_t*>(memory + state_bytes);
  search_task<Key> task{source, begin,  length, whole_length, wanted,
                        found,  digits, state,  counters};
  if (!add_up && bracket_pays(work, length, source.order.width, wanted))
    narrow_to_bracket(work, task);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return run_rounds_on_gpu(work, task, add_up);
  }
  run_rounds_on_cpu(work, task, add_up);
}

template <class Key>
void find_by_sorting(call_context& work, const key_source<Key>& source, const line_set& lines,
                     const targets& wanted, const findings<Key>& found) {
  Key* sorted = work.allocate<Key>(lines.size());
  sort_lines(work, sort_task<Key>{source, lines, {sorted, lines.size()}});
  work.mark("sort");
  for_each(work, lines.count * wanted.count, sorted_reader<Key>{sorted, lines, wanted, found});
}

/// Whether to search all the lines at once. The other ways are to give each in turn to the whole
/// device, and to sort them.
template <class Key>
bool searches_together(const call_context& work, const key_source<Key>& source,
                       const line_set& lines, const targets& wanted) {
  if (!has_strided_lines(source.numbers, lines.length) || lines.length > longest_in_batch)
    return false;
  if (work.on_gpu()) {
    return lines.count == 1
               ? lines.length <= line_tuning::most_for_one_block && wanted.count <= most_targets
               : wanted.results() <= line_tuning::searches_per_merge_sort;
  }
  if (lines.count == 1) return lines.length <= (wanted.results() <= 2 ? 1 << 16 : 1 << 12);
  return lines.count >= work.where().threads() || lines.length < 1 << 19 ||
         strided_lines(source.numbers, lines.length).side_by_side;
}

template <class Key>
void find_into(call_context& work, const key_source<Key>& source, const line_set& lines,
               const targets& wanted, const findings<Key>& found) {
  const call_context::scope temporary(work);
  const auto search_alone = [&](index_t line) {
    const findings<Key> own{found.keys + line * wanted.count, found.nans + line};
    if (wanted.count <= most_targets) {
      return search_line(work, source, line * lines.length, lines.length, wanted, own,
                         lines.length);
    }
    const call_context::scope sorting(work);
    const flat_numbers alone =
        lines.count == 1 ? source.numbers
                         : strided_lines(source.numbers, lines.length).line(line, lines.length);
    find_by_sorting(work, {alone, source.order}, {1, lines.length}, wanted, own);
  };
  if (searches_together(work, source, lines, wanted)) {
    if constexpr (has_cuda) {
      if (work.on_gpu()) return search_lines_on_gpu<Key>(work, {source, lines}, wanted, found);
    }
    for (const index_t line : search_lines_on_cpu<Key>(work, {source, lines}, wanted, found)) {
      search_alone(line);
      work.mark("missed line");
    }
    return;
  }
  if (work.on_gpu() && lines.count > 1 && lines.length < 1 << 21)
    return find_by_sorting(work, source, lines, wanted, found);
  for (index_t line = 0; line < lines.count; ++line) search_alone(line);
}

/// Whether to sort the lines in tiles, and read the results from those.
bool suits_tiles(const call_context& work, const line_set& lines, const targets& wanted) {
  if (!work.on_gpu()) return suits_lanes(lines, false);
  const bool is_many = wanted.results() > line_tuning::searches_per_tile_sort;
  return lines.length <= (is_many ? most_with_positions : line_tuning::longest_sorted);
}

}  // namespace

template <class Key>
findings<Key> find_keys(call_context& work, const key_source<Key>& source, const line_set& lines,
                        const targets& wanted) {
  const findings<Key> found{work.allocate<Key>(lines.count * wanted.count),
                            work.allocate<index_t>(lines.count)};
  find_into(work, source, lines, wanted, found);
  return found;
}

template <class Key>
void select_in_lines(call_context& work, const key_source<Key>& source, const line_set& lines,
                     const targets& wanted, const flat_numbers& values) {
  const result_rule<Key> rule(source, lines.length, wanted, values.type);
  if (!suits_tiles(work, lines, wanted) || !has_strided_lines(source.numbers, lines.length)) {
    return write_results(work, find_keys(work, source, lines, wanted), rule, values);
  }
  if constexpr (has_cuda) {
    if (work.on_gpu()) return select_in_tiles_on_gpu<Key>(work, {source, lines}, rule, values);
  }
  select_in_tiles_on_cpu<Key>(work, {source, lines}, rule, values);
}

template <class Key>
findings<Key> find_shared_keys(call_context& work, const key_source<Key>& source,
                               index_t whole_length, const targets& wanted,
                               const counter_sum& add_up) {
  const findings<Key> found{work.allocate<Key>(wanted.count), work.allocate<index_t>(1)};
  search_line(work, source, 0, source.numbers.layout.size, wanted, found, whole_length, add_up);
  return found;
}

template <class Key>
void draw_sample(const call_context& work, const key_source<Key>& source, index_t begin,
                 index_t length, Key* sample, index_t samples, std::uint64_t seed) {
  // Each is a miss in the cache, worth some thirty plain elements.
  for_each(work, samples, sampler<Key>{source, begin, length, sample, samples, seed}, 32);
}

template <class T>
const T* upload(call_context& work, std::span<const T> values) {
  if (!work.on_gpu()) return values.data();
  short_list_writer<T> writer{work.allocate<T>(std::ssize(values)), {}};
  if (values.size() > most_targets) {
    gpu::copy_bytes(work.where(), writer.target, values.data(), values.size_bytes());
  } else {
    std::ranges::copy(values, writer.values);
    for_each(work, std::ssize(values), writer);
  }
  return writer.target;
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template findings<u32> find_keys(call_context&, const key_source<u32>&, const line_set&,
                                 const targets&);
template findings<u64> find_keys(call_context&, const key_source<u64>&, const line_set&,
                                 const targets&);
template void select_in_lines(call_context&, const key_source<u32>&, const line_set&,
                              const targets&, const flat_numbers&);
template void select_in_lines(call_context&, const key_source<u64>&, const line_set&,
                              const targets&, const flat_numbers&);
template findings<u32> find_shared_keys(call_context&, const key_source<u32>&, index_t,
                                        const targets&, const counter_sum&);
template findings<u64> find_shared_keys(call_context&, const key_source<u64>&, index_t,
                                        const targets&, const counter_sum&);
template void draw_sample(const call_context&, const key_source<u32>&, index_t, index_t, u32*,
                          index_t, u64);
template void draw_sample(const call_context&, const key_source<u64>&, index_t, index_t, u64*,
                          index_t, u64);
template const index_t* upload(call_context&, std::span<const index_t>);
template const double* upload(call_context&, std::span<const double>);

}  // namespace gridwright::detail::selection
