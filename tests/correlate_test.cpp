#include "stencil_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Correlate);
using StreamedGpu = on_gpu;

template <class T>
void expect_same_bits(const executor& where, const correlation_case<T>& each, dice* layout) {
  test_array<T> input(where, each.extents, each.input, layout);
  test_array<T> output(where, each.extents, each.untouched, layout);
  correlate(where, input.view(), each.weights_view(), output.view(), each.options);
  ASSERT_EQ(largest_gap(output.read(), each.expected()), 0)
      << each.extents << " by " << each.footprint;
}

TEST_P(Correlate, MatchesAPlainLoopOnRandomCases) {
  dice roll(3);
  for (int round = 0; round < trials(150) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    expect_same_bits(where, random_correlation<double>(roll), &roll);
    expect_same_bits(where, random_correlation<float>(roll), &roll);
  }
}

/// A centred box, kept to so many steps from the centre and off so many axes.
template <class T>
correlation_case<T> common_shape(dice& roll, const shape& extents, int radius, int distance,
                                 int axes) {
  const int side = 2 * radius + 1;
  correlation_case<T> made(roll, extents,
                           extents.rank() == 2 ? shape(side, side) : shape(side, side, side));
  for_each_index(made.footprint, [&](const indices& at, index_t flat) {
    index_t steps = 0;
    int off = 0;
    for (int axis = 0; axis < extents.rank(); ++axis) {
      steps += std::abs(at[axis] - radius);
      off += at[axis] != radius ? 1 : 0;
    }
    if (steps > distance || off > axes) made.weights[flat] = 0;
  });
  return made;
}

TEST_P(Correlate, MatchesAPlainLoopOnCommonShapes) {
  dice roll(4);
  const int shapes[][4] = {{2, 1, 1, 1}, {2, 2, 2, 1}, {2, 3, 3, 1}, {2, 4, 4, 1}, {2, 2, 2, 2},
                           {2, 1, 2, 2}, {2, 2, 4, 2}, {2, 3, 6, 2}, {3, 1, 1, 1}, {3, 2, 2, 1},
                           {3, 3, 3, 1}, {3, 4, 4, 1}, {3, 2, 2, 3}, {3, 1, 2, 2}, {3, 1, 3, 3}};
  for (const auto& [rank, radius, distance, axes] : shapes) {
    for (int round = 0; round < 5 && !HasFailure(); ++round) {
      expect_same_bits(where,
                       common_shape<double>(roll, random_shape(roll, rank), radius, distance, axes),
                       &roll);
      expect_same_bits(where,
                       common_shape<float>(roll, random_shape(roll, rank), radius, distance, axes),
                       &roll);
    }
  }
}

// Long marches on the GPU, and streamed stores on the CPU, begin at a few million values.
TEST_P(Correlate, MatchesAPlainLoopOnLargeGrids) {
  dice roll(5);
  expect_same_bits(where, common_shape<double>(roll, {1601, 2051}, 1, 1, 1), nullptr);
  expect_same_bits(where, common_shape<float>(roll, {or_if_small(301, 31), 131, 171}, 1, 1, 1),
                   nullptr);
}

