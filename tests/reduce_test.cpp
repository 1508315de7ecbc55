#include "gridwright/algorithms.hpp"
#include "many_axes.hpp"
#include "order_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Reduce);

template <class T>
std::vector<index_t> extreme_position(const std::vector<T>& line, bool greatest) {
  index_t best = 0;
  for (index_t i = 0; i < std::ssize(line) && !std::isnan(line[best]); ++i) {
    if (std::isnan(line[i]) || (greatest ? line[i] > line[best] : line[i] < line[best])) best = i;
  }
  return {best};
}

TEST_P(Reduce, EveryTypeMatchesAPlainLoop) {
  dice random(1);
  for_each_number_type([&]<class T>(T) {
    for (int trial = 0; trial < trials(12); ++trial) {
      const random_lines lines(random, 9000);
      SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << lines.axis.value_or(-1));
      const auto values = awkward_values<T>(random, lines.extents.size());
      test_array<T> input(where, lines.extents, values, &random);
      test_array<T> least(where, lines.results(1), 7, &random), most(where, lines.results(1));
      test_array<index_t> least_at(where, lines.results(1)), most_at(where, lines.results(1));
      extremes(where, input.view(), {least.view(), most.view(), least_at.view(), most_at.view()},
               {lines.axis});
      for (const bool greatest : {false, true}) {
        const auto position = [=](const auto& line) { return extreme_position(line, greatest); };
        const auto value = [=](const auto& line) {
          return std::vector{as_returned(line[position(line)[0]])};
        };
        EXPECT_TRUE(same_bits((greatest ? most_at : least_at).read(), lines.map(values, position)));
        EXPECT_TRUE(same_bits((greatest ? most : least).read(), lines.map(values, value)));
      }
      const T sought = trial % 3 == 0 ? T{} : values[random.between(0, values.size() - 1)];
      count(where, input.view(), sought, least_at.view(), {.axis = lines.axis});
      EXPECT_TRUE(same_bits(least_at.read(), lines.map(values, [=](const auto& line) {
        return std::vector<index_t>{std::ranges::count(line, sought)};
      })));
    }
  });
}

/// Any bits, or a few values with many ties. NaNs are rare, so that most lines have none.
template <class T>
std::vector<T> values_with_ties(dice& random, index_t count) {
  std::vector<T> pool(random.one_in(2) ? 4 : 5000), values(count);
  for (T& each : pool) {
    const std::uint64_t bits = random.bits();
    std::memcpy(static_cast<void*>(&each), &bits, sizeof(T));
    if (std::isnan(static_cast<double>(each))) each = static_cast<T>(1);
  }
  for (T& each : values) each = pool[random.bits() % pool.size()];
  if constexpr (!std::integral<T>) {
    if (random.one_in(4)) std::ranges::fill(values, static_cast<T>(-0.0));
    for (const double special : {0.0, -0.0, HUGE_VAL, -HUGE_VAL, std::nan(""), -std::nan("")}) {
      if (random.one_in(3)) values[random.bits() % count] = static_cast<T>(special);
    }
  }
  return values;
}

template <class T>
void check_any_axes(const executor& where, dice& random, int most_cells) {
  const shape extents = random_extents(random, most_cells);
  const unsigned mask = random.between(1, (1 << extents.rank()) - 1);
  std::vector<int> listed;
  shape kept = extents;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    if ((mask >> axis & 1) == 0) continue;
    listed.push_back(axis);
    kept = kept.with(axis, 1);
  }
  const auto values = values_with_ties<T>(random, extents.size());
  const T sought = values[random.bits() % values.size()];
  const auto line_of = places_among(extents, ~mask), place_of = places_among(extents, mask);
  std::vector<T> least(kept.size()), most(kept.size());
  std::vector<index_t> least_at(kept.size()), most_at(kept.size()), counts(kept.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const index_t line = line_of[i];
    const T value = values[i];
    const bool is_nan = std::isnan(static_cast<double>(value));
    counts[line] += value == sought ? 1 : 0;
    if (place_of[i] > 0 && std::isnan(static_cast<double>(least[line]))) continue;
    const bool replaces = place_of[i] == 0 || is_nan;
    const T returned = is_nan       ? static_cast<T>(std::nan(""))
                       : value == 0 ? static_cast<T>(0)
                                    : value;
    if (replaces || value < least[line]) least[line] = returned, least_at[line] = place_of[i];
    if (replaces || value > most[line]) most[line] = returned, most_at[line] = place_of[i];
  }

  const auto seed = static_cast<unsigned>(random.bits());
  permuted_array<T> input(where, extents, values, seed);
  SCOPED_TRACE(input.description() + ", axes " + ::testing::PrintToString(listed));
  permuted_array<T> low(where, kept, {}, seed), high(where, kept, {}, seed + 1);
  permuted_array<index_t> low_at(where, kept, {}, seed + 2), high_at(where, kept, {}, seed);
  const axis_list axes(listed);
  extremes(where, input.view(), {.minimum = low.view()}, {.axes = axes});
  extremes(where, input.view(), {.maximum = high.view()}, {.axes = axes});
  EXPECT_TRUE(same_bits(low.read(), least));
  EXPECT_TRUE(same_bits(high.read(), most));
  extremes(where, input.view(), {.argmin = low_at.view()}, {.axes = axes});
  extremes(where, input.view(), {.maximum = low.view(), .argmax = high_at.view()}, {.axes = axes});
  EXPECT_TRUE(same_bits(low.read(), most));
  EXPECT_TRUE(same_bits(low_at.read(), least_at));
  EXPECT_TRUE(same_bits(high_at.read(), most_at));
  count(where, input.view(), sought, low_at.view(), {.axes = axes});
  EXPECT_TRUE(same_bits(low_at.read(), counts));
}

