#include "../stencil_truth.hpp"
#include "across_ranks.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/iterate.hpp"
#include "gridwright/lattice.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ACROSS_RANKS(Grid);

shape random_shape(dice& random, int rank, int least, int most) {
  std::array<index_t, 3> extents{};
  for (index_t& each : extents) each = random.between(least, most);
  return shape(std::span(extents).first(rank));
}

/// A padded array with this rank's part of a whole one, and NaN around it.
template <class T>
buffer<T> padded_part(const executor& where, const mpi::halo_plan& halo, const mpi::split& grid,
                      view<const T> whole) {
  buffer<T> padded(where, halo.padded());
  fill(where, padded, NAN);
  copy(where, grid.own().of(whole), halo.own()(padded));
  return padded;
}

TEST_P(Grid, BlocksCoverItEvenly) {
  for (const shape& whole : {shape(5), shape(8192, 8192), shape(30, 7, 9)}) {
    const mpi::split grid(all, whole);
    index_t cells = 0;
    for (int rank = 0; rank < all.size(); ++rank) {
      cells += grid.block_of(rank).extents.size();
      for (int axis = 0; axis < whole.rank(); ++axis) {
        EXPECT_LE(std::abs(grid.block_of(rank).extents[axis] - grid.own().extents[axis]), 1);
      }
    }
    EXPECT_EQ(cells, whole.size());
  }
  EXPECT_EQ(mpi::split(all, {8192, 8192}).own().extents[1], 8192);
}

TEST_P(Grid, StencilsHaveTheBitsOfOneProcess) {
  dice random(30);
  for (int trial = 0; trial < trials(60); ++trial) {
    const int rank = random.between(1, 3);
    const shape whole = random_shape(random, rank, 1, trial % 3 == 0 ? 6 : 45);
    const mpi::split grid = random_split(random, whole);
    int width[3] = {};
    shape reach = whole;
    for (int axis = 0; axis < rank; ++axis) {
      width[axis] = random.between(0, 3);
      reach = reach.with(axis, random.between(1, 2 * width[axis] + 1));
    }
    SCOPED_TRACE(::testing::Message() << "trial " << trial << ": " << whole << " by " << reach);
    const boundaries sides = random_boundaries(random, rank);
    const auto values = random.values<double>(whole.size()),
               weights = random.values<double>(reach.size());
    const view<const double> input(values.data(), whole), taps(weights.data(), reach);
    std::vector<double> truth(whole.size(), 77);
    correlate(executor::cpu(1), input, taps, {truth.data(), whole}, {sides});

    mpi::halo_plan halo(where, grid, {on_axes(width, rank), sides});
    buffer<double> u = padded_part(where, halo, grid, input), result(where, halo.padded());
    fill(where, result, 77);
    halo.apply(u, [&](const mpi::piece& part) {
      correlate(where, part(u), taps, part(result), {part.boundary});
    });
    EXPECT_TRUE(same_bits(to_vector(where, halo.own()(result)),
                          to_vector({}, grid.own().of(view(truth.data(), whole)))));
  }
}

TEST_P(Grid, APeriodicHaloWrapsRound) {
  const mpi::split grid(all, shape(20));
  const auto values = tabulate(shape(20), [](const indices& at) { return at[0]; });
  mpi::halo_plan halo(where, grid, {.periodic = true});
  buffer<double> u = padded_part(where, halo, grid, view(values.data(), 20)),
                 next(where, halo.padded());
  const double ahead[] = {0, 0, 1};
  halo.apply(u, [&](const mpi::piece& part) {
    correlate(where, part(u), view(ahead, 3), part(next), {part.boundary});
  });
  const std::vector<double> own = to_vector(where, halo.own()(u));
  EXPECT_EQ(to_vector(where, halo.own()(next)).back(), std::fmod(own.back() + 1, 20));
}

