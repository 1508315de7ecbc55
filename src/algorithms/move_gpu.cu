// Items move as the widest words that their addresses allow, a thread for each word.
#include "algorithms/move.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

constexpr int move_threads = 256;
constexpr int move_batch = 4;
constexpr int move_tile = move_threads * move_batch;

struct item_array {
  explicit item_array(const raw_view& array)
      : data(static_cast<char*>(array.data)), layout(array), item_size(array.item_size) {}

  template <class Word>
  __device__ Word* words(index_t position) const {
    return reinterpret_cast<Word*>(data + layout.offset(position) * item_size);
  }

  char* data;
  flat_layout layout;
  index_t item_size;
};

/// Part of a value, passed as a kernel's argument.
struct alignas(16) pattern {
  char bytes[256];
};

/// Calls `visit(items, words within them)` for a thread's batch of each tile of a list.
template <class Visit>
__device__ __forceinline__ void for_each_batch(index_t count, unsigned words, const Visit& visit) {
  for (index_t tile = index_t{blockIdx.x} * move_tile; tile < count * words;
       tile += index_t{gridDim.x} * move_tile) {
    const index_t first = words == 1 ? tile : tile / words;
    const auto start = static_cast<unsigned>(tile - first * words) + threadIdx.x;
    index_t item[move_batch];
    unsigned word[move_batch];
#pragma unroll
    for (int k = 0; k < move_batch; ++k) {
      const unsigned at = start + k * move_threads;
      const unsigned whole = words == 1 ? at : at / words;
      item[k] = first + whole;
      word[k] = at - whole * words;
    }
    visit(item, word);
  }
}

template <class Word>
__global__ void __launch_bounds__(move_threads)
    gather_kernel(const position_list from, const item_array source, const item_array target) {
  await_earlier_kernels();
  const index_t count = from.length();
  for_each_batch(count, source.item_size / sizeof(Word), [&](const auto& item, const auto& word) {
    index_t position[move_batch];
    Word loaded[move_batch];
#pragma unroll
    for (int k = 0; k < move_batch; ++k) position[k] = from[min(item[k], count - 1)];
#pragma unroll
    for (int k = 0; k < move_batch; ++k) loaded[k] = source.words<Word>(position[k])[word[k]];
#pragma unroll
    for (int k = 0; k < move_batch; ++k) {
      if (item[k] < count) target.words<Word>(item[k])[word[k]] = loaded[k];
    }
  });
}

template <class Word>
__global__ void __launch_bounds__(move_threads)
    fill_kernel(const position_list at, const item_array target,
                const __grid_constant__ pattern value, unsigned words) {
  await_earlier_kernels();
  const index_t count = at.length();
  for_each_batch(count, words, [&](const auto& item, const auto& word) {
#pragma unroll
    for (int k = 0; k < move_batch; ++k) {
      if (item[k] >= count) break;
      target.words<Word>(at[item[k]])[word[k]] = reinterpret_cast<const Word*>(&value)[word[k]];
    }
  });
}

template <class Body>
void with_widest_word(index_t item_size, const void* one, const void* other, const Body& body) {
  const auto all =
      item_size | reinterpret_cast<std::intptr_t>(one) | reinterpret_cast<std::intptr_t>(other);
  if (all % 16 == 0) return body(uint4{});
  with_word(all & -all, body);
}

launch_shape move_launch(index_t words) {
  return block_per_piece(min<index_t>(ceil_div<index_t>(words, move_tile), 1 << 16), move_threads);
}

}  // namespace

void gather_on_gpu(const call_context& work, const position_list& from, const raw_transfer& array) {
  const item_array source(array.source), target(array.target);
  with_widest_word(source.item_size, source.data, target.data, [&](auto word) {
    launch(work.where(), gather_kernel<decltype(word)>,
           move_launch(from.count * source.item_size / sizeof(word)), from, source, target);
  });
}

void fill_on_gpu(const call_context& work, const position_list& at, const raw_view& output,
                 const void* value) {
  const index_t size = output.item_size;
  item_array target(output);
  const auto fill = [&](const position_list& list, const pattern& part, index_t bytes) {
    with_widest_word(target.item_size, target.data, nullptr, [&](auto word) {
      const auto words = static_cast<unsigned>(bytes / sizeof(word));
      launch(work.where(), fill_kernel<decltype(word)>, move_launch(list.count * words), list,
             target, part, words);
    });
  };
  pattern part{};
  position_list rest = at;
  if (!at.indices && target.layout.is_packed() && 16 % size == 0 && at.count > 1 << 16) {
    // Small items go 16 bytes at a time, but for the last few.
    for (index_t i = 0; i < 16; i += size) std::memcpy(part.bytes + i, value, size);
    const index_t wide = at.count * size / 16;
    target.item_size = 16;
    fill({{}, wide}, part, 16);
    target.item_size = size;
    target.data += 16 * wide;
    rest.count -= 16 * wide / size;
  }
  for (index_t done = 0; done < size && rest.count > 0; done += sizeof(part)) {
    const index_t bytes = min<index_t>(sizeof(part), size - done);
    std::memcpy(part.bytes, static_cast<const char*>(value) + done, bytes);
    fill(rest, part, bytes);
    target.data += bytes;
  }
}

}  // namespace gridwright::detail::algorithms
