#include "gridwright/lattice.hpp"

#include <functional>

#include "gridwright/lbpm.h"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Lattice);

using formula = std::function<double(double z, double y, double x)>;

/// The weights of f(x + e), f(x + 2e), f(x) and f(x - e) in one direction's term.
using term = std::array<double, 4>;
constexpr term central{1.5, 0, 0, -1.5}, biased{6, -1.5, -4.5, 0}, mixed{3.75, -0.75, -2.25, -0.75};
constexpr term laplacian{3, 0, -6, 3}, lbpm{22.5, -4.5, -13.5, -4.5};

const term& term_of(lattice_scheme scheme) {
  return scheme == lattice_scheme::central  ? central
         : scheme == lattice_scheme::biased ? biased
                                            : mixed;
}

/// The sum over all 18 directions, times e along an axis unless that is -1.
double plain_sum(const formula& f, const indices& at, const term& weights, int axis) {
  double sum = 0;
  for_each_index({3, 3, 3}, [&](const indices& corner, index_t) {
    const indices e{corner[0] - 1, corner[1] - 1, corner[2] - 1};
    const index_t length = e[0] * e[0] + e[1] * e[1] + e[2] * e[2];
    if (length == 0 || length == 3) return;
    const int steps[] = {1, 2, 0, -1};
    for (int k = 0; k < 4; ++k) {
      if (weights[k] == 0) continue;
      sum += weights[k] / (18.0 * length) * (axis < 0 ? 1 : e[axis]) *
             f(at[0] + steps[k] * e[0], at[1] + steps[k] * e[1], at[2] + steps[k] * e[2]);
    }
  });
  return sum;
}

indices coordinates(const shape& grid, index_t site) {
  return {site / grid[2] / grid[1], site / grid[2] % grid[1], site % grid[2]};
}

template <class T>
struct three_arrays {
  three_arrays(const executor& where, const shape& extents, dice* layout = nullptr)
      : by_axis{{where, extents, 77, layout},
                {where, extents, 77, layout},
                {where, extents, 77, layout}} {}

  vector_view<T> view() {
    return {.x = by_axis[2].view(), .y = by_axis[1].view(), .z = by_axis[0].view()};
  }

  test_array<T> by_axis[3];
};

template <class T>
void check_against_plain_sums(const executor& where, dice& random, double tolerance) {
  const shape grid(random.between(1, 9), random.between(1, 12), random.between(1, 80));
  const auto values = random.values<T>(grid.size());
  const int mode = random.between(0, 2);
  const boundary sides[] = {boundary::wrap(), boundary::nearest(), boundary::constant(0.25)};
  const formula phi = [&](double z, double y, double x) -> double {
    index_t flat = 0;
    int axis = 0;
    for (const auto at :
         {static_cast<index_t>(z), static_cast<index_t>(y), static_cast<index_t>(x)}) {
      const index_t n = grid[axis++];
      if (mode == 2 && (at < 0 || at >= n)) return 0.25;
      flat = flat * n + (mode == 0 ? (at + 2 * n) % n : std::clamp<index_t>(at, 0, n - 1));
    }
    return values[flat];
  };
  const lattice_options options{static_cast<lattice_scheme>(random.between(0, 2)), sides[mode],
                                0.5};
  test_array<T> input(where, grid, values, &random), bends(where, grid, 77, &random);
  three_arrays<T> whole(where, grid, &random);
  lattice_gradient(where, input.view(), whole.view(), options);
  lattice_laplacian(where, input.view(), bends.view(), options);
  const auto truth = [&](const term& weights, int axis, double scale) {
    return tabulate<T>(
        grid, [&](const indices& at) { return scale * plain_sum(phi, at, weights, axis); });
  };
  EXPECT_LT(largest_gap(bends.read(), truth(laplacian, -1, 4)), 8 * tolerance);

  std::vector<int> sites;
  for (int site = 0; site < grid.size(); ++site) {
    if (!random.one_in(8)) sites.push_back(random.one_in(30) ? random.between(0, site) : site);
  }
  const index_t count = std::ssize(sites), begin = random.between(0, count),
                end = random.between(begin, count);
  const lattice_laplacian_plan bend(where, input.view(), to_buffer(where, sites), options);
  const lattice_gradient_plan plan(where, input.view(), to_buffer(where, sites), options);
  three_arrays<T> compact(where, count, &random), scattered(where, grid, &random);
  test_array<T> compact_bends(where, count, 77, &random);
  plan.run(input.view(), compact.view());
  plan.run(input.view(), scattered.view(), {begin, end});
  bend.run(input.view(), compact_bends.view(), {.begin = begin});
  const auto at_sites = [&](const std::vector<T>& all, index_t first) {
    return tabulate<T>(count,
                       [&](const indices& i) { return i[0] < first ? 77 : all[sites[i[0]]]; });
  };
  EXPECT_TRUE(same_bits(compact_bends.read(), at_sites(bends.read(), begin)));
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<T> all = whole.by_axis[axis].read();
    EXPECT_LT(largest_gap(all, truth(term_of(options.scheme), axis, 2)), tolerance);
    EXPECT_TRUE(same_bits(compact.by_axis[axis].read(), at_sites(all, 0)));
    std::vector<T> some(grid.size(), 77);
    for (index_t i = begin; i < end; ++i) some[sites[i]] = all[sites[i]];
    EXPECT_TRUE(same_bits(scattered.by_axis[axis].read(), some));
  }
}

