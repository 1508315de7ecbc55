// The GPU's kernel for time loops: several steps in one pass over memory.
//
// A block marches a tile from plane to plane, and each time level runs a few planes behind the one
// before it. Only the first level is loaded, and only the last is stored. Each step spoils the
// tile's rim, so tiles overlap by what the steps reach together.
//
// NVRTC compiles this too; see stencil_kernel.cuh.
#pragma once

#include "gridwright/detail/pass_levels.cuh"

namespace gridwright::detail::stencil {

// A `Form` is a stencil's signature, with its `outline`, its number of `outputs`, and the result
// that `feeds(input)`, or -1 for an input that is fixed.

/// The same step on a grid of two axes that is taken as one plane.
template <class Form>
struct flat_form : Form {
  using T = typename Form::value_type;
  static constexpr step_outline outline = Form::outline.flattened();
  static constexpr int rank = 3;

  GRIDWRIGHT_INLINE static position position_of(index_t, index_t row, index_t column) {
    return Form::position_of(row, 0, column);
  }

  template <int Input>
  GRIDWRIGHT_INLINE static auto argument(const ring_cursor<T>& cursor) {
    constexpr int radius = radius_of(Form::outline.reaches[Input], 0);
    return Form::template argument<Input>(ring_cursor<T>{
        cursor.centre - radius * cursor.row_pitch, 0, radius, 2 * radius + 1, 0, cursor.row_pitch});
  }
};

template <class Form>
struct pass_tuning {
#ifdef __CUDA_ARCH__
  static constexpr int architecture = __CUDA_ARCH__;
#else
  static constexpr int architecture = 900;  // Only the kernel's declaration reads its policy.
#endif
  static constexpr pass_policy found = policy_of(Form::outline, architecture);
  /// Code is made for every architecture, though some never run it.
  static constexpr pass_policy policy{found.threads_x, found.threads_y,      found.items_x,
                                      found.items_y,   max(found.levels, 1), found.stages};
};

template <class T, int Inputs>
struct pass_inputs {
  field<T> fields[Inputs];
  pass_grid grid;
};

template <class T, int Outputs>
struct pass_outputs {
  strided<T> fields[Outputs];
};

/// The last level's planes on their way to memory.
template <class Form, class Tuning>
class pass_results {
  using T = typename Form::value_type;
  using place = pass_place<Tuning>;
  using own_patch = patch<T, Tuning>;
  static constexpr pass_policy policy = Tuning::policy;

 public:
  /// Whether a plane can be stored only after the next barrier.
  static constexpr bool waits = policy.stages_results();

  __device__ __forceinline__ pass_results(const pass_outputs<T, Form::outputs>& outputs,
                                          const pass_grid& grid, const place& tile)
      : outputs_(outputs) {
    const auto is_stored = [&](int axis, int own) {
      return own >= grid.overlap[axis] && own < grid.overlap[axis] + grid.tile[axis] &&
             tile.start[axis] + own < grid.stored.end[axis];
    };
    own_patch::for_each([&](int j, int i) {
      stored_ |= unsigned{is_stored(1, place::row(j)) && is_stored(2, column(i))}
                 << (j * own_patch::columns + i);
    });
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Form::outputs; ++k) {
      const strided<T>& output = outputs.fields[k];
      first_[k] = output.of_grid(tile.grid) +
                  output.at(0, Form::rank < 3 ? 0 : tile.start[1] + place::row(0),
                            tile.start[2] + column(0));
    }
  }

