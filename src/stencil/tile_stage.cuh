// Moves a tile between the arrays and shared memory. On the way in it gains its halo, and is
// widened to the type of the arithmetic.
#pragma once

#include "stencil/tile_moves.cuh"

namespace gridwright::detail::stencil {

template <class Real>
struct staged_problem {
  linear_problem<Real> problem;
  tile_plan plan;
};

/// Where the staged box starts, from the tile's first output, along each of the grid's axes.
struct box_corner {
  int offset[3];
};

/// A block's box. Barriers must come between `list_positions`, `start_loads` with its wait, and
/// `change_ghosts`.
template <class Real>
class staged_box {
 public:
  __device__ __forceinline__ explicit staged_box(const staged_problem<Real>& params)
      : problem_(params.problem), plan_(params.plan) {}

  /// Applies the boundaries, once for each position along each axis. Gives whether this thread met
  /// a ghost that is no plain copy.
  __device__ __forceinline__ bool list_positions(const box_corner& corner) const {
    bool changes = false;
    if (threadIdx.x == 0) {
      header().loaded_gap = warp_size * plan_.axes[last].step;
      header().stored_gap = warp_size * plan_.output_axes[last].result_step;
    }
#pragma unroll 1
    for (int entry = thread_number(); entry < plan_.positions; entry += blockDim.x) {
      const auto [slot, axis, own, along] = table_position(plan_, entry);
      const int k = axis.grid;
      index_t at = first_output(axis, along), size = INT64_MAX;
      index_t input = 0, output = at * axis.output_stride;
      if (k >= 0) {
        at += k == 0 ? corner.offset[0] : k == 1 ? corner.offset[1] : corner.offset[2];
        size = problem_.rule[k].size;
      }
      if (slot > 0 && own > 0) {
        at += own;
      } else {
        const int staged = axis.staged.value;
        const auto first = static_cast<int>(clamp<index_t>(-at, 0, staged));
        const position_range inside{
            first, static_cast<int>(clamp<index_t>(size - at, first, staged)) - first};
        if (own == 0) header().inside[slot] = inside;
        if (slot == 0) {
          if (own + inside.count > staged) continue;
          at += own == 0 ? first : inside.other(own - 1);
          add_grid(problem_, plan_, input, output);
        }
        if (own == 0) header().output[slot] = output;
      }
      ghost<Real> found{at, 1, 0};
      if (at < 0 || at >= size) found = problem_.rule[k].resolve(at);
      sources()[entry] = input + found.source * axis.input_stride;
      if (!problem_.only_copies) ghosts()[entry] = {found.scale, found.offset};
      changes = changes || !found.is_copy();
    }
    return changes;
  }

  /// Ghosts arrive as copies of their sources.
  __device__ __forceinline__ void start_loads() const {
    const position_range columns =
        plan_.loaded_pieces.value > 0 ? header().inside[last] : position_range{};
    const int staged = plan_.axes[last].staged.value;
    if (columns.count > 0) {
      const own_share own(plan_.loaded_rows);
      own.for_each_cell([&](unsigned cell) {
        unsigned row = cell / warp_size;
        const int column = plan_.loaded_pieces.split(row) * piece_cells + cell % warp_size;
        if (column >= columns.count) return;
        load_cell(own, row, columns.first + column,
                  row_piece{columns.count - column, header().loaded_gap});
      });
    }
    if (columns.count < staged) {
      const own_share own(plan_.loaded_singly);
      own.for_each_cell([&](unsigned cell) {
        const int column = columns.other(plan_.single_columns.split(cell));
        if (column < staged) load_cell(own, cell, column, single_cell{});
      });
    }
    __pipeline_commit();
  }

  /// Gives the ghosts their scales and offsets.
  __device__ __forceinline__ void change_ghosts() const {
    const tile_axis& axis = plan_.axes[0];
    const int groups = plan_.staged.groups.value;
    const own_share own(plan_.staged);
    const position_range planes = header().inside[0];
    own.for_each_cell([&](unsigned cell) {
      ghost<Real> z{0, 1, 0}, y = z, x = z;
      const auto take = [&](int slot, int entry) {
        const ghost<Real> found{0, ghosts()[entry].scale, ghosts()[entry].offset};
        const int k = plan_.axes[slot].grid;
        z = k == 0 ? found : z, y = k == 1 ? found : y, x = k == 2 ? found : x;
      };
      const unsigned column = plan_.axes[last].staged.split(cell);
      Real* const first = locate(cell, column, take);
      const ghost<Real> outer = x.after(y);
      Real* to = first + (planes.first + own.group) * axis.step;
      const int count = own.planes_of(planes.count), step = axis.step * groups;
      if (outer.scale * z.scale == 0) {
        const Real value = outer(z(0));
#pragma unroll 4
        for (int p = 0; p < count; ++p, to += step) *to = value;
      } else if (!outer.is_copy() || !z.is_copy()) {
#pragma unroll 2
        for (int p = 0; p < count; ++p, to += step) *to = outer(z(*to));
      }
#pragma unroll 1
      for (int next = own.group; next + planes.count < axis.staged.value; next += groups) {
        Real& value = first[planes.other(next) * axis.step];
        take(0, 1 + next);
        value = x.after(y)(z(value));
      }
    });
  }