TEST_P(Grid, TimeLoopsHaveTheBitsOfOneProcess) {
  dice random(31);
  for (int trial = 0; trial < trials(30); ++trial) {
    const int rank = random.between(1, 3), steps = random.between(0, 14);
    const shape whole = random_shape(random, rank, 1, trial % 3 == 0 ? 6 : 150 / rank);
    const mpi::split grid = random_split(random, whole);
    int width[3] = {};
    shape reach = whole;
    for (int axis = 0; axis < rank; ++axis) {
      width[axis] = random.between(1, 6);
      reach = reach.with(axis, random.between(1, 3));
    }
    SCOPED_TRACE(::testing::Message() << "trial " << trial << ": " << whole << " by " << reach);
    const boundaries sides = random_boundaries(random, rank);
    const auto values = random.values<double>(whole.size()),
               weights = random.values<double>(reach.size());
    const view<const double> input(values.data(), whole), taps(weights.data(), reach);
    std::vector<double> truth = values, next = values;
    for (int step = 0; step < steps; ++step, truth.swap(next))
      correlate(executor::cpu(1), {truth.data(), whole}, taps, {next.data(), whole}, {sides});

    mpi::halo_plan halo(where, grid, {on_axes(width, rank), sides});
    buffer<double> u = padded_part(where, halo, grid, input), other(where, halo.padded());
    buffer<double>& result = trial % 2 == 0 ? u : other;
    iterate_stencil(where, u, taps, result, steps, {.split = halo.grid()});
    EXPECT_TRUE(same_bits(to_vector(where, halo.own()(result)),
                          to_vector({}, grid.own().of(view(truth.data(), whole)))));
  }
}

TEST_P(Grid, OneExchangeServesAsManyStepsAsTheHaloIsWide) {
  if (all.size() == 1) GTEST_SKIP() << "one rank has no halo";
  const mpi::split grid(all, 700);
  mpi::halo_plan halo(where, grid, {8, boundary::wrap()});
  buffer<double> u(where, halo.padded());
  fill(where, u, 1);
  const auto messages_of = [&](const std::function<void()>& work) {
    const index_t before = all.sent().messages;
    work();
    return all.sent().messages - before;
  };
  const auto iterate = [&](std::size_t taps, index_t steps) {
    iterate_stencil(where, u, std::vector(taps, 0.2), u, steps, {.split = halo.grid()});
  };
  const index_t once = messages_of([&] { halo.exchange(u); });
  EXPECT_EQ(messages_of([&] { iterate(5, 19); }), 5 * once);
  expect_refusal([&] { iterate(19, 2); }, "at most the halo's width of 8");
  expect_refusal([&] { iterate(3, all.rank()); }, "the steps");
}

TEST_P(Grid, TakesTheCallersBlocksAndFillsHalosOfAnyType) {
  // Blocks of 1, 2, 3 and so on, with the ranks in reverse.
  const index_t place = all.size() - 1 - all.rank(), length = all.size() * (all.size() + 1) / 2;
  const mpi::split grid(all, {4, length}, mpi::block{{0, place * (place + 1) / 2}, {4, place + 1}});
  mpi::halo_plan halo(where, grid, {{0, 5}, boundary::wrap()});
  const auto places = [&](const mpi::piece& part) {
    return tabulate<index_t>(part.window.extents, [&](const indices& at) {
      return 30 * at[0] + (part.origin[1] + at[1] + 5 * length) % length;
    });
  };
  buffer<index_t> wide(where, halo.padded());
  buffer<std::int8_t> narrow(where, halo.padded());
  const auto own = places(halo.own()), filled = places(halo.whole());
  const std::vector<std::int8_t> own_narrow(own.begin(), own.end());
  copy(where, view(own.data(), grid.own().extents), halo.own()(wide));
  copy(where, view(own_narrow.data(), grid.own().extents), halo.own()(narrow));
  halo.exchange({narrow, wide});
  EXPECT_EQ(to_vector(where, halo.whole()(wide)), filled);
  EXPECT_EQ(to_vector(where, halo.whole()(narrow)),
            std::vector<std::int8_t>(filled.begin(), filled.end()));
}

TEST_P(Grid, LatticeSitesAreComputedWhileTheHalosTravel) {
  dice random(31);
  const shape whole(23, 16, 18);
  const auto values = random.values<float>(whole.size());
  const view<const float> field(values.data(), whole);
  const boundaries sides = boundaries(boundary::wrap()).with(1, boundary::value(0.5));
  buffer<float> truth[3] = {{{}, whole}, {{}, whole}, {{}, whole}};
  lattice_gradient({}, field, {truth[0], truth[1], truth[2]}, {.boundary = sides});
  for (int trial = 0; trial < 4; ++trial) {
    const mpi::split grid = random_split(random, whole);
    mpi::halo_plan halo(where, grid, {2, sides});
    buffer<float> phi = padded_part(where, halo, grid, field), found[3];
    for (buffer<float>& each : found) each = {where, halo.padded()};
    const auto gradient = [&](const mpi::piece& part) {
      return vector_view<float>{part(found[0]), part(found[1]), part(found[2])};
    };
    const mpi::piece& part = halo.whole();
    if (trial % 2 == 0) {
      halo.apply(phi, [&](const mpi::piece& each) {
        lattice_gradient(where, each(phi), gradient(each), {.boundary = each.boundary});
      });
    } else {
      buffer<char> open(where, halo.padded());
      fill(where, open, 0);
      fill(where, halo.own()(open), 1);
      const site_list sites = lattice_sites(where, part(open), 0, {.reach = 4});
      const lattice_gradient_plan plan(where, part(phi), sites, {.boundary = part.boundary});
      halo.exchange(phi, [&] { plan.run(part(phi), gradient(part), sites.interior()); });
      plan.run(part(phi), gradient(part), sites.near_faces());
    }
    for (int k = 0; k < 3; ++k) {
      EXPECT_TRUE(same_bits(to_vector(where, halo.own()(found[k])),
                            to_vector({}, grid.own().of(truth[k].view()))));
    }
  }
}

