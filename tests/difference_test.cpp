#include "gridwright/difference.hpp"

#include <numbers>
#include <numeric>
#include <thread>

#include "many_axes.hpp"

namespace gridwright::testing {
namespace {

using std::numbers::pi;

GRIDWRIGHT_ON_EACH_DEVICE(Difference);
GRIDWRIGHT_ON_EACH_DEVICE(Weno);

TEST(FdWeights, MatchKnownValues) {
  using ::testing::DoubleEq;
  EXPECT_THAT(fd_weights(2, std::vector<double>{-2, -1, 0, 1, 2}),
              ::testing::Pointwise(DoubleEq(), {-1.0 / 12, 4.0 / 3, -2.5, 4.0 / 3, -1.0 / 12}));
  EXPECT_THAT(fd_weights(0, std::vector<double>{-1, 3}),
              ::testing::Pointwise(DoubleEq(), {0.75, 0.25}));
  std::vector<double> offsets(17);
  std::iota(offsets.begin(), offsets.end(), 0);
  EXPECT_DOUBLE_EQ(fd_weights(1, offsets)[0], -2436559.0 / 720720);
  expect_refusal([] { fd_weights(2, std::vector<double>{0, 1}); }, "more than the order");
  expect_refusal([] { fd_weights(1, std::vector<double>{0, 1, 1}); }, "comes twice");
  expect_refusal([] { fd_weights(1, std::vector<double>{0, NAN}); }, "finite");
}

TEST_P(Difference, ThreadsShareAPlan) {
  const shape grid(60, 70);
  const laplacian_plan plan(where, test_array<double>(where, grid).view());
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int own = 1; own <= 4; ++own) {
    threads.emplace_back([&, own] {
      const auto bowl = tabulate(grid, [&](const indices& at) { return own * at[0] * at[0]; });
      test_array<double> input(where, grid, bowl), output(where, grid);
      for (int round = 0; round < trials(20); ++round) plan.run(input.view(), output.view());
      EXPECT_LT(largest_gap(output.read(), std::vector(grid.size(), 2.0 * own)), 1e-10);
    });
    // racecheck loses track of launches that threads make at the same time.
    if (thinning() > 1) threads.back().join();
  }
}

TEST_P(Difference, MatchesTheUnevenExample) {
  test_array<double> input(where, 6, {1, 2, 4, 7, 11, 16});
  test_array<double> output(where, 6);
  const std::vector<double> x{0, 1, 1.5, 3.5, 4, 6};
  derivative(where, input.view(), output.view(), {.coordinates = x});
  EXPECT_LT(largest_gap(output.read(), {-1, 3, 3.5, 6.7, 6.9, -1.9}), 1e-14);
}

// A formula of accuracy p for order m is exact up to degree m + p - 1, at the edges too.
TEST_P(Difference, IsExactOnPolynomials) {
  dice roll(12);
  for (int round = 0; round < trials(80); ++round) {
    const int order = roll.between(0, 4);
    const int accuracy = roll.between(1, 4);
    const int degree = order + accuracy - 1;
    std::vector<index_t> sizes(roll.between(1, 3));
    for (index_t& size : sizes) size = roll.between(1, 9);
    const int axis = roll.between(0, static_cast<int>(sizes.size()) - 1);
    sizes[axis] = roll.between(degree + 2, 40);
    const shape extents(sizes);
    const bool uneven = roll.one_in(2);
    const double spacing = 1.0 / static_cast<double>(sizes[axis]);
    const auto x = tabulate(sizes[axis], [&](const indices& at) {
      return (static_cast<double>(at[0]) + (uneven ? roll.real(-0.3, 0.3) : 0)) * spacing;
    });
    const auto polynomial = [&](int taken) {
      return tabulate(extents, [&](const indices& at) {
        const auto factor = static_cast<double>(1 + at[0] + at[1] + at[2] - at[axis]);
        return factor * std::tgamma(degree + 1) / std::tgamma(degree + 1 - taken) *
               std::pow(x[at[axis]], degree - taken);
      });
    };
    test_array<double> input(where, extents, polynomial(0), &roll);
    test_array<double> output(where, extents, 77, &roll);
    derivative(where, input.view(), output.view(),
               {axis, order, accuracy, boundary::one_sided(), spacing,
                uneven ? std::span(x) : std::span<const double>()});
    ASSERT_LT(largest_gap(output.read(), polynomial(order)), 1e-11 / std::pow(spacing, order))
        << "round " << round;
  }
}

enum class grid { periodic, one_sided, uneven, walls };

/// The largest error of the Laplacian (power 1) or the biharmonic (power 2) of a product of waves.
double operator_error(const executor& where, int rank, int power, int accuracy, grid kind, int n) {
  const shape extents = rank == 2 ? shape(n, 2 * n) : shape(n, n, 2 * n);
  const double wave = kind == grid::periodic ? 2 * pi : kind == grid::walls ? pi : 1.3;
  laplacian_options options{.accuracy = accuracy};
  options.spacing = rank == 2 ? per_axis(1.0 / n, 0.5 / n) : per_axis(1.0 / n, 1.0 / n, 0.5 / n);
  if (kind == grid::periodic) options.boundary = boundary::wrap();
  if (kind == grid::walls)
    options.boundary = boundaries(boundary::reflect()).with(0, boundary::value(0));
  std::vector<double> x[3];
  for (int axis = 0; axis < rank; ++axis) {
    x[axis] = tabulate(extents[axis], [&](const indices& at) {
      const double even = (static_cast<double>(at[0]) + 0.5) * options.spacing[axis];
      return kind == grid::uneven ? even + 0.2 * even * even : even;
    });
    if (kind == grid::uneven) options.coordinates[axis] = x[axis];
  }
  auto values = tabulate(extents, [&](const indices& at) {
    return std::sin(wave * x[0][at[0]]) * std::cos(wave * x[1][at[1]]) *
           (rank == 3 ? std::cos(wave * x[2][at[2]]) : 1);
  });
  test_array<double> input(where, extents, values);
  test_array<double> output(where, extents);
  power == 1 ? laplacian(where, input.view(), output.view(), options)
             : biharmonic(where, input.view(), output.view(), options);
  for (double& each : values) each *= std::pow(-rank * wave * wave, power);
  return largest_gap(output.read(), values);
}

TEST_P(Difference, ReachesItsOrderOfAccuracy) {
  for (const grid kind : {grid::periodic, grid::one_sided, grid::uneven, grid::walls}) {
    for (const int rank : {2, 3}) {
      for (const auto& [power, accuracy] : {std::pair(1, 2), {1, 4}, {1, 6}, {2, 2}, {2, 4}}) {
        const int n = accuracy + 2 * power > 6 ? 14 : 16;
        const double order = std::log2(operator_error(where, rank, power, accuracy, kind, n) /
                                       operator_error(where, rank, power, accuracy, kind, 2 * n));
        EXPECT_NEAR(order, accuracy, 0.45)
            << "grid " << static_cast<int>(kind) << ", rank " << rank << ", power " << power;
      }
    }
  }
}

TEST_P(Difference, MixesEdgesOfEveryKind) {
  // f = 3 + 2 y + x^2 on cell centres: 3 + x^2 is no constant, so y gets its gradient instead.
  const shape extents(6, 7);
  const auto values = tabulate<float>(extents, [](const indices& at) {
    return 3 + 2 * (static_cast<double>(at[0]) + 0.5) * 0.5 + static_cast<double>(at[1] * at[1]);
  });
  test_array<float> input(where, extents, values);
  test_array<float> output(where, extents);
  const auto sides = boundaries()
                         .with(0, boundary::gradient(-2), boundary::gradient(2))
                         .with(1, boundary::one_sided(), boundary::interior());
  laplacian(where, input.view(), output.view(), {.boundary = sides, .spacing = {0.5, 1.0}});
  EXPECT_EQ(output.read(),
            tabulate<float>(extents, [](const indices& at) { return at[1] == 6 ? 77 : 2; }));
}

/// Adds an axis's second derivative, by the formulas that the manual states.
void add_second_derivative(const std::vector<double>& values, const shape& extents, int axis,
                           const laplacian_options& options, std::vector<double>& sums) {
  const index_t size = extents[axis], longest = options.accuracy + 2;
  const std::span<const double> x = options.coordinates[axis];
  const bool wraps = options.boundary.low(axis).mode == boundary::kind::wrap;
  index_t stride = 1;
  for (int faster = axis + 1; faster < extents.rank(); ++faster) stride *= extents[faster];
  for (index_t at = 0, half = options.accuracy / 2; at < size; ++at) {
    const bool is_central = x.empty() && (wraps || (at >= half && at + half < size));
    const index_t first =
        is_central ? at - half : std::clamp<index_t>(at - half, 0, size - longest);
    std::vector<double> offsets;
    for (index_t i = first; i < first + longest - (is_central ? 1 : 0); ++i)
      offsets.push_back(x.empty() ? static_cast<double>(i - at) : x[i] - x[at]);
    const std::vector<double> weights = fd_weights(2, offsets);
    for (index_t line = 0; line < extents.size() / size; ++line) {
      const index_t start = line / stride * stride * size + line % stride;
      for (index_t k = 0; k < std::ssize(weights); ++k)
        sums[start + at * stride] +=
            weights[k] * values[start + (first + k + size) % size * stride];
    }
  }
}

template <class T>
void check_any_layout(const executor& where, dice& roll) {
  std::vector<index_t> sizes(roll.between(1, 3));
  for (index_t& size : sizes) size = roll.one_in(2) ? roll.between(8, 20) : roll.between(48, 75);
  sizes[roll.between(0, static_cast<int>(sizes.size()) - 1)] *= sizes.size() < 3 ? 9 : 1;
  const shape extents(sizes);
  laplacian_options options{.accuracy = 2 * roll.between(1, 3)};
  std::vector<double> x[3], truth(extents.size());
  auto values = tabulate(extents, [&](const indices&) { return roll.between(0, 99); });
  // It must reach just the cells whose formulas read it.
  values[roll.between(0, static_cast<int>(values.size()) - 1)] = NAN;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (roll.one_in(4)) {
      x[axis] = tabulate(extents[axis], [&](const indices& at) {
        return static_cast<double>(at[0]) + roll.real(-0.2, 0.2);
      });
      options.coordinates[axis] = x[axis];
    } else if (roll.one_in(4)) {
      options.boundary = options.boundary.with(axis, boundary::wrap());
    }
    add_second_derivative(values, extents, axis, options, truth);
  }
  const auto in_layout = [&] {
    const auto seed = static_cast<unsigned>(roll.bits());
    permuted_array<T> input(where, extents, {values.begin(), values.end()}, seed);
    permuted_array<T> output(where, extents, {}, seed);
    laplacian(where, input.view(), output.view(), options);
    return output.read();
  };
  const std::vector<T> found = in_layout();
  const double rounding = 1e6 * std::numeric_limits<T>::epsilon();
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_TRUE(std::isnan(truth[i]) ? std::isnan(found[i])
                                     : std::abs(found[i] - truth[i]) < rounding)
        << extents << ", accuracy " << options.accuracy << ", cell " << i;
  }
  if (where.is_gpu()) {
    EXPECT_TRUE(same_bits(in_layout(), found)) << extents;
  }
}

