#include "gridwright/labels.hpp"

#include <pmmintrin.h>

#include <map>

#include "exact_truth.hpp"
#include "order_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Labels);

template <class Label>
label_totals<Label> plain_totals(const std::vector<Label>& labels,
                                 const std::vector<std::vector<double>>& columns,
                                 std::optional<index_t> background = 0) {
  std::map<Label, std::vector<index_t>> cells;
  for (index_t i = 0; i < std::ssize(labels); ++i) {
    if (static_cast<index_t>(labels[i]) != background) cells[labels[i]].push_back(i);
  }
  label_totals<Label> totals{std::ssize(columns)};
  for (const auto& [label, own] : cells) {
    totals.labels.push_back(label);
    totals.counts.push_back(std::ssize(own));
    for (const auto& column : columns) {
      exact_truth sum;
      for (const index_t i : own) sum.add(column[i]);
      totals.sums.push_back(sum.rounded());
    }
  }
  return totals;
}

template <class Label>
void expect_same(const label_totals<Label>& found, const label_totals<Label>& truth) {
  EXPECT_TRUE(same_bits(found.labels, truth.labels));
  EXPECT_TRUE(same_bits(found.counts, truth.counts));
  EXPECT_TRUE(same_bits(found.sums, truth.sums));
}

/// Values of one of several kinds, from the usual to the worst for a window.
std::vector<double> hard_values(dice& random, index_t count, int kind) {
  if (kind % 7 == 6) return awkward_values<double>(random, count);
  const int ranges[][2] = {{0, 0}, {-30, 30}, {-1074, -1010}, {990, 1012}, {-1074, 1010}, {0, 0}};
  const auto [least, most] = ranges[kind % 7];
  std::vector<double> values(count);
  for (index_t i = 0; i < count; ++i) {
    const int drift = kind % 7 == 5 ? static_cast<int>(i / 3 % 200) - 100 : 0;
    values[i] = std::ldexp(random.real(), random.between(least, most) + drift);
    if (i > 0 && random.one_in(3)) values[i] = -values[i - 1];
  }
  return values;
}

/// Runs of random length, whose labels are drawn from a few.
template <class Label>
std::vector<Label> random_labels(dice& random, index_t count, int distinct, int longest_run) {
  const auto pool = awkward_values<Label>(random, distinct);
  std::vector<Label> labels;
  while (std::ssize(labels) < count) {
    labels.insert(labels.end(), random.between(1, longest_run),
                  pool[random.between(0, distinct - 1)]);
  }
  labels.resize(count);
  return labels;
}

TEST_P(Labels, EveryTypeGivesTheExactSumRoundedOnce) {
  dice random(23);
  int trial = 0;
  for_each_number_type([&]<class Label>(Label) {
    if constexpr (std::integral<Label>) {
      for (const int columns : {0, 1, 2, 3, 6, 11}) {
        const shape extents = random_lines(random, 700).extents;
        SCOPED_TRACE(::testing::Message() << extents << ", " << columns << " columns");
        const auto labels = random_labels<Label>(random, extents.size(), 1 << random.between(0, 9),
                                                 1 << random.between(0, 7));
        const auto background = random.one_in(3)
                                    ? std::nullopt
                                    : std::optional<index_t>(random.one_in(2) ? 0 : labels[0]);
        test_array<Label> held(where, extents, labels, &random);
        std::vector<std::vector<double>> values;
        std::vector<test_array<double>> arrays;
        label_fields fields;
        for (int column = 0; column < columns; ++column) {
          values.push_back(hard_values(random, extents.size(), trial++));
          fields.add(arrays.emplace_back(where, extents, values.back(), &random).view());
        }
        expect_same(sum_by_label(where, held.view(), fields, {background}),
                    plain_totals(labels, values, background));
        EXPECT_TRUE(same_bits(held.read(), labels));
      }
    }
  });
}

