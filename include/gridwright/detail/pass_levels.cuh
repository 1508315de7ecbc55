// A block's time levels of one input.
//
// At each level a thread keeps a window of planes of its own patch in registers. It publishes the
// planes that other threads read in a ring in shared memory, where walls are applied to them too.
#pragma once

#include <cuda_pipeline.h>

#include "gridwright/detail/pass_tuning.hpp"
#include "gridwright/detail/stencil_ring.cuh"

namespace gridwright::detail::stencil {

/// A ghost of a tile, and the places of itself and of its source.
template <class T>
struct alignas(listed_ghost_bytes) listed_ghost {
  [[nodiscard]] __device__ __forceinline__ T operator()(T value) const {
    return ghost<T>{0, scale, offset}(value);
  }

  short target;  ///< -1 if the tile has no such ghost
  short source;
  float scale;
  T offset;
};

/// A block's first cell, with the overlap, and a thread's place in the block.
template <class Tuning>
struct pass_place {
  static constexpr pass_policy policy = Tuning::policy;

  __device__ __forceinline__ static int x() { return threadIdx.x % policy.threads_x; }
  __device__ __forceinline__ static int row(int j) {
    return policy.threads_y == 1 ? j : threadIdx.x / policy.threads_x * policy.items_y + j;
  }
  /// A thread computes neighbouring columns, and moves those that are a row of threads apart.
  __device__ __forceinline__ static int column(int i) { return x() * policy.items_x + i; }
  __device__ __forceinline__ static int moved_column(int i) { return x() + i * policy.threads_x; }

  index_t start[3];
  unsigned grid[2];
};

/// A choice of values. One of references would move their arrays out of the registers.
template <class T>
__device__ __forceinline__ T either(bool condition, T yes, T no) {
  return condition ? yes : no;
}

/// As `walk`, by a number of elements, which on a grid fits in 32 bits.
template <class T, class Offset>
__device__ __forceinline__ T* walk_by(T* pointer, Offset elements) {
  if constexpr (sizeof(Offset) == 8) {
    return walk(pointer, elements * Offset{sizeof(T)});
  } else {
    auto* place = (char*)pointer;
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(place) : "r"(elements), "n"(int{sizeof(T)}));
    __builtin_assume(__isGlobal(place));
    return reinterpret_cast<T*>(place);
  }
}

template <class Form>
using plane_offset = std::conditional_t<Form::rank == 1, index_t, int>;

template <class T, class Tuning>
struct patch {
  static constexpr int rows = Tuning::policy.items_y, columns = Tuning::policy.items_x;

  static constexpr int in_word = min<int>(columns, 16 / sizeof(T)), words = columns / in_word;

  struct alignas(in_word * sizeof(T)) word {
    T at[in_word];
  };

  /// Calls `visit(row, column)` on each cell.
  template <class Visit>
  __device__ __forceinline__ static void for_each(const Visit& visit) {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < rows * columns; ++k) visit(k / columns, k % columns);
  }

  /// A cell's place in a plane that arrives or leaves. The words of a row are sorted by their place
  /// in a patch, so that neither those who move it nor those who own it meet in a bank.
  __device__ __forceinline__ static int staged_at(int row, unsigned column) {
    constexpr pass_policy policy = Tuning::policy;
    constexpr int pitch = policy.staged_size(sizeof(T)) / policy.height();
    return row * pitch + column / in_word % words * (pitch / words) + column / columns * in_word +
           column % in_word;
  }

  __device__ __forceinline__ static int moved_at(int j, int i) {
    using place = pass_place<Tuning>;
    return staged_at(place::row(j), place::x()) + staged_at(0, i * Tuning::policy.threads_x);
  }

  /// Calls `visit(own word, its place in such a plane)`.
  template <class Visit>
  __device__ __forceinline__ void for_each_word(T* plane, const Visit& visit) {
    using place = pass_place<Tuning>;
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < rows * words; ++k) {
      const int at = staged_at(place::row(k / words), k % words * in_word) + place::x() * in_word;
      visit(each[k / words][k % words], *reinterpret_cast<word*>(plane + at));
    }
  }

  __device__ __forceinline__ T& operator()(int j, int i) {
    return each[j][i / in_word].at[i % in_word];
  }
  __device__ __forceinline__ T operator()(int j, int i) const {
    return each[j][i / in_word].at[i % in_word];
  }

  word each[rows][words];
};

