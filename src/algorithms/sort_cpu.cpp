// Short lines go through a network, in the lanes of vectors. For others, Highway sorts records: a
// key alone, or a key above its position, which makes the sort stable. Threads share a long line by
// first dealing it into buckets between sampled splitters.
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "algorithms/sample.hpp"
#include "algorithms/sort.hpp"
#include "algorithms/sort_lanes.hpp"
#include "algorithms/sort_vectors.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {

template <class Record>
void sort_on_this_thread(Record* records, index_t count) {
  thread_local const hwy::Sorter sorter;
  sorter(records, count, hwy::SortAscending{});
}

template void sort_on_this_thread(std::uint32_t*, index_t);
template void sort_on_this_thread(std::uint64_t*, index_t);

namespace {

/// Converts a key and its position to a record, and back.
template <class Record, class Key>
struct record_format {
  static constexpr bool is_wide = std::same_as<Record, hwy::uint128_t>;
  static constexpr int shift = is_wide ? 0 : 8 * (sizeof(Record) - sizeof(Key));

  static Record make(Key key, index_t position) {
    if constexpr (is_wide) {
      return {.lo = static_cast<std::uint64_t>(position), .hi = key};
    } else {
      return Record{key} << shift | (shift > 0 ? static_cast<Record>(position) : 0);
    }
  }

  static Key key(const Record& record) {
    if constexpr (is_wide) {
      return static_cast<Key>(record.hi);
    } else {
      return static_cast<Key>(record >> shift);
    }
  }

  static std::uint64_t position(const Record& record) {
    if constexpr (is_wide) {
      return record.lo;
    } else {
      return record & 0xffffffff;
    }
  }
};

/// output[first + i] = bits_of(records[i])
template <class Record, class Bits>
void store(const flat_numbers& output, index_t first, const Record* records, index_t count,
           const Bits& bits_of) {
  if (!output) return;
  with_word(output.type.size, [&]<class Word>(Word) {
    output.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
      Word* to = static_cast<Word*>(output.data) + offset;
      const index_t step = output.layout.step;
      const Record* from = records + (at - first);
      for (index_t i = 0; i < run; ++i) to[i * step] = static_cast<Word>(bits_of(from[i]));
    });
  });
}

template <class Record, class Key>
class line_sorter {
  using format = record_format<Record, Key>;

 public:
  explicit line_sorter(const sort_task<Key>& task) : task_(task), length_(task.lines.length) {}

  void sort_alone(index_t line, Record* records) const {
    const index_t start = line * length_;
    task_.source.for_each_chunk(
        start, start + length_, [&](index_t at, const Key* keys, int count) {
          for (int i = 0; i < count; ++i)
            records[at - start + i] = record_at(start, at - start + i, keys[i]);
        });
    sort_and_store(line, 0, records, length_);
  }

  void sort_together(int threads, index_t line, Record* records) const {
    const index_t start = line * length_;
    const std::vector<Key> splitters = choose_splitters(start, threads);
    // next[thread * threads + bucket] first counts, and then says where to write.
    std::vector<index_t> next(threads * threads), edges(threads + 1);
    const auto deal = [&](const auto& visit) {
      parallel_for(threads, length_, [&](index_t part, index_t begin, index_t end) {
        std::vector<index_t> own(&next[part * threads], &next[part * threads] + threads);
        alignas(64) Key keys[key_chunk] = {}, buckets[key_chunk];
        for (index_t at = begin; at < end; at += key_chunk) {
          const int count = static_cast<int>(min<index_t>(key_chunk, end - at));
          task_.source.read(start + at, count, keys);
          find_buckets<Key>(keys, count, splitters, buckets);
          for (int i = 0; i < count; ++i) visit(own[buckets[i]]++, keys[i], at + i);
        }
        std::ranges::copy(own, &next[part * threads]);
      });
    };
    deal([](index_t, Key, index_t) {});
    for (int bucket = 0; bucket < threads; ++bucket) {
      index_t placed = edges[bucket];
      for (int part = 0; part < threads; ++part) {
        placed += std::exchange(next[part * threads + bucket], placed);
      }
      edges[bucket + 1] = placed;
    }
    deal([&](index_t slot, Key key, index_t at) { records[slot] = record_at(start, at, key); });
    parallel_for(threads, [&](index_t bucket) {
      sort_and_store(line, edges[bucket], records + edges[bucket],
                     edges[bucket + 1] - edges[bucket]);
    });
  }