  template <class Results>
  __device__ __forceinline__ void keep(int j, int i, const Results& results) {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Form::outputs; ++k)
      kept_[k](j, i) = static_cast<T>(result_item(results, k));
  }

  __device__ __forceinline__ void hand_over(int plane, bool is_wanted) {
    if constexpr (waits) {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Form::outputs; ++k)
        kept_[k].for_each_word(outbox(k, plane),
                               [](const auto& own, auto& staged) { staged = own; });
    } else {
      store(plane, is_wanted);
    }
  }

  __device__ __forceinline__ void store(int plane, bool is_wanted) const {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Form::outputs; ++k) {
      const index_t(&stride)[3] = outputs_.fields[k].stride;
      T* first = walk(first_[k], plane * (stride[0] * index_t{sizeof(T)}));
      own_patch::for_each([&](int j, int i) {
        using offset = plane_offset<Form>;
        store_if(
            (is_wanted ? stored_ : 0) & 1U << (j * own_patch::columns + i),
            walk_by(first, j * static_cast<offset>(stride[1]) +
                               (waits ? i * policy.threads_x : i) * static_cast<offset>(stride[2])),
            waits ? outbox(k, plane)[own_patch::moved_at(j, i)] : kept_[k](j, i));
      });
    }
  }

 private:
  __device__ __forceinline__ static int column(int i) {
    return waits ? place::moved_column(i) : place::column(i);
  }

  __device__ __forceinline__ static T* outbox(int output, int plane) {
    constexpr int first_element = level_elements(Form::outline, Tuning::policy, Form::inputs);
    return shared_memory<T>() + first_element +
           (2 * output + (plane & 1)) * policy.staged_size(sizeof(T));
  }

  /// A branch would keep the compiler from hiding these among the arithmetic.
  __device__ __forceinline__ static void store_if(unsigned wanted, T* to, T value) {
    if constexpr (sizeof(T) == 8) {
      asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.f64 [%1], %2;}" ::"r"(wanted),
                   "l"(to), "d"(value));
    } else {
      asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.f32 [%1], %2;}" ::"r"(wanted),
                   "l"(to), "f"(value));
    }
  }

  const pass_outputs<T, Form::outputs>& outputs_;
  T* first_[Form::outputs];
  unsigned stored_ = 0;  // A bit for each cell that this thread moves.
  own_patch kept_[Form::outputs];
};

/// Counts through the planes that a block reads, as `pass_grid::source` gives them but with no
/// branch. Those past the last that it needs are read too, and dropped.
class plane_source {
 public:
  __device__ __forceinline__ plane_source(const pass_grid& grid, int first, int end) {
    const bool turns = grid.wraps[0] && !grid.holds_ghosts[0];
    next_ = static_cast<int>(grid.source(0, first));
    last_ = static_cast<int>(turns ? grid.size[0] - 1 : grid.source(0, end - 1));
    after_last_ = turns ? 0 : last_;
  }

  __device__ __forceinline__ int take() {
    const int plane = next_;
    next_ = plane == last_ ? after_last_ : plane + 1;
    return plane;
  }

 private:
  int next_, last_, after_last_;
};

/// One block's pass over its tile.
template <class Form, class Tuning, class Function, class... Levels>
class tile_pass : Levels... {
  using T = typename Form::value_type;
  using place = pass_place<Tuning>;
  using own_patch = patch<T, Tuning>;
  static constexpr pass_policy policy = Tuning::policy;
  static constexpr int side_reach = Form::outline.side_reach, last_slot = 2 * side_reach + 1;
  static constexpr int delay = Form::outline.delay();
  static constexpr int row_radius = Form::outline.radius(1),
                       column_radius = Form::outline.radius(2);
  static constexpr int ahead = max(policy.stages - 1, 1);

 public:
  __device__ __forceinline__ tile_pass(const Function& function, const pass_grid& grid,
                                       const place& tile,
                                       const pass_outputs<T, Form::outputs>& outputs,
                                       const Levels&... levels)
      : Levels(levels)...,
        function_(function),
        grid_(grid),
        results_(outputs, grid, tile),
        first_stored_(static_cast<int>(tile.start[0]) + grid.overlap[0]),
        end_(static_cast<int>(
            min<index_t>(index_t{first_stored_} + grid.tile[0], grid.stored.end[0]))),
        first_(static_cast<int>(grid.wraps[0] ? tile.start[0] : max<index_t>(tile.start[0], 0))),
        planes_(grid, first_, end_ + grid.overlap[0]) {
    own_patch::for_each([&](int j, int i) {
      const index_t row = tile.start[1] + place::row(j), column = tile.start[2] + place::column(i);
      rows_[j] = Form::rank < 3 ? 0 : grid.folded(1, row);
      columns_[i] = grid.folded(2, column);
      computed_ |= unsigned{grid.computes(1, row) && grid.computes(2, column)}
                   << (j * own_patch::columns + i);
    });
    const auto meet_walls = [&](int axis, index_t first, int count) {
      if (grid.wraps[axis]) return;
      const index_t end = first + count, size = grid.size[axis];
      const int radius = axis == 1 ? row_radius : column_radius;
      feeds_ghosts_ |= first <= radius || end >= size - radius;
      holds_wall_ |= (first < 0 && end > 0) || (first < size && end > size);
    };
    if (Form::rank == 3) meet_walls(1, tile.start[1] + place::row(0), own_patch::rows);
    meet_walls(2, tile.start[2] + place::column(0), own_patch::columns);
    has_side_walls_ = __syncthreads_or((false | ... | Levels::list_ghosts(grid, tile)));
    computes_all_ = __syncthreads_and(computed_ == ~0U >> (32 - policy.items_x * policy.items_y));
  }

