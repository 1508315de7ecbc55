#include <numeric>

#include "gridwright/algorithms.hpp"
#include "many_axes.hpp"
#include "order_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Scan);

/// Small whole numbers, whose float sums are exact in any order.
template <class In, class Out>
void check_scan(const executor& where, dice& random, int longest) {
  const random_lines lines(random, longest);
  SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << lines.axis.value_or(-1));
  std::vector<In> values(lines.extents.size());
  for (In& each : values) each = static_cast<In>(random.between(std::is_signed_v<In> ? -3 : 0, 3));
  const bool inclusive = random.one_in(2);
  const auto truth = lines.map(values, [=](const auto& line) {
    std::vector<Out> sums;
    std::int64_t sum = 0;
    for (const In each : line) {
      const std::int64_t before = std::exchange(sum, sum + static_cast<std::int64_t>(each));
      sums.push_back(static_cast<Out>(inclusive ? sum : before));
    }
    return sums;
  });
  const auto scan = [&](auto from, auto to) {
    inclusive ? inclusive_scan(where, from, to, {lines.axis})
              : exclusive_scan(where, from, to, {lines.axis});
  };
  test_array<In> input(where, lines.extents, values, &random);
  test_array<Out> output(where, lines.extents, 7, &random);
  scan(input.view(), output.view());
  EXPECT_TRUE(same_bits(output.read(), truth));
  if constexpr (std::same_as<In, Out>) {
    scan(input.view(), input.view());
    EXPECT_TRUE(same_bits(input.read(), truth));
  }
}

TEST_P(Scan, EveryTypeMatchesAPlainLoop) {
  dice random(3);
  for_each_number_type([&]<class T>(T) {
    for (int trial = 0; trial < trials(8); ++trial) check_scan<T, T>(where, random, 90000);
  });
}

TEST_P(Scan, AddsInTheOutputsType) {
  dice random(4);
  for (int trial = 0; trial < 6; ++trial) {
    check_scan<std::int8_t, std::int64_t>(where, random, 5000);
    check_scan<std::int64_t, std::int16_t>(where, random, 5000);
    check_scan<std::int32_t, float>(where, random, 5000);
    check_scan<float, double>(where, random, 5000);
    check_scan<double, float>(where, random, 5000);
  }
  buffer<std::uint64_t> counts(where, 260);
  inclusive_scan(where, to_buffer(where, std::vector<std::uint8_t>(260, 1)), counts);
  EXPECT_EQ(to_vector(where, counts),
            tabulate<std::uint64_t>(260, [](const indices& at) { return at[0] + 1; }));
  auto reals = to_buffer(where, std::vector{0.5, 1.25, 2.5});
  exclusive_scan(where, reals, reals);
  EXPECT_EQ(to_vector(where, reals), (std::vector{0.0, 0.5, 1.75}));
  auto wide = to_buffer(where, std::vector<std::int64_t>{2147483647, 2, 3});
  exclusive_scan(where, wide, wide);
  EXPECT_EQ(to_vector(where, wide), (std::vector<std::int64_t>{0, 2147483647, 2147483649}));
}

template <class In, class Out>
void check_any_layout(const executor& where, dice& random, int most_cells) {
  const shape extents = random_extents(random, most_cells);
  std::optional<int> axis;
  if (!random.one_in(5)) axis = random.between(0, extents.rank() - 1);
  const bool inclusive = !random.one_in(3);
  const auto line_of = places_among(extents, axis ? ~(1U << *axis) : 0);
  std::vector<In> values;
  std::vector<Out> truth;
  std::vector<int> sums(extents.size());
  for (const index_t line : line_of) {
    const int value = random.between(std::is_unsigned_v<In> ? 0 : -3, 3);
    values.push_back(static_cast<In>(value));
    sums[line] += value;
    truth.push_back(static_cast<Out>(inclusive ? sums[line] : sums[line] - value));
  }
  const auto seed = static_cast<unsigned>(random.bits());
  permuted_array<In> input(where, extents, values, seed);
  permuted_array<Out> output(where, extents, {}, random.one_in(4) ? seed + 1 : seed);
  SCOPED_TRACE(input.description() + " to " + output.description() + ", axis " +
               ::testing::PrintToString(axis));
  inclusive ? inclusive_scan(where, input.view(), output.view(), {axis})
            : exclusive_scan(where, input.view(), output.view(), {axis});
  EXPECT_TRUE(same_bits(output.read(), truth));
}