template <class Form, class Tuning, int Input>
class input_levels {
  using T = typename Form::value_type;
  using place = pass_place<Tuning>;
  using own_patch = patch<T, Tuning>;
  static constexpr pass_policy policy = Tuning::policy;
  using Stored = typename Form::template stored<Input>;
  static constexpr level_layout layout{Form::outline, policy, Input};
  static constexpr int radius = layout.radius[0];
  static constexpr int rows_around = layout.radius[1], columns_around = layout.radius[2];
  static constexpr int side_reach = Form::outline.side_reach, delay = Form::outline.delay();
  static constexpr int newest = radius + delay;  // The plane being computed is at `radius`.
  static constexpr bool has_ring = layout.plane_size > 0;
  static constexpr int first_element = level_elements(Form::outline, policy, Input);

 public:
  static constexpr int feeder = Form::feeds(Input);

  /// All that a patch's cells read. What the function does not read is never loaded.
  struct surroundings {
    static constexpr int row_pitch = own_patch::columns + 2 * columns_around;
    static constexpr int plane_pitch = (own_patch::rows + 2 * rows_around) * row_pitch;

    [[nodiscard]] __device__ __forceinline__ auto argument(int j, int i) const {
      return Form::template argument<Input>(
          ring_cursor<T>{cells + (j + rows_around) * row_pitch + i + columns_around, 0, radius,
                         2 * radius + 1, row_pitch, plane_pitch});
    }

    T cells[(2 * radius + 1) * plane_pitch];
  };

  __device__ __forceinline__ input_levels(const field<T>& input, const pass_grid& grid,
                                          const place& tile)
      : input_(input), data_(input.template as<const Stored>(0, 0, 0) + input.of_grid(tile.grid)) {
    own_patch::for_each([&](int j, int i) {
      offsets_[j][i] =
          (Form::rank < 3 ? 0 : grid.source(1, tile.start[1] + place::row(j)) * input.stride[1]) +
          grid.source(2, tile.start[2] + place::moved_column(i)) * input.stride[2];
    });
  }

  /// Gives whether this thread found a ghost beside the planes.
  __device__ __forceinline__ bool list_ghosts(const pass_grid& grid, const place& tile) const {
    bool has_any = false;
#pragma unroll 1
    for (int k = threadIdx.x; k < layout.side_ghosts; k += policy.threads()) {
      ghosts()[k] = side_ghost(grid, tile, k);
      has_any = has_any || ghosts()[k].target >= 0;
    }
    if (const int k = threadIdx.x; radius > 0 && k < 2 * radius && !grid.wraps[0]) {
      const index_t at = k < radius ? -1 - k : grid.size[0] + k - radius;
      const ghost<T> found = resolve_outside<true>(input_.rule[0], at);
      const index_t first_plane = (k < radius ? low_wall_turn : at - delay) - radius;
      ghosts()[layout.side_ghosts + k] = {0, static_cast<short>(found.source - first_plane),
                                          static_cast<float>(found.scale), found.offset};
    }
    return has_any;
  }

  __device__ __forceinline__ void fetch(int plane, int stage) {
    const Stored* from = walk(data_, plane * (input_.stride[0] * index_t{sizeof(Stored)}));
    own_patch::for_each([&](int j, int i) {
      if constexpr (std::is_same_v<Stored, T>) {
        __pipeline_memcpy_async(inbox(stage) + own_patch::moved_at(j, i),
                                walk_by(from, offsets_[j][i]), sizeof(T));
      } else {
        arriving_[j][i] = *walk_by(from, offsets_[j][i]);
      }
    });
  }

  /// Values of another type wait in registers until here.
  __device__ __forceinline__ void finish_fetch(int stage) const {
    if constexpr (!std::is_same_v<Stored, T>) {
      own_patch::for_each([&](int j, int i) {
        inbox(stage)[own_patch::moved_at(j, i)] = widened<T>(arriving_[j][i]);
      });
    }
  }

