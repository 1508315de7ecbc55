#include "algorithms/keys.hpp"

#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {
namespace {

template <class Word, class Key>
void read_packed(const Word* from, index_t count, const ordering<Key>& order, Key* keys) {
  with_simd(active_simd_level(), [&](auto) {
    order.with_encoder([=](auto to_key) {
      constexpr int line = cache_line / sizeof(Word);
      index_t i = 0;
      for (; i + line <= count; i += line) {
        prefetch(reinterpret_cast<const char*>(from + i) + 4096);
#pragma omp simd
        for (int k = 0; k < line; ++k) keys[i + k] = to_key(from[i + k]);
      }
      for (; i < count; ++i) keys[i] = to_key(from[i]);
    });
  });
}

}  // namespace

template <class Key>
void key_source<Key>::read(index_t first, index_t count, Key* keys) const {
  const index_t step = numbers.layout.step;
  numbers.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
    Key* to = keys + (at - first);
    with_word(numbers.type.size, [&]<class Word>(Word) {
      if constexpr ((sizeof(Word) == 8) == (sizeof(Key) == 8)) {
        const Word* from = static_cast<const Word*>(numbers.data) + offset;
        if (step == 1) return read_packed(from, run, order, to);
        for (index_t i = 0; i < run; ++i) to[i] = from[i * step];
        read_packed(to, run, order, to);
      }
    });
  });
}

template void key_source<std::uint32_t>::read(index_t, index_t, std::uint32_t*) const;
template void key_source<std::uint64_t>::read(index_t, index_t, std::uint64_t*) const;

}  // namespace gridwright::detail::algorithms