TEST_P(Difference, AnyLayoutMatchesAPlainLoop) {
  dice roll(13);
  for (int round = 0; round < trials(60) && !HasFailure(); ++round) {
    check_any_layout<float>(where, roll);
    check_any_layout<double>(where, roll);
  }
}

double largest_relative_gap(const std::vector<float>& found, double truth) {
  return largest_gap(std::vector<double>(found.begin(), found.end()),
                     std::vector(found.size(), truth)) /
         std::abs(truth);
}

// The values are exact in float, and the fourth derivative of i^4 is 24.
TEST_P(Difference, TakesSpacingsWhoseWeightsFloatCannotHold) {
  for (const auto& [size, spacing] : {std::pair(0x1p-20, 1e-10),
                                      {1, 1e-9},
                                      {0x1p-120, 1e-18},
                                      {0x1p100, 1e11},
                                      {0x1p100, 1e15}}) {
    for (const shape& extents : {shape(12), shape(7, 12), shape(6, 7, 12)}) {
      const int last = extents.rank() - 1;
      const auto values = tabulate<float>(
          extents, [&, size = size](const indices& at) { return size * std::pow(at[last], 4); });
      const auto x = tabulate(12, [spacing = spacing](const indices& at) {
        return spacing * static_cast<double>(at[0]);
      });
      test_array<float> input(where, extents, values);
      test_array<float> output(where, extents);
      const double truth = 24 * size / std::pow(spacing, 4);
      biharmonic(where, input.view(), output.view(), {.spacing = spacing});
      EXPECT_LT(largest_relative_gap(output.read(), truth), 1e-6) << spacing;
      derivative(where, input.view(), output.view(), {.axis = -1, .order = 4, .coordinates = x});
      EXPECT_LT(largest_relative_gap(output.read(), truth), 1e-6) << spacing;
    }
  }
}