TEST_P(Reduce, AnyAxesOfAnyLayoutMatchAPlainLoop) {
  dice random(6);
  const auto check = [&]<class... T>(T...) {
    for (int trial = 0; trial < trials(80) && !HasFailure(); ++trial) {
      const executor chosen = where.is_gpu() ? where : executor::cpu(trial % 5 + 1);
      (check_any_axes<T>(chosen, random, trial % 16 == 0 ? 600'000 : 30'000), ...);
    }
  };
  check(std::uint8_t{}, std::int16_t{}, float16{}, bfloat16{}, float{}, double{}, std::uint64_t{});
}

TEST_P(Reduce, TakesSixteenAxesThatDoNotMerge) {
  const shape extents(std::vector<index_t>(max_axes, 2));
  long_strides fortran{};
  for (int axis = 0; axis < max_axes; ++axis) fortran[axis] = index_t{1} << axis;
  buffer<int> memory(where, extents.size());
  const view<int> array(memory.data(), extents, fortran);
  fill_sequence(where, array);
  fill_at(where, array, to_buffer(where, std::vector{12345}), 1 << 20);
  EXPECT_EQ(argmax(where, array), 12345);
  buffer<int> most(where, shape(std::vector<index_t>(8, 2)));
  extremes(where, array, {.maximum = most}, {.axes = {0, 2, 4, 6, 8, 10, 12, 14}});
  // Each even axis is a bit of 0xaaaa in the position.
  EXPECT_EQ(to_vector(where, most)[0], 0xaaaa);
  EXPECT_EQ(to_vector(where, most)[255], 0xffff);
}

TEST_P(Reduce, HalfTypesAreFilledAndCounted) {
  buffer<float16> values(where, 4000);
  fill_sequence(where, values, -1000, 1);
  // Beyond 2048 only even numbers exist, and a tie goes to a multiple of 4.
  EXPECT_EQ(count(where, values, 2052), 3);
  EXPECT_EQ(count(where, values, 0, {.tolerance = 2.5}), 5);
  fill(where, values, 0.1);
  EXPECT_EQ(maximum(where, values).bits, 0x2e66);
}

TEST_P(Reduce, ReturnsValuesAndFirstPositions) {
  const auto values = to_buffer(where, std::vector<short>{3, -8, 9, 9, -8, 0});
  const auto found = extremes(where, values);
  EXPECT_EQ(std::tuple(found.minimum, found.maximum, found.argmin, found.argmax),
            std::tuple(-8, 9, 1, 2));
  EXPECT_EQ(std::tuple(minimum({}, values), maximum({}, values), argmin({}, values),
                       argmax({}, values), count({}, values, 9)),
            std::tuple(-8, 9, 1, 2, 2));
  EXPECT_EQ(minimum(where, to_buffer(where, std::vector<float>(10, INFINITY))), INFINITY);
}

TEST_P(Reduce, ManyLinesAndLongOnesAreSplit) {
  for (const shape& extents : {shape(3, 700001), shape(700001, 3), shape(1500, 1400)}) {
    const auto values = tabulate<int>(extents, [](const indices& at) { return at[0] + 2 * at[1]; });
    const auto input = to_buffer(where, view(values.data(), extents));
    EXPECT_EQ(argmax(where, input), extents.size() - 1);
    for (const int axis : {0, 1}) {
      buffer<index_t> at(where, extents[1 - axis]);
      extremes(where, input, {.argmax = at}, {.axis = axis});
      EXPECT_TRUE(same_bits(to_vector(where, at), std::vector(at.size(), extents[axis] - 1)));
    }
  }
}

