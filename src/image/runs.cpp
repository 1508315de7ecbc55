// A lock-free union-find, in which a parent always has the lower number. So each root is its
// component's first run, whatever order the threads take.
#include "image/runs.hpp"

#include "core/atomic.hpp"

namespace gridwright::detail::image {
namespace {

struct start_counter {
  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    const bool is_word = which < all.bits.size();
    all.earlier[which] =
        is_word ? count_bits(all.starts(which, all.bits.place_of(which).column)) : 0;
  }

  runs all;
};

struct forest_starter {
  GRIDWRIGHT_INLINE void operator()(word run) const { parents[run] = run; }

  word* parents;
};

/// A parent that is out of date is still an ancestor, so reads may come from the nearest cache.
struct forest {
  [[nodiscard]] GRIDWRIGHT_INLINE word root_of(word run) const {
    word parent = atomic_glance(parents + run);
    for (word next = 0; parent != run; run = parent, parent = next) {
      next = atomic_glance(parents + parent);
      if (next != parent) atomic_store(parents + run, next);
    }
    return run;
  }

  GRIDWRIGHT_INLINE void unite(word a, word b) const {
    for (a = root_of(a), b = root_of(b); a != b;) {
      const word later = max(a, b);
      b = min(a, b);
      const word found = atomic_replace(parents + later, later, b);
      if (found == later) return;
      a = root_of(found);
    }
  }

  word* parents;
};

struct root_finder {
  GRIDWRIGHT_INLINE void operator()(word run) const {
    word parent = atomic_glance(parents + run);
    for (word next = 0; (next = atomic_glance(parents + parent)) != parent; parent = next)
      atomic_store(parents + run, next);
  }

  word* parents;
};

/// Unites a word's runs with those that they touch in earlier rows. Most contacts are implied by
/// others, and a few operations on whole words leave those out.
struct run_joiner {
  /// A bit for each of x - 1, x and x + 1.
  [[nodiscard]] GRIDWRIGHT_INLINE word touching(int dz, int dy) const {
    return neighbours >> (9 * (dz + 1) + 3 * (dy + 1)) & 7;
  }

  /// Or -1, beyond a side.
  [[nodiscard]] GRIDWRIGHT_INLINE int row_at(int z, int y) const {
    const mask& bits = all.bits;
    if (wraps[0]) z = z < 0 ? bits.nz - 1 : z == bits.nz ? 0 : z;
    if (wraps[1]) y = y < 0 ? bits.ny - 1 : y == bits.ny ? 0 : y;
    return z < 0 || z >= bits.nz || y < 0 || y >= bits.ny ? -1 : bits.row(z, y);
  }

  /// One bit of each stretch of contacts that has no implied one.
  GRIDWRIGHT_INLINE static word one_of_each(word contacts, word implied) {
    const word open = contacts & ~implied, starts = open & ~(contacts << 1);
    return static_cast<word>(((std::uint64_t{open} + starts) & ~std::uint64_t{contacts}) >> 1);
  }

  /// Contacts wait here, so that the lanes of a warp make their unions side by side.
  struct contact_list {
    GRIDWRIGHT_INLINE void add(word a, word b, const forest& trees) {
      pairs[count++] = {{a, b}};
      if (count == capacity) unite(trees);
    }

    GRIDWRIGHT_INLINE void unite(const forest& trees) {
      for (int i = 0; i < count; ++i) trees.unite(pairs[i].at[0], pairs[i].at[1]);
      count = 0;
    }

    static constexpr int capacity = 12;
    int count = 0;
    pack<word, 2> pairs[capacity];
  };

  /// For a row that lies across an edge, `between` has the voxels of the two rows between.
  GRIDWRIGHT_INLINE void join_rows(const mask::place& at, const mask::stretch& own, int row,
                                   int other, int dz, int dy, const mask::stretch& between,
                                   contact_list& found) const {
    const mask& bits = all.bits;
    const word wanted = touching(dz, dy);
    const mask::stretch near = bits.around(other, at.column);
    word before = (wanted & 1) != 0 ? own.here & near.before : 0;
    word level = (wanted & 2) != 0 ? own.here & near.here : 0;
    word after = (wanted & 4) != 0 ? own.here & near.after : 0;
    if (all.are_long && (wanted & 2) != 0) {
      before &= ~(near.here | own.before);
      after &= ~(near.here | own.after);
      word implied = own.before & near.before & 1;
      if (has_faces && dz != 0 && dy != 0) {  // A way may lead through either.
        implied |= between.here;
        if (has_all) before &= ~(between.here | between.before);
        if (has_all) after &= ~(between.here | between.after);
      } else if (has_faces && (dz != 0 ? at.y : at.z) > 0) {  // The rows before these may touch.
        const int back = dz != 0 ? bits.columns : bits.row(1, 0);
        const word mine = bits.words[row - back + at.column];
        const mask::stretch theirs = bits.around(other - back, at.column);
        if (dz != 0) implied |= mine & theirs.here;
        before &= ~(mine & theirs.before);
        after &= ~(mine & theirs.after);
      }
      level = one_of_each(level, implied);
    }
    if ((before | level | after) == 0) return;
    const int word_at = row + at.column, other_at = other + at.column;
    const word own_starts = all.starts(word_at, at.column), own_first = all.earlier[word_at];
    const word near_starts = all.starts(other_at, at.column), near_first = all.earlier[other_at];
    for (; level != 0; level &= level - 1) {
      const word up_to = level ^ (level - 1);
      found.add(own_first + count_bits(own_starts & up_to),
                near_first + count_bits(near_starts & up_to), {all.roots});
    }
    while ((before | after) != 0) {
      const int dx = before != 0 ? -1 : 1, x = 32 * at.column + lowest_bit(dx < 0 ? before : after);
      after &= dx > 0 ? after - 1 : after;
      before &= before - 1;
      found.add(all.at(row, x), all.at(other, x + dx), {all.roots});
    }
  }