TEST_P(Difference, TakesAGradientWallWhoseGhostsFloatCannotHold) {
  test_array<float> input(where, 1, 0);
  test_array<float> output(where, 1);
  for (const double spacing : {1e-25, 1e-12}) {
    const double slope = 1e-50 / spacing;
    laplacian(where, input.view(), output.view(),
              {.boundary = boundary::gradient(slope), .spacing = spacing});
    EXPECT_LT(largest_relative_gap(output.read(), 2 * slope / spacing), 1e-6);
  }
}

TEST_P(Difference, RefusesSpacingsWhoseWeightsDoubleCannotHold) {
  test_array<double> input(where, {4, 4},
                           tabulate({4, 4}, [](const indices& at) { return at[1] * at[1]; }));
  test_array<double> output(where, {4, 4});
  for (const double spacing : {1e-160, 1e160}) {
    expect_refusal([&] { laplacian(where, input.view(), output.view(), {.spacing = spacing}); },
                   "beyond the range of float64");
  }
  laplacian(where, input.view(), output.view(), {.spacing = {1e160, 1.0}});
  EXPECT_EQ(output.read(), std::vector(16, 2.0));
}

TEST_P(Difference, RefusesBadArguments) {
  test_array<double> input(where, 4);
  test_array<double> output(where, 4);
  const auto with = [&](const derivative_options& options) {
    return [&, options] { derivative(where, input.view(), output.view(), options); };
  };
  const std::vector<double> rising{0, 1, 2, 4};
  const std::vector<double> repeated{0, 1, 1, 4};
  expect_refusal(with({.axis = 1}), "axis is 1");
  expect_refusal(with({.order = -1}), "order is -1");
  expect_refusal(with({.accuracy = 0}), "accuracy is 0");
  expect_refusal(with({.accuracy = 4}), "expected at least 5");
  expect_refusal(with({.spacing = -1}), "spacing is -1");
  expect_refusal(with({.coordinates = std::span(rising).first(3)}), "3 coordinates, expected 4");
  expect_refusal(with({.coordinates = repeated}), "all rise or all fall");
  expect_refusal(with({.boundary = boundary::wrap(), .coordinates = rising}),
                 "expected one_sided or interior");
}

