#include "image/rank.hpp"
#include "image/window_gpu.cuh"

namespace gridwright::detail::image {
namespace {

template <class Word>
struct rank_marcher : window_marcher {
  using key = std::conditional_t<sizeof(Word) == 8, std::uint64_t, std::uint32_t>;

  rank_marcher(call_context& work, const rank_task& task)
      : window_marcher(work, task, task.method == rank_method::cube_median ? 32 : 8),
        order(input.type, true),
        constant(order.encode(static_cast<Word>(task.constant_bits))),
        rank(task.rank) {}

  __device__ key read(const Word* from) const { return order.encode(input.type.read(__ldg(from))); }

  __device__ void write(int z, const column& at, key found) const {
    *output.at<Word>(z, at.y, at.x) = order.decode(static_cast<Word>(found));
  }

  narrow_order<Word> order;
  key constant;
  int rank;
};

template <class Word, bool HasConstant>
struct cube_marcher : rank_marcher<Word> {
  using key = typename rank_marcher<Word>::key;

  __device__ void operator()(index_t item) const {
    const auto at = this->column_of(item);
    index_t near[9];
#pragma unroll
    for (int i = 0; i < 9; ++i)
      near[i] = this->offsets[1][at.y + i / 3] + this->offsets[2][at.x + i % 3];
    const auto plane = [&](int z) {
      const index_t offset = this->offsets[0][min(z, at.end + 1)];
      const Word* first = static_cast<const Word*>(this->input.data) + offset;
      key_list<key, 9> keys;
#pragma unroll
      for (int i = 0; i < 9; ++i)
        keys.at[i] = HasConstant && is_constant(offset + near[i]) ? this->constant
                                                                  : this->read(first + near[i]);
      return sorted(keys);
    };
    key_list<key, 9> oldest = plane(at.z), older = plane(at.z + 1);
    for (int z = at.z; z < at.end; z += 2) {
      const key_list<key, 9> newer = plane(z + 2), newest = plane(z + 3);
      const auto pair = merged(older, newer);
      this->write(z, at, median_of(pair, oldest));
      if (z + 1 < at.end) this->write(z + 1, at, median_of(pair, newest));
      oldest = newer, older = newest;
    }
  }
};

/// `least` stands for both extremes.
template <class Word, rank_method Method>
struct tap_marcher : rank_marcher<Word> {
  using key = typename rank_marcher<Word>::key;

  template <class Tap>
  __device__ key ranked(const Tap& tap) const {
    const int count = this->count, rank = this->rank;
    key found = 0;
    if constexpr (Method == rank_method::least) {
      const key turn = rank == 0 ? ~key{0} : 0;
      // Reading the last tap again changes nothing, and keeps four loads in flight.
      for (int first = 0; first < count; first += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) found = max(found, tap(min(first + i, count - 1)) ^ turn);
      }
      found ^= turn;
    } else if constexpr (Method == rank_method::bisection) {
      // Each reading of the taps settles two bits.
      for (int bit = 8 * sizeof(Word) - 2; bit >= 0; bit -= 2) {
        const key step = key{1} << bit;
        int below[3] = {};
#pragma unroll 4
        for (int i = 0; i < count; ++i) {
          const key own = tap(i);
#pragma unroll
          for (int k = 0; k < 3; ++k) below[k] += own < found + (k + 1) * step ? 1 : 0;
        }
        found += step * ((below[0] <= rank) + (below[1] <= rank) + (below[2] <= rank));
      }
    } else {
      constexpr int most =
          Method == rank_method::small_network ? small_network_taps : large_network_taps;
      key_list<key, most> keys;
#pragma unroll
      for (int i = 0; i < most; ++i) keys.at[i] = i < count ? tap(i) : ~key{0};
      keys = sorted(keys);
#pragma unroll
      for (int i = 1; i < most - 1; ++i) found = max(found, i <= rank ? keys.at[i] : 0);
    }
    return found;
  }

  __device__ void operator()(index_t item) const {
    const auto at = this->column_of(item);
    const auto read = [&](const Word* from) { return this->read(from); };
    const auto pick = [&](const auto& tap) { return ranked(tap); };
    for (int z = at.z; z < at.end; ++z)
      this->write(z, at, this->template with_taps<Word>(z, at, read, this->constant, pick));
  }
};

}  // namespace

void filter_on_gpu(call_context& work, const rank_task& task) {
  with_word(task.input.type.size, [&]<class Word>(Word) {
    using enum rank_method;
    const rank_marcher<Word> base(work, task);
    const auto run = [&](const auto& marcher) {
      for_each_on_gpu(work.where(), base.items(), marcher);
    };
    if (task.method == cube_median)
      return task.constant ? run(cube_marcher<Word, true>{base})
                           : run(cube_marcher<Word, false>{base});
    if (task.method == small_network) return run(tap_marcher<Word, small_network>{base});
    if (task.method == large_network) return run(tap_marcher<Word, large_network>{base});
    if (task.method == bisection) return run(tap_marcher<Word, bisection>{base});
    run(tap_marcher<Word, least>{base});
  });
}

}  // namespace gridwright::detail::image