  GRIDWRIGHT_INLINE void join_ends(int z, int y) const {
    const mask& bits = all.bits;
    for (int i = 0; i < 9; ++i) {
      const int dz = i / 3 - 1, dy = i % 3 - 1;
      const int other = (touching(dz, dy) & 1) != 0 ? row_at(z + dz, y + dy) : -1;
      if (other >= 0 && bits.has(other, bits.nx - 1))
        forest{all.roots}.unite(all.at(bits.row(z, y), 0), all.at(other, bits.nx - 1));
    }
  }

  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    if (all.bits.words[which] == 0) return;
    const mask::place at = all.bits.place_of(which);
    const int row = static_cast<int>(which) - at.column, back = row_at(at.z - 1, at.y);
    const int up = row_at(at.z, at.y - 1), down = row_at(at.z, at.y + 1);
    const mask::stretch own = all.bits.around(row, at.column);
    contact_list found;
    if (up >= 0 && touching(0, -1) != 0) join_rows(at, own, row, up, 0, -1, {}, found);
    if (back >= 0 && touching(-1, 0) != 0) join_rows(at, own, row, back, -1, 0, {}, found);
    if (back >= 0 && (touching(-1, -1) | touching(-1, 1)) != 0) {
      const mask::stretch a = all.bits.around(back, at.column);
      GRIDWRIGHT_UNROLL
      for (int dy = -1; dy <= 1; dy += 2) {
        const int side = dy < 0 ? up : down;
        if (side < 0) continue;
        const mask::stretch b = all.bits.around(side, at.column);
        join_rows(at, own, row, back + (side - row), -1, dy,
                  {a.before | b.before, a.here | b.here, a.after | b.after}, found);
      }
    }
    found.unite({all.roots});
    if (wraps[2] && at.column == 0 && (own.here & 1) != 0) join_ends(at.z, at.y);
  }

  runs all;
  word neighbours;
  bool has_faces, has_all;
  bool wraps[3];
};

/// The first slice's runs have the lowest numbers, so they are the roots of all that reach it.
struct far_end_marker {
  GRIDWRIGHT_INLINE void operator()(word run) const {
    const mask& bits = all.bits;
    if (run <= all.earlier[bits.row(bits.nz - 1, 0)]) return;
    if (all.roots[run] <= all.earlier[bits.row(1, 0)]) atomic_store(reaches + all.roots[run], 1);
  }

  runs all;
  word* reaches;
};

struct percolation_filter {
  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    const mask& bits = all.bits;
    const int column = bits.place_of(which).column;
    word found = 0;
    for (word left = bits.words[which]; left != 0;) {
      const int bit = lowest_bit(left);
      const word rest = left & (left + (word{1} << bit));
      const word root = all.roots[all.at(static_cast<int>(which) - column, 32 * column + bit)];
      if (root <= all.earlier[bits.row(1, 0)] && reaches[root] != 0) found |= left ^ rest;
      left = rest;
    }
    kept[which] = found;
  }

  runs all;
  const word* reaches;
  word* kept;
};

}  // namespace

runs connect(call_context& work, const mask& bits, connectivity touching,
             const std::array<bool, 3>& periodic) {
  const word neighbours = touching.neighbours | connectivity::across(0).neighbours;
  const auto has = [&](int axes) {
    return (connectivity::across(axes).neighbours & ~neighbours) == 0;
  };
  const bool are_long = (neighbours >> 12 & 1) != 0;
  const index_t most = index_t{bits.nz} * bits.ny * (are_long ? ceil_div(bits.nx, 2) : bits.nx);
  if (most >= 0xffffffff) {
    fail(work.operation(), "a volume of this shape can have ", most,
         " runs of voxels along its rows, expected fewer than 2^32");
  }
  const runs all{bits, are_long, most, work.allocate<word>(bits.size() + 1),
                 work.allocate<word>(most + 64)};
  for_each_item(work, bits.size() + 1, start_counter{all}, 4);
  sum_earlier(work, all.earlier, bits.size() + 1);
  for_each_run(work, all, forest_starter{all.roots});
  const run_joiner join{all, neighbours, has(1), has(3), {periodic[0], periodic[1], periodic[2]}};
  for_each_item(work, bits.size(), join, 32);
  for_each_run(work, all, root_finder{all.roots});
  return all;
}

mask percolating(call_context& work, const mask& bits) {
  auto* kept = work.allocate<word>(bits.size());
  // A stack of its own, which frees the forest before the solve needs the memory
  call_context brief(work.operation(), work.where(), std::span<const argument>());
  const runs all = connect(brief, bits, connectivity::across(1), {});
  auto* reaches = brief.allocate_zeroed<word>(all.most / bits.nz + 1);
  for_each_run(work, all, far_end_marker{all, reaches});
  for_each_item(work, bits.size(), percolation_filter{all, reaches, kept}, 16);
  mask found = bits;
  found.words = kept;
  return found;
}

}  // namespace gridwright::detail::image
