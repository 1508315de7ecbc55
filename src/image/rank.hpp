// Rank filters work on keys, and choose a method by the rank and the number of taps.
#pragma once

#include "image/window.hpp"

namespace gridwright::detail::image {

enum class rank_method {
  least,
  most,
  cube_median,    ///< of 3 x 3 x 3
  small_network,  ///< sorts up to `small_network_taps`
  large_network,
  bisection  ///< finds the key bit by bit, by counting the taps below a trial
};

inline constexpr int small_network_taps = 9;
inline constexpr int large_network_taps = 27;

struct rank_task : window {
  int rank = 0;
  rank_method method = rank_method::least;
  std::uint64_t constant_bits = 0;
};

void filter_on_cpu(const call_context& work, const rank_task& task);
void filter_on_gpu(call_context& work, const rank_task& task);

template <class Key, int Count>
struct key_list {
  template <int First, int Step, int Taken>
  [[nodiscard]] GRIDWRIGHT_INLINE key_list<Key, Taken> part() const {
    key_list<Key, Taken> found;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Taken; ++i) found.at[i] = at[First + i * Step];
    return found;
  }

  Key at[max(Count, 1)];
};

/// Batcher's odd-even merge, for lists of any lengths. The compiler drops what no one reads.
template <class Key, int M, int N>
GRIDWRIGHT_INLINE key_list<Key, M + N> merged(const key_list<Key, M>& a,
                                              const key_list<Key, N>& b) {
  if constexpr (M == 0) {
    return b;
  } else if constexpr (N == 0) {
    return a;
  } else if constexpr (M + N == 2) {
    return {{min(a.at[0], b.at[0]), max(a.at[0], b.at[0])}};
  } else {
    constexpr int evens = (M + 1) / 2 + (N + 1) / 2, odds = M + N - evens;
    const auto even =
        merged(a.template part<0, 2, (M + 1) / 2>(), b.template part<0, 2, (N + 1) / 2>());
    const auto odd = merged(a.template part<1, 2, M / 2>(), b.template part<1, 2, N / 2>());
    key_list<Key, M + N> found;
    found.at[0] = even.at[0];
    found.at[M + N - 1] = evens == odds ? odd.at[odds - 1] : even.at[evens - 1];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < (M + N - 1) / 2; ++i) {
      found.at[2 * i + 1] = min(odd.at[i], even.at[i + 1]);
      found.at[2 * i + 2] = max(odd.at[i], even.at[i + 1]);
    }
    return found;
  }
}

template <class Key, int Count>
GRIDWRIGHT_INLINE key_list<Key, Count> sorted(const key_list<Key, Count>& keys) {
  if constexpr (Count == 1) {
    return keys;
  } else {
    constexpr int half = Count / 2;
    return merged(sorted(keys.template part<0, 1, half>()),
                  sorted(keys.template part<half, 1, Count - half>()));
  }
}

/// A cube's median, from its sorted planes. Two neighbours along z share two planes, and so the
/// merge of those. With the sort of each plane shared by three, a voxel takes some 95 comparisons.
template <class Key>
GRIDWRIGHT_INLINE Key median_of(const key_list<Key, 18>& pair, const key_list<Key, 9>& third) {
  Key found = pair.at[13];
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < 9; ++i) found = min(found, max(pair.at[12 - i], third.at[i]));
  return found;
}

}  // namespace gridwright::detail::image