TEST_P(Scan, AnyAxisOfAnyLayoutMatchesAPlainLoop) {
  dice random(6);
  for (int trial = 0; trial < trials(80) && !HasFailure(); ++trial) {
    const executor chosen = where.is_gpu() ? where : executor::cpu(trial % 5 + 1);
    const int cells = trial % 8 == 0 ? 600'000 : 30'000;
    check_any_layout<float, float>(chosen, random, cells);
    check_any_layout<double, double>(chosen, random, cells);
    check_any_layout<std::uint8_t, std::int64_t>(chosen, random, cells);
    check_any_layout<float16, float16>(chosen, random, cells);
    check_any_layout<bfloat16, bfloat16>(chosen, random, cells);
  }
}

template <class In>
void check_widening(const executor& where, dice& random, index_t columns) {
  const shape extents(301, columns);
  const auto values = tabulate<In>(extents, [&](const indices&) { return In(random.bits()); });
  std::vector<std::int64_t> truth(values.begin(), values.end());
  for (index_t i = columns; i < extents.size(); ++i) truth[i] += truth[i - columns];
  buffer<std::int64_t> sums(where, extents);
  inclusive_scan(where, to_buffer(where, view(values.data(), extents)), sums, {.axis = 0});
  EXPECT_EQ(to_vector(where, sums), truth) << sizeof(In) << " bytes, " << columns << " columns";
}

TEST_P(Scan, WidensIntegersOfTheirWholeRange) {
  dice random(8);
  for (const index_t columns : {1, 3, 23}) {
    check_widening<std::int8_t>(where, random, columns);
    check_widening<std::uint8_t>(where, random, columns);
    check_widening<std::int16_t>(where, random, columns);
    check_widening<std::uint16_t>(where, random, columns);
    check_widening<std::int32_t>(where, random, columns);
    check_widening<std::uint32_t>(where, random, columns);
  }
}

/// A line of one element gives that element back, through both conversions.
template <class Half>
void check_every_half(const executor& where) {
  std::vector<Half> values(1 << 16), truth;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i].bits = static_cast<std::uint16_t>(i);
    truth.push_back(Half(0.0F + values[i]));
  }
  auto array = to_buffer(where, view(values.data(), {values.size(), 1}));
  inclusive_scan(where, array, array, {.axis = 1});
  EXPECT_TRUE(same_bits(to_vector(where, array), truth));

  dice random(7);
  std::vector<float> reals(values.size());
  for (std::size_t i = 0; i < reals.size(); ++i) {
    // Few bits make many ties.
    reals[i] = std::ldexp(static_cast<float>(random.between(-8000, 8000)), random.between(-40, 6));
    truth[i] = Half(reals[i]);
  }
  inclusive_scan(where, to_buffer(where, view(reals.data(), array.shape())), array, {.axis = 1});
  EXPECT_TRUE(same_bits(to_vector(where, array), truth));
}

TEST_P(Scan, HalfTypesConvertAsTheirConstructorsDo) {
  check_every_half<float16>(where);
  check_every_half<bfloat16>(where);
}