 private:
  [[nodiscard]] std::vector<Key> choose_splitters(index_t start, int buckets) const {
    constexpr int samples_per_bucket = 512;
    std::vector<Key> sample(buckets * samples_per_bucket), splitters;
    for (index_t i = 0; i < std::ssize(sample); ++i) {
      sample[i] = task_.source[start + sample_position(i, std::ssize(sample), length_, 0)];
    }
    sort_on_this_thread(sample.data(), std::ssize(sample));
    for (int i = 1; i < buckets; ++i) splitters.push_back(sample[i * samples_per_bucket]);
    return splitters;
  }

  [[nodiscard]] Record record_at(index_t start, index_t position, Key key) const {
    return format::make(key,
                        task_.positions != nullptr ? task_.positions[start + position] : position);
  }

  /// The records are those of a line's ranks from `rank` on.
  void sort_and_store(index_t line, index_t rank, Record* records, index_t count) const {
    if (rank >= task_.kept) return;
    sort_on_this_thread(records, count);
    const index_t first = line * task_.kept + rank;
    count = min(count, task_.kept - rank);
    store(task_.sorted, first, records, count, [decoder = task_.decoder](const Record& each) {
      return decoder.decode(format::key(each));
    });
    store(task_.indices, first, records, count, format::position);
  }

  const sort_task<Key>& task_;
  index_t length_;
};

template <class Record, class Key>
void sort_records(call_context& work, const sort_task<Key>& task) {
  const line_sorter<Record, Key> sorter(task);
  const auto [count, length] = task.lines;
  // Finding a bucket costs a comparison for each, which bounds their number.
  const int per_line = min(work.threads_for(length), 64);
  if (count < per_line) {
    auto* records = work.allocate<Record>(length);
    for (index_t line = 0; line < count; ++line) sorter.sort_together(per_line, line, records);
    return;
  }
  const index_t threads = min<index_t>(work.threads_for(8 * task.lines.size()), count);
  const auto room = round_up<index_t>(length, cache_line);
  auto* records = work.allocate<Record>(threads * room);
  parallel_for(static_cast<int>(threads), count, [&](index_t part, index_t first, index_t last) {
    for (index_t line = first; line < last; ++line) {
      sorter.sort_alone(line, records + part * room);
    }
  });
}

template <class Key>
void sort_short_lines(call_context& work, const sort_task<Key>& task) {
  const strided_lines sorted(task.sorted, task.kept), indices(task.indices, task.kept);
  const auto write = [&](const lane_tile<Key>& tile) {
    rectangle kept = tile.cells;
    kept.length = task.kept;
    if (indices) write_rectangle(tile.positions, kept, indices);
    if (!sorted) return;
    decode_keys(task.decoder, tile.keys, kept.extent());
    write_rectangle(tile.keys, kept, sorted);
  };
  sort_in_lanes<Key>(work, {task.source, task.lines}, write, indices ? task.kept : 0,
                     task.positions);
}

}  // namespace

template <class Key>
void sort_on_cpu(call_context& work, const sort_task<Key>& task) {
  if (suits_lanes(task.lines, static_cast<bool>(task.indices))) return sort_short_lines(work, task);
  if (!task.indices) return sort_records<Key>(work, task);
  if constexpr (sizeof(Key) == 4) {
    if (task.lines.length <= index_t{1} << 32) return sort_records<std::uint64_t>(work, task);
  }
  sort_records<hwy::uint128_t>(work, task);
}

template void sort_on_cpu(call_context&, const sort_task<std::uint32_t>&);
template void sort_on_cpu(call_context&, const sort_task<std::uint64_t>&);

}  // namespace gridwright::detail::algorithms