  __device__ __forceinline__ void march() {
    constexpr int lag = policy.levels * delay;
    start();
    // Between these, no level is near a wall and every cell takes every step.
    int plain_begin = first_, plain_end = end_ + lag;
    if (!grid_.wraps[0]) {
      plain_begin = static_cast<int>(max<index_t>(grid_.computed.begin[0], 1)) + lag;
      plain_end = min(plain_end, static_cast<int>(min(grid_.computed.end[0], grid_.size[0])));
    }
    if (!computes_all_ || grid_.steps < policy.levels) plain_end = first_;
    for (int plane = first_; plane < end_ + lag;) {
      if (plane < plain_begin || plane >= plain_end) {
        take_turn<false>(plane++);
        continue;
      }
#pragma unroll 1
      for (; plane < plain_end; ++plane) take_turn<true>(plane);
    }
    if constexpr (decltype(results_)::waits) results_.store(end_ - 1, true);
    __pipeline_wait_prior(0);
  }

  /// A flat tile has no planes to march through. Its one level takes step after step.
  __device__ __forceinline__ void repeat() {
    start();
    (Levels::receive(0), ...);
#pragma unroll 1
    for (int step = 0; step < grid_.steps; ++step) {
      (Levels::advance(0), ...);
      publish(0, last_slot);
      exchange<last_slot>();
      (Levels::advance(0), ...);
      const index_t number = grid_.first_step + step;
      computes_all_ ? compute<true>(0, 0, number, true) : compute<false>(0, 0, number, true);
    }
    results_.hand_over(0, true);
    __syncthreads();
    if constexpr (decltype(results_)::waits) results_.store(0, true);
  }

 private:
  __device__ __forceinline__ void fetch(int stage) {
    const int plane = planes_.take();
    (Levels::fetch(plane, stage), ...);
    __pipeline_commit();
  }

  __device__ __forceinline__ void start() {
    await_earlier_kernels();
#pragma unroll 1
    for (int stage = 0; stage < ahead; ++stage) {
      fetch(stage);
      (Levels::finish_fetch(stage), ...);
    }
    __pipeline_wait_prior(ahead - 1);
    __syncthreads();
    (Levels::fill(), ...);
    __syncthreads();
  }