TEST_P(Scan, LongColumnsRepeatBitForBit) {
  for (const shape& extents : {shape(200'001, 3), shape(3001, 300)}) {
    const auto values = dice(8).values<float>(extents.size());
    const auto input = to_buffer(where, view(values.data(), extents));
    buffer<float> sums(where, extents);
    inclusive_scan(where.is_gpu() ? where : executor::cpu(1), input, sums, {.axis = 0});
    const auto first = to_vector(where, sums);
    for (const int threads : {2, 3, 7}) {
      inclusive_scan(where.is_gpu() ? where : executor::cpu(threads), input, sums, {.axis = 0});
      EXPECT_TRUE(same_bits(to_vector(where, sums), first));
    }
  }
}

template <class In, class Out>
void check_packed_rows(const executor& where, dice& random, index_t rows, index_t length) {
  const index_t skipped = random.one_in(2) ? 0 : 1, size = rows * length;
  const bool inclusive = random.one_in(2);
  std::vector<In> values(skipped + size);
  std::vector<Out> truth(size);
  for (index_t i = 0, sum = 0; i < size; ++i) {
    const int value = random.between(std::is_unsigned_v<In> ? 0 : -3, 3);
    values[skipped + i] = static_cast<In>(value);
    sum = value + (i % length == 0 ? 0 : sum);
    truth[i] = static_cast<Out>(static_cast<int>(inclusive ? sum : sum - value));
  }
  const auto there = to_buffer(where, values);
  const view<const In> input(there.data() + skipped, {rows, length});
  buffer<Out> sums(where, input.shape());
  inclusive ? inclusive_scan(where, input, sums, {.axis = 1})
            : exclusive_scan(where, input, sums, {.axis = 1});
  EXPECT_TRUE(same_bits(to_vector(where, sums), truth)) << input.shape() << " from " << skipped;
}

TEST_P(Scan, PackedRowsOfAnyLengthAndAlignment) {
  dice random(9);
  for (const index_t length : {1, 2, 3, 7, 8, 9, 31, 129, 511, 2051}) {
    const index_t rows = length > 500 ? 1027 : random.between(1, 3000);
    check_packed_rows<float, float>(where, random, rows, length);
    check_packed_rows<double, double>(where, random, rows, length);
    check_packed_rows<std::uint8_t, std::int64_t>(where, random, rows, length);
    check_packed_rows<std::int16_t, std::int32_t>(where, random, rows, length);
    check_packed_rows<float16, float16>(where, random, rows, length);
    check_packed_rows<float, bfloat16>(where, random, rows, length);
  }
}

TEST_P(Scan, ManyLinesSideBySide) {
  buffer<float> ones(where, {50, 3000});
  fill(where, ones, 1);
  inclusive_scan(where, ones, ones, {.axis = 0});
  EXPECT_TRUE(same_bits(to_vector(where, ones),
                        tabulate<float>({50, 3000}, [](const indices& at) { return at[0] + 1; })));
}

template <class T>
void check_one_line(const executor& where, index_t count, index_t skipped) {
  std::vector<T> values(count + skipped), truth(count);
  for (index_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<T>(i % 7 % 3);
  auto there = to_buffer(where, values);
  const view<T> line = there.view().slice(0, skipped, skipped + count);
  buffer<T> sums(where, count);
  inclusive_scan(where, line, sums);
  std::inclusive_scan(values.begin() + skipped, values.end(), truth.begin());
  EXPECT_TRUE(same_bits(to_vector(where, sums), truth));
  exclusive_scan(where, line, line);
  std::exclusive_scan(values.begin() + skipped, values.end(), truth.begin(), T{0});
  EXPECT_TRUE(same_bits(to_vector(where, line), truth));
}

TEST_P(Scan, OneLongLineMatchesTheStandardLibraryInPlaceAndOffItsAlignment) {
  check_one_line<float>(where, 300'001, 0);
  check_one_line<int>(where, 1 << 20, 3);
  check_one_line<double>(where, 524'289, 1);
  check_one_line<std::int64_t>(where, where.is_gpu() ? 5'000'003 : 200'003, 0);
}

TEST_P(Scan, LargeFloatSumsRepeatAndStayAccurate) {
  const auto values = dice(5).values<float>(3'000'001);
  const auto input = to_buffer(where, values);
  buffer<float> sums(where, input.shape());
  inclusive_scan(where, input, sums);
  const auto first = to_vector(where, sums);
  for (const int threads : {1, 2, 3, 7}) {
    inclusive_scan(where.is_gpu() ? where : executor::cpu(threads), input, sums);
    EXPECT_TRUE(same_bits(to_vector(where, sums), first));
  }
  double sum = 0, gap = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    gap = std::max(gap, std::abs((sum += values[i]) - first[i]));
  // The sums wander to about 1000, where a float's last place is 6e-5.
  EXPECT_LT(gap, 0.01);
}

template <class T>
void check_long_scan(const executor& where) {
  const index_t count = (index_t{1} << 32) + 1;
  if (where.available_memory() < (count + (1 << 30)) * sizeof(T))
    GTEST_SKIP() << "too little memory";
  buffer<T> values(where, count);
  fill(where, values, 3);
  inclusive_scan(where, values, values);
  const auto last = to_vector(where, values.view().slice(0, count - 3, count));
  EXPECT_EQ(last, (std::vector{static_cast<T>(-3), T{0}, T{3}}));
}

TEST_P(Scan, GoesPastTwoToTheThirtyTwo) {
  check_long_scan<std::uint8_t>(where);
  if (where.is_gpu()) check_long_scan<std::uint32_t>(where);
}

TEST_P(Scan, RefusesBadOutputs) {
  buffer<float> values(where, 10);
  buffer<int> whole(where, 10);
  const auto early = values.view().slice(0, 0, 9), late = values.view().slice(0, 1, 10);
  expect_refusal([&] { inclusive_scan(where, values, whole); }, "output has type int32");
  expect_refusal([&] { exclusive_scan(where, early, late); }, "partly overlaps");
  expect_refusal([&] { exclusive_scan(where, values, late); }, "expected (10)");
  EXPECT_NO_THROW(inclusive_scan(where, view<const int>(), view<int>()));
}

}  // namespace
}  // namespace gridwright::testing