// Rows shorter than a chunk, streamed from every alignment.
TEST_P(Correlate, StaysWithinTheRowsOfALargeThinGrid) {
  const shape padded(110'000, 33);
  test_array<double> input(where, padded, 1);
  test_array<double> output(where, padded);
  const double twice[] = {2};
  correlate(where, input.view().slice(1, 0, 30), {twice, {1, 1}}, output.view().slice(1, 0, 30));
  EXPECT_EQ(largest_gap(output.read(),
                        tabulate(padded, [](const indices& at) { return at[1] < 30 ? 2 : 77; })),
            0);
}

TEST_P(Correlate, AnInfiniteConstantFillsTheCorners) {
  test_array<double> input(where, {2, 2, 2}, 1);
  test_array<double> output(where, {2, 2, 2});
  const std::vector<double> ones(27, 1);
  correlate(where, input.view(), {ones.data(), {3, 3, 3}}, output.view(),
            {.boundary = boundary::constant(INFINITY)});
  EXPECT_EQ(output.read(), std::vector<double>(8, INFINITY));
}

TEST_P(Correlate, TakesFootprintsWiderThanATile) {
  dice roll(6);
  expect_same_bits(where, correlation_case<double>(roll, or_if_small(900, 30), 9001), &roll);
  expect_same_bits(where, correlation_case<double>(roll, {or_if_small(19, 2), 40}, {71, 90}),
                   &roll);
  expect_same_bits(where, correlation_case<float>(roll, {or_if_small(9, 2), 8, 35}, {15, 17, 13}),
                   &roll);
}

TEST_P(Correlate, FoldsAShortAxisFromFarAway) {
  dice roll(8);
  const boundary sides[] = {
      boundary::reflect(),    boundary::nearest(),      boundary::mirror(), boundary::constant(0.5),
      boundary::value(-0.75), boundary::gradient(1.25), boundary::value(2), boundary::gradient(-3)};
  const auto expect_for = [&](boundary low, boundary high) {
    for (int size = 1; size <= 3; ++size) {
      correlation_case<double> line(roll, size, 301);
      line.options.boundary = boundaries().with(0, low, high);
      expect_same_bits(where, line, &roll);
    }
  };
  expect_for(boundary::wrap(), boundary::wrap());
  sieve cases;
  for (const boundary& low : sides) {
    for (const boundary& high : sides) {
      if (!cases.drops()) expect_for(low, high);
    }
  }
  for (int round = 0; round < trials(10); ++round) {
    expect_same_bits(where, correlation_case<float>(roll, {2, 1}, {61, 45}), &roll);
    expect_same_bits(where, correlation_case<float>(roll, {1, 2, 3}, {31, 51, 2}), &roll);
  }
}

// Walls with its own slope continue a line for ever.
TEST_P(Correlate, ContinuesALineAMillionCellsOut) {
  const index_t reach = 1'000'000;
  std::vector<float> weights(2 * reach + 1);
  weights.front() = 1;
  weights.back() = 2;
  test_array<float> input(where, 2, {0, 1});
  test_array<float> output(where, 2);
  correlate(where, input.view(), weights, output.view(),
            {.boundary = boundaries().with(0, boundary::gradient(-1), boundary::gradient(1))});
  EXPECT_EQ(output.read(), (std::vector<float>{reach, reach + 3}));
}

TEST_P(Correlate, RefusesABoundaryThatFloatWouldLose) {
  test_array<float> input(where, 3, 0);
  test_array<float> output(where, 3);
  const auto with = [&](float weight, const correlate_options& options) {
    return [&, weight, options] {
      const std::vector<float> weights{weight, 0, 0};
      correlate(where, input.view(), weights, output.view(), options);
    };
  };
  expect_refusal(with(1e-30, {boundary::constant(1e40)}),
                 "1e+40 gives values too large for float32");
  expect_refusal(with(1e-30, {boundary::value(3e38)}), "too large");
  expect_refusal(with(1e-30, {boundary::gradient(1e20), 1e20}), "too large");
  expect_refusal(with(1e30, {boundary::gradient(1e-25), 1e-25}), "too small for float32");
  with(100, {boundary::constant(1e-50)})();
  EXPECT_EQ(output.read(), std::vector<float>(3, 0));
}

TEST_P(Correlate, BoundariesMatchTheirDefinitions) {
  const auto left_of = [&](boundary side) {
    test_array<double> input(where, 4, {1, 2, 4, 8});
    test_array<double> output(where, 4);
    const std::vector<double> three_back{1, 0, 0, 0, 0, 0, 0};
    correlate(where, input.view(), three_back, output.view(), {.boundary = side, .spacing = 0.5});
    return output.read();
  };
  using row = std::vector<double>;
  EXPECT_EQ(left_of(boundary::reflect()), (row{4, 2, 1, 1}));
  EXPECT_EQ(left_of(boundary::wrap()), (row{2, 4, 8, 1}));
  EXPECT_EQ(left_of(boundary::nearest()), (row{1, 1, 1, 1}));
  EXPECT_EQ(left_of(boundary::mirror()), (row{8, 4, 2, 1}));
  EXPECT_EQ(left_of(boundary::constant(9)), (row{9, 9, 9, 1}));
  EXPECT_EQ(left_of(boundary::value(3)), (row{2, 4, 5, 1}));
  EXPECT_EQ(left_of(boundary::gradient(2)), (row{9, 5, 2, 1}));
  EXPECT_EQ(left_of(boundary::interior()), (row{77, 77, 77, 77}));
}

TEST_P(Correlate, AZeroWeightIgnoresInfinity) {
  test_array<double> input(where, {3, 3}, {INFINITY, 1, NAN, 1, 1, 1, 1, 1, 1});
  test_array<double> output(where, {3, 3});
  const std::vector<double> star{0, 1, 0, 1, 1, 1, 0, 1, 0};
  correlate(where, input.view(), {star.data(), {3, 3}}, output.view());
  EXPECT_EQ(output.read()[4], 5);
  const std::vector<double> none(9);
  correlate(where, input.view(), {none.data(), {3, 3}}, output.view());
  EXPECT_EQ(output.read(), none);
}

TEST_P(Correlate, RefusesBadArguments) {
  test_array<double> array(where, {4, 6});
  test_array<double> other(where, {4, 6});
  const view<double> a = array.view();
  const view<double> b = other.view();
  const std::vector<double> ones(9, 1);
  const view<const double> weights(ones.data(), {3, 3});
  const auto with = [&](const correlate_options& options) {
    return [&, options] { correlate(where, a, weights, b, options); };
  };
  expect_refusal([&] { correlate(where, a, weights, a); }, "output overlaps input");
  expect_refusal([&] { correlate(where, a, weights, b.slice(0, 0, 3)); },
                 "output has shape (3, 6), expected (4, 6)");
  expect_refusal([&] { correlate(where, a, ones, b); }, "weights has shape (9)");
  expect_refusal([&] { correlate(where, {nullptr, {4, 6}}, weights, b); }, "null pointer");
  expect_refusal(with({.origin = 2}), "origin is 2");
  expect_refusal(with({.origin = {0, 0, 0}}), "origin has 3 values");
  expect_refusal(with({.spacing = 0.0}), "spacing is 0");
  expect_refusal(with({.memory_cap = 4096}), "expected 0 in a call that is not streamed");
  expect_refusal(with({.boundary = boundary::one_sided()}), "only derivatives");
  expect_refusal(with({.boundary = boundaries().with(2, boundary::wrap())}), "names axis 2");
  expect_refusal(with({.boundary = boundaries().with(0, boundary::wrap(), boundary::mirror())}),
                 "both or neither");
  EXPECT_EQ(other.read(), std::vector<double>(24, 77));
  EXPECT_NO_THROW(correlate(where, a.slice(1, 0, 3), weights, a.slice(1, 3, 6)));
  EXPECT_NO_THROW(correlate(where, a.slice(0, 0, 0), weights, b.slice(0, 0, 0)));
}

TEST_P(Correlate, StreamingGivesTheSameBits) {
  dice roll(7);
  for (int round = 0; round < trials(60); ++round) {
    auto each = round % 3 == 0
                    ? common_shape<double>(roll, random_shape(roll, 2 + round % 2), 2, 2, 1)
                    : random_correlation<double>(roll);
    const auto host = [&](const std::vector<double>& values) {
      const bool pinned = where.is_gpu() && roll.one_in(2);
      return test_array<double>(executor::cpu(), each.extents, values, &roll,
                                pinned ? memory::pinned : memory::local);
    };
    auto input = host(each.input);
    auto output = host(std::vector(each.input.size(), each.untouched));
    const index_t layers = 1 + each.extents[0] / roll.between(2, 12);
    const std::size_t cap = 3 * sizeof(double) * (each.extents.size() / each.extents[0]) *
                            (2 * layers + each.footprint[0]);
    correlate_options capped = each.options;
    capped.memory_cap = cap;
    correlate_streamed(where, input.view(), each.weights_view(), output.view(), capped);
    ASSERT_EQ(largest_gap(output.read(), each.expected()), 0) << "round " << round;
  }
}

TEST_F(StreamedGpu, RefusesWhatItCannotStream) {
  std::vector<float> input(100);
  std::vector<float> output(100);
  const std::vector<float> weights{1, 2, 3};
  expect_refusal([&] { correlate_streamed(where, input, weights, output, {.memory_cap = 40}); },
                 "at least 48");
  const auto resident = to_buffer(where, input);
  expect_refusal([&] { correlate_streamed(where, resident, weights, output); },
                 "expected a host array");
}

}  // namespace
}  // namespace gridwright::testing
