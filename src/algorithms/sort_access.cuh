// A GPU thread's loads and stores of elements whose type is a run-time value. They come in batches,
// at a stride in bytes, so the type is looked at seldom and many loads are in flight together.
#pragma once

#include "algorithms/keys.hpp"
#include "gridwright/detail/device.cuh"

namespace gridwright::detail::algorithms {

/// Keys from `count` on are undefined.
template <class Key, int Batch>
__device__ __forceinline__ void load_keys(const number_type& type, const ordering<Key>& order,
                                          const char* from, index_t stride, int count,
                                          Key (&keys)[Batch]) {
  const auto load = [&]<class Word>(Word) {
    __builtin_assume(__isGlobal(from));
#pragma unroll
    for (int i = 0; i < Batch; ++i, from = walk(from, stride)) {
      keys[i] = i < count ? *reinterpret_cast<const Word*>(from) : 0;
    }
  };
  if (sizeof(Key) == 8 || type.size > 2) {
    load(Key{});
  } else if (type.size > 1) {
    load(std::uint16_t{});
  } else {
    load(std::uint8_t{});
  }
  order.with_encoder([&](auto to_key) {
#pragma unroll
    for (Key& key : keys) key = to_key(key);
  });
}

template <class Key, int Batch>
__device__ __forceinline__ void decode_keys(const ordering<Key>& order, Key (&keys)[Batch]) {
  const auto decode = [&] {
#pragma unroll
    for (Key& key : keys) key = order.decode(key);
  };
  // Each branch then has none of its own.
  order.floating ? decode() : decode();
}

template <class Bits, int Batch>
__device__ __forceinline__ void store_bits(const Bits (&bits)[Batch], int count, int size, char* to,
                                           index_t stride) {
  const auto store = [&]<class Word>(Word) {
    __builtin_assume(__isGlobal(to));
#pragma unroll
    for (int i = 0; i < Batch; ++i, to = walk(to, stride)) {
      if (i < count) *reinterpret_cast<Word*>(to) = static_cast<Word>(bits[i]);
    }
  };
  if (size > 2) {
    size > 4 ? store(std::uint64_t{}) : store(std::uint32_t{});
  } else {
    size > 1 ? store(std::uint16_t{}) : store(std::uint8_t{});
  }
}

}  // namespace gridwright::detail::algorithms
