#include "algorithms/reduce.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {

template <class Key>
int count_in_chunk(const Key* keys, int count, const key_range<Key>& range) {
  Key found = 0;
  with_simd(active_simd_level(), [&, low = range.low, high = range.high](auto) {
    Key sum = 0;
    for (int i = 0; i < count; ++i) sum += (keys[i] >= low) & (keys[i] <= high);
    found = sum;
  });
  return static_cast<int>(found);
}

template <class Key>
key_range<Key> range_of_chunk(const Key* keys, int count) {
  key_range<Key> found{};
  with_simd(active_simd_level(), [&](auto) {
    Key low = last_key<Key>, high = 0;
    for (int i = 0; i < count; ++i) {
      low = min(low, keys[i]);
      high = max(high, keys[i]);
    }
    found = {low, high};
  });
  return found;
}

template int count_in_chunk(const std::uint32_t*, int, const key_range<std::uint32_t>&);
template int count_in_chunk(const std::uint64_t*, int, const key_range<std::uint64_t>&);
template key_range<std::uint32_t> range_of_chunk(const std::uint32_t*, int);
template key_range<std::uint64_t> range_of_chunk(const std::uint64_t*, int);

}  // namespace gridwright::detail::algorithms
