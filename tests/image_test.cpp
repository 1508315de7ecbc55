// tests/python/test_ndimage.py compares many more cases with SciPy.
#include "gridwright/image.hpp"

#include <algorithm>
#include <numbers>

#include "gridwright/lattice.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Image);

shape random_volume(dice& random) {
  return {random.between(1, 7), random.between(1, 9), random.between(1, 70)};
}

template <class T>
std::vector<T> random_greys(dice& random, const shape& extents) {
  return tabulate<T>(extents, [&](const indices&) { return random.between(0, 99); });
}

index_t squared_gap(const indices& a, const indices& b) {
  index_t sum = 0;
  for (int axis = 0; axis < 3; ++axis) sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
  return sum;
}

bool is_within(const indices& at, const shape& extents) {
  for (int axis = 0; axis < 3; ++axis) {
    if (at[axis] < 0 || at[axis] >= extents[axis]) return false;
  }
  return true;
}

index_t flat_of(const indices& at, const shape& extents) {
  return (at[0] * extents[1] + at[1]) * extents[2] + at[2];
}

/// Calls `visit(place)` on the 27 about one, in C order.
template <class Visit>
void for_each_near(const indices& at, const Visit& visit) {
  for_each_index({3, 3, 3}, [&](const indices& by, index_t) {
    visit(indices{at[0] + by[0] - 1, at[1] + by[1] - 1, at[2] + by[2] - 1});
  });
}

std::vector<index_t> flood_fill(const std::vector<bool>& belongs, const shape& extents, int axes) {
  std::vector<index_t> labels(belongs.size());
  index_t count = 0;
  for_each_index(extents, [&](const indices& seed, index_t flat) {
    if (!belongs[flat] || labels[flat] != 0) return;
    labels[flat] = ++count;
    for (std::vector<indices> open{seed}; !open.empty();) {
      const indices at = open.back();
      open.pop_back();
      for_each_near(at, [&](const indices& near) {
        if (!is_within(near, extents) || squared_gap(at, near) > axes) return;
        const index_t place = flat_of(near, extents);
        if (belongs[place] && std::exchange(labels[place], count) == 0) open.push_back(near);
      });
    }
  });
  return labels;
}

TEST_P(Image, ComponentsAreThoseOfAFloodFill) {
  dice random(21);
  for (int trial = 0; trial < trials(30); ++trial) {
    const shape extents = random_volume(random);
    const auto greys = random_greys<std::int16_t>(random, extents);
    const phase which{20, 20.0 + random.between(5, 60), random.one_in(2)};
    const auto belongs = tabulate<bool>(extents, [&](const indices& at) {
      const double own = greys[flat_of(at, extents)];
      return (own >= which.low && own <= which.high) != which.is_outside;
    });
    const int axes = 1 + trial % 3;
    const std::vector<index_t> truth = flood_fill(belongs, extents, axes);
    test_array<std::int16_t> volume(where, extents, greys, &random);
    test_array<index_t> labels(where, extents, std::vector<index_t>(truth.size()), &random);
    EXPECT_EQ(
        label_components(where, volume.view(), labels.view(), {which, connectivity::across(axes)}),
        std::ranges::max(truth));
    EXPECT_TRUE(same_bits(labels.read(), truth));
  }
}

TEST_P(Image, APhaseHasBothZerosAndNoNaN) {
  const std::vector<float> values{-INFINITY, NAN, -0.0F, -NAN, 0, 1e-40F, NAN, INFINITY};
  const auto volume = to_buffer(where, view(values.data(), 8));
  buffer<int> labels(where, 8);
  const auto labelled = [&](const phase& which) {
    label_components(where, volume, labels, {which});
    return to_vector(where, labels);
  };
  EXPECT_EQ(labelled({}), (std::vector{1, 1, 0, 2, 0, 3, 3, 3}));
  EXPECT_EQ(labelled(phase::between(-INFINITY, 0)), (std::vector{1, 0, 2, 0, 3, 0, 0, 0}));
  EXPECT_EQ(labelled(phase::between(0, INFINITY)), (std::vector{0, 0, 1, 0, 2, 2, 0, 3}));
  EXPECT_EQ(labelled(phase::between(2, 1)), std::vector<int>(8));
}

