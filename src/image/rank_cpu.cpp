#include "image/rank.hpp"
#include "image/window_cpu.hpp"

namespace gridwright::detail::image {
namespace {

template <class Word>
class rank_tiles {
 public:
  static constexpr int lanes = staged_tile<Word>::lanes, widest = staged_tile<Word>::widest;

  rank_tiles(const rank_task& task, const window_tiling& tiling)
      : task_(task),
        order_(task.input.type, true),
        tile_(tiling, task.method == rank_method::cube_median) {}

  void filter(index_t which) {
    const auto most = static_cast<Word>(task_.input.type.is_boolean() ? 1 : ~Word{0});
    const auto encode = [most, order = order_](Word bits) { return order.encode(min(bits, most)); };
    tile_.template stage<Word>(which, encode, encode(static_cast<Word>(task_.constant_bits)));
    for (int y = 0; y < tile_.count[1]; ++y) {
      if (task_.method == rank_method::cube_median) {
        march_cubes(y);
        continue;
      }
      for (int z = 0; z < tile_.count[0]; ++z) {
        filter_row(tile_.at(z, y));
        write(z, y, found_[0]);
      }
    }
  }

 private:
  void write(int z, int y, const Word* found) const {
    tile_.template write<Word>(z, y, found,
                               [order = order_](Word key) { return order.decode(key); });
  }

  void filter_row(const Word* keys) {
    switch (task_.method) {
      case rank_method::least:
        return fold(keys, [](Word a, Word b) { return min(a, b); });
      case rank_method::most:
        return fold(keys, [](Word a, Word b) { return max(a, b); });
      case rank_method::small_network:
        return sort_taps<small_network_taps>(keys);
      case rank_method::large_network:
        return sort_taps<large_network_taps>(keys);
      default:
        if (sizeof(Word) == 1 && tile_.taps.size() > 255) return bisect<std::uint16_t>(keys);
        return bisect<Word>(keys);
    }
  }

  template <class Pick>
  void fold(const Word* keys, const Pick& pick) {
    const int count = tile_.width();
    std::copy_n(keys + tile_.taps[0], count, found_[0]);
    for (const index_t tap : std::span(tile_.taps).subspan(1)) {
#pragma omp simd
      for (int x = 0; x < count; ++x) found_[0][x] = pick(found_[0][x], keys[tap + x]);
    }
  }

  template <int Count>
  void sort_taps(const Word* keys) {
    for (int first = 0; first < tile_.width(); first += lanes) {
      Word lists[Count][lanes];
      for (int i = 0; i < Count; ++i) {
        if (i < std::ssize(tile_.taps)) {
          std::memcpy(lists[i], keys + tile_.taps[i] + first, cache_line);
        } else {
          std::memset(lists[i], 0xff, cache_line);
        }
      }
      for (int x = 0; x < lanes; ++x) scatter(sorted(gathered(lists, x)), lists, x);
      std::memcpy(found_[0] + first, lists[task_.rank], cache_line);
    }
  }

  template <class Count>
  void bisect(const Word* keys) {
    const auto rank = static_cast<Count>(task_.rank);
    for (int first = 0; first < tile_.width(); first += lanes) {
      Word found[lanes] = {};
      for (int bit = order_.top; bit >= 0; --bit) {
        Word trial[lanes];
        Count below[lanes] = {};
        for (int x = 0; x < lanes; ++x) trial[x] = static_cast<Word>(found[x] | Word{1} << bit);
        for (const index_t tap : tile_.taps) {
#pragma omp simd
          for (int x = 0; x < lanes; ++x) below[x] += keys[tap + first + x] < trial[x] ? 1 : 0;
        }
#pragma omp simd
        for (int x = 0; x < lanes; ++x) found[x] = below[x] <= rank ? trial[x] : found[x];
      }
      std::memcpy(found_[0] + first, found, cache_line);
    }
  }

  template <int Count, int Width>
  GRIDWRIGHT_INLINE static key_list<Word, Count> gathered(const Word (&lists)[Count][Width],
                                                          int x) {
    key_list<Word, Count> found;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) found.at[i] = lists[i][x];
    return found;
  }

  template <int Count, int Width>
  GRIDWRIGHT_INLINE static void scatter(const key_list<Word, Count>& keys,
                                        Word (&lists)[Count][Width], int x) {
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) lists[i][x] = keys.at[i];
  }

  void march_cubes(int y) {
    const int count = tile_.width();
    const index_t row = tile_.row;
    for (int z = 0; z < round_up(tile_.count[0], 2) + 2; ++z) {
      const Word* keys = tile_.at(z, y);
      auto& newest = planes_[z % 4];
#pragma GCC ivdep
      for (int x = 0; x < count; ++x) {
        key_list<Word, 9> plane;
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < 9; ++i) plane.at[i] = keys[i / 3 * row + i % 3 + x];
        scatter(sorted(plane), newest, x);
      }
      if (z < 3 || z % 2 == 0) continue;
      const auto &oldest = planes_[(z + 1) % 4], &a = planes_[(z + 2) % 4],
                 &b = planes_[(z + 3) % 4];
#pragma GCC ivdep
      for (int x = 0; x < count; ++x) {
        const auto pair = merged(gathered(a, x), gathered(b, x));
        found_[0][x] = median_of(pair, gathered(oldest, x));
        found_[1][x] = median_of(pair, gathered(newest, x));
      }
      write(z - 3, y, found_[0]);
      if (z - 2 < tile_.count[0]) write(z - 2, y, found_[1]);
    }
  }

  const rank_task& task_;
  narrow_order<Word> order_;
  staged_tile<Word> tile_;
  // The spare line spreads the rows over the cache's sets.
  alignas(cache_line) Word planes_[4][9][widest + lanes] = {};
  alignas(cache_line) Word found_[2][longest_whole_line] = {};
};

}  // namespace

void filter_on_cpu(const call_context& work, const rank_task& task) {
  with_word(task.input.type.size,
            [&]<class Word>(Word) { filter_tiles<rank_tiles<Word>>(work, task); });
}

}  // namespace gridwright::detail::image
