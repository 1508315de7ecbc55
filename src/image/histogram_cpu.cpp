// A vector loop finds the slots of some values, and a scalar one counts them. Neighbours are often
// equal, so they take turns among four tables, and no addition waits for the one before.
#include <algorithm>

#include "core/atomic.hpp"
#include "image/loops.hpp"

namespace gridwright::detail::image {
namespace {

constexpr int histogram_chunk = 256;

class slot_counts {
 public:
  slot_counts(int slots, int ways)
      : pitch_(ways > 1 ? slots | 8 : 0), counts_(index_t{pitch_} * (ways - 1) + slots) {}

  template <class Slot>
  void add(const Slot* slots, int count) {
    index_t *a = counts_.data(), *b = a + pitch_, *c = b + pitch_, *d = c + pitch_;
    int i = 0;
    for (; i + 4 <= count; i += 4)
      ++a[slots[i]], ++b[slots[i + 1]], ++c[slots[i + 2]], ++d[slots[i + 3]];
    for (; i < count; ++i) ++a[slots[i]];
  }

  [[nodiscard]] index_t total(int slot) const {
    const index_t* own = counts_.data() + slot;
    return pitch_ == 0 ? *own : own[0] + own[pitch_] + own[2 * pitch_] + own[3 * pitch_];
  }

 private:
  index_t pitch_;
  std::vector<index_t> counts_;
};

/// Calls `visit(values, count)` on packed chunks.
template <class T, class Visit>
void for_each_chunk(const flat_numbers& values, index_t begin, index_t end, const Visit& visit) {
  const index_t step = values.layout.step;
  values.layout.for_each_run(begin, end, [&](index_t, index_t offset, index_t length) {
    T packed[histogram_chunk];
    for (index_t first = 0; first < length; first += histogram_chunk) {
      const T* from = static_cast<const T*>(values.data) + offset + first * step;
      const auto count = static_cast<int>(min<index_t>(histogram_chunk, length - first));
      for (int i = 0; i < count && step != 1; ++i) packed[i] = from[i * step];
      for (int i = 0; i < count && step == 1 && first + 5 * histogram_chunk < length;
           i += cache_line / sizeof(T))
        prefetch(from + 4 * histogram_chunk + i);
      visit(step == 1 ? from : packed, count);
    }
  });
}

/// Narrow values are counted as they are, and each distinct one is binned once.
template <class Word>
void count_words(const histogram_task& task, index_t begin, index_t end) {
  constexpr int distinct = 1 << (8 * sizeof(Word));
  slot_counts counts(distinct, sizeof(Word) == 1 ? 4 : 1);
  for_each_chunk<Word>(task.values, begin, end,
                       [&](const Word* words, int count) { counts.add(words, count); });
  const number_type type = task.values.type;
  for (int bits = 0; bits < distinct; ++bits) {
    if (counts.total(bits) == 0) continue;
    const auto value = value_of_bits<float>(type, type.read(static_cast<Word>(bits)));
    atomic_add(task.counts + task.in_float.slot_of(value), counts.total(bits));
  }
}

template <class T>
void count_values(const histogram_task& task, index_t begin, index_t end) {
  using real = binned_as<T>;
  const binning<real> bins = task.bins_for<T>();
  slot_counts counts(bins.bins + 1, bins.bins <= 1024 ? 4 : 1);
  for_each_chunk<T>(task.values, begin, end, [&](const T* values, int count) {
    int slots[histogram_chunk];
    real widened[histogram_chunk];
    const real* own = widened;
    if constexpr (std::same_as<T, real>) {
      own = values;
    } else {
      std::transform(values, values + count, widened,
                     [](T each) { return static_cast<real>(each); });
    }
    const bool has_doubts = guess_slots(bins, own, count, slots);
    for (int i = 0; i < count && has_doubts; ++i) {
      if (slots[i] < 0) slots[i] = bins.search(own[i]);
    }
    counts.add(slots, count);
  });
  for (int slot = 1; slot <= bins.bins; ++slot) {
    if (counts.total(slot) != 0) atomic_add(task.counts + slot, counts.total(slot));
  }
}

}  // namespace

void count_on_cpu(const call_context& work, const histogram_task& task) {
  const index_t size = task.values.layout.size;
  const number_type type = task.values.type;
  const index_t table = type.size == 2   ? 65536
                        : type.size == 1 ? 256
                                         : max(task.in_float.bins, task.in_double.bins);
  // A thread's table must not cost more than its values.
  const auto threads = static_cast<int>(clamp<index_t>(size / table, 1, work.threads_for(size)));
  parallel_for(threads, size, [&](int, index_t begin, index_t end) {
    if (type.size == 1) return count_words<std::uint8_t>(task, begin, end);
    if (type.size == 2) return count_words<std::uint16_t>(task, begin, end);
    with_type(type, [&]<class T>(T) {
      if constexpr (sizeof(T) >= 4) count_values<T>(task, begin, end);
    });
  });
}

}  // namespace gridwright::detail::image
