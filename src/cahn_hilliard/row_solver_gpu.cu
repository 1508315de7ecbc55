// A block solves one row while its next one arrives. The last rows go first, since the kernel that
// wrote them has left them in the L2 cache.
#include "cahn_hilliard/row_filter.cuh"
#include "cahn_hilliard/row_solver.hpp"

namespace gridwright::cahn_hilliard::detail {

template <class T>
struct two_rows {
  typename block_filter<T>::word at[2][warp_size * block_filter<T>::words];
};

template <class T>
__global__ void __launch_bounds__(filter_params<T>::most_warps* warp_size, 2)
    row_solve_kernel(const __grid_constant__ filter_params<T> params, T* cells) {
  using filter = block_filter<T>;
  filter own(params);
  auto& staged = filter::template staged<two_rows<T>>().at;
  const auto fetch = [&](int row, int turn) {
    if (row >= 0) own.fetch(cells + index_t{row} * params.columns, staged[turn]);
    __pipeline_commit();
  };
  const int last = params.rows - 1 - blockIdx.x, stride = gridDim.x;
  core::await_earlier_kernels();
  fetch(last, 0);
#pragma unroll 1
  for (int row = last, turn = 0; row >= 0; row -= stride, turn ^= 1) {
    own.begin_row();
    fetch(row - stride, turn ^ 1);
    __pipeline_wait_prior(1);
    __syncwarp();
    T r[filter::items];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < filter::words; ++k) {
      const auto word = staged[turn][filter::place_of(own.lane() * filter::words) ^ k];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < filter::in_word; ++i) r[k * filter::in_word + i] = word.at[i];
    }
    own.solve(turn, r);
    own.store(r, staged[turn], cells + index_t{row} * params.columns);
  }
}

template <class T>
class gpu_row_solver final : public row_solver<T> {
 public:
  using setup = filter_setup<T, two_rows<T>>;

  gpu_row_solver(const executor& where, index_t rows, index_t columns, bool periodic)
      : where_(where), rows_(where, row_solve_kernel<T>, rows, columns, periodic) {}

  void factor(const axis_operator& inverted) override { rows_.factor(where_, inverted); }

  void solve(view<T> in_place) override {
    core::launch(where_, row_solve_kernel<T>, rows_.size, rows_.params, in_place.data());
  }

 private:
  executor where_;
  setup rows_;
};

template <class T>
std::unique_ptr<row_solver<T>> row_solver_on_gpu(const executor& where, const shape& cells,
                                                 bool periodic) {
  using setup = typename gpu_row_solver<T>::setup;
  const index_t columns = cells[cells.rank() - 1], rows = cells.size() / columns;
  // Shorter rows would leave most of a warp idle.
  if (2 * columns < setup::run_length || !setup::fits(where, rows, columns)) return nullptr;
  return std::make_unique<gpu_row_solver<T>>(where, rows, columns, periodic);
}

template std::unique_ptr<row_solver<float>> row_solver_on_gpu(const executor&, const shape&, bool);
template std::unique_ptr<row_solver<double>> row_solver_on_gpu(const executor&, const shape&, bool);

}  // namespace gridwright::cahn_hilliard::detail