TEST_P(Lattice, EveryTypeMatchesTheSumOverDirections) {
  dice random(20);
  for (int trial = 0; trial < trials(15); ++trial) {
    check_against_plain_sums<float>(where, random, 3e-6);
    check_against_plain_sums<double>(where, random, 1e-14);
  }
}

/// A formula on a 7 by 7 by 7 grid, and the site (2, 3, 4).
struct probe {
  probe(const executor& its_where, const formula& f) : where(its_where) {
    const auto values = tabulate(grid, [&](const indices& at) { return f(at[0], at[1], at[2]); });
    phi = to_buffer(where, view(values.data(), grid));
  }

  [[nodiscard]] std::vector<double> gradient(lattice_scheme scheme) const {
    buffer<double> found(where, 3);
    const auto part = [&](int k) { return found.view().slice(0, k, k + 1); };
    lattice_gradient(where, phi, site, {part(0), part(1), part(2)}, {scheme});
    return to_vector(where, found);
  }

  [[nodiscard]] double laplacian() const {
    buffer<double> found(where, 1);
    lattice_laplacian(where, phi, site, found);
    return to_vector(where, found)[0];
  }

  double lbpm() {
    buffer<double> found(where, grid);
    ScaLBL_D3Q19_MixedGradient(site.data(), phi.data(), found.data(), 0, 1, 1, 7, 7, 7);
    return to_vector(where, found)[123];
  }

  executor where;
  shape grid{7, 7, 7};
  buffer<int> site = to_buffer(where, std::vector{123});
  buffer<double> phi;
};

TEST_P(Lattice, HoldsTheFormulaTablesChecks) {
  probe square(where,
               [](double z, double y, double x) { return x * x + 3 * x * y - 2 * y * z + z; });
  for (const auto scheme :
       {lattice_scheme::central, lattice_scheme::biased, lattice_scheme::mixed}) {
    EXPECT_LT(largest_gap(square.gradient(scheme), {17, 8, -5}), 1e-13);
  }
  EXPECT_NEAR(square.laplacian(), 2, 1e-13);
  probe cube(where, [](double, double, double x) { return x * x * x; });
  EXPECT_LT(largest_gap(cube.gradient(lattice_scheme::mixed), {47.5, 0, 0}), 1e-13);
  EXPECT_EQ(cube.lbpm(), 0);
  EXPECT_EQ(square.lbpm(), 0);
  EXPECT_EQ(probe(where, [](double, double, double x) { return x * x * x * x; }).lbpm(), -18);
  EXPECT_EQ(
      probe(where, [](double z, double y, double x) { return z == 2 && y == 3 && x == 4; }).lbpm(),
      -9);
}

