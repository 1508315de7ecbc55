#include "gridwright/algorithms.hpp"
#include "order_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Sort);

template <class T>
std::vector<index_t> order_of(const std::vector<T>& line) {
  return stable_order(line, [](T a, T b) { return precedes(a, b); });
}

TEST_P(Sort, EveryTypeMatchesTheStandardLibrary) {
  dice random(6);
  for_each_number_type([&]<class T>(T) {
    for (int trial = 0; trial < trials(8); ++trial) {
      const random_lines lines(random, 6000);
      SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << lines.axis.value_or(-1));
      const auto values = awkward_values<T>(random, lines.extents.size());
      test_array<T> input(where, lines.extents, values, &random);
      test_array<T> output(where, lines.extents, 7, &random);
      test_array<index_t> order(where, lines.extents, 7, &random);
      argsort(where, input.view(), order.view(), {lines.axis});
      EXPECT_TRUE(same_bits(order.read(), lines.map(values, order_of<T>)));
      const auto truth = lines.map(values, sorted<T>);
      sort(where, input.view(), output.view(), {lines.axis});
      EXPECT_TRUE(same_bits(output.read(), truth));
      EXPECT_TRUE(same_bits(input.read(), values));
      sort(where, input.view(), input.view(), {lines.axis});
      EXPECT_TRUE(same_bits(input.read(), truth));
    }
  });
}

template <class T>
void check_sorted_lines(const executor& where, const random_lines& lines, dice& random) {
  SCOPED_TRACE(::testing::Message()
               << lines.extents << " axis " << *lines.axis << ", " << sizeof(T) << " bytes");
  const auto values =
      make_data<T>(random.one_in(2) ? data::awkward : data::thousand, lines.extents.size(), random);
  test_array<T> input(where, lines.extents, values, &random);
  test_array<index_t> order(where, lines.extents, 7, &random);
  argsort(where, input.view(), order.view(), {lines.axis});
  EXPECT_TRUE(same_bits(order.read(), lines.map(values, order_of<T>)));
  sort(where, input.view(), input.view(), {lines.axis});
  EXPECT_TRUE(same_bits(input.read(), lines.map(values, sorted<T>)));
}

TEST_P(Sort, ManyLinesOfEveryLength) {
  dice random(8);
  const executor threaded = where.is_gpu() ? where : executor::cpu(3);
  sieve cases;
  for (const random_lines& lines : lines_of_every_method(random)) {
    if (cases.drops()) continue;
    check_sorted_lines<float>(threaded, lines, random);
    random.one_in(2) ? check_sorted_lines<double>(threaded, lines, random)
                     : check_sorted_lines<std::int16_t>(threaded, lines, random);
  }
}

template <class Half>
void check_half_sort(const executor& where, const random_lines& lines, dice& random) {
  const auto halves = awkward_halves<Half>(random, lines.extents.size());
  const auto values = converted<float>(halves);
  auto input = to_buffer(where, view(halves.data(), lines.extents));
  buffer<index_t> order(where, lines.extents);
  argsort(where, input, order, {lines.axis});
  EXPECT_TRUE(same_bits(to_vector(where, order), lines.map(values, order_of<float>)));
  sort(where, input, input, {lines.axis});
  EXPECT_TRUE(
      same_bits(to_vector(where, input), converted<Half>(lines.map(values, sorted<float>))));
}

TEST_P(Sort, HalfTypesSortAsFloats) {
  dice random(9);
  for (const random_lines& lines :
       std::vector<random_lines>{{{33, 200}, 0}, {{3, 20'000}, 1}, shape(50'000)}) {
    check_half_sort<float16>(where, lines, random);
    check_half_sort<bfloat16>(where, lines, random);
  }
}

template <class T>
void check_large_sort(const executor& where, dice& random) {
  const index_t count = or_if_small(400'003, 30'001);
  const auto values = awkward_values<T>(random, count);
  const auto order = order_of(values);
  const std::vector<int> narrow(order.begin(), order.end());
  const auto input = to_buffer(where, values);
  buffer<T> keys(where, count);
  buffer<int> positions(where, count);
  buffer<index_t> tags(where, count);
  const auto check = [&] {
    EXPECT_TRUE(same_bits(to_vector(where, keys), sorted(values)));
    EXPECT_TRUE(same_bits(to_vector(where, positions), narrow));
    fill(where, keys, 0);
    fill_sequence(where, positions);
  };
  sort(where, input, keys);
  argsort(where, input, positions);
  check();
  sort_by_key(where, input, keys, in_place(positions));
  check();
  fill_sequence(where, tags);
  copy(where, input, keys);
  sort_by_key(where, keys, keys, {in_place(positions), in_place(tags)});
  EXPECT_TRUE(same_bits(to_vector(where, tags), order));
  check();
}

TEST_P(Sort, LongLinesCarryTheirValues) {
  dice random(7);
  const executor threaded = where.is_gpu() ? where : executor::cpu(5);
  check_large_sort<float>(threaded, random);
  check_large_sort<std::int64_t>(threaded, random);
  check_large_sort<std::int8_t>(threaded, random);
}

TEST_P(Sort, PutsEveryNanLastAndKeepsZerosInOrder) {
  auto values = to_buffer(where, std::vector<float>{-NAN, 0.0, -0.0, -1, 0.0, NAN, -0.0, INFINITY});
  buffer<int> order(where, 8);
  argsort(where, values, order);
  EXPECT_EQ(to_vector(where, order), (std::vector{3, 1, 2, 4, 6, 7, 0, 5}));
  sort(where, values, values);
  EXPECT_TRUE(same_bits<float>(to_vector(where, values), {-1, 0, 0, 0, 0, INFINITY, NAN, NAN}));
}

TEST_P(Sort, RefusesBadOutputs) {
  buffer<float> keys(where, 10);
  buffer<int> order(where, 10), short_order(where, 9);
  expect_refusal([&] { argsort(where, keys, short_order); }, "indices has shape (9)");
  expect_refusal([&] { sort_by_key(where, keys, keys, in_place(keys)); }, "target 0 overlaps keys");
  expect_refusal(
      [&] {
        sort_by_key(where, keys, keys, {in_place(order), in_place(order)});
      },
      "overlaps");
  EXPECT_NO_THROW(sort(where, view<const int>(), view<int>()));
}

class SortGpu : public on_gpu {};

TEST_F(SortGpu, GoesPastTwoToTheThirtyTwo) {
  const index_t count = (index_t{1} << 32) + 2;
  if (where.available_memory() < 10 * count) GTEST_SKIP() << "too little memory";
  buffer<std::uint32_t> keys(where, count);
  // An odd step visits every 32-bit value once, and then 0 and itself again.
  fill_sequence(where, keys, 0, 1001);
  sort(where, keys, keys);
  EXPECT_EQ(to_vector(where, keys.view().slice(0, 0, 3)), (std::vector{0U, 0U, 1U}));
  EXPECT_EQ(to_vector(where, keys.view().slice(0, count - 2, count)), (std::vector{~1U, ~0U}));
}

}  // namespace
}  // namespace gridwright::testing