  /// Fills the windows and the rings from the first plane. Results that are dropped thus come from
  /// values of the field too, and never from whatever the memory held.
  __device__ __forceinline__ void fill() {
    const T value = inbox(0)[own_patch::moved_at(0, 0)];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < policy.levels * (newest + 1); ++k) {
      own_patch::for_each(
          [&](int j, int i) { windows_[k / (newest + 1)][k % (newest + 1)](j, i) = value; });
    }
#pragma unroll 4
    for (int k = layout.rings_at + threadIdx.x; k < layout.ghosts_at; k += policy.threads())
      storage()[k] = value;
  }

  __device__ __forceinline__ void receive(int stage) {
    incoming_.for_each_word(inbox(stage), [](auto& own, const auto& staged) { own = staged; });
  }

  /// Moves a level's window on to the plane that has just been received or computed.
  __device__ __forceinline__ void advance(int level) {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < newest; ++k) windows_[level][k] = windows_[level][k + 1];
    windows_[level][newest] = incoming_;
  }

  /// Sets a cell of the plane that comes next to its result, if it has one.
  template <class Results>
  __device__ __forceinline__ void feed(int level, int j, int i, const Results& results,
                                       bool is_computed) {
    incoming_(j, i) =
        either(is_computed && feeder >= 0, static_cast<T>(result_item(results, max(feeder, 0))),
               windows_[level][radius](j, i));
  }

  /// Gives the window's planes beyond a wall their values. `plane` is the one being computed.
  __device__ __forceinline__ void extend_planes(int level, int plane, int planes) {
    if constexpr (radius > 0) {
      own_patch(&window)[newest + 1] = windows_[level];
      const auto take = [&](int target, const listed_ghost<T> rule, int first, int last) {
        own_patch::for_each([&](int j, int i) {
          T value = window[first](j, i);
          GRIDWRIGHT_UNROLL
          for (int k = first + 1; k <= last; ++k)
            value = either(rule.source == k, window[k](j, i), value);
          window[target](j, i) = rule(value);
        });
      };
      const listed_ghost<T>* rules = ghosts() + layout.side_ghosts;
      if (const unsigned depth = plane + delay - planes; depth < radius)
        take(newest, rules[radius + depth], newest - 2 * radius, newest - 1);
      if (plane != low_wall_turn) return;
      constexpr int first_inside = radius - low_wall_turn;
      GRIDWRIGHT_UNROLL
      for (int depth = 0; depth < radius; ++depth)
        take(first_inside - 1 - depth, rules[depth], first_inside, first_inside + depth + 1);
    }
  }

  /// `turn` is the slot of the oldest plane in the rings that is read.
  [[nodiscard]] __device__ __forceinline__ surroundings gather(int level, int turn) const {
    surroundings around;
    GRIDWRIGHT_UNROLL
    for (int z = -radius; z <= radius; ++z) {
      const T* shared = own_corner(level, turn + side_reach + z);
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < surroundings::plane_pitch; ++k) {
        const int j = k / surroundings::row_pitch - rows_around;
        const int i = k % surroundings::row_pitch - columns_around;
        const bool is_own = j >= 0 && j < own_patch::rows && i >= 0 && i < own_patch::columns;
        around.cells[(z + radius) * surroundings::plane_pitch + k] =
            is_own                     ? windows_[level][radius + z](j, i)
            : max(z, -z) <= side_reach ? shared[in_ring(j, i)]
                                       : not_a_number<T>();
      }
    }
    return around;
  }

  /// Publishes a level's plane that is so many slots after `turn`. Unless `whole`, that is only the
  /// cells that other threads read.
  __device__ __forceinline__ void publish(int level, int turn, int slot, bool whole) const {
    if (!has_ring || radius + slot - side_reach < 0) return;
    T* shared = own_corner(level, turn + slot);
    own_patch::for_each([&](int j, int i) {
      const bool is_read = min(j, own_patch::rows - 1 - j) < rows_around ||
                           min(i, own_patch::columns - 1 - i) < columns_around;
      if (is_read || whole)
        shared[in_ring(j, i)] = windows_[level][max(radius + slot - side_reach, 0)](j, i);
    });
  }

  /// Applies the side walls to every level's plane in a slot. The whole block waits for this, so
  /// each thread takes as few levels as it can.
  __device__ __forceinline__ void extend_sides(int turn, int slot) const {
    if constexpr (has_ring) {
      constexpr int groups = clamp(policy.threads() / layout.side_ghosts, 1, policy.levels);
      constexpr int each = ceil_div(policy.levels, groups), all = groups * layout.side_ghosts;
      GRIDWRIGHT_UNROLL
      for (int first = 0; first < all; first += policy.threads()) {
        const unsigned k = first + threadIdx.x;
        const listed_ghost<T> rule = ghosts()[k % layout.side_ghosts];
        if (k >= all || rule.target < 0) continue;
        const auto level_of = [k](int i) -> int { return k / layout.side_ghosts + i * groups; };
        T values[each];
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < each; ++i)
          values[i] = plane_of(min(level_of(i), policy.levels - 1), turn + slot)[rule.source];
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < each; ++i) {
          if (level_of(i) < policy.levels)
            plane_of(level_of(i), turn + slot)[rule.target] = rule(values[i]);
        }
      }
    }
  }

  /// Takes them back into the windows, for a patch that a wall runs through.
  __device__ __forceinline__ void read_back(int turn, int slot) {
    if constexpr (has_ring) {
      if (radius + slot - side_reach < 0) return;
      GRIDWRIGHT_UNROLL
      for (int level = 0; level < policy.levels; ++level) {
        const T* shared = own_corner(level, turn + slot);
        own_patch::for_each([&](int j, int i) {
          windows_[level][max(radius + slot - side_reach, 0)](j, i) = shared[in_ring(j, i)];
        });
      }
    }
  }

  /// The planes below a wall are made while this one is computed: their sources are then in the
  /// window, and they are not yet needed in the rings.
  static constexpr int low_wall_turn = side_reach > 0 ? -1 : 0;

 private:
  __device__ __forceinline__ static T* storage() { return shared_memory<T>() + first_element; }
  __device__ __forceinline__ static T* inbox(int stage) {
    return storage() + stage * policy.staged_size(sizeof(T));
  }
  __device__ __forceinline__ static listed_ghost<T>* ghosts() {
    return reinterpret_cast<listed_ghost<T>*>(storage() + layout.ghosts_at);
  }

  __device__ __forceinline__ static T* plane_of(int level, unsigned slot) {
    return storage() + layout.rings_at +
           (slot % layout.slots * policy.levels + level) * layout.plane_size;
  }

  /// A cell's place in a ring's plane, from that of a patch's first.
  __device__ __forceinline__ static constexpr int in_ring(int row, int column) {
    const int from_rim = column + layout.margin * own_patch::columns;
    return (row + rows_around) * layout.row_pitch +
           from_rim % own_patch::columns * layout.item_pitch + from_rim / own_patch::columns;
  }

  __device__ __forceinline__ static T* own_corner(int level, int slot) {
    return plane_of(level, slot) + place::row(0) * layout.row_pitch + place::x();
  }

  /// The ghosts beside the rows come first, with the corners, and then those beside the columns.
  [[nodiscard]] __device__ __forceinline__ listed_ghost<T> side_ghost(const pass_grid& grid,
                                                                      const place& tile,
                                                                      int number) const {
    constexpr int beside_rows = 2 * columns_around * policy.height();
    const int axis = number < beside_rows ? 2 : 1, other = 3 - axis;
    const int around = axis == 2 ? columns_around : rows_around;
    const int length = axis == 2 ? policy.height() : policy.width();
    number -= axis == 2 ? 0 : beside_rows;
    const int layer = number / length;
    const index_t across = layer < around ? -1 - layer : grid.size[axis] + layer - around;
    const index_t along = either(axis == 2, tile.start[1], tile.start[2]) + number % length;
    const index_t row = axis == 2 ? along : across, column = axis == 2 ? across : along;
    const auto in_tile = [&](index_t y, index_t x) {
      y -= tile.start[1], x -= tile.start[2];
      const bool holds = y >= 0 && y < policy.height() && x >= 0 && x < policy.width();
      return static_cast<short>(holds ? in_ring(static_cast<int>(y), static_cast<int>(x)) : -1);
    };
    const auto image = [&](int k, index_t at) {
      const bool is_cell = grid.wraps[k] || (at >= 0 && at < grid.size[k]);
      return is_cell ? ghost<T>{at, 1, 0} : resolve_outside<true>(input_.rule[k], at);
    };
    const int corner = axis == 2 ? rows_around : 0;
    const axis_rule<T>& rule = input_.rule[axis];
    if (grid.wraps[axis] || in_tile(row, column) < 0 ||
        (layer < around ? rule.low_mode : rule.high_mode) == boundary_kind::interior ||
        (!grid.wraps[other] && (along < -corner || along >= grid.size[other] + corner))) {
      return {-1};
    }
    const ghost<T> y = image(1, row), x = image(2, column);
    const ghost<T> both = Form::swapped == 2 ? x.after(y) : y.after(x);
    const short source = in_tile(y.source, x.source);
    if (source < 0) return {-1};
    return {in_tile(row, column), source, static_cast<float>(both.scale), both.offset};
  }

  const field<T>& input_;
  const Stored* data_;
  Stored arriving_[own_patch::rows][own_patch::columns];
  plane_offset<Form> offsets_[own_patch::rows][own_patch::columns];
  own_patch incoming_;
  own_patch windows_[policy.levels][newest + 1];
};

}  // namespace gridwright::detail::stencil
