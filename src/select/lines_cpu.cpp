// A quickselect in each of many lines. If a group of lines fits in the cache, it is read whole. If
// not, a sample gives each line a bracket, and one pass keeps the keys within it.
#include <algorithm>
#include <cmath>
#include <memory>

#include "algorithms/sample.hpp"
#include "algorithms/sort.hpp"
#include "select/bracket_cpu.hpp"
#include "select/groups_cpu.hpp"
#include "select/lines.hpp"

namespace gridwright::detail::selection {
namespace {

/// Reads keys by their rank. One search serves a rank and the next.
template <class Key>
class ranked_keys {
 public:
  ranked_keys(Key* keys, index_t count, Key* spare, const targets& wanted)
      : keys_(keys),
        count_(count),
        spare_(spare),
        is_sorted_(wanted.results() > group_tuning::searches_per_sort) {
    if (is_sorted_) sort_on_this_thread(keys, count);
  }

  /// As in `targets::rank`, a rank may lie outside the keys.
  Key operator()(index_t rank) {
    if (rank < 0 || rank >= count_) return rank < 0 ? 0 : last_key<Key>;
    if (is_sorted_) return keys_[rank];
    if (rank == searched_ + 1) return found_.next;
    if (rank != searched_) found_ = quickselect(keys_, count_, searched_ = rank, spare_);
    return found_.at_rank;
  }

 private:
  Key* keys_;
  index_t count_;
  Key* spare_;
  bool is_sorted_;
  index_t searched_ = -2;
  neighbours<Key> found_{};
};

/// Finds all the targets among some keys, and returns how many of those are NaNs.
template <class Key>
index_t find_among(Key* keys, index_t count, Key* spare, const targets& wanted, Key* found) {
  const index_t nans = count_nans(keys, count, wanted);
  ranked_keys<Key> key_at(keys, count, spare, wanted);
  for (index_t t = 0; t < wanted.count; ++t) found[t] = key_at(wanted.rank(t, count, nans));
  return nans;
}

template <class Key>
void search_whole(call_context& work, const line_groups<Key>& groups, const targets& wanted,
                  const findings<Key>& found) {
  const index_t length = groups.lines.length, room = groups.width * padded_room<Key>(length);
  const auto threads =
      static_cast<int>(min<index_t>(work.threads_for(4 * groups.lines.size()), groups.count));
  Key* memory = work.allocate<Key>(2 * threads * room);
  parallel_for(threads, groups.count, [&](index_t thread, index_t first, index_t last) {
    Key* keys = memory + 2 * thread * room;
    for (index_t group = first; group < last; ++group) {
      const rectangle cells = groups.cells(group, 0, length);
      read_keys(groups.lines, cells, keys, keys + room);
      for (index_t i = 0, line = cells.first_line; i < cells.lines; ++i, ++line) {
        found.nans[line] = find_among(keys + i * cells.line_pitch, length, keys + room, wanted,
                                      found.keys + line * wanted.count);
      }
    }
  });
}

/// A team of threads, with the memory to search one group at a time through its brackets.
template <class Key>
class bracket_team {
 public:
  bracket_team(call_context& work, const line_groups<Key>& groups, const targets& wanted,
               int threads)
      : groups_(groups),
        wanted_(wanted),
        threads_(threads),
        length_(groups.lines.length),
        samples_(min(length_ / group_tuning::keys_per_sample, group_tuning::most_samples)),
        ends_(wanted.bracket_in(samples_)) {
    // A bracket's share of the line varies from one sample to the next, most of all in small ones.
    const double share = wanted.high - wanted.low +
                         4.0 * static_cast<double>(ends_.margin) / static_cast<double>(samples_);
    capacity_ = max(samples_, static_cast<index_t>(min(share, 1.0) * static_cast<double>(length_)));
    room_ = padded_room<Key>(capacity_);
    kept_ = work.allocate<Key>(groups.width * room_);
    spare_ = work.allocate<Key>(min<index_t>(threads, groups.width) * room_);
    buffers_ = work.allocate<Key>(threads * groups.buffer_size());
    passes_ = work.allocate<bracket_pass<Key>>(groups.width);
    readers_ = work.allocate<bracket_reader<Key>>(threads * groups.width);
  }