/// The mean error of u . grad(phi) for a wave across all axes, with speeds of both signs.
double weno_error(const executor& where, int rank, int n) {
  const shape extents(std::vector<index_t>(rank, n));
  const auto phase = [&](const indices& at) {
    return 2 * pi * static_cast<double>(at[0] + at[1] + at[2]) / n;
  };
  test_array<double> phi(where, extents,
                         tabulate(extents, [&](const indices& at) { return std::sin(phase(at)); }));
  test_array<double> x(where, extents, 1);
  test_array<double> y(where, extents, -2);
  test_array<double> z(where, extents, 4);
  test_array<double> output(where, extents);
  const per_axis<double> spacings[] = {{1.0 / n}, {2.0 / n, 1.0 / n}, {0.5 / n, 2.0 / n, 1.0 / n}};
  weno_advection(
      where, phi.view(),
      {x.view(), rank > 1 ? y.view() : view<double>(), rank > 2 ? z.view() : view<double>()},
      output.view(), {boundary::wrap(), spacings[rank - 1]});
  const double speed = rank == 1 ? 1 : rank == 2 ? 0 : 8;
  const auto found = output.read();
  double total = 0;
  for_each_index(extents, [&](const indices& at, index_t flat) {
    total += std::abs(found[flat] - speed * 2 * pi * std::cos(phase(at)));
  });
  return total / static_cast<double>(extents.size());
}

