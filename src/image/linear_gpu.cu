#include "image/linear.hpp"
#include "image/window_gpu.cuh"
#include "stencil/stored.hpp"

namespace gridwright::detail::image {
namespace {

template <class T>
struct truncating_marcher : window_marcher {
  __device__ void operator()(index_t item) const {
    const column at = column_of(item);
    const auto read = [&](const T* from) { return static_cast<double>(input.type.read(*from)); };
    const auto add_up = [&](const auto& tap) {
      double sum = __dmul_rn(tap(0), weights[0]);
      if (pairing == 0) {
#pragma unroll 4
        for (int i = 1; i < count; ++i) sum += __dmul_rn(tap(i), __ldg(weights + i));
      } else {
#pragma unroll 4
        for (int i = 1; i < count; i += 2)
          sum += __dmul_rn(tap(i) + pairing * tap(i + 1), __ldg(weights + i));
      }
      return divisor != 1 ? sum / divisor : sum;
    };
    for (int z = at.z; z < at.end; ++z) {
      const std::uint64_t bits = truncated(with_taps<T>(z, at, read, constant, add_up));
      const int size = output.type.size;
      if (size == 1) *output.at<std::uint8_t>(z, at.y, at.x) = output.type.read<std::uint8_t>(bits);
      if (size == 2) *output.at<std::uint16_t>(z, at.y, at.x) = bits;
      if (size == 4) *output.at<std::uint32_t>(z, at.y, at.x) = bits;
      if (size == 8) *output.at<std::uint64_t>(z, at.y, at.x) = bits;
    }
  }

  const double* weights;
  double pairing, divisor, constant;
};

constexpr int fused_threads = 160;

template <class Real>
struct two_axes {
  /// A block's lines across, and its voxels along x
  static constexpr int height = 128 / sizeof(Real), width = 128;

  volume input, output;
  int axis;  ///< across the rows
  const index_t* offsets[3];
  int across_count, along_count;
  Real constant;
  Real across[most_fused_taps], along[most_fused_taps];
  index_t tiles;
};

template <class Real>
__device__ __noinline__ Real read_any(const void* data, number_type type, index_t offset) {
  return stencil::load_stored<Real>(data, type, offset);
}

/// First each thread filters a column across the rows, in registers. Then each filters four
/// neighbours along a row, from shared memory. `Taps` is at least the length of either filter.
template <class Real, int Taps>
__global__ void __launch_bounds__(fused_threads)
    two_axes_kernel(const __grid_constant__ two_axes<Real> task) {
  constexpr int height = task.height, width = task.width, rows = height + Taps - 1;
  __shared__ pack<Real, 4> staged[height][(width + Taps + 2) / 4];
  __shared__ index_t row_offsets[rows];
  await_earlier_kernels();
  const volume &input = task.input, &output = task.output;
  const int length = input.extents[task.axis], nx = input.extents[2];
  const int along_tiles = ceil_div(nx, width), across_tiles = ceil_div(length, height);
  for (index_t tile = blockIdx.x; tile < task.tiles; tile += gridDim.x) {
    // Tiles that share a halo run close in time.
    const int left = tile % along_tiles * width, top = tile / along_tiles % across_tiles * height;
    const int other = tile / along_tiles / across_tiles, thread = threadIdx.x;
    __syncthreads();
    if (thread < rows) {
      const int row = min(top + thread, length + task.across_count - 2);
      row_offsets[thread] = task.offsets[task.axis][row] + task.offsets[1 - task.axis][other];
    }
    const bool has_column = thread < min(width, nx - left) + task.along_count - 1;
    const index_t column = has_column ? task.offsets[2][left + thread] : constant_offset;
    __syncthreads();
    if (has_column) {
      Real values[rows];
      const auto load = [&](const auto& read) {
#pragma unroll
        for (int i = 0; i < rows; ++i) {
          const index_t offset = row_offsets[i] + column;
          const bool is_read = i < height + task.across_count - 1 && !is_constant(offset);
          values[i] = is_read ? read(offset) : task.constant;
        }
      };
      if (input.type == output.type) {
        load([&](index_t offset) { return __ldg(static_cast<const Real*>(input.data) + offset); });
      } else if (input.type.kind == number_kind::unsigned_integer && input.type.size == 1) {
        load([&](index_t offset) -> Real {
          return static_cast<const std::uint8_t*>(input.data)[offset];
        });
      } else {
        load([&](index_t offset) { return read_any<Real>(input.data, input.type, offset); });
      }
      Real sums[height] = {};
#pragma unroll
      for (int k = 0; k < Taps; ++k) {
        if (k >= task.across_count) break;
#pragma unroll
        for (int i = 0; i < height; ++i) sums[i] = fma(task.across[k], values[i + k], sums[i]);
      }
#pragma unroll
      for (int i = 0; i < height; ++i)
        staged[i][thread / 4].at[thread % 4] = is_constant(column) ? task.constant : sums[i];
    }
    __syncthreads();
    const int x = left + 4 * lane_index();
    for (int i = thread / warp_size; i < min(height, length - top) && x < nx;
         i += fused_threads / warp_size) {
      pack<Real, 4> near[(Taps + 6) / 4], sums{};
#pragma unroll
      for (int k = 0; k < (Taps + 6) / 4; ++k) {
        if (4 * k < task.along_count + 3) near[k] = staged[i][lane_index() + k];
      }
#pragma unroll
      for (int k = 0; k < Taps; ++k) {
        if (k >= task.along_count) break;
#pragma unroll
        for (int j = 0; j < 4; ++j)
          sums.at[j] = fma(task.along[k], near[(j + k) / 4].at[(j + k) % 4], sums.at[j]);
      }
      const bool is_z = task.axis == 0;
      store(output.at<Real>(is_z ? top + i : other, is_z ? other : top + i, x), 1, sums, nx - x);
    }
  }
}

template <class Real>
void launch_two_axes(call_context& work, const window& cells, int axis,
                     std::span<const double> across, std::span<const double> along) {
  const window_marcher tables(work, cells, 1);
  const int* extents = cells.input.extents;
  two_axes<Real> task{cells.input,
                      cells.output,
                      axis,
                      {tables.offsets[0], tables.offsets[1], tables.offsets[2]},
                      static_cast<int>(across.size()),
                      static_cast<int>(along.size()),
                      static_cast<Real>(cells.constant.value_or(0))};
  std::copy(across.begin(), across.end(), task.across);
  std::copy(along.begin(), along.end(), task.along);
  task.tiles = index_t{ceil_div(extents[2], task.width)} * ceil_div(extents[axis], task.height) *
               extents[1 - axis];
  const bool is_short = max(task.across_count, task.along_count) <= 17;
  launch(work.where(),
         is_short ? two_axes_kernel<Real, 17> : two_axes_kernel<Real, most_fused_taps>,
         block_per_piece(task.tiles, fused_threads), task);
}

}  // namespace

void filter_on_gpu(call_context& work, const ordered_task& task) {
  const window_marcher base(work, task, 8);
  const double* weights = upload(work, task.weights);
  with_any_type(task.input.type, [&]<class T>(T) {
    const truncating_marcher<T> marcher{base, weights, task.pairing, task.divisor,
                                        task.constant.value_or(0)};
    for_each_on_gpu(work.where(), base.items(), marcher);
  });
}

void filter_two_axes(call_context& work, const window& cells, int axis,
                     std::span<const double> across, std::span<const double> along) {
  (cells.output.type.size == 4 ? launch_two_axes<float>
                               : launch_two_axes<double>)(work, cells, axis, across, along);
}

}  // namespace gridwright::detail::image