  /// Writes the block's results, in the order of the output's memory.
  __device__ __forceinline__ void store_results() const {
    const tile_axis& across = plan_.output_axes[last];
    if (plan_.stored_pieces.value > 0) {
      const own_share own(plan_.stored_rows);
      own.for_each_cell([&](unsigned cell) {
        unsigned row = cell / warp_size;
        const int column = plan_.stored_pieces.split(row) * piece_cells + cell % warp_size;
        const int left = static_cast<int>(across.extent.value) - column;
        if (left > 0) store_cell(own, row, column, row_piece{left, header().stored_gap});
      });
      return;
    }
    const own_share own(plan_.outputs);
    own.for_each_cell([&](unsigned cell) {
      const unsigned column = across.extent.split(cell);
      store_cell(own, cell, column, single_cell{});
    });
  }

 private:
  static constexpr int last = tile_axes - 1;
  static constexpr int piece_cells = row_cells * warp_size;

  __device__ __forceinline__ static tile_header& header() { return *shared_memory<tile_header>(); }

  __device__ __forceinline__ static index_t* sources() {
    return in_shared_memory<index_t>(sizeof(tile_header));
  }

  [[nodiscard]] __device__ __forceinline__ ghost_change<Real>* ghosts() const {
    return in_shared_memory<ghost_change<Real>>(plan_.ghosts);
  }

  /// Calls `visit(slot, entry of the tables)` for each of a cell's axes, and gives its place. `row`
  /// counts through the axes before the last.
  template <class Visit>
  __device__ __forceinline__ Real* locate(unsigned row, unsigned column, const Visit& visit) const {
    int place = 0;
#pragma unroll
    for (int slot = last; slot > 0; --slot) {
      if (slot < last && slot < plan_.first_used) break;
      const tile_axis& axis = plan_.axes[slot];
      const int at = slot == last ? column : slot == 1 ? row : axis.staged.split(row);
      place += at * axis.step;
      visit(slot, axis.first_position + at);
    }
    return in_shared_memory<Real>(plan_.box) + place;
  }

  /// The planes beyond the array follow the others, one at a time.
  template <class Cells>
  __device__ __forceinline__ void load_cell(const own_share& own, unsigned row, unsigned column,
                                            const Cells& cells) const {
    const tile_axis& axis = plan_.axes[0];
    const int groups = own.section.groups.value;
    const position_range planes = header().inside[0];
    const char* from = static_cast<const char*>(problem_.input);
    Real* const first = locate(row, column, [&](int, int entry) { from += sources()[entry]; });
    int plane = planes.first + own.group, count = own.planes_of(planes.count);
    index_t offset = sources()[0] + own.group * axis.input_stride;
#pragma unroll 1
    for (int next = own.group;; next += groups, count = 1) {
      if (count > 0) {
        load_planes(cells, problem_.input_type, from + offset, own.section.pitch,
                    first + plane * axis.step, axis.step * groups, count);
      }
      if (next + planes.count >= axis.staged.value) break;
      plane = planes.other(next);
      offset = sources()[1 + next];
    }
  }

  template <class Cells>
  __device__ __forceinline__ void store_cell(const own_share& own, unsigned row, unsigned column,
                                             const Cells& cells) const {
    const tile_axis& axis = plan_.axes[0];
    const index_t(&parts)[tile_axes] = header().output;
    const Real* from = in_shared_memory<Real>(plan_.results) + own.group * axis.result_step;
    char* to = static_cast<char*>(problem_.output) + parts[0] + parts[1] + parts[2] + parts[3] +
               own.group * axis.output_stride;
#pragma unroll
    for (int slot = last; slot > 0; --slot) {
      if (slot < last && slot < plan_.first_used) break;
      const tile_axis& across = plan_.output_axes[slot];
      const unsigned at = slot == last ? column : slot == 1 ? row : across.extent.split(row);
      from += at * across.result_step;
      to += at * across.output_stride;
    }
    store_planes(cells, problem_.output_type, from, axis.result_step * own.section.groups.value, to,
                 own.section.pitch, own.planes_of(axis.extent.value));
  }

  const linear_problem<Real>& problem_;
  const tile_plan& plan_;
};

}  // namespace gridwright::detail::stencil
