// The sort of strided lines. One that fits in a tile is read once and written once. A longer one is
// sorted in segments, which are then merged.
#include <bit>
#include <utility>

#include "algorithms/sort.hpp"
#include "algorithms/sort_merge.cuh"
#include "algorithms/sort_tile.cuh"

namespace gridwright::detail::algorithms {
namespace {

template <class Key>
struct tile_writer {
  tile_writer(const sorted_lines<Key>& output, const tile_plan& plan)
      : keys(output.keys, plan, static_cast<int>(min<index_t>(plan.segment, output.kept))),
        indices(output.indices, plan, static_cast<int>(min<index_t>(plan.segment, output.kept))),
        decoder(output.decoder),
        kept(static_cast<int>(output.kept)) {}

  template <class Format>
  __device__ void operator()(const sort_tile<Format>& tile) const {
    constexpr int batch = sort_tile<Format>::batch;
    const int count = min(tile.length, kept - tile.begin);
    if (keys) {
      tile.template for_each_stretch<batch>(keys, count, [&](const auto& some) {
        Key bits[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i)
          bits[i] = i < some.count ? Format::key(some.cell[i * some.cell_stride]) : 0;
        decode_keys(decoder, bits);
        store_bits(bits, some.count, keys.starts.type.size, some.address, some.stride);
      });
    }
    if constexpr (Format::has_positions) {
      tile.template for_each_stretch<batch>(indices, count, [&](const auto& some) {
        unsigned bits[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          bits[i] =
              i < some.count ? tile.begin + Format::position(some.cell[i * some.cell_stride]) : 0;
        }
        store_bits(bits, some.count, indices.starts.type.size, some.address, some.stride);
      });
    }
  }

  tile_array keys;
  tile_array indices;
  ordering<Key> decoder;
  int kept;
};

template <class T>
strided_lines packed_lines(const T* data, index_t count, index_t length) {
  return {flat_numbers(data, count * length), length};
}

/// Moves packed lines to lines side by side, through tiles.
template <class Key>
void spread(const call_context& work, const Key* packed, const line_set& lines,
            const strided_lines& output, const ordering<Key>& decoder) {
  constexpr int threads = tile_tuning::least_threads;
  const auto abreast = static_cast<int>(min<index_t>(lines.count, 2 * warp_size));
  const int segment = threads * bare_keys<Key>::own / abreast / warp_size * warp_size;
  const tile_plan plan{lines,       segment,
                       0,           0,
                       segment + 1, abreast,
                       threads,     static_cast<unsigned>(ceil_div<index_t>(lines.count, abreast))};
  sort_tiles<bare_keys<Key>, Key>(work.where(), plan, {{packed, lines.size()}, lines},
                                  tile_writer<Key>({output, decoder, {}, lines.length}, plan));
}

template <class Format, class Key>
void sort_in_format(call_context& work, const sort_task<Key>& task) {
  const key_lines<Key> lines(task.source, task.lines);
  const sorted_lines<Key> output{
      {task.sorted, task.kept}, task.decoder, {task.indices, task.kept}, task.kept};
  const int longest = longest_in_tile<Format>(work.where());
  if (lines.length <= longest) {
    const tile_plan plan = plan_tiles<Format>(work.where(), lines, static_cast<int>(lines.length));
    return sort_tiles<Format>(work.where(), plan, lines, tile_writer<Key>(output, plan),
                              task.positions);
  }

  const auto segment = static_cast<int>(std::bit_floor<unsigned>(longest));
  struct runs {
    Key* keys;
    unsigned* positions;
  };
  const auto allocate = [&] {
    return runs{work.allocate<Key>(lines.size()),
                Format::has_positions ? work.allocate<unsigned>(lines.size()) : nullptr};
  };
  const auto into = [&](const runs& memory, index_t kept) {
    return sorted_lines<Key>{packed_lines(memory.keys, lines.count, kept),
                             {},
                             packed_lines(memory.positions, lines.count, kept),
                             kept};
  };
  const bool spreads = output.keys.side_by_side || output.indices.side_by_side;
  runs now = allocate();
  runs next = spreads || lines.length > 2 * segment ? allocate() : runs{};
  const tile_plan plan = plan_tiles<Format>(work.where(), lines, segment);
  sort_tiles<Format>(work.where(), plan, lines, tile_writer<Key>(into(now, lines.length), plan));
  for (index_t run = segment; run < lines.length; run *= 2) {
    const bool is_last = 2 * run >= lines.length;
    merge_runs<Format::has_positions>(
        work, now.keys, now.positions, lines, run,
        is_last && !spreads ? output : into(next, is_last ? task.kept : lines.length));
    std::swap(now, next);
  }
  if (!spreads) return;
  if (output.keys) spread(work, now.keys, {lines.count, task.kept}, output.keys, task.decoder);
  if (output.indices) spread(work, now.positions, {lines.count, task.kept}, output.indices, {});
}

}  // namespace

template <class Key>
void sort_in_tiles_on_gpu(call_context& work, const sort_task<Key>& task) {
  if (!task.indices) return sort_in_format<bare_keys<Key>>(work, task);
  if constexpr (sizeof(Key) == 8) {
    sort_in_format<wide_records>(work, task);
  } else if (task.positions != nullptr) {
    sort_in_format<word_records<Key, std::uint64_t, 32>>(work, task);
  } else if (task.source.order.width <= 16) {
    sort_in_format<word_records<Key, Key, 16>>(work, task);
  } else {
    sort_in_format<word_records<Key, std::uint64_t, 20>>(work, task);
  }
}

template void sort_in_tiles_on_gpu(call_context&, const sort_task<std::uint32_t>&);
template void sort_in_tiles_on_gpu(call_context&, const sort_task<std::uint64_t>&);

}  // namespace gridwright::detail::algorithms