template <class T>
void check_solve(const executor& where, const mpi::split& grid, dice& random, double tolerance) {
  const shape& whole = grid.whole();
  const banded_options options{random.between(0, whole.rank() - 1), random.one_in(2)};
  const bool shared = random.one_in(2), wide = random.one_in(2);
  const shape extents = shared ? shape(whole[options.axis]) : whole;
  std::vector<std::vector<T>> diagonals;
  std::vector<view<const T>> all_rows, own_rows;
  std::vector<buffer<T>> held;
  for (int d = wide ? -2 : -1; d <= (wide ? 2 : 1); ++d) {
    // Only just dominant, so that every block feels every other.
    auto& values = diagonals.emplace_back(random.values<T>(extents.size()));
    for (T& each : values) each = static_cast<T>(d == 0 ? (wide ? 4.1 : 2.05) : each / 50 - 0.98);
    const view<const T> rows = all_rows.emplace_back(values.data(), extents);
    const index_t first = grid.own().begin[options.axis];
    own_rows.push_back(held.emplace_back(
        to_buffer(where, shared ? rows.slice(0, first, first + grid.own().extents[options.axis])
                                : grid.own().of(rows))));
  }
  const auto as_bands = [](const auto& d) {
    return d.size() == 3 ? bands<T>(d[0], d[1], d[2]) : bands<T>(d[0], d[1], d[2], d[3], d[4]);
  };
  const auto right = random.values<T>(whole.size()), extra = random.values<T>(whole.size());
  const view<const T> b(right.data(), whole), addend(extra.data(), whole);
  buffer<T> truth({}, whole);
  banded_factor<T>(executor::cpu(1), as_bands(all_rows), b, options)
      .solve(b, truth, {2, addend, -1, b});

  const buffer<T> own_b = to_buffer(where, grid.own().of(b));
  buffer<T> x = to_buffer(where, grid.own().of(addend));
  mpi::banded_factor<T> factor(where, grid, as_bands(own_rows), own_b, options);
  factor.refactor(as_bands(own_rows));
  const index_t before = grid.ranks().sent().bytes;
  factor.solve(own_b, x, {2, x, -1, own_b});
  EXPECT_LT(largest_gap(to_vector(where, x), to_vector({}, grid.own().of(truth.view()))),
            tolerance);
  // Four values out and back for each line, but for an uneven share.
  const index_t lines = x.size() / x.shape()[options.axis] + grid.ranks().size();
  EXPECT_LE(grid.ranks().sent().bytes - before, 8 * lines * index_t{sizeof(T)});
}

TEST_P(Grid, SolvesAgreeWithOneProcess) {
  dice random(32);
  for (int trial = 0; trial < trials(40); ++trial) {
    const int rank = random.between(1, 3);
    const shape whole = random_shape(random, rank, 14,
                                     rank == 3        ? 25
                                     : trial % 4 == 0 ? 20
                                                      : 400 * (5 - 2 * rank));
    SCOPED_TRACE(::testing::Message() << "trial " << trial << ": " << whole);
    const mpi::split grid = random_split(random, whole);
    trial % 5 == 0 ? check_solve<float>(where, grid, random, 2e-4)
                   : check_solve<double>(where, grid, random, 1e-12);
  }
}

TEST_P(Grid, ReportsASingularRingOnEveryRank) {
  const mpi::split grid(all, {21, 3}, {.blocks = {all.size(), 1}});
  const std::vector<double> off(grid.own().extents[0], -1), main(off.size(), 2);
  const buffer<double> like(where, grid.own().extents);
  expect_refusal<singular_error>(
      [&] {
        mpi::banded_factor<double>(where, grid, {off, main, off}, like, {.periodic = true});
      },
      "singular");
}