TEST_P(Image, RegionsAreThoseOfAPlainLoop) {
  dice random(22);
  const shape extents{9, 61, 43};
  const auto labels = tabulate<int>(
      extents, [&](const indices& at) { return at[1] / 9 - at[0] / 4 + random.between(0, 1); });
  const auto greys =
      tabulate<std::int8_t>(extents, [&](const indices&) { return random.between(-128, 127); });
  std::vector<region> truth(6);
  for_each_index(extents, [&](const indices& at, index_t flat) {
    if (labels[flat] < 1 || labels[flat] > 6) return;
    region& own = truth[labels[flat] - 1];
    const bool is_first = own.count++ == 0;
    for (int axis = 0; axis < 3; ++axis) {
      own.begin[axis] = is_first ? at[axis] : std::min(own.begin[axis], at[axis]);
      own.end[axis] = std::max(own.end[axis], at[axis] + 1);
      own.position_sums[axis] += at[axis];
    }
    own.sum += greys[flat];
    own.least = is_first ? greys[flat] : std::min<double>(own.least, greys[flat]);
    own.most = is_first ? greys[flat] : std::max<double>(own.most, greys[flat]);
  });
  buffer<region> found(where, 6);
  measure_regions(where, test_array<int>(where, extents, labels, &random).view(),
                  test_array<std::int8_t>(where, extents, greys, &random).view(), found);
  EXPECT_TRUE(same_bits(to_vector(where, found), truth));
}

TEST_P(Image, DistancesAreTheLeastToAnyGap) {
  dice random(23);
  for (const shape& extents :
       {shape{3, 5, 64}, shape{50, 2, 37}, shape{1, 95, 5}, shape{1, 1, 200}}) {
    for (const int gaps : {0, 1, 40}) {
      std::vector<std::uint8_t> flags(extents.size(), 7);
      std::vector<indices> places(gaps);
      for (indices& at : places) {
        for (int axis = 0; axis < 3; ++axis)
          at[axis] = random.between(0, static_cast<int>(extents[axis]) - 1);
        flags[flat_of(at, extents)] = 0;
      }
      const auto truth = tabulate<float>(extents, [&](const indices& at) {
        double least = INFINITY;
        for (const indices& gap : places)
          least = std::min(least, static_cast<double>(squared_gap(at, gap)));
        return 0.5 * std::sqrt(least);
      });
      test_array<float> found(where, extents, std::vector<float>(truth.size()), &random);
      distance_transform(where, test_array<std::uint8_t>(where, extents, flags, &random).view(),
                         found.view(), {.spacing = 0.5});
      EXPECT_TRUE(same_bits(found.read(), truth));
    }
  }
}

TEST_P(Image, EveryRankOfACubeIsThatOfASort) {
  dice random(24);
  for (int rank = 0; rank < 27; ++rank) {
    const shape extents = random_volume(random);
    const auto greys = random.values<float>(extents.size());
    const auto truth = tabulate<float>(extents, [&](const indices& at) {
      std::vector<float> near;
      for_each_near(at, [&](const indices& own) {
        near.push_back(is_within(own, extents) ? greys[flat_of(own, extents)] : 0.25F);
      });
      std::ranges::sort(near);
      return near[rank];
    });
    test_array<float> found(where, extents, greys, &random);
    rank_filter(where, test_array<float>(where, extents, greys, &random).view(), {3, 3, 3}, rank,
                found.view(), {.boundary = boundary::constant(0.25)});
    EXPECT_TRUE(same_bits(found.read(), truth)) << rank;
  }
}

TEST_P(Image, AGaussianDampsAWaveByItsTransform) {
  const shape extents{40, 36, 150};
  const double sigmas[] = {2, 1.5, 3};
  double damping = 1;
  for (int axis = 0; axis < 3; ++axis)
    damping *= std::exp(
        -2 * std::pow(std::numbers::pi * sigmas[axis] / static_cast<double>(extents[axis]), 2));
  const auto wave = [&](double size) {
    return tabulate(extents, [&](const indices& at) {
      double phase = 0;
      for (int axis = 0; axis < 3; ++axis)
        phase += static_cast<double>(at[axis]) / static_cast<double>(extents[axis]);
      return size * std::cos(2 * std::numbers::pi * phase);
    });
  };
  dice random(27);
  for (int trial = 0; trial < 4; ++trial) {
    test_array<double> found(where, extents, wave(0), &random);
    gaussian_filter(where, test_array<double>(where, extents, wave(1), &random).view(), {2, 1.5, 3},
                    found.view(), {boundary::wrap(), 5});
    EXPECT_LT(largest_gap(found.read(), wave(damping)), 1e-5);
  }
}

