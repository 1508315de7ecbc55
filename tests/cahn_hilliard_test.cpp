#include "gridwright/cahn_hilliard.hpp"

#include <numbers>
#include <numeric>

#include "support.hpp"

namespace gridwright::testing {
namespace {

using cahn_hilliard::settings;
using cahn_hilliard::solver;
using std::numbers::pi;

GRIDWRIGHT_ON_EACH_DEVICE(CahnHilliard);

settings material(const shape& cells, double spacing, bool periodic, std::optional<double> step) {
  settings made{cells, {}, periodic, 5, 2, 5, {0.3, 0.7}, step};
  for (int axis = 0; axis < cells.rank(); ++axis)
    made.length[axis] = spacing * static_cast<double>(cells[axis]);
  return made;
}

template <class T = double>
std::vector<T> pfhub_start() {
  return tabulate<T>({200, 200}, [](const indices& at) {
    const double y = static_cast<double>(at[0]) + 0.5;
    const double x = static_cast<double>(at[1]) + 0.5;
    return 0.5 + 0.01 * (std::cos(0.105 * x) * std::cos(0.11 * y) +
                         std::pow(std::cos(0.13 * x) * std::cos(0.087 * y), 2) +
                         std::cos(0.025 * x - 0.15 * y) * std::cos(0.07 * x - 0.02 * y));
  });
}

std::vector<double> noisy_start(const shape& cells) {
  dice roll(21);
  return tabulate(cells, [&](const indices&) { return roll.real(0.4, 0.6); });
}

template <class T>
solver<T> started(const executor& where, const settings& given, const std::vector<T>& start) {
  return {where, given, {start.data(), given.cells}};
}

std::vector<double> field_at(const executor& where, const settings& given,
                             const std::vector<double>& start, double time) {
  auto run = started(where, given, start);
  run.advance_to(time);
  return to_vector(where, run.concentration());
}

double mean(const std::vector<double>& field) {
  return static_cast<double>(std::accumulate(field.begin(), field.end(), 0.0L) / field.size());
}

// This grid integrated by ETDRK4 in Fourier space, converged in time to 0.001.
constexpr double pfhub_times[] = {0, 1, 5, 10, 20, 50, 100, 200, 500, 1000};
constexpr double pfhub_energies[2][10] = {
    {319.043, 318.838, 317.028, 304.278, 208.629, 166.435, 129.611, 110.610, 90.847, 73.817},
    {319.157, 318.859, 316.418, 298.108, 212.276, 167.013, 136.726, 117.823, 98.208, 84.933}};

// The small forms end here, where the energy has hardly changed.
constexpr double short_time = 0.01;

template <class T>
void expect_pfhub(const executor& where, std::optional<double> step, double tolerance) {
  const auto start = pfhub_start<T>();
  for (const bool periodic : {false, true}) {
    auto run = started(where, material({200, 200}, 1, periodic, step), start);
    for (int i = 0; i < or_if_small(10, 2); ++i) {
      const double time = or_if_small(pfhub_times[i], i * short_time);
      run.advance_to(time);
      EXPECT_EQ(run.state().time, time);
      EXPECT_NEAR(run.free_energy() / pfhub_energies[periodic ? 1 : 0][or_if_small(i, 0)], 1,
                  tolerance)
          << "t = " << time << (periodic ? ", periodic" : "");
    }
    if constexpr (std::is_same_v<T, double>) {
      EXPECT_NEAR(mean(to_vector(where, run.concentration())), mean(start), 1e-11);
    }
  }
}

TEST_P(CahnHilliard, LongPfhubAtAFixedStep) { expect_pfhub<double>(where, 0.02, 5e-4); }
TEST_P(CahnHilliard, LongPfhubWithAutomaticSteps) { expect_pfhub<double>(where, {}, 5e-3); }
TEST_P(CahnHilliard, LongPfhubInFloat) { expect_pfhub<float>(where, {}, 5e-3); }

TEST_P(CahnHilliard, LongPfhubToAMillionNeverGainsEnergy) {
  const auto start = pfhub_start();
  auto run = started(where, material({200, 200}, 1, false, {}), start);
  using energies = std::vector<std::pair<double, double>>;
  for (const auto& [time, energy] :
       or_if_small<energies>({{1e4, 39.56}, {2e4, 30.33}, {1e5, 18.43}, {1e6, 9.475}},
                             {{short_time, pfhub_energies[0][0]}})) {
    while (run.state().time < time) {
      const double before = run.free_energy();
      run.step_towards(time);
      ASSERT_LE(run.free_energy(), before * (1 + 1e-14));
    }
    EXPECT_NEAR(run.free_energy() / energy, 1, 0.01) << time;
  }
  EXPECT_NEAR(mean(to_vector(where, run.concentration())), mean(start), 1e-11);
}

/// Waves that suit both boundaries, of a size at which the equation is far from linear.
std::vector<double> smooth_start(const settings& given) {
  return tabulate(given.cells, [&](const indices& at) {
    double product = 0.12;
    double sum = 0.5;
    for (int axis = 0; axis < given.cells.rank(); ++axis) {
      const double angle = (given.periodic ? 2 : 1) * pi * (static_cast<double>(at[axis]) + 0.5) /
                           static_cast<double>(given.cells[axis]);
      product *= std::cos(angle);
      sum += 0.02 * (axis + 1) * std::cos(angle);
    }
    return sum + product;
  });
}

TEST_P(CahnHilliard, IsSecondOrderInTime) {
  if (thinning() > 1) GTEST_SKIP() << "the order shows only after hundreds of steps";
  for (const shape& cells : {shape(16, 20), shape(12, 14, 16)}) {
    for (const bool periodic : {false, true}) {
      const auto at_step = [&](double step) {
        const settings given = material(cells, 1, periodic, step);
        return field_at(where, given, smooth_start(given), 2);
      };
      const auto middle = at_step(0.002);
      EXPECT_NEAR(
          std::log2(largest_gap(at_step(0.004), middle) / largest_gap(middle, at_step(0.001))), 2,
          0.1)
          << cells;
    }
  }
}

TEST_P(CahnHilliard, IsSecondOrderInSpace) {
  sieve cases;
  for (const int rank : {2, 3}) {
    for (const bool periodic : {false, true}) {
      if (cases.drops()) continue;
      const auto energy_on = [&](int n) {
        const settings given =
            material(shape(std::vector<index_t>(rank, n)), 24.0 / n, periodic, 0.005);
        auto run = started(where, given, smooth_start(given));
        run.advance_to(or_if_small(0.5, 0.002));
        return run.free_energy();
      };
      const double middle = energy_on(24);
      EXPECT_NEAR(std::log2((energy_on(12) - middle) / (middle - energy_on(48))), 2, 0.1) << rank;
    }
  }
}

// A small wave grows as exp(M k^2 (barrier (b - a)^2 - kappa k^2) t), with the grid's own k^2.
TEST_P(CahnHilliard, GrowsAWaveAtTheLinearRateOnAnyGrid) {
  for (const shape& cells :
       {shape(5, 5), shape(7, 13), shape(5, 1201), shape(701, 6), shape(5, 11, 7)}) {
    for (const bool periodic : {false, true}) {
      settings given = material(cells, 4, periodic, 0.005);
      given.length[0] *= 1.5;
      double k2 = 0;
      const auto angle = [&](int axis) {
        const index_t waves = cells[axis] / 5;
        return (periodic ? 2 : 1) * pi * static_cast<double>(waves) /
               static_cast<double>(cells[axis]);
      };
      for (int axis = 0; axis < cells.rank(); ++axis) {
        k2 += std::pow(
            2 * std::sin(angle(axis) / 2) * static_cast<double>(cells[axis]) / given.length[axis],
            2);
      }
      const auto wave = [&](double size) {
        return tabulate(cells, [&](const indices& at) {
          double value = size;
          for (int axis = 0; axis < cells.rank(); ++axis)
            value *= std::cos(angle(axis) * (static_cast<double>(at[axis]) + 0.5));
          return 0.5 + value;
        });
      };
      const double time = or_if_small(2.0, 0.002);
      const double grown = 1e-5 * std::exp(5 * k2 * (0.8 - 2 * k2) * time);
      EXPECT_LT(largest_gap(field_at(where, given, wave(1e-5), time), wave(grown)), 1e-4 * grown)
          << cells;
    }
  }
}

TEST_P(CahnHilliard, ANoisyStartOnAFineGridAgreesWithMuchSmallerSteps) {
  sieve cases;
  for (const shape& cells : {shape(48, 48), shape(16, 16, 16)}) {
    for (const double spacing : {0.5, 0.25}) {
      if (cases.drops()) continue;
      const auto energy_with = [&](std::optional<double> step) {
        auto run = started(where, material(cells, spacing, true, step), noisy_start(cells));
        run.advance_to(or_if_small(1.0, 1e-4));
        return run.free_energy();
      };
      // A small form ends while the noise still fades quickly.
      const double fine = energy_with(5e-4), tolerance = or_if_small(1e-3, 1e-2);
      EXPECT_NEAR(energy_with(0.05) / fine, 1, tolerance) << cells << spacing;
      EXPECT_NEAR(energy_with({}) / fine, 1, tolerance) << cells << spacing;
    }
  }
}

// Too weak an implicit term shows in 3D on fine grids, at small steps.
TEST_P(CahnHilliard, LongRunsStayStableOnFine3dGrids) {
  const shape cells(32, 32, 32);
  sieve cases;
  for (const double spacing : {0.5, 0.25}) {
    for (const double step : {3e-5, 5e-4, 5e-3, 0.5}) {
      if (cases.drops()) continue;
      auto run = started(where, material(cells, spacing, step < 1e-3, step), noisy_start(cells));
      for (int leg = 1; leg <= or_if_small(6, 1); ++leg) {
        const double before = run.free_energy();
        run.advance_to(or_if_small(leg * 200 * step, 1e-5));
        // At a long step the finest diagonal waves are barely damped, and ring at 1e-4 of F.
        ASSERT_LE(run.free_energy(), before * (1 + (step < 0.1 ? 1e-12 : 1e-4)))
            << "h = " << spacing << ", step " << step;
      }
    }
  }
}

TEST_P(CahnHilliard, GoesOnFromItsStateWithTheSameBits) {
  const shape cells(37, 290);
  for (const std::optional<double> step : {std::optional<double>(), {0.05}}) {
    const settings given = material(cells, 1, false, step);
    auto whole = started(where, given, noisy_start(cells));
    for (int i = 0; i < or_if_small(45, 5); ++i) whole.step_towards(10);
    solver<double> resumed(where.is_cpu() ? executor::cpu(3) : where, given, whole.concentration(),
                           whole.previous(), whole.state());
    const double end = or_if_small(10.0, 2 * whole.state().time);
    whole.advance_to(end);
    resumed.advance_to(end);
    EXPECT_EQ(to_vector(where, resumed.concentration()), to_vector(where, whole.concentration()));
    EXPECT_EQ(resumed.free_energy(), whole.free_energy());
  }
}

// A solver that starts afresh for each step works none out ahead.
TEST_P(CahnHilliard, StepsThatAreWorkedOutAheadHaveTheSameBits) {
  const shape cells(24, 40);
  for (const std::optional<double> step : {std::optional<double>(), {0.05}}) {
    const settings given = material(cells, or_if_small(1, 4), true, step);
    auto whole = started(where, given, noisy_start(cells));
    whole.advance_to(or_if_small(step ? 1 : 3000.0, 0.6));
    std::optional<solver<double>> single(std::in_place, where, given, whole.concentration(),
                                         whole.previous(), whole.state());
    for (int i = 0; i < or_if_small(400, 8); ++i) {
      whole.step_towards(1e9);
      single->step_towards(1e9);
      single = solver<double>(where, given, single->concentration(), single->previous(),
                              single->state());
    }
    EXPECT_EQ(single->state().time, whole.state().time);
    EXPECT_EQ(single->free_energy(), whole.free_energy());
    EXPECT_EQ(to_vector(where, single->concentration()), to_vector(where, whole.concentration()));
  }
}

/// Three long steps from noise, on the grid as it is given or on its transpose.
template <class T>
std::vector<double> after_long_steps(const executor& where, settings given, bool transposes) {
  const shape cells = given.cells;
  const auto place = [&](index_t k) {
    return transposes ? k % cells[1] * cells[0] + k / cells[1] : k;
  };
  const std::vector<double> noise = noisy_start(cells);
  std::vector<T> start(noise.size());
  for (index_t k = 0; k < cells.size(); ++k) start[place(k)] = static_cast<T>(noise[k]);
  if (transposes) given.cells = {cells[1], cells[0]}, std::swap(given.length[0], given.length[1]);
  const auto at_rest = started(where, given, start);
  cahn_hilliard::progress state = at_rest.state();
  state.next_step = *given.step;
  solver<T> run(where, given, at_rest.concentration(), at_rest.previous(), state);
  for (int i = 0; i < 3; ++i) run.step_towards(1e9);
  const std::vector<T> field = to_vector(where, run.concentration());
  return tabulate(shape(cells.size()),
                  [&](const indices& at) { return double{field[place(at[0])]}; });
}

// These grids suit the fused step of one device or both. On the CPU, their transposes take a plain
// residual and two banded solves.
TEST_P(CahnHilliard, FusedStepsAgreeWithPlainOnes) {
  const shape grids[] = {{5, 8},    {9, 16},   {513, 64}, {33, 256}, {6, 272},  {7, 1000},
                         {5, 4096}, {5, 4104}, {6, 8192}, {610, 67}, {4200, 80}};
  sieve cases;
  for (const shape& cells : grids) {
    for (const bool periodic : {false, true}) {
      if (cases.drops()) continue;
      SCOPED_TRACE(::testing::Message()
                   << cells[0] << " by " << cells[1] << (periodic ? ", periodic" : ""));
      settings given = material(cells, 1, periodic, 0.2);
      const auto plain = [&] { return after_long_steps<double>(executor::cpu(), given, true); };
      EXPECT_LT(largest_gap(after_long_steps<float>(where, given, false), plain()), 2e-5);
      // A solve then reaches over many cells.
      for (const int axis : {0, 1}) {
        given = material(cells, 1, periodic, 0.2);
        given.length[axis] /= 20;
        EXPECT_LT(largest_gap(after_long_steps<double>(where, given, false), plain()), 1e-9);
      }
    }
  }
}

// The last grids are too fine for fused steps, and those before them just allow it.
template <class T>
void expect_noise_to_fade(const executor& where, std::initializer_list<double> spacings) {
  for (const double spacing : spacings) {
    for (const int axis : {1, 0}) {
      settings given = material(axis == 0 ? shape(512, 64) : shape(8, 2048), 1, axis == 0, 1.0);
      given.length[axis] *= spacing;
      given.length[1 - axis] *= spacing < 0.1 ? 0.1 : 1;
      const std::vector<double> noise = noisy_start(given.cells);
      // About 0.25 a uniform field is stable.
      std::vector<T> start(noise.size());
      std::ranges::transform(noise, start.begin(),
                             [](double c) { return static_cast<T>(0.2 + c / 10); });
      auto run = started(where, given, start);
      run.advance_to(60);
      const std::vector<T> field = to_vector(where, run.concentration());
      double roughness = 0;
      const index_t step = axis == 0 ? given.cells[1] : 1;
      for (index_t k = 2 * step; k < (axis == 0 ? given.cells.size() : given.cells[1]); ++k)
        roughness = std::max<double>(
            roughness, std::abs(field[k] - 2 * field[k - step] + field[k - 2 * step]));
      EXPECT_LT(roughness, 1e-5) << "spacing " << spacing << " along axis " << axis;
    }
  }
}

TEST_P(CahnHilliard, RoundingErrorsDieOutOnFineGrids) {
  if (thinning() > 1) GTEST_SKIP() << "noise takes hundreds of steps to fade";
  expect_noise_to_fade<float>(where, {0.34, 0.2});
  expect_noise_to_fade<double>(where, {0.0118, 0.002});
}

TEST(CahnHilliardOnCpu, FusedStepsHaveTheSameBitsOnAnyThreads) {
  const settings given = material({610, 67}, 0.5, false, 0.2);
  EXPECT_EQ(after_long_steps<double>(executor::cpu(1), given, false),
            after_long_steps<double>(executor::cpu(3), given, false));
}

TEST_P(CahnHilliard, RestsInAWellAndLandsOnCloseTimes) {
  for (const std::optional<double> step : {std::optional<double>(), {1.0}}) {
    auto run = started(where, material({8, 9}, 1, false, step), std::vector<double>(72, 0.3));
    const double middle = or_if_small(50.0, 1e-4);
    for (const double time : {1e-9, middle, middle + 1e-9, 40 * middle}) run.advance_to(time);
    EXPECT_LT(largest_gap(to_vector(where, run.concentration()), std::vector<double>(72, 0.3)),
              1e-12);
    EXPECT_LT(run.state().steps, 2500);
  }
}

TEST_P(CahnHilliard, SaysWhenItBlowsUp) {
  const shape cells(32, 32);
  auto start = noisy_start(cells);
  for (double& each : start) each = 0.5 + 200 * (each - 0.5);
  auto run = started(where, material(cells, 1, true, 10.0), start);
  expect_refusal<cahn_hilliard::unstable_error>([&] { run.advance_to(1000); }, "try a step below");
  auto careful = started(where, material(cells, 1, true, {}), start);
  careful.advance_to(or_if_small(1.0, 1e-6));
  EXPECT_LT(careful.free_energy(), careful.state().start_energy);
}

TEST_P(CahnHilliard, StopsWhenTooLongAStepRaisesTheEnergy) {
  auto run = started(where, material({200, 200}, 1, false, 40.0), pfhub_start());
  expect_refusal<cahn_hilliard::unstable_error>([&] { run.advance_to(500); }, "free energy rose");
}

TEST_P(CahnHilliard, KeepsItsMassOnAVeryFineGrid) {
  settings given = material({5, 2000}, 1, false, 1.0);
  given.length[1] = 4;
  const auto start = noisy_start(given.cells);
  EXPECT_NEAR(mean(field_at(where, given, start, or_if_small(400.0, 1e-13))), mean(start), 1e-11);
  expect_refusal([&] { started(where, given, std::vector<float>(10000, 0.5)); }, "use double");
}

TEST_P(CahnHilliard, RefusesBadSettings) {
  std::vector<double> start(25, 0.5);
  settings given = material({5, 5}, 1, true, {});
  expect_refusal([&] { started(where, material({4, 6}, 1, true, {}), start); }, "at least 5 cells");
  expect_refusal([&] { solver<double>(where, given, start); }, "has shape (25), expected (5, 5)");
  expect_refusal([&] { started(where, given, start).advance_to(-1); }, "expected one after 0");
  start[3] = NAN;
  expect_refusal([&] { started(where, given, start); }, "expected a finite one");
  given.kappa = 0;
  expect_refusal([&] { started(where, given, start); }, "kappa is 0");
}

}  // namespace
}  // namespace gridwright::testing