TEST_P(Reduce, CountsWithinATolerance) {
  dice random(2);
  const auto values = random.values<float>(5000);
  const auto input = to_buffer(where, values);
  for (const double tolerance : {0.0, 1e-3, 0.25, 5.0, double{std::abs(values[7] - values[3])}}) {
    EXPECT_EQ(count(where, input, values[3], {.tolerance = tolerance}),
              std::ranges::count_if(values,
                                    [&](float x) { return std::abs(x - values[3]) <= tolerance; }));
  }
  const auto edges = to_buffer(where, std::vector<std::int8_t>{-128, -127, 0, 126, 127});
  EXPECT_EQ(count(where, edges, -128, {.tolerance = 1.9}), 2);
  EXPECT_EQ(count(where, edges, 127, {.tolerance = 254}), 4);
  EXPECT_EQ(count(where, edges, 127, {.tolerance = INFINITY}), 5);
  const auto odd = to_buffer(where, std::vector<double>{NAN, INFINITY, -0.0, 0.0, 1e308});
  EXPECT_EQ(count(where, odd, NAN, {.tolerance = 1}), 0);
  EXPECT_EQ(count(where, odd, INFINITY, {.tolerance = 1}), 1);
  EXPECT_EQ(count(where, odd, -0.0), 2);
  EXPECT_EQ(count(where, view<const int>(), 0), 0);
}

TEST_P(Reduce, CountsPastTwoToTheThirtyTwo) {
  std::vector<std::uint8_t> row(1 << 16, 1);
  row[5] = 0;
  const auto held = to_buffer(where, row);
  EXPECT_EQ(count(where, repeated(held, 65540), 1), index_t{65535} * 65540);
}

TEST_P(Reduce, RefusesWhatHasNoAnswer) {
  buffer<float> values(where, {4, 5});
  buffer<index_t> positions(where, 5);
  expect_refusal([&] { minimum(where, view<const float>()); }, "minimum: input has shape (0)");
  expect_refusal([&] { count(where, values, 1, {.tolerance = -1}); }, "tolerance is -1");
  expect_refusal([&] { count(where, positions, 2.5); },
                 "value is 2.5, expected one that the array's int64 holds");
  expect_refusal([&] { count(where, view<const std::uint8_t>(), 256); }, "value is 256");
  expect_refusal([&] { count(where, values, 1, {.axis = 0}); }, "an axis is given");
  expect_refusal([&] { extremes(where, values, {.argmin = positions}, {.axis = 1}); },
                 "argmin has shape (5), expected (4)");
  expect_refusal([&] { extremes(where, values, {.argmin = positions}, {.axis = 2}); }, "axis is 2");
  expect_refusal([&] { count(where, values, 1, positions, {.axis = 0, .axes = {0}}); },
                 "both axis and axes");
  expect_refusal([&] { count(where, values, 1, positions, {.axes = {0, -2}}); }, "twice");
  EXPECT_NO_THROW(extremes(where, values, {.argmin = positions}, axis_options{0}));
}

class ReduceGpu : public on_gpu {};

TEST_F(ReduceGpu, RefusesAFunctionThatNvccDidNotCompile) {
  const auto values = to_buffer(where, std::vector{1, 2});
  expect_refusal([&] { count_if(where, values, [](int x) { return x > 1; }); }, "with nvcc");
}

static_assert(std::is_convertible_v<int, optional_axis>);
static_assert(!std::is_convertible_v<bool, optional_axis> &&
                  !std::is_convertible_v<double, optional_axis>,
              "another option, given by position, would pass for an axis");

TEST_P(Reduce, FillsRefuseWhatAnElementCannotHold) {
  buffer<std::uint8_t> bytes(where, 3);
  fill_sequence(where, bytes, 1, -1);
  expect_refusal([&] { fill(where, bytes, 2.5); }, "fill: value is 2.5");
  expect_refusal([&] { fill_at(where, bytes, to_buffer(where, std::vector{0}), 256); },
                 "value is 256");
  expect_refusal([&] { fill_sequence(where, bytes, -1); }, "start is -1");
  expect_refusal([&] { fill_sequence(where, bytes, 0, -0.5); }, "step is -0.5");
  EXPECT_EQ(to_vector(where, bytes), (std::vector<std::uint8_t>{1, 0, 255}));
}

}  // namespace
}  // namespace gridwright::testing