TEST_P(Weno, IsFifthOrder) {
  for (int rank = 1; rank <= 3; ++rank) {
    EXPECT_NEAR(std::log2(weno_error(where, rank, 32) / weno_error(where, rank, 64)), 5, 0.3)
        << rank;
  }
}

TEST_P(Weno, StreamsWithTheSameBits) {
  dice roll(22);
  const shape extents(61, 45);
  const auto values = roll.values<double>(extents.size());
  const auto speeds = roll.values<double>(extents.size());
  const view<const double> speed(speeds.data(), extents);
  const auto resident_speed = to_buffer(where, speed);
  test_array<double> phi(where, extents, values);
  test_array<double> resident(where, extents);
  weno_advection(where, phi.view(), {resident_speed, resident_speed}, resident.view());
  std::vector<double> streamed(values.size());
  weno_advection_streamed(where, {values.data(), extents}, {speed, speed},
                          {streamed.data(), extents},
                          {.memory_cap = 3 * sizeof(double) * 45 * (4 * 5 + 6)});
  EXPECT_EQ(streamed, resident.read());
}

TEST_P(Weno, TakesAnySpacingInFloat) {
  const double cases[][3] = {
      {0x1p-70, 1, 1e-45}, {0x1p-70, 1e20, 1e-20}, {0x1p100, 1, 1e50}, {0x1p100, 1e-25, 1e25}};
  for (const auto& each : cases) {
    const double step = each[0], speed = each[1], spacing = each[2];
    test_array<float> phi(where, 9, tabulate<float>(9, [&](const indices& at) {
                            return step * static_cast<double>(at[0]);
                          }));
    test_array<float> speeds(where, 9, static_cast<float>(speed));
    test_array<float> output(where, 9);
    weno_advection(where, phi.view(), {speeds.view()}, output.view(), {.spacing = spacing});
    EXPECT_NEAR(output.read()[4] / (speed * step / spacing), 1, 1e-6) << spacing;
  }
}

TEST_P(Weno, LooksUpwindAtAnyScale) {
  for (const float scale : {1e-25F, 1.0F, 1e25F}) {
    test_array<float> phi(where, 9, tabulate<float>(9, [&](const indices& at) {
                            return scale * static_cast<float>(std::abs(at[0] - 4));
                          }));
    test_array<float> output(where, 9);
    for (const float sign : {-1.0F, 1.0F}) {
      test_array<float> speed(where, 9, sign);
      weno_advection(where, phi.view(), {speed.view()}, output.view());
      EXPECT_NEAR(output.read()[4] / scale, -1, 1e-4);
    }
    expect_refusal(
        [&] {
          weno_advection(where, phi.view(), {phi.view(), phi.view()}, output.view());
        },
        "velocity.y is given");
    expect_refusal([&] { weno_advection(where, phi.view(), {}, output.view()); },
                   "velocity.x has shape (0)");
  }
}

}  // namespace
}  // namespace gridwright::testing