  /// Takes a plane in at the first level, and one out at the last.
  template <bool Plain>
  __device__ __forceinline__ void take_turn(int newest_plane) {
    const int stored_plane = newest_plane - policy.levels * delay;
    (Levels::receive(stage_), ...);
    if constexpr (decltype(results_)::waits)
      results_.store(stored_plane - 1, stored_plane > first_stored_);
    const int free_stage = stage_ == 0 ? ahead : stage_ - 1;
    fetch(free_stage);
    // A short pass leaves the values as they are at its first levels.
    const int idle = Plain ? 0 : policy.levels - grid_.steps;
    GRIDWRIGHT_UNROLL
    for (int level = 0; level < policy.levels; ++level) {
      const int plane = newest_plane - (level + 1) * delay;
      (Levels::advance(level), ...);
      if (!Plain && !grid_.wraps[0])
        (Levels::extend_planes(level, plane, static_cast<int>(grid_.size[0])), ...);
      compute<Plain>(level, plane, grid_.first_step + max(level - idle, 0),
                     level >= idle && grid_.computes(0, plane));
      publish(level, last_slot);
    }
    results_.hand_over(stored_plane, stored_plane >= first_stored_);
    (Levels::finish_fetch(free_stage), ...);
    __pipeline_wait_prior(ahead - 1);
    if (!Plain && side_reach > 0 && !grid_.wraps[0] && stored_plane < 0) {
      __syncthreads();  // The planes below the wall come after their turn.
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < policy.levels * (last_slot - 1); ++k)
        publish(k % policy.levels, 1 + k / policy.levels);
      exchange<1>();
    } else {
      exchange<last_slot>();
    }
    stage_ = stage_ + 1 == policy.stages ? 0 : stage_ + 1;
  }

  template <bool Plain>
  __device__ __forceinline__ void compute(int level, int plane, index_t step, bool is_computed) {
    const auto evaluate = [&](const typename Levels::surroundings&... around) {
      // A pass goes round the planes at most once more to each side.
      const int planes = static_cast<int>(grid_.size[0]), turn = grid_.wraps[0] ? planes : 0;
      const int folded_plane = clamp(plane + (plane < 0         ? turn
                                              : plane >= planes ? -turn
                                                                : 0),
                                     0, planes - 1);
      own_patch::for_each([&](int j, int i) {
        const auto results =
            call_in_step(function_, Form::position_of(folded_plane, rows_[j], columns_[i]),
                         step_number{step}, around.argument(j, i)...);
        if (level == policy.levels - 1) results_.keep(j, i, results);
        const bool changes =
            Plain || (is_computed && (computed_ >> (j * own_patch::columns + i) & 1) != 0);
        (Levels::feed(level, j, i, results, changes), ...);
      });
    };
    evaluate(Levels::gather(level, turn_)...);
  }

  __device__ __forceinline__ void publish(int level, int slot) const {
    (Levels::publish(level, turn_, slot, feeds_ghosts_), ...);
  }

  /// Ends a turn: shows the other threads the planes from one slot on, with their walls.
  template <int First>
  __device__ __forceinline__ void exchange() {
    __syncthreads();
    if (has_side_walls_) {
      GRIDWRIGHT_UNROLL
      for (int slot = First; slot <= last_slot; ++slot) (Levels::extend_sides(turn_, slot), ...);
      __syncthreads();
      if (holds_wall_) {
        GRIDWRIGHT_UNROLL
        for (int slot = First; slot <= last_slot; ++slot) (Levels::read_back(turn_, slot), ...);
      }
    }
    turn_ = turn_ == last_slot ? 0 : turn_ + 1;
  }

  const Function& function_;
  const pass_grid& grid_;
  pass_results<Form, Tuning> results_;
  int first_stored_;
  int end_;
  int first_;
  plane_source planes_;
  index_t rows_[own_patch::rows];
  index_t columns_[own_patch::columns];
  unsigned computed_ = 0;  // A bit for each cell of the patch.
  bool computes_all_;
  bool has_side_walls_;
  bool feeds_ghosts_ = false;  // Ghosts beside the planes may take their values from the patch.
  bool holds_wall_ = false;    // A wall runs through the patch.
  int stage_ = 0;
  int turn_ = 0;
};

template <class Form, class Tuning, class Function, int... Input>
__global__ void __launch_bounds__(Tuning::policy.threads_x* Tuning::policy.threads_y, 1)
    pass_kernel(
        const __grid_constant__ pass_inputs<typename Form::value_type, Form::inputs> params,
        const __grid_constant__ Function function,
        const __grid_constant__ pass_outputs<typename Form::value_type, Form::outputs> outputs) {
  const pass_grid& grid = params.grid;
  pass_place<Tuning> tile;
  unsigned number = blockIdx.x / grid.grids[1];
  tile.grid[1] = blockIdx.x % grid.grids[1];
  GRIDWRIGHT_UNROLL
  for (int axis = 2; axis >= 0; number /= grid.tiles[axis--]) {
    tile.start[axis] = grid.stored.begin[axis] - grid.overlap[axis] +
                       index_t{number % grid.tiles[axis]} * grid.tile[axis];
  }
  tile.grid[0] = number;
  tile_pass<Form, Tuning, Function, input_levels<Form, Tuning, Input>...> pass(
      function, grid, tile, outputs,
      input_levels<Form, Tuning, Input>(params.fields[Input], grid, tile)...);
  if constexpr (Form::outline.is_flat) {
    pass.repeat();
  } else if constexpr (Tuning::policy.levels > 1) {
    pass.march();
  }
}

}  // namespace gridwright::detail::stencil
