// Plans in CUDA graphs, and CCCL's mdspan as a view.
#include <cuda_runtime.h>

#include <cuda/std/mdspan>

#include "gridwright/algorithms.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/difference.hpp"
#include "gridwright/iterate.hpp"
#include "gridwright/labels.hpp"
#include "gridwright/lattice.hpp"
#include "gridwright/select.hpp"
#include "gridwright/stencil.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

using GraphGpu = on_gpu;

TEST(View, AdoptsAnMdspan) {
  double values[] = {0, 1, 2, 3, 4, 5};
  const cuda::std::mdspan<double, cuda::std::dextents<int, 2>, cuda::std::layout_left> columns(
      values, 2, 3);
  const view<const double> adopted = columns;
  EXPECT_EQ(adopted.shape(), shape(2, 3));
  EXPECT_EQ(adopted(1, 1), 3);
}

/// A capture fails if anything in it waits or allocates.
class captured {
 public:
  captured(const executor& where, const std::function<void()>& step) : stream_(where.stream()) {
    EXPECT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    step();
    EXPECT_EQ(cudaStreamEndCapture(stream_, &graph_), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&ready_, graph_), cudaSuccess);
  }

  ~captured() {
    cudaGraphExecDestroy(ready_);
    cudaGraphDestroy(graph_);
  }

  void launch() const { EXPECT_EQ(cudaGraphLaunch(ready_, stream_), cudaSuccess); }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t ready_ = nullptr;
};

TEST_F(GraphGpu, PlansCanBeCapturedAndReplayed) {
  const gpu_stream stream;
  where = stream.executor();
  dice roll(20);
  const shape extents(5000, 40);
  const auto start = roll.values<double>(extents.size());
  test_array<double> a(where, extents, start);
  test_array<double> b(where, extents);
  test_array<double> ones(where, extents, 1);
  test_array<double> threes(where, extents, 3);
  const auto weights = roll.values<double>(6);
  const std::vector<double> off(5000, 1);
  const std::vector<double> main(5000, 3);
  const bands<double> batch(ones.view(), threes.view(), ones.view());

  const correlate_plan<double> smooth(where, a.view(), {weights.data(), {2, 3}});
  iterate_weights_plan<double> loop(where, a.view(), {weights.data(), {2, 3}});
  const auto bend = laplacian_plan<double>(where, a.view());
  banded_factor<double> shared(where, {off, main, off}, a.view());
  solve_banded_plan<double> each(where, batch, a.view(), {.axis = 1});
  const auto step = [&] {
    smooth.run(a.view(), b.view());
    loop.run(b.view(), b.view(), or_if_small(25, 3));
    shared.solve(b.view(), b.view());
    each.run(batch, b.view(), b.view());
    bend.run(b.view(), a.view());
  };
  step();
  step();
  const auto expected = a.read();

  copy(where, view<const double>(start.data(), extents), a.view());
  const captured graph(where, step);
  EXPECT_EQ(a.read(), start);
  graph.launch();
  graph.launch();
  EXPECT_EQ(largest_gap(a.read(), expected), 0);
}

TEST_F(GraphGpu, SelectionSitesAndLabelsCanBeCapturedToo) {
  const gpu_stream stream;
  where = stream.executor();
  const shape grid(60, 60, 60);
  const auto ramp = [&](double slope) {
    return tabulate(grid, [=](const indices& at) { return slope * at[2]; });
  };
  test_array<double> phi(where, grid, ramp(0));
  test_array<int> labels(where, grid, 5);
  buffer<double> ends(where, 2), x(where, 1), y(where, 1), z(where, 1);
  workspace space(where);
  const lattice_gradient_plan sites(where, phi.view(), to_buffer(where, std::vector{109830}));
  sum_by_label_plan<int> sums(where, labels.view(), {phi.view()}, 3);
  const auto step = [&] {
    quantile(space, phi.view(), {0.0, 1.0}, ends);
    sites.run(phi.view(), {x, y, z});
    sums.run(labels.view(), {phi.view()});
  };
  step();
  const captured graph(where, step);
  copy(where, view<const double>(ramp(2).data(), grid), phi.view());
  graph.launch();
  EXPECT_EQ(to_vector(where, ends), (std::vector<double>{0, 118}));
  EXPECT_NEAR(to_vector(where, x)[0], 2, 1e-14);
  EXPECT_EQ(sums.totals().sums, std::vector{59.0 * grid.size()});
}

TEST_F(GraphGpu, AReplayedScanForgetsItsEarlierTotals) {
  const gpu_stream stream;
  where = stream.executor();
  constexpr index_t count = 5'000'001;
  buffer<int> values(where, count), sums(where, count);
  workspace space(where);
  const auto step = [&] { inclusive_scan(space, values, sums); };
  fill(where, values, 1);
  step();
  const captured graph(where, step);
  graph.launch();
  fill(where, values, 3);
  graph.launch();
  EXPECT_TRUE(same_bits(to_vector(where, sums),
                        tabulate<int>(count, [](const indices& at) { return 3 * at[0] + 3; })));
}

}  // namespace
}  // namespace gridwright::testing