TEST_P(Lattice, AHaloGetsNoOutput) {
  const shape grid(6, 7, 8);
  test_array<double> phi(where, grid, tabulate(grid, [](const indices& at) { return 12 * at[1]; }));
  for (const int halo : {1, 2}) {
    three_arrays<double> found(where, grid);
    lattice_gradient(where, phi.view(), found.view(),
                     {halo == 1 ? lattice_scheme::central : lattice_scheme::mixed});
    EXPECT_LT(largest_gap(found.by_axis[1].read(), tabulate(grid,
                                                            [&](const indices& at) {
                                                              for (int axis = 0; axis < 3; ++axis) {
                                                                if (at[axis] < halo ||
                                                                    at[axis] >= grid[axis] - halo)
                                                                  return 77;
                                                              }
                                                              return 12;
                                                            })),
              1e-13);
  }
}

TEST_P(Lattice, ListsInteriorSitesBeforeThoseNearAFace) {
  dice random(21);
  for (const shape& grid : {shape(1, 1, 1), shape(9, 8, 7), shape(30, 41, 67), shape(0, 3, 3)}) {
    const auto volume = tabulate<std::uint8_t>(
        grid, [&](const indices&) { return random.one_in(3) ? 255 : random.between(0, 1); });
    const site_options options{.halo = {0, 1, 2}, .reach = {2, 0, 1}};
    std::vector<index_t> interior, near;
    for_each_index(grid, [&](const indices& at, index_t site) {
      index_t depth = 99, past_reach = 99;
      for (int axis = 0; axis < 3; ++axis) {
        const index_t own = std::min(at[axis], grid[axis] - 1 - at[axis]) - options.halo[axis];
        depth = std::min(depth, own);
        past_reach = std::min(past_reach, own - options.reach[axis]);
      }
      if (volume[site] != 255 && depth >= 0) (past_reach >= 0 ? interior : near).push_back(site);
    });
    const site_list found = lattice_sites(
        where, test_array<std::uint8_t>(where, grid, volume, &random).view(), 255, options);
    EXPECT_EQ(found.interior_count, std::ssize(interior));
    interior.insert(interior.end(), near.begin(), near.end());
    EXPECT_TRUE(same_bits(to_vector(where, found.positions), interior));
  }
  const std::vector<float> reals{-0.0, 1, 0, NAN};
  EXPECT_EQ(
      to_vector(where,
                lattice_sites(where, to_buffer(where, view(reals.data(), {1, 2, 2})), 0).positions),
      (std::vector<index_t>{1, 3}));
}

TEST_P(Lattice, RefusesSitesThatReadOutside) {
  buffer<float> phi(where, {5, 6, 7}), two(where, 2), flat(where, {5, 6});
  const auto plan_for = [&](index_t site, const lattice_options& options = {}) {
    return lattice_gradient_plan(where, phi, to_buffer(where, std::vector<index_t>{100, site}),
                                 options);
  };
  expect_refusal([&] { plan_for(99); }, "sites[1] is 99 at (2, 2, 1), which would read outside");
  EXPECT_NO_THROW(plan_for(99, {lattice_scheme::central}));
  EXPECT_NO_THROW(
      plan_for(99, {.boundary = boundaries(boundary::interior()).with(2, boundary::wrap())}));
  expect_refusal([&] { plan_for(210, {.boundary = boundary::wrap()}); }, "within [0, 210)");
  const buffer<std::uint8_t> mask(where, phi.shape());
  expect_refusal([&] { lattice_gradient_plan(where, phi, mask); }, "such as lattice_sites makes");
  expect_refusal([&] { lattice_sites(where, mask, 256); }, "solid is 256");
  expect_refusal([&] { plan_for(-1); }, "sites[1] is -1");
  // The Laplacian reads one cell to each side, whatever the scheme.
  const lattice_laplacian_plan bend(where, phi, to_buffer(where, std::vector{100, 99}));
  expect_refusal([&] { bend.run(phi, two, {1, 3}); }, "the range is [1, 3)");
  expect_refusal([&] { bend.run(phi, phi); }, "laplacian overlaps phi");
  expect_refusal(
      [&] {
        plan_for(101).run(phi, {two, two, two});
      },
      "gradient.y overlaps gradient.x");
  expect_refusal([&] { lattice_laplacian(where, flat, flat); }, "expected three axes");
  expect_refusal([&] { plan_for(101, {.spacing = 0}); }, "spacing is 0");
}