TEST_P(Grid, CahnHilliardAgreesWithOneProcess) {
  dice random(33);
  for (const shape& whole : {shape(40, 29), shape(15, 14, 16), shape(14, 50), shape(16, 17, 14)}) {
    const cahn_hilliard::settings settings{whole,
                                           {20, 25, 18},
                                           random.one_in(2),
                                           5,
                                           2,
                                           5,
                                           {0.3, 0.7},
                                           random.one_in(2) ? std::optional(0.05) : std::nullopt};
    const auto values = tabulate(whole, [&](const indices&) { return 0.5 + 0.1 * random.real(); });
    const view<const double> start(values.data(), whole);
    cahn_hilliard::solver<double> alone(executor::cpu(1), settings, start);
    const mpi::split grid = random_split(random, whole);
    auto shared = mpi::cahn_hilliard_solver(where, grid, settings, grid.own().of(start));
    alone.advance_to(or_if_small(0.3, 0.003));
    shared.advance_to(or_if_small(0.3, 0.003));
    EXPECT_EQ(shared.state().steps, alone.state().steps);
    EXPECT_NEAR(shared.free_energy() / alone.free_energy(), 1, 1e-11);
    EXPECT_LT(largest_gap(to_vector(where, shared.concentration()),
                          to_vector({}, grid.own().of(alone.concentration()))),
              1e-11);
    expect_refusal(
        [&] { shared.advance_to(is_last() ? or_if_small(0.1, 0.001) : 1); },
        all.size() > 1 ? "ranks differ" : or_if_small<std::string>("after 0.3", "after 0.003"));
  }
}

TEST_P(Grid, BadInputOnOneRankThrowsOnAll) {
  const std::string culprit =
      all.size() > 1 ? "(on rank " + std::to_string(all.size() - 1) + ")" : "";
  const mpi::split grid(all, {21, 4}, {.blocks = {0, 1}});
  mpi::halo_plan halo(where, grid);
  buffer<double> u(where, halo.padded()), wrong(where, 3);
  fill(where, u, 0);
  expect_refusal([&] { halo.exchange(is_last() ? wrong : u); }, "field 0 has shape (3)");
  const auto fails = [&] {
    if (is_last()) throw std::range_error("the caller's own");
  };
  expect_refusal<error>([&] { halo.exchange(u, fails); }, culprit);
  expect_refusal<error>([&] { halo.apply(u, [&](const mpi::piece&) { fails(); }); },
                        "the caller's own");
  expect_refusal<error>([&] { all.together([&] { fails(), halo.exchange(u); }); },
                        "the caller's own");
  const auto keeps_it_on_one = [&] {
    try {
      halo.exchange(u, fails);
    } catch (const error&) {
      if (all.rank() == 0) throw;
    }
  };
  expect_refusal<error>([&] { all.together(keeps_it_on_one); }, culprit);
  const auto reaches_two = [&](const mpi::piece& part) {
    buffer<double> result(where, halo.padded());
    correlate(where, part(u), view<const double>(std::vector(5, 1.0).data(), {5, 1}), part(result),
              {part.boundary});
  };
  if (all.size() > 1) expect_refusal([&] { halo.apply(u, reaches_two); }, "the halo's width of 1");
  expect_refusal([&] { mpi::halo_plan(where, grid, {is_last() ? -1 : 1}); }, "width is -1");
  expect_refusal([&] { return mpi::split(all, 50).block_of(-1); }, "rank is -1");
  expect_refusal([&] { return mpi::split(all, 50).ranks_along(1); }, "axis is 1");
  expect_refusal([&] { mpi::split(all, 50, {.blocks = all.size() + 1}); }, "whose product is");
  expect_refusal([&] { mpi::split(all, 50, mpi::block{{2 * all.rank() + 1}, 2}); }, "begins at 1");

  const std::vector<double> off(grid.own().extents[0], 1), main(off.size(), 4), zero(off.size());
  mpi::banded_factor<double> factor(where, grid, {off, main, off}, halo.own()(u));
  expect_refusal([&] { factor.solve(halo.own()(u), is_last() ? wrong.view() : halo.own()(u)); },
                 "x has shape (3)");
  expect_refusal<singular_error>(
      [&] {
        factor.refactor({zero, is_last() ? zero : main, zero});
      },
      culprit);
  expect_refusal([&] { factor.solve(halo.own()(u), halo.own()(u)); }, "the last refactor failed");
  if (all.size() > 1)
    expect_refusal([&] { mpi::split(all, is_last() ? 8 : 9); }, "the ranks differ in the grid");
  EXPECT_NO_THROW(halo.exchange(u));
}

}  // namespace
}  // namespace gridwright::testing