  /// A line whose bracket fails gets a NaN count of -1.
  void search(index_t group, const findings<Key>& found) const {
    const rectangle cells = groups_.cells(group, 0, length_);
    const auto for_each_line = [&](const auto& visit) {
      parallel_for(static_cast<int>(min<index_t>(threads_, cells.lines)), cells.lines,
                   [&](index_t thread, index_t first, index_t last) {
                     for (index_t i = first; i < last; ++i)
                       visit(i, kept_ + i * room_, spare_ + thread * room_);
                   });
    };
    // The sample is spent before anything is kept, so they share their memory.
    parallel_for(threads_, samples_,
                 [&](index_t, index_t first, index_t last) { draw_samples(cells, first, last); });
    for_each_line([&](index_t i, Key* sample, Key* spare) {
      Key ends[2];
      find_among(sample, samples_, spare, ends_, ends);
      std::construct_at(passes_ + i, bracket_pass<Key>{{ends[0], ends[1]}, sample, capacity_});
    });
    parallel_for(threads_, length_, [&](index_t thread, index_t begin, index_t end) {
      bracket_reader<Key>* readers = readers_ + thread * groups_.width;
      for (index_t i = 0; i < cells.lines; ++i) std::construct_at(readers + i, passes_[i], wanted_);
      groups_.for_each_chunk(
          group, begin, end, buffers_ + thread * groups_.buffer_size(),
          [=](index_t i, index_t, const Key* keys, int count) { readers[i].take(keys, count); });
      for (index_t i = 0; i < cells.lines; ++i) readers[i].finish();
    });
    for_each_line([&](index_t i, Key*, Key* spare) {
      const index_t line = cells.first_line + i;
      found.nans[line] = settle(passes_[i], spare, found.keys + line * wanted_.count);
    });
  }

 private:
  void draw_samples(const rectangle& cells, index_t first, index_t last) const {
    constexpr index_t batch = 16;
    const strided_lines& array = groups_.lines.array;
    index_t starts[group_tuning::most_lines], offsets[batch];
    for (index_t i = 0; i < cells.lines; ++i)
      starts[i] = array.starts.layout.offset(cells.first_line + i);
    groups_.lines.order.with_encoder([&](auto to_key) {
      for (; first < last; first += batch) {
        // The inner loop's loads are of different rows, so their misses overlap.
        const index_t count = min(batch, last - first);
        for (index_t k = 0; k < count; ++k)
          offsets[k] = sample_position(first + k, samples_, length_, 0) * array.step;
        for (index_t i = 0; i < cells.lines; ++i) {
          Key* sample = kept_ + i * room_ + first;
          for (index_t k = 0; k < count; ++k)
            sample[k] = to_key(array.starts.template bits_at_offset<Key>(starts[i] + offsets[k]));
        }
      }
    });
  }

  index_t settle(const bracket_pass<Key>& pass, Key* spare, Key* found) const {
    const bracket_counts& counts = pass.counts;
    if (counts.inside > capacity_) return -1;
    ranked_keys<Key> key_at(pass.kept, counts.inside, spare, wanted_);
    for (index_t t = 0; t < wanted_.count; ++t) {
      const index_t rank = wanted_.rank(t, length_, pass.nans),
                    inner = rank - counts.below - counts.at_low;
      if (rank < length_ && (rank < counts.below || inner >= counts.inside + counts.at_high))
        return -1;
      found[t] = rank >= length_          ? last_key<Key>
                 : inner < 0              ? pass.ends.low
                 : inner >= counts.inside ? pass.ends.high
                                          : key_at(inner);
    }
    return pass.nans;
  }

  const line_groups<Key>& groups_;
  const targets& wanted_;
  int threads_;
  index_t length_;
  index_t samples_;
  targets ends_;
  index_t capacity_;
  index_t room_;
  Key* kept_;
  Key* spare_;
  Key* buffers_;
  bracket_pass<Key>* passes_;
  bracket_reader<Key>* readers_;
};

}  // namespace

template <class Key>
std::vector<index_t> search_lines_on_cpu(call_context& work, const key_lines<Key>& lines,
                                         const targets& wanted, const findings<Key>& found) {
  const call_context::scope temporary(work);
  const line_groups<Key> groups(lines);
  const index_t group_size = groups.width * lines.length;
  if (group_size * index_t{sizeof(Key)} <= group_tuning::whole_bytes) {
    search_whole(work, groups, wanted, found);
    return {};
  }
  // Threads share each group only if there are too few to deal out evenly.
  const int threads = work.threads_for(lines.size());
  const bool shares = lines.array.side_by_side && groups.count < 3 * threads;
  std::vector<bracket_team<Key>> teams;
  while (std::ssize(teams) < (shares ? 1 : min<index_t>(threads, groups.count))) {
    teams.emplace_back(work, groups, wanted, shares ? threads : 1);
  }
  parallel_for(static_cast<int>(teams.size()), groups.count,
               [&](index_t team, index_t first, index_t last) {
                 for (index_t group = first; group < last; ++group)
                   teams[team].search(group, found);
               });
  std::vector<index_t> failed;
  for (index_t line = 0; line < lines.count; ++line) {
    if (found.nans[line] < 0) failed.push_back(line);
  }
  return failed;
}

template std::vector<index_t> search_lines_on_cpu(call_context&, const key_lines<std::uint32_t>&,
                                                  const targets&, const findings<std::uint32_t>&);
template std::vector<index_t> search_lines_on_cpu(call_context&, const key_lines<std::uint64_t>&,
                                                  const targets&, const findings<std::uint64_t>&);

}  // namespace gridwright::detail::selection
