// Plans in CUDA graphs, and CCCL's mdspan as a view.
#include <cuda_runtime.h>

#include <cuda/std/mdspan>

#include "gridwright/banded.hpp"
#include "gridwright/difference.hpp"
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

// A capture fails if anything in it waits or allocates.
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
  const auto bend = difference_plan<double>::laplacian(where, a.view());
  banded_factor<double> shared(where, {off, main, off}, a.view());
  banded_plan<double> each(where, batch, a.view(), {.axis = 1});
  const auto step = [&] {
    smooth.run(a.view(), b.view());
    shared.solve(b.view(), b.view());
    each.run(batch, b.view(), b.view());
    bend.run(b.view(), a.view());
  };
  step();
  step();
  const auto expected = a.read();

  copy(where, view<const double>(start.data(), extents), a.view());
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(where.stream(), cudaStreamCaptureModeGlobal), cudaSuccess);
  step();
  ASSERT_EQ(cudaStreamEndCapture(where.stream(), &graph), cudaSuccess);
  EXPECT_EQ(a.read(), start);
  ASSERT_EQ(cudaGraphInstantiate(&ready, graph), cudaSuccess);
  for (int i = 0; i < 2; ++i) ASSERT_EQ(cudaGraphLaunch(ready, where.stream()), cudaSuccess);
  EXPECT_EQ(largest_gap(a.read(), expected), 0);
  cudaGraphExecDestroy(ready);
  cudaGraphDestroy(graph);
}

}  // namespace
}  // namespace gridwright::testing