TEST_P(Labels, OneFieldOverOneLargeBodyAndManySmallOnes) {
  dice random(11);
  for (int trial = 0; trial < trials(28) && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    // The longest gives each of a GPU's warps several batches of cells.
    const index_t count = trial == 0 && where.is_gpu() ? 5'000'001 : random.between(1, 30'000);
    const int distinct = trial % 4 == 1 ? 3 : 2000, longest_run = trial % 4 == 2 ? 1 : 40;
    std::vector<int> labels;
    while (std::ssize(labels) < count) {
      const int label = random.one_in(2)                     ? 0
                        : trial % 4 != 3 && random.one_in(2) ? 7
                                                             : random.between(-1, distinct);
      labels.resize(std::min<index_t>(std::ssize(labels) + random.between(1, longest_run), count),
                    label);
    }
    std::vector<double> values = hard_values(random, count, trial);
    const auto there = to_buffer(where, labels);
    expect_same(sum_by_label(where, there, to_buffer(where, values)),
                plain_totals(labels, {values}));
    std::vector<float> narrow(count);
    for (index_t i = 0; i < count; ++i)
      values[i] = narrow[i] =
          std::ldexp(static_cast<float>(random.real()), static_cast<int>(i / 700 % 40));
    expect_same(sum_by_label(where, there, to_buffer(where, narrow), {.background = std::nullopt}),
                plain_totals(labels, {values}, std::nullopt));
  }
}

TEST_P(Labels, LabelsWithoutGapsComeInOrderFromAnyStart) {
  dice random(12);
  for (const int least : {1, -3000, 0, INT_MAX - 5999, INT_MIN}) {
    SCOPED_TRACE(least);
    std::vector<int> labels(18'000);
    for (int i = 0; i < 18'000; ++i) labels[i] = least + i * 7 % 6000;
    const std::vector<double> values = random.values<double>(std::ssize(labels));
    const auto there = to_buffer(where, labels);
    const auto field = to_buffer(where, values);
    expect_same(sum_by_label(where, there, field), plain_totals(labels, {values}));
    expect_same(sum_by_label(where, there, field, {.background = std::nullopt}),
                plain_totals(labels, {values}, std::nullopt));
  }
}

TEST_P(Labels, FieldsMayHaveAnyType) {
  dice random(24);
  const auto labels = random_labels<short>(random, 5000, 12, 40);
  const auto held = to_buffer(where, labels);
  for_each_number_type([&]<class T>(T) {
    auto values = awkward_values<T>(random, 5000);
    if constexpr (std::integral<T> && sizeof(T) == 8) {
      for (T& each : values) each /= 1 << 14;
    }
    test_array<T> field(where, 5000, values, &random);
    const auto found = sum_by_label(where, held, {field.view()});
    expect_same(found, plain_totals<short>(labels, {{values.begin(), values.end()}}));
    for (index_t row = 0; row < found.rows(); ++row) {
      std::int64_t sum = 0;
      if constexpr (std::integral<T>) {
        for (int i = 0; i < 5000; ++i) sum += labels[i] == found.labels[row] ? values[i] : 0;
      }
      EXPECT_EQ(found.integer_sum(row, 0), sum);
    }
  });
}

TEST_P(Labels, RoundsAsFsumDoes) {
  const auto total = [&](const std::vector<double>& values) {
    const auto ones = to_buffer(where, std::vector<int>(values.size(), 1));
    return sum_by_label(where, ones, {to_buffer(where, values)}).sums;
  };
  const double most = std::numeric_limits<double>::max();
  const std::pair<std::vector<double>, double> cases[] = {
      {std::vector(250000, 0.1), 25000},
      {{1e16, 99, -5e15, -5e15}, 99},
      {{1, 0x1p-53}, 1},
      {{1, 0x1p-53, 0x1p-1074}, 1 + 0x1p-52},
      {{-1 - 0x1p-52, -0x1p-53}, -1 - 0x1p-51},
      {{1, -0x1p-54, -0x1p-900}, 1 - 0x1p-53},
      {{0x1p-1022, -0x1p-1074}, 0x1p-1022 - 0x1p-1074},
      {{most, most, -most}, most},
      {{most, 0x1p970}, INFINITY},
      {{-most, -0x1p970, 0x1p-1074}, -most},
      {{-INFINITY, most, most}, -INFINITY},
      {{INFINITY, -INFINITY}, NAN},
      {{1, -NAN}, NAN},
      {{-0.0}, 0}};
  for (const auto& [values, sum] : cases) EXPECT_TRUE(same_bits(total(values), {sum})) << values[0];
}

TEST(LabelsOnHost, TheCallersFloatingPointModeHasNoSay) {
  const std::vector labels(3, 1);
  const std::vector values{1e-310, 1e-310, 3e-310};
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON | _MM_ROUND_UP);
  const auto found = sum_by_label({}, labels, values);
  _mm_setcsr(mode);
  expect_same(found, plain_totals<int>(labels, {values}));
}

TEST_P(Labels, IntegerSumsAreExactOrRefused) {
  auto labels = to_buffer(where, std::vector{-4, -4, -4, 9, 9});
  const auto sums_of = [&]<class T>(const std::vector<T>& values) {
    return sum_by_label(where, labels, {to_buffer(where, values)}, {.clear_labels = true})
        .integer_sums;
  };
  expect_refusal<overflow_error>(
      [&] {
        sums_of(std::vector<std::int64_t>{INT64_MIN, -1, 0, 0, 0});
      },
      "column 0 for label -4 does not fit");
  expect_refusal<overflow_error>(
      [&] {
        sums_of(std::vector<std::uint64_t>{0, 0, 0, INT64_MAX, 1});
      },
      "label 9");
  EXPECT_EQ(sums_of(std::vector<std::int64_t>{INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN + 1, -1}),
            (std::vector{INT64_MAX - 1, INT64_MIN}));
  EXPECT_EQ(to_vector(where, labels), std::vector(5, 0));
}

TEST_P(Labels, ASubViewLeavesTheHaloOut) {
  const std::vector<std::uint8_t> cells{7, 7, 7, 7, 7, 7, 22, 98, 255, 7, 7, 7, 7, 7, 7};
  auto labels = to_buffer(where, view(cells.data(), {3, 5}));
  const auto x = to_buffer(where, view(std::vector<float>{1, 2, 3}.data(), {1, 3}));
  const auto z = to_buffer(where, view(std::vector<float>{4, 5, 6}.data(), {1, 3}));
  const auto found = sum_by_label({}, labels.view().slice(0, 1, 2).slice(1, 1, 4),
                                  {vector_view<const float>{.x = x, .z = z}, x}, {3, true});
  expect_same<std::uint8_t>(found, {3, {22, 98, 255}, {1, 1, 1}, {1, 4, 1, 2, 5, 2, 3, 6, 3}});
  EXPECT_EQ(to_vector(where, labels),
            (std::vector<std::uint8_t>{7, 7, 7, 7, 7, 7, 3, 3, 3, 7, 7, 7, 7, 7, 7}));
  EXPECT_EQ(sum_by_label(where, view<const int>(), {view<const float>()}).rows(), 0);
}

TEST_P(Labels, LargeArraysWithManyLabelsOrFew) {
  dice random(25);
  const shape grid(41, 70, 99);
  const std::vector columns{hard_values(random, grid.size(), 0),
                            hard_values(random, grid.size(), 5)};
  const auto first = to_buffer(where, view(columns[0].data(), grid));
  const auto second = to_buffer(where, view(columns[1].data(), grid));
  for (const auto& [distinct, run] : {std::pair(1, 1), {3, 1}, {50, 9000}, {50000, 2}}) {
    auto labels = random_labels<std::int64_t>(random, grid.size(), distinct, run);
    for (auto& each : labels) each |= 1;
    const auto truth = plain_totals(labels, columns);
    for (const int threads : {1, 5}) {
      expect_same(sum_by_label(where.is_gpu() ? where : executor::cpu(threads),
                               to_buffer(where, view(labels.data(), grid)), {first, second}),
                  truth);
    }
  }
}

TEST_P(Labels, CellsGoPastTwoToTheThirtyTwo) {
  const auto labels = to_buffer(where, std::vector<std::uint8_t>(1 << 16, 1));
  const auto values = to_buffer(where, std::vector(1 << 16, -1 + 0x1p-53));
  const index_t times = where.is_gpu() ? 1 << 17 : 1 << 13;
  const auto found = sum_by_label(where, repeated(labels, times), {repeated(values, times)});
  expect_same<std::uint8_t>(
      found, {1, {1}, {times << 16}, {(-1 + 0x1p-53) * static_cast<double>(times << 16)}});
}

TEST_P(Labels, APlanKeepsItsRowsAndReportsTooMany) {
  dice random(26);
  const auto values = hard_values(random, 3000, 1);
  const auto field = to_buffer(where, values);
  buffer<int> labels(where, 3000);
  sum_by_label_plan<int> plan(where, labels, {field}, 20, {.clear_labels = true});
  for (const int distinct : {20, 21, 3, 3000, 0, 20}) {
    const auto cells = tabulate<int>(
        3000, [&](const indices& at) { return distinct == 0 ? 0 : -1 - at[0] / 7 % distinct; });
    copy(where, cells, labels);
    plan.run(labels, {field});
    if (distinct > 20) {
      expect_refusal<overflow_error>([&] { plan.check(); },
                                     "more labels than most_labels, which is 20");
      EXPECT_NO_THROW(plan.check());
      EXPECT_EQ(to_vector(where, plan.rows())[0], 0);
      EXPECT_EQ(to_vector(where, labels), cells);
      continue;
    }
    const auto truth = plain_totals(cells, {values});
    const index_t rows = to_vector(where, plan.rows())[0];
    expect_same<int>({1, to_vector(where, plan.labels().slice(0, 0, rows)),
                      to_vector(where, plan.counts().slice(0, 0, rows)),
                      to_vector(where, plan.sums().slice(0, 0, rows))},
                     truth);
    expect_same(plan.totals(), truth);
    EXPECT_EQ(to_vector(where, labels), std::vector(3000, 0));
  }
  expect_refusal([&] { plan.run(labels, {field, field}); }, "there are 2 columns, expected 1");
}

TEST_P(Labels, APlanTakesAnyShape) {
  dice random(28);
  sum_by_label_plan<int> plan(where, {}, {view<const double>()}, 20);
  for (const index_t size : {50, 70'000, 1, 3000}) {
    const auto cells = random_labels<int>(random, size, 15, 30);
    const auto values = hard_values(random, size, 4);
    const auto labels = to_buffer(where, cells);
    const auto field = to_buffer(where, values);
    plan.run(labels, {field});
    expect_same(plan.totals(), plain_totals(cells, {values}));
  }
}

TEST_P(Labels, PartsMergeToTheSameBits) {
  dice random(27);
  const auto labels = random_labels<int>(random, 6000, 60, 30);
  const std::vector columns{hard_values(random, 6000, 4), hard_values(random, 6000, 6),
                            hard_values(random, 6000, 0)};
  const auto held = to_buffer(where, labels);
  const auto a = to_buffer(where, columns[0]), b = to_buffer(where, columns[1]),
             c = to_buffer(where, columns[2]);
  label_partials<int> all;
  for (const auto& range : {std::pair(4000, 6000), {0, 1}, {1, 1}, {1, 4000}}) {
    const auto part = [&](const auto& array) {
      return array.view().slice(0, range.first, range.second);
    };
    const auto own = partial_sums_by_label(where, part(held), {part(a), part(b), part(c)});
    all.merge(label_partials<int>(own.words()));
  }
  all.merge(partial_sums_by_label(where, view<const int>(), vector_view<const double>{}));
  expect_same(all.totals(), plain_totals(labels, columns));

  expect_refusal([&] { all.merge(partial_sums_by_label(where, held, {a})); },
                 "1 columns, expected 3");
  expect_refusal([&] { return label_partials<unsigned>(all.words()); },
                 "another type, expected uint32");
  auto words = all.words();
  words.back() = -1;
  expect_refusal([&] { return label_partials<int>(words); }, "is damaged");
  words.pop_back();
  expect_refusal([&] { return label_partials<int>(words); }, "ends within a row");
}

TEST_P(Labels, RefusesBadArguments) {
  buffer<std::uint8_t> labels(where, 4);
  const buffer<float> longer(where, 5);
  expect_refusal([&] { sum_by_label(where, labels, {longer}); },
                 "column 0 has shape (5), expected (4)");
  expect_refusal([&] { sum_by_label(where, labels, {}, {-1}); }, "background is -1");
  expect_refusal(
      [&] {
        sum_by_label(where, std::as_const(labels), {}, {0, true});
      },
      "labels is const");
  expect_refusal([&] { sum_by_label(where, labels, {labels}, {0, true}); }, "overlaps column 0");
  expect_refusal([&] { sum_by_label_plan<std::uint8_t>(where, labels, {}, -1); },
                 "most_labels is -1");
}

}  // namespace
}  // namespace gridwright::testing
