// The k least keys of each line, in one pass. A list takes every key that is less than the k-th so
// far, and is cut back to k when it grows long.
#include <algorithm>
#include <numeric>

#include "select/groups_cpu.hpp"
#include "select/lines.hpp"
#include "select/vectors.hpp"

namespace gridwright::detail::selection {
namespace {

/// Keys with their positions, in the order of the positions.
template <class Key>
class least_list {
 public:
  static index_t room_for(index_t k) { return padded_room<Key>(longest_for(k) + key_chunk); }

  least_list() = default;

  /// The memory holds two rooms, and `spare` one.
  least_list(index_t k, Key* memory, Key* spare)
      : k_(k), keys_(memory), positions_(memory + room_for(k)), spare_(spare) {}

  void take(index_t first, const Key* keys, int count) {
    if (is_final_) return;
    size_ +=
        keep_at_most<Key>(bound_, keys, nullptr, first, count, keys_ + size_, positions_ + size_);
    if (size_ >= longest_for(k_)) cut();
  }

  /// The list has taken at least k keys.
  void finish(Key* keys, std::uint32_t* positions) {
    if (size_ > k_) cut();
    std::copy_n(keys_, k_, keys);
    std::copy_n(positions_, k_, positions);
  }

 private:
  static index_t longest_for(index_t k) { return 2 * k + 96; }

  void cut() {
    const Key kth = quickselect(keys_, size_, k_ - 1, spare_).at_rank;
    size_ = keep_at_most<Key>(kth, keys_, positions_, 0, size_, keys_, positions_);
    if (size_ > k_) drop_last_ties(kth);
    // A later tie loses too.
    is_final_ = kth == 0;
    bound_ = kth - 1;
  }

  void drop_last_ties(Key tie) {
    index_t from = size_;
    for (index_t excess = size_ - k_; excess > 0;) excess -= keys_[--from] == tie ? 1 : 0;
    keep_at_most<Key>(tie - 1, keys_ + from, positions_ + from, 0, tie == 0 ? 0 : size_ - from,
                      keys_ + from, positions_ + from);
    size_ = k_;
  }

  index_t k_ = 0;
  Key* keys_ = nullptr;
  Key* positions_ = nullptr;
  Key* spare_ = nullptr;
  index_t size_ = 0;
  Key bound_ = last_key<Key>;
  bool is_final_ = false;
};

}  // namespace

template <class Key>
candidate_lists<Key> list_least_on_cpu(call_context& work, const key_lines<Key>& lines, index_t k) {
  const line_groups<Key> groups(lines);
  // With few groups, each part of a line gets a list of its own.
  int threads = work.threads_for(2 * lines.size());
  const index_t most_parts = max<index_t>(lines.length / max<index_t>(16 * k, 4096), 1);
  const index_t parts =
      groups.count >= 4 * threads
          ? 1
          : min<index_t>(threads / std::gcd<index_t>(threads, groups.count), most_parts);
  threads = static_cast<int>(min<index_t>(threads, groups.count * parts));
  const candidate_lists<Key> all{work.allocate<Key>(lines.count * parts * k),
                                 work.allocate<std::uint32_t>(lines.count * parts * k), parts * k};

  const call_context::scope temporary(work);
  const index_t room = least_list<Key>::room_for(k);
  const index_t own = groups.buffer_size() + (2 * groups.width + 1) * room;
  Key* memory = work.allocate<Key>(threads * own);
  parallel_for(threads, groups.count * parts, [&](index_t thread, index_t first, index_t last) {
    Key* buffer = memory + thread * own;
    Key* spare = buffer + groups.buffer_size();
    least_list<Key> lists[group_tuning::most_lines];
    for (index_t piece = first; piece < last; ++piece) {
      const index_t group = piece / parts, part = piece % parts;
      const rectangle cells = groups.cells(group, 0, lines.length);
      for (index_t i = 0; i < cells.lines; ++i) lists[i] = {k, spare + (2 * i + 1) * room, spare};
      groups.for_each_chunk(group, lines.length * part / parts, lines.length * (part + 1) / parts,
                            buffer, [&](index_t i, index_t position, const Key* keys, int count) {
                              lists[i].take(position, keys, count);
                            });
      for (index_t i = 0; i < cells.lines; ++i) {
        const index_t place = (cells.first_line + i) * all.each + part * k;
        lists[i].finish(all.keys + place, all.positions + place);
      }
    }
  });
  return all;
}

template candidate_lists<std::uint32_t> list_least_on_cpu(call_context&,
                                                          const key_lines<std::uint32_t>&, index_t);
template candidate_lists<std::uint64_t> list_least_on_cpu(call_context&,
                                                          const key_lines<std::uint64_t>&, index_t);

}  // namespace gridwright::detail::selection
