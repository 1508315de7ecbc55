// Closed forms for each of the solver's methods. tests/python compares it with an explicit solver.
#include "gridwright/phase_field.hpp"

#include <numbers>

#include "support.hpp"

namespace gridwright::testing {
namespace {

using phase_field::initial_state;
using phase_field::settings;
using phase_field::solver;
using std::numbers::pi;

GRIDWRIGHT_ON_EACH_DEVICE(PhaseField);

settings model_of(const shape& cells, const char* energy, const phase_field::field& only) {
  const phase_field::variables names({"c"});
  settings made{
      .cells = cells, .variables = names, .energy = names.parse(energy), .fields = {only}};
  for (int axis = 0; axis < cells.rank(); ++axis)
    made.length[axis] = static_cast<double>(cells[axis]);
  return made;
}

std::vector<double> rough_start(const shape& cells) {
  dice roll(5);
  return tabulate(cells, [&](const indices&) { return roll.real(0.3, 0.6); });
}

/// A cosine between walls keeps its shape. A full mask brings in the other method.
TEST_P(PhaseField, AWaveDecaysAtItsRate) {
  const shape cells(10, 24);
  const double wave = 4 * std::pow(std::sin(pi / 20), 2) + 4 * std::pow(std::sin(pi / 16), 2);
  const auto start = tabulate(cells, [](const indices& at) {
    return std::cos(pi * (static_cast<double>(at[0]) + 0.5) / 10) *
           std::cos(pi * (static_cast<double>(at[1]) + 0.5) / 8);
  });
  const std::vector<std::uint8_t> full(cells.size(), 1);
  for (const bool conserved : {false, true}) {
    const double rate = 3 * (1 + 2 * wave) * (conserved ? wave : 1);
    for (const bool masked : {false, true}) {
      settings given = model_of(cells, "c^2 / 2", {conserved, 2, 3});
      given.step = 0.005 / rate;
      initial_state<double> from{{{start.data(), cells}}};
      if (masked) from.mask = {full.data(), cells};
      solver<double> run(where, given, from);
      const double decay = or_if_small(1.0, 0.05);
      run.advance_to(decay / rate);
      const std::vector<double> found = to_vector(where, run.current(0));
      for (index_t i = 0; i < cells.size(); ++i)
        ASSERT_NEAR(found[i], start[i] * std::exp(-decay), 2e-5) << conserved << masked;
      EXPECT_NEAR(run.free_energy() / run.state().start_energy, std::exp(-2 * decay), 2e-5);
    }
  }
}

/// A GPU solves along long rows in a way of its own, in which warps share a row.
TEST_P(PhaseField, LongRowsAgreeWithLongColumns) {
  dice roll(3);
  for (const index_t length : {128, 200, 264, 1000, 4096}) {
    const shape wide(thinning() > 1   ? 7
                     : length == 128  ? 5001
                     : length == 4096 ? 301
                                      : 7,
                     length),
        tall(length, wide[0]);
    const std::vector<double> start = rough_start(wide);
    const auto turned =
        tabulate(tall, [&](const indices& at) { return start[at[1] * length + at[0]]; });
    const bool periodic = roll.between(0, 1) == 1;
    const auto solved = [&](const shape& cells, const std::vector<double>& from) {
      settings given = model_of(cells, "c^4", {.conserved = true, .kappa = 2});
      given.periodic = {periodic, periodic};
      given.step = 0.5;
      solver<double> run(where, given, {{{from.data(), cells}}});
      for (int i = 0; i < or_if_small(6, 2); ++i) run.step_towards(100);
      return to_vector(where, run.current(0));
    };
    const std::vector<double> found = solved(wide, start), expected = solved(tall, turned);
    for (index_t i = 0; i < wide.size(); ++i)
      ASSERT_NEAR(found[i], expected[i % length * wide[0] + i / length], 1e-12) << length;
  }
}

TEST_P(PhaseField, HeldWallsGiveAStraightLine) {
  settings given = model_of(shape(20), "0", {.kappa = 1});
  given.walls = {{.axis = 0, .values = {{"c", 1}}}, {.is_high = true, .values = {{"c", 3}}}};
  // The small form starts from the line, which must then stay.
  const auto start = tabulate<float>(shape(20), [](const indices& at) {
    return or_if_small(0.0, 1 + (static_cast<double>(at[0]) + 0.5) / 10);
  });
  solver<float> run(where, given, {{start}});
  run.advance_to(or_if_small(2000, 1));
  const std::vector<float> found = to_vector(where, run.current(0));
  for (int i = 0; i < 20; ++i) EXPECT_NEAR(found[i], 1 + (i + 0.5) / 10, 1e-4);
  EXPECT_NEAR(run.free_energy(), 0.1, 1e-5);
}

TEST_P(PhaseField, GoesOnFromItsStateWithTheSameBits) {
  const shape cells(6, 7, 9);
  const std::vector<double> start = rough_start(cells);
  for (const double temperature : {0.0, 1e-5}) {
    settings given = model_of(cells, "c * log(c) + (1 - c) * log(1 - c) + 3 * c * (1 - c)",
                              {.conserved = true, .kappa = 0.5});
    given.fields[0].mobility = given.variables.parse("c * (1 - c)");
    given.temperature = temperature;
    solver<double> first(where, given, {{{start.data(), cells}}});
    const double time = or_if_small(0.5, 5e-5);
    first.advance_to(time);
    solver<double> second(
        where, given,
        {.fields = {first.current(0)}, .previous = {first.previous(0)}, .state = first.state()});
    first.advance_to(4 * time);
    second.advance_to(4 * time);
    EXPECT_EQ(to_vector(where, first.current(0)), to_vector(where, second.current(0)));
    EXPECT_NEAR(first.means()[0], first.state().fields[0].start_mean, 1e-14);
  }
}

TEST_P(PhaseField, SamplesFormulasAtCellCentres) {
  settings given = model_of({4, 6}, "0", {});
  given.origin = {10, 20};
  buffer<double> part(where, shape(2, 3));
  phase_field::sample<double>(where, given, {given.variables.parse("x + 100 * y + t")},
                              {part.view()}, 0.5, {1, 2});
  EXPECT_THAT(to_vector(where, part), ::testing::ElementsAre(1173, 1174, 1175, 1273, 1274, 1275));
}

TEST_P(PhaseField, RefusesWhatCannotStart) {
  const std::vector<double> start{0.5, 0.5, -1, 0.5};
  const auto begin = [&](const settings& given, view<const std::uint8_t> mask = {}) {
    const solver<double> run(where, given, {{start}, mask});
  };
  expect_refusal([&] { begin(model_of(shape(4), "log(c)", {})); }, "not finite at the start");
  expect_refusal([&] { begin(model_of(shape(4), "c", {.mobility = -1})); }, "mobility of c");
  expect_refusal([&] { begin(model_of(shape(4), "c", {}), std::vector<std::uint8_t>(4)); },
                 "the mask is empty");
  expect_refusal([&] { begin(model_of(shape(5), "c", {})); }, "shape");
  expect_refusal([] { phase_field::variables({"x"}); }, "coordinate");
}

}  // namespace
}  // namespace gridwright::testing