TEST_P(Image, IntegerMeansAreExactAndTruncated) {
  const std::vector<std::uint8_t> values{255, 255, 255, 0, 2};
  const std::vector<double> ones(3, 1);
  const line_filter mean[] = {{.axis = 0, .weights = ones, .divisor = 3}};
  buffer<std::uint8_t> found(where, 5);
  separable_filter(where, to_buffer(where, view(values.data(), 5)), mean, found);
  EXPECT_EQ(to_vector(where, found), (std::vector<std::uint8_t>{255, 255, 170, 85, 1}));
}

TEST_P(Image, HistogramsCountAnyLayout) {
  dice random(25);
  const shape extents{7, 9, 301};
  const auto greys = random_greys<double>(random, extents);
  const std::vector<double> edges{10, 30, 50, 70, 90};
  std::vector<index_t> truth(4);
  for (const double each : greys) {
    if (each >= 10 && each <= 90) ++truth[std::min(static_cast<int>(each - 10) / 20, 3)];
  }
  for (int trial = 0; trial < trials(8); ++trial) {
    test_array<index_t> counts(where, 4, std::vector<index_t>(4, -1), &random);
    histogram(where, test_array<double>(where, extents, greys, &random).view(), edges,
              counts.view());
    EXPECT_EQ(counts.read(), truth);
  }
}

TEST_P(Image, TheSurfaceIsTheSumOfTheLatticeGradient) {
  dice random(26);
  for (const shape& extents : {shape{4, 5, 64}, shape{6, 3, 45}}) {
    const auto flags = tabulate(extents, [&](const indices&) { return random.one_in(3) ? 1 : 0; });
    const auto phi = to_buffer(where, view(flags.data(), extents));
    buffer<double> x(where, extents), y(where, extents), z(where, extents);
    lattice_gradient(where, phi, vector_view<double>{x, y, z},
                     {lattice_scheme::central, boundary::reflect()});
    const auto a = to_vector(where, x), b = to_vector(where, y), c = to_vector(where, z);
    double truth = 0;
    for (std::size_t i = 0; i < a.size(); ++i) truth += std::hypot(a[i], b[i], c[i]);
    EXPECT_NEAR(surface_area(where, phi), truth, 1e-10);
  }
}

TEST_P(Image, ABentChannelsTortuosityIsTheSquareOfItsStretch) {
  // It is one voxel wide, so each of its 52 voxels is a resistance of 1.
  const shape extents{41, 1, 12};
  const auto flags = tabulate<std::uint8_t>(
      extents, [](const indices& at) { return at[0] == 20 || at[2] == (at[0] < 20 ? 0 : 11); });
  const tortuosity_result found = tortuosity(where, to_buffer(where, view(flags.data(), extents)));
  EXPECT_NEAR(found.relative_diffusivity, 41.0 / 12 / 52, 1e-7);
  EXPECT_NEAR(found.factor, std::pow(52.0 / 41, 2), 1e-6);
  EXPECT_LE(found.flux_error, 1e-3);
}

TEST_P(Image, Refusals) {
  buffer<std::uint8_t> bytes(where, {4, 4}), other(where, {4, 4});
  buffer<int> labels(where, {4, 4});
  expect_refusal([&] { label_components(where, bytes, other); }, "32 or 64-bit");
  expect_refusal([&] { label_components(where, bytes, labels, {.connectivity = {1}}); },
                 "symmetric");
  expect_refusal(
      [&] {
        label_components(where, bytes, labels, {.periodic = {true, true, true}});
      },
      "periodic has 3");
  expect_refusal([&] { distance_transform(where, bytes, labels); }, "float32 or float64");
  expect_refusal([&] { median_filter(where, bytes, {3, 3}, bytes); }, "overlap");
  expect_refusal([&] { rank_filter(where, bytes, {3, 3}, 9, other); }, "9 cells");
  expect_refusal([&] { median_filter(where, bytes, {3, 3}, other, {.origin = 2}); }, "origin");
  expect_refusal(
      [&] {
        median_filter(where, bytes, {3, 3}, other, {boundary::constant(-1)});
      },
      "uint8 cannot hold");
  expect_refusal([&] { tortuosity(where, bytes, {.axis = 2}); }, "axis");
}

}  // namespace
}  // namespace gridwright::testing
