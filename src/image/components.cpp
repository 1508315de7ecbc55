// Numbers the roots of the forest of runs, and paints each voxel with its root's number.
#include <limits>

#include "core/checks.hpp"
#include "image/runs.hpp"

namespace gridwright::detail::image {
namespace {

/// For each 32 runs, which are roots, and then how many earlier runs are.
struct root_counter {
  GRIDWRIGHT_INLINE void operator()(index_t group) const {
    word found = 0;
    const auto first = static_cast<word>(32 * group);
    if (32 * group <= all.count()) {
      const auto own = reinterpret_cast<const pack<word, 32>*>(all.roots)[group];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < 32; ++i) found |= (own.at[i] == first + i ? 1U : 0U) << i;
      found &=
          bits_up_to(static_cast<int>(min(all.count() - first, 31U))) & (group > 0 ? ~0U : ~1U);
    }
    flags[group] = found;
    earlier[group] = count_bits(found);
  }

  runs all;
  word* flags;
  word* earlier;
};

struct root_numberer {
  GRIDWRIGHT_INLINE void operator()(word run) const {
    const word root = roots[run];
    roots[run] = earlier[root / 32] + count_bits(flags[root / 32] & bits_up_to(root % 32));
  }

  word* roots;
  const word* flags;
  const word* earlier;
};

struct total_writer {
  GRIDWRIGHT_INLINE void operator()(index_t) const { *count = total != nullptr ? *total : 0; }

  const word* total;
  index_t* count;
};

template <int Count>
pack<word, Count> powers_of_two() {
  pack<word, Count> found{};
  for (int i = 0; i < Count; ++i) found.at[i] = word{1} << i;
  return found;
}

/// An item is so many voxels of a word.
template <class Label, int Count>
struct label_painter {
  GRIDWRIGHT_INLINE void operator()(index_t item) const {
    const index_t which = item / (32 / Count);
    const auto [z, y, column] = all.bits.place_of(which);
    const int first = static_cast<int>(item % (32 / Count)) * Count, x = 32 * column + first;
    const word here = all.bits.words[which] >> first & bits_up_to(Count - 1);
    pack<Label, Count> found{};
    if (Count == 32 && all.are_long) {  // A run at a time, in vectors
      word run = all.earlier[which] + (all.starts(which, column) & here & 1) + (~here & 1);
      for (word left = here; left != 0; ++run) {
        const word rest = left & (left + (left & (0 - left))), own = left ^ rest;
        const Label label = all.roots[run];
        GRIDWRIGHT_EACH_LANE
        for (int i = 0; i < Count; ++i)
          found.at[i] |= label & (0 - static_cast<Label>((own & single_bits.at[i]) != 0));
        left = rest;
      }
    } else if (here != 0) {
      const word starts = all.starts(which, column);
      word run = all.earlier[which] + count_bits(starts & bits_up_to(first) >> 1);
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Count; ++i) {
        run += starts >> (first + i) & 1;
        found.at[i] = all.roots[run] & (0 - (here >> i & 1));
      }
    }
    if (x < all.bits.nx) store(labels.at<Label>(z, y, x), labels.steps[2], found, all.bits.nx - x);
  }

  runs all;
  volume labels;
  pack<word, Count> single_bits = powers_of_two<Count>();
};

template <class Label>
void paint(const call_context& work, const runs& all, const volume& labels) {
#ifdef __CUDACC__
  if (work.on_gpu())
    return for_each_on_gpu(work.where(), 8 * all.bits.size(), label_painter<Label, 4>{all, labels});
#endif
  for_each_item(work, all.bits.size(), label_painter<Label, 32>{all, labels}, 32);
}

void check_symmetric(const char* operation, connectivity touching) {
  for (int i = 0; i < 13; ++i) {
    if ((touching.neighbours >> i & 1) != (touching.neighbours >> (26 - i) & 1))
      fail(operation, "the connectivity is not symmetric about its centre");
  }
}

}  // namespace

index_t label(const context& where, const number_view& input, const number_view& labels,
              index_t* count, const component_options& options) {
  const char* operation = "label_components";
  const argument arrays[] = {{"volume", input}, {"labels", labels}, {"count", view(count, 1)}};
  call_context work(operation, where, std::span(arrays).first(count != nullptr ? 3 : 2));
  if (labels.type().is_floating() || labels.item_size < 4)
    fail(operation, "labels has type ", name_of(labels.type()), ", expected 32 or 64-bit integers");
  check_shape(operation, arrays[1], input.extents);
  check_writable(operation, arrays[1]);
  check_symmetric(operation, options.connectivity);
  const auto periodic =
      for_each_axis(operation, "periodic", options.periodic, input.extents.rank(), false);
  const volume values(operation, input), target(operation, labels);
  const word* total = nullptr;
  if (values.size() > 0) {
    const mask bits = mask_of(work, values, options.phase);
    const runs all = connect(work, bits, options.connectivity, periodic);
    const index_t groups = all.most / 32 + 2;
    auto *flags = work.allocate<word>(groups), *earlier = work.allocate<word>(groups);
    for_each_item(work, groups, root_counter{all, flags, earlier}, 8);
    sum_earlier(work, earlier, groups);
    total = earlier + groups - 1;
    constexpr index_t most = std::numeric_limits<std::int32_t>::max();
    if (target.type == type_of<std::int32_t>() && all.most > most && work.fetch(total) > most)
      fail(operation, "there are ", work.fetch(total), " components, which int32 cannot number");
    for_each_run(work, all, root_numberer{all.roots, flags, earlier});
    (labels.item_size == 4 ? paint<std::uint32_t> : paint<std::uint64_t>)(work, all, target);
  }
  if (count == nullptr) return total != nullptr ? work.fetch(total) : 0;
  for_each(work, 1, total_writer{total, count});
  return 0;
}

}  // namespace gridwright::detail::image