TEST_P(Lattice, SitesGoPastTwoToTheThirtyTwo) {
  const auto values = tabulate({256, 256}, [](const indices& at) { return 24 * at[1]; });
  const auto plane = to_buffer(where, values);
  const view<const double> phi(plane.data(), {70000, 256, 256}, {0, 256, 1});
  three_arrays<double> found(where, 1);
  const index_t site = (index_t{69000} * 256 + 9) * 256 + 255;
  lattice_gradient(where, phi, to_buffer(where, std::vector{site}), found.view(),
                   {lattice_scheme::central, boundary::nearest()});
  EXPECT_NEAR(found.by_axis[2].read()[0], 12, 1e-12);
}

TEST_P(Lattice, StandsInForLbpm) {
  const shape grid(6, 7, 9);
  const auto values = dice(22).values<double>(grid.size());
  const formula f = [&](double z, double y, double x) {
    return values[static_cast<index_t>((z * 7 + y) * 9 + x)];
  };
  const std::vector<int> sites{-12345, 146, 147, 231, INT32_MAX};
  auto map = to_buffer(where, sites);
  auto phi = to_buffer(where, values);
  test_array<double> found(where, grid.size());
  const auto printed = [&](int start, int finish, int nx = 9) {
    ::testing::internal::CaptureStderr();
    ScaLBL_D3Q19_MixedGradient(map.data(), phi.data(), found.view().data(), start, finish, 0, nx, 7,
                               6);
    return ::testing::internal::GetCapturedStderr();
  };
  std::vector<double> truth(grid.size(), 77);
  EXPECT_EQ(printed(1, 5),
            "ScaLBL_D3Q19_MixedGradient: Map[4] is 2147483647, expected one within [0, 378)\n");
  EXPECT_THAT(printed(1, 4, -9), ::testing::StartsWith("ScaLBL_D3Q19_MixedGradient: shape"));
  EXPECT_EQ(printed(3, 3), "");
  ScaLBL_D3Q19_MixedGradient(nullptr, nullptr, nullptr, 0, 0, 0, 0, 0, 0);
  EXPECT_EQ(found.read(), truth);
  EXPECT_EQ(printed(1, 4), "");
  for (int i = 1; i < 4; ++i) truth[sites[i]] = plain_sum(f, coordinates(grid, sites[i]), lbpm, -1);
  EXPECT_LT(largest_gap(found.read(), truth), 1e-13);
}

TEST_P(Lattice, RefusesASpacingThatFloatWouldLose) {
  const shape grid(5, 5, 5);
  test_array<float> phi(where, grid);
  three_arrays<float> results(where, grid);
  const auto sites = to_buffer(where, std::vector{62});
  const std::string words = "beyond the range of float32";
  for (const double spacing : {1e-21, 1e21}) {
    const lattice_options options{.spacing = spacing};
    expect_refusal([&] { lattice_laplacian(where, phi.view(), results.view().x, options); }, words);
    expect_refusal([&] { lattice_laplacian_plan<float>(where, phi.view(), sites, options); },
                   words);
    const lattice_options squared{.spacing = spacing * spacing};
    expect_refusal([&] { lattice_gradient(where, phi.view(), results.view(), squared); }, words);
    expect_refusal([&] { lattice_gradient_plan<float>(where, phi.view(), sites, squared); }, words);
  }
}

}  // namespace
}  // namespace gridwright::testing
