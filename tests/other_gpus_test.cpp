// What a program sees of a GPU that the build has no code for. `scripts/check-gpu` runs these with
// the settings of stand_in_gpu.cpp.
#include "core/gpu.hpp"
#include "gridwright/algorithms.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

void expect_best_to_work() {
  const executor where = executor::best();
  buffer<double> values(where, 100);
  fill_sequence(where, values);
  EXPECT_EQ(maximum(where, values), 99);
}

TEST(OtherGpus, OneWithoutCodeIsPassedOver) {
  if (detail::gpu::installed() == 0 || detail::gpu::has_code_for(0)) {
    GTEST_SKIP() << "no GPU that the build lacks code for";
  }
  const executor best = executor::best();
  EXPECT_EQ(best.is_gpu(), detail::gpu::installed() > 1 && detail::gpu::has_code_for(1));
  EXPECT_EQ(gpu_count() > 0, best.is_gpu());
  expect_best_to_work();
  expect_refusal<device_error>([] { executor::gpu(0); }, "-DCMAKE_CUDA_ARCHITECTURES=");
}

TEST(OtherGpus, TheBestExecutorWorksOnAnyMachine) { expect_best_to_work(); }

}  // namespace
}  // namespace gridwright::testing
