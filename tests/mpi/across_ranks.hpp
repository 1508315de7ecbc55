// Every rank makes the same data and works out one process's answer, and then checks its own part.
#pragma once

#include "../order_truth.hpp"
#include "gridwright/mpi.hpp"

namespace gridwright::testing {

class across_ranks : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::string(GetParam()) == "cpu") return;
    if (gpu_count() == 0) GTEST_SKIP() << "no GPU";
    where = all.gpu();
  }

  /// Cuts along one axis, or wherever the library chooses.
  mpi::split random_split(dice& random, const shape& whole) const {
    int blocks[] = {0, 0, 0};
    if (random.one_in(2)) blocks[random.between(0, whole.rank() - 1)] = all.size();
    if (all.size() == 4 && whole.rank() > 1 && random.one_in(2))
      blocks[0] = blocks[1] = 2, blocks[2] = 1;
    return {all, whole, mpi::split_options{on_axes(blocks, whole.rank())}};
  }

  static per_axis<int> on_axes(const int* values, int rank) {
    return rank == 1   ? per_axis(values[0])
           : rank == 2 ? per_axis(values[0], values[1])
                       : per_axis(values[0], values[1], values[2]);
  }

  [[nodiscard]] bool is_last() const { return all.rank() + 1 == all.size(); }

  mpi::communicator all{MPI_COMM_WORLD};
  executor where = executor::cpu(1);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a class name
#define GRIDWRIGHT_ACROSS_RANKS(suite)                               \
  class suite : public gridwright::testing::across_ranks {};         \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "gpu"), \
                           [](const auto& named) { return std::string(named.param); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace gridwright::testing
