#include "algorithms/sort_lanes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "algorithms/sort_vectors.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// Sorts runs that fit in registers, and then merges them by the bitonic method, several levels of
/// exchanges to a group. All exchanges ascend, so the padding stays in its one row after the last.
class network_builder {
 public:
  network_builder(call_context& work, int length, int row_lines, int most_rows)
      : length_(length), row_lines_(row_lines) {
    const int stages = std::bit_width<unsigned>(length - 1),
              group_bits = std::countr_zero<unsigned>(most_rows);
    groups_ = work.allocate<row_group>(stages * ceil_div(stages, group_bits) * length / 2 + 1);
    for (int first = 0; first < length; first += most_rows)
      add(row_group::kind::unsorted, first, 1, most_rows);
    for (int stage = group_bits + 1; stage <= stages; ++stage) {
      for (int first = 0; first + (1 << (stage - 1)) < length; first += 1 << stage)
        merge(first, stage, group_bits);
    }
  }

  [[nodiscard]] std::span<const row_group> groups() const { return {groups_, count_}; }

 private:
  /// The first pass mirrors the second run, which leaves bitonic parts for the others.
  void merge(int first, int stage, int group_bits) {
    for (int top = stage, levels = 0; top > 0; top -= levels) {
      levels = ceil_div(top, ceil_div(top, group_bits));
      const int stride = 1 << (top - levels);
      for (int part = first; part < min(first + (1 << stage), length_); part += 1 << top) {
        for (int i = 0; i < stride; ++i) {
          if (top < stage) add(row_group::kind::bitonic, part + i, stride, 1 << levels);
          if (top == stage)
            add(row_group::kind::two_runs, part + i, stride, 1 << levels, stride - 1 - 2 * i);
        }
      }
    }
  }

  /// `shift` moves the second half of the rows.
  void add(row_group::kind state, int first, int stride, int size, int shift = 0) {
    row_group& group = groups_[count_] = {state, 0, {}};
    for (int i = 0; i < size; ++i) {
      const int row = min(first + i * stride + (i < size / 2 ? 0 : shift), length_);
      group.offsets[i] = static_cast<std::uint16_t>(row * row_lines_);
      group.count += row < length_ ? 1 : 0;
    }
    if (group.count > (state == row_group::kind::two_runs ? size / 2 : 1)) ++count_;
  }

  int length_;
  int row_lines_;
  row_group* groups_;
  std::size_t count_ = 0;
};

}  // namespace

template <class Key>
void sort_in_lanes(call_context& work, const key_lines<Key>& lines,
                   const std::function<void(const lane_tile<Key>&)>& write, index_t placed,
                   const std::uint32_t* positions) {
  constexpr index_t strip = cache_line / sizeof(Key);
  const index_t length = lines.length;
  const bool with_positions = placed > 0;
  const bool inserts = with_positions && placed <= most_inserted && positions == nullptr;
  const int threads = work.threads_for(4 * lines.size());
  const index_t fitting = lane_tuning::tile_bytes / (length * sizeof(Key));
  const index_t wanted =
      min(max<index_t>(fitting, lines.array.side_by_side ? lane_tuning::least_abreast : 1),
          ceil_div<index_t>(lines.count, threads));
  // An odd number of cache lines in a row spreads a column over all the cache's sets.
  const index_t width = (ceil_div(wanted, strip) | 1) * strip, room = width * (length + 1);
  const auto network =
      inserts ? std::span<const row_group>()
              : network_builder(work, static_cast<int>(length), static_cast<int>(width / strip),
                                with_positions ? row_group::most_with_positions : row_group::most)
                    .groups();
  const strided_lines given(flat_numbers(positions, lines.size()), length);
  Key* memory = work.allocate<Key>((2 * threads + 1) * room);
  Key* own_positions = memory + 2 * threads * room;
  for (index_t i = 0; with_positions && !inserts && i <= length; ++i)
    std::fill_n(own_positions + i * width, width, i);

  const auto sort_share = [&](index_t thread, index_t first_strip, index_t last_strip) {
    Key* keys = memory + 2 * thread * room;
    Key* spare = keys + room;
    std::fill_n(keys + length * width, width, last_key<Key>);
    const index_t end = min(last_strip * strip, lines.count);
    for (index_t first = first_strip * strip; first < end; first += width) {
      const rectangle cells{first, min(width, end - first), 0, length, 1, width};
      read_keys(lines, cells, keys, spare);
      const lane_tile<Key> tile{cells, keys, with_positions ? spare : nullptr};
      const auto columns = static_cast<int>(cells.lines);
      if (inserts) {
        insert_least(keys, spare, width, static_cast<int>(length), columns,
                     static_cast<int>(placed));
      } else {
        if (given) {
          read_rectangle(given, cells, spare);
          std::fill_n(spare + length * width, width, INT32_MAX);
        } else if (with_positions) {
          std::memcpy(spare, own_positions, room * sizeof(Key));
        }
        run_network(network, tile.keys, tile.positions, columns);
      }
      write(tile);
    }
  };
  parallel_for(threads, ceil_div(lines.count, strip), sort_share);
}

template void sort_in_lanes(call_context&, const key_lines<std::uint32_t>&,
                            const std::function<void(const lane_tile<std::uint32_t>&)>&, index_t,
                            const std::uint32_t*);
template void sort_in_lanes(call_context&, const key_lines<std::uint64_t>&,
                            const std::function<void(const lane_tile<std::uint64_t>&)>&, index_t,
                            const std::uint32_t*);

}  // namespace gridwright::detail::algorithms
