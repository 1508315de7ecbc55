#include "gridwright/select.hpp"

#include "algorithms/sample.hpp"
#include "gridwright/algorithms.hpp"
#include "order_truth.hpp"
#include "select/find.hpp"
#include "select/tuning.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Select);

std::vector<index_t> random_ranks(dice& random, index_t count, index_t length) {
  std::vector<index_t> ranks(count);
  for (index_t& rank : ranks) rank = random.between(0, length - 1);
  return ranks;
}

template <class T>
std::vector<T> at_ranks(const std::vector<T>& in_order, const std::vector<index_t>& ranks) {
  std::vector<T> values;
  values.reserve(ranks.size());
  for (const index_t rank : ranks) values.push_back(in_order[rank]);
  return values;
}

template <class T>
std::vector<T> selected(const context& where, const executor& on, view<const T> input,
                        const std::vector<index_t>& ranks) {
  buffer<T> values(on, ranks.size());
  select(where, input, ranks, values);
  return to_vector(on, values);
}

template <class T>
magnitude_t<T> magnitude_of(T value) {
  const auto same = static_cast<magnitude_t<T>>(value);
  return value < T{} ? static_cast<magnitude_t<T>>(magnitude_t<T>{} - same) : same;
}

template <class T>
std::vector<index_t> top_positions(const std::vector<T>& line, index_t k,
                                   const topk_options& options) {
  auto order = stable_order(line, [&](T a, T b) {
    if (options.largest) std::swap(a, b);
    return options.magnitude ? precedes(magnitude_of(a), magnitude_of(b)) : precedes(a, b);
  });
  order.resize(k);
  return order;
}

TEST_P(Select, EveryTypeMatchesASortAlongAnyAxis) {
  dice random(13);
  sieve cases;
  for_each_number_type([&]<class T>(T) {
    for (const index_t count : {1, 1, 2, 3, 17, 300}) {
      if (cases.drops()) continue;
      const random_lines lines(random, 7000);
      SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << lines.axis.value_or(-1));
      const auto values = awkward_values<T>(random, lines.extents.size());
      const auto ranks = random_ranks(random, count, lines.length);
      const auto pick = [&](const auto& line) { return at_ranks(sorted(line), ranks); };
      test_array<T> input(where, lines.extents, values, &random);
      test_array<T> found(where, lines.results(count), 7, &random);
      select(where, input.view(), ranks, found.view(), {lines.axis});
      EXPECT_TRUE(same_bits(found.read(), lines.map(values, pick)));

      std::vector<magnitude_t<T>> sizes(values.size());
      std::ranges::transform(values, sizes.begin(), magnitude_of<T>);
      test_array<magnitude_t<T>> found_sizes(where, lines.results(count));
      select_magnitude(where, input.view(), ranks, found_sizes.view(), {lines.axis});
      EXPECT_TRUE(same_bits(found_sizes.read(), lines.map(sizes, pick)));

      const index_t k = random.one_in(4) ? lines.length : std::min(count, lines.length);
      const topk_options options{lines.axis, random.one_in(2), random.one_in(2)};
      test_array<T> top(where, lines.results(k), 7, &random);
      test_array<index_t> top_at(where, lines.results(k), 7, &random);
      topk(where, input.view(), k, top.view(), top_at.view(), options);
      const auto positions = [&](const auto& line) { return top_positions(line, k, options); };
      EXPECT_TRUE(same_bits(top_at.read(), lines.map(values, positions)));
      EXPECT_TRUE(same_bits(top.read(), lines.map(values, [&](const auto& line) {
        auto picked = at_ranks(line, positions(line));
        for (T& each : picked) each = as_returned(each);
        return picked;
      })));
      EXPECT_TRUE(same_bits(input.read(), values));
    }
  });
}

/// NumPy's linear rule, at fractions and on values for which it is exact or the same in any order.
template <class T>
std::vector<double> quantiles_of(const std::vector<T>& line, const std::vector<double>& fractions,
                                 bool skip_nan) {
  std::vector<T> numbers = sorted(line);
  std::erase_if(numbers, [](T each) { return std::isnan(each); });
  std::vector<double> values;
  values.reserve(fractions.size());
  for (const double fraction : fractions) {
    if (numbers.empty() || (numbers.size() < line.size() && !skip_nan)) {
      values.push_back(NAN);
      continue;
    }
    const double position = fraction * static_cast<double>(numbers.size() - 1);
    const double low = numbers[static_cast<index_t>(position)],
                 high = numbers[static_cast<index_t>(std::ceil(position))];
    const double weight = position - std::floor(position);
    values.push_back(as_returned(weight == 0 ? low : low * (1 - weight) + high * weight));
  }
  return values;
}

template <class T>
void check_top(const executor& where, const random_lines& lines, const std::vector<T>& values,
               view<const T> input, dice& random) {
  const index_t k =
      random.between(1, std::min<index_t>(lines.length, random.one_in(3) ? 6000 : 20));
  const topk_options options{lines.axis, random.one_in(2), random.one_in(4)};
  test_array<T> top(where, lines.results(k), 7, &random);
  test_array<int> top_at(where, lines.results(k), 7, &random);
  topk(where, input, k, top.view(), top_at.view(), options);
  const auto positions =
      lines.map(values, [&](const auto& line) { return top_positions(line, k, options); });
  EXPECT_TRUE(same_bits(converted<index_t>(top_at.read()), positions)) << "k " << k;
  const auto found = top.read();
  std::vector<T> truth(found.size());
  for (index_t i = 0; i < std::ssize(truth); ++i) {
    const index_t outer = i / (k * lines.inner);
    truth[i] =
        as_returned(values[(outer * lines.length + positions[i]) * lines.inner + i % lines.inner]);
  }
  EXPECT_TRUE(same_bits(found, truth)) << "k " << k;
}

template <class T>
void check_lines(const executor& where, const random_lines& lines, dice& random) {
  const auto kind = static_cast<data>(random.between(0, static_cast<int>(data::periodic)));
  SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << *lines.axis << ", " << sizeof(T)
                                    << " bytes, kind " << static_cast<int>(kind));
  auto values = make_data<T>(kind, lines.extents.size(), random);
  const int nan_every =
      std::floating_point<T> && random.one_in(2) ? random.between(2, 2 * lines.length + 1) : 0;
  for (T& each : values) {
    if (nan_every > 0 && random.one_in(nan_every)) each = std::numeric_limits<T>::quiet_NaN();
  }
  test_array<T> input(where, lines.extents, values, &random);
  std::vector<double> fractions(random.one_in(2) ? 1
                                                 : random.between(2, random.one_in(2) ? 3 : 20));
  for (double& each : fractions) each = random.between(0, 16) / 16.0;
  const bool skip_nan = random.one_in(2);
  test_array<double> found(where, lines.results(std::ssize(fractions)), 7, &random);
  quantile(where, input.view(), fractions, found.view(),
           {.axis = lines.axis, .skip_nan = skip_nan});
  EXPECT_TRUE(same_bits(found.read(), lines.map(values, [&](const auto& line) {
    return quantiles_of(line, fractions, skip_nan);
  })));
  check_top<T>(where, lines, values, input.view(), random);
}

TEST_P(Select, ManyLinesOfEveryLength) {
  dice random(20);
  const executor threaded = where.is_gpu() ? where : executor::cpu(3);
  sieve cases;
  for (const random_lines& lines : lines_of_every_method(random)) {
    if (cases.drops()) continue;
    check_lines<float>(threaded, lines, random);
    random.one_in(2) ? check_lines<double>(threaded, lines, random)
                     : check_lines<std::int16_t>(threaded, lines, random);
  }
}

/// Three values make many ties, and the type's ends have the first and the last key.
template <class T>
void check_top_few(const executor& where, dice& random, index_t length, index_t k) {
  constexpr index_t count = 37;
  const std::array choices{std::numeric_limits<T>::min(), T{1}, std::numeric_limits<T>::max()};
  const auto values =
      tabulate<T>({count, length}, [&](const indices&) { return choices[random.between(0, 2)]; });
  const topk_options options{1, random.one_in(2)};
  std::vector<index_t> truth;
  for (auto line = values.begin(); line != values.end(); line += length) {
    std::ranges::copy(top_positions(std::vector(line, line + length), k, options),
                      std::back_inserter(truth));
  }
  buffer<T> top(where, {count, k});
  buffer<index_t> at(where, {count, k});
  topk(where, to_buffer(where, view(values.data(), {count, length})), k, top, at, options);
  EXPECT_EQ(to_vector(where, at), truth) << k << " of " << length;
  EXPECT_EQ(to_vector(where, top), tabulate<T>({count, k}, [&](const indices& place) {
              return values[place[0] * length + truth[place[0] * k + place[1]]];
            }));
}

TEST_P(Select, TheTopFewOfShortLinesBreakTiesByPosition) {
  dice random(21);
  for (index_t k = 1; k <= 9; ++k) {
    for (const index_t length : {k, k + 1, index_t{40}}) {
      check_top_few<std::int32_t>(where, random, length, k);
      check_top_few<std::uint64_t>(where, random, length, k);
    }
  }
}

template <class Half>
void check_halves(const executor& where, const random_lines& lines, dice& random) {
  SCOPED_TRACE(::testing::Message() << lines.extents << " axis " << lines.axis.value_or(-1));
  const auto halves = awkward_halves<Half>(random, lines.extents.size());
  const auto values = converted<float>(halves);
  const auto input = to_buffer(where, view(halves.data(), lines.extents));
  const bool skip_nan = random.one_in(2);
  const auto truth =
      lines.map(values, [&](const auto& line) { return quantiles_of(line, {0.5}, skip_nan); });
  buffer<double> exact(where, lines.results(1));
  buffer<Half> rounded(where, lines.results(1));
  median(where, input, exact, {lines.axis, skip_nan});
  median(where, input, rounded, {lines.axis, skip_nan});
  EXPECT_TRUE(same_bits(to_vector(where, exact), truth));
  auto nearest = converted<float>(converted<Half>(truth));
  for (float& each : nearest) each = as_returned(each);
  EXPECT_TRUE(same_bits(to_vector(where, rounded), converted<Half>(nearest)));

  const index_t k = std::min<index_t>(lines.length, 5);
  const topk_options options{lines.axis, random.one_in(2), random.one_in(2)};
  buffer<Half> top(where, lines.results(k));
  buffer<index_t> top_at(where, lines.results(k));
  topk(where, input, k, top, top_at, options);
  const auto positions = [&](const auto& line) { return top_positions(line, k, options); };
  EXPECT_TRUE(same_bits(to_vector(where, top_at), lines.map(values, positions)));
  EXPECT_TRUE(
      same_bits(to_vector(where, top), converted<Half>(lines.map(values, [&](const auto& line) {
                  auto picked = at_ranks(line, positions(line));
                  for (float& each : picked) each = as_returned(each);
                  return picked;
                }))));
}

TEST_P(Select, HalfTypesAreRankedAsFloatsAndRoundedOnce) {
  dice random(21);
  for (const random_lines& lines : std::vector<random_lines>{
           {{900, 2}, 1}, {{33, 200}, 0}, {{9, 700}, 1}, {{5000, 40}, 0}, shape(300'000)}) {
    check_halves<float16>(where, lines, random);
    check_halves<bfloat16>(where, lines, random);
  }
}

TEST_P(Select, TakesManyAxesInAnyOrder) {
  dice random(22);
  const shape extents{3, 4, 5, 2, 7};
  const auto values = random.values<float>(extents.size());
  const auto packed = to_buffer(where, view(values.data(), extents));
  buffer<float> memory(where, extents.size());
  const view<float> turned(memory.data(), extents, long_strides{5, 210, 1, 105, 15});
  copy(where, packed, turned);
  for (int axis = 0; axis < extents.rank(); ++axis) {
    const random_lines lines(extents, axis);
    buffer<double> found(where, lines.results(1));
    median(where, turned, found, {.axis = axis});
    EXPECT_TRUE(same_bits(to_vector(where, found), lines.map(values, [](const auto& line) {
      return quantiles_of(line, {0.5}, false);
    })));
    buffer<float> in_order(where, extents);
    sort(where, turned, in_order, {axis});
    EXPECT_TRUE(same_bits(to_vector(where, in_order), lines.map(values, sorted<float>)));
  }
  EXPECT_EQ(select(where, turned, 17), sorted(values)[17]);
}

/// The shortest line for which the device uses a bracket, and a little more.
index_t bracketed_length(const executor& where) {
  return (where.is_gpu() ? 1 << 22 : 1 << 19) + 77;
}

TEST_P(Select, LargeLinesOfEveryTypeAndDistribution) {
  dice random(14);
  const index_t n = bracketed_length(where);
  sieve cases, lists;
  for_each_number_type([&]<class T>(T) {
    for (int kind = 0; kind <= static_cast<int>(data::awkward); ++kind) {
      if (cases.drops()) continue;
      SCOPED_TRACE(::testing::Message() << sizeof(T) << " bytes, kind " << kind);
      const auto values = make_data<T>(static_cast<data>(kind), n, random);
      const auto input = to_buffer(where, values);
      const auto truth = sorted(values);
      const index_t near = random.between(0, n - 1000);
      for (const auto& ranks : {std::vector<index_t>{0},
                                {n / 2},
                                {n - 1},
                                {near + 999, near, near},
                                random_ranks(random, 2 << kind, n)}) {
        if (lists.drops()) continue;
        EXPECT_TRUE(same_bits(selected<T>(where, where, input, ranks), at_ranks(truth, ranks)));
      }
    }
  });
}

/// Records the phases of each call.
class observed : public workspace {
 public:
  explicit observed(const executor& where) : workspace(where) {
    detail::call_context::observe(*this, [this](const char* phase) { phases.emplace_back(phase); });
  }

  std::vector<std::string> phases;
};

template <class T>
void check_every_path(const executor& where) {
  dice random(15);
  const index_t n = bracketed_length(where), samples = detail::selection::bracket_samples(n);
  const auto check = [&](const char* phase, const std::vector<index_t>& ranks, auto in_sample) {
    auto values = random.values<T>(n);
    for (index_t i = 0; i < samples; ++i) {
      T& sampled = values[detail::algorithms::sample_position(i, samples, n, 0)];
      sampled = static_cast<T>(in_sample(sampled));
    }
    observed space(where);
    EXPECT_TRUE(same_bits(selected<T>(space, where, to_buffer(where, values), ranks),
                          at_ranks(sorted(values), ranks)));
    EXPECT_THAT(space.phases, ::testing::Contains(phase));
    EXPECT_TRUE(ranks.size() > 1 || space.bytes() <= n * sizeof(T) / 20) << space.bytes();
  };
  check("missed pass", {n / 2}, [](T x) { return x + 5; });
  check("overflowed pass", {n / 2}, [](T x) { return x < 0 ? x - 5 : x + 5; });
  if (thinning() > 1) return;
  check("pass", {n / 2}, [](T x) { return x; });
  check("missed pass", {n / 3, n / 3 + 1}, [](T x) { return x - 5; });
  check("missed pass", {n / 4}, [](T) { return 0; });
  check("overflowed pass", {n / 2, n / 2 + 9, n / 2 - 9}, [](T x) { return 20 * x; });
  check("sort", random_ranks(random, 257, n), [](T x) { return x; });
}

TEST_P(Select, DataThatDefeatsTheSampleTakesEveryPath) {
  check_every_path<float>(where);
  check_every_path<double>(where);
}

TEST(SelectCpu, AColumnThatDefeatsItsSampleIsSearchedAlone) {
  const index_t length = 100'000, samples = detail::selection::group_tuning::most_samples;
  const random_lines lines({length, 3}, 0);
  auto values = dice(23).values<float>(3 * length);
  for (index_t i = 0; i < samples; ++i) {
    float* row = &values[3 * detail::algorithms::sample_position(i, samples, length, 0)];
    row[0] += 5;
    row[2] *= 20;
  }
  observed space(executor::cpu(2));
  std::vector<double> found(3);
  median(space, view(values.data(), lines.extents), found, {.axis = 0});
  EXPECT_EQ(found,
            lines.map(values, [](const auto& line) { return quantiles_of(line, {0.5}, false); }));
  EXPECT_EQ(std::ranges::count(space.phases, "missed line"), 2);
}

TEST_P(Select, RanksGoPastTwoToTheThirtyTwo) {
  const auto row = dice(16).values<float>(1 << 16);
  const auto held = to_buffer(where, row);
  const index_t times = 65540, rank = (index_t{1} << 32) + 70000;
  EXPECT_EQ(select(where, repeated(held, times), rank), sorted(row)[rank / times]);
  if (!where.is_gpu() || where.available_memory() < index_t{24} << 30) return;
  buffer<std::uint32_t> all(where, (index_t{1} << 32) + 2), top(where, 2);
  buffer<index_t> at(where, 2);
  fill_sequence(where, all, 2, 1);
  EXPECT_EQ(select(where, all, all.size() - 2), ~1U);
  EXPECT_EQ(selected<std::uint32_t>(where, where, all, {3, all.size() - 1}),
            (std::vector{2U, ~0U}));
  fill_at(where, all, to_buffer(where, std::vector{all.size() - 1}), ~0U);
  topk(where, all, 2, top, at);
  EXPECT_EQ(to_vector(where, at), (std::vector{all.size() - 5, all.size() - 1}));
}

TEST_P(Select, TheTopOfALongLineComesFromItsChunks) {
  dice random(17);
  const index_t n = 300'001;
  sieve cases;
  for (const data kind : {data::sorted, data::constant, data::thousand, data::awkward}) {
    if (cases.drops()) continue;
    const auto values = make_data<float>(kind, n, random);
    const auto wide = make_data<std::int64_t>(kind, n, random);
    for (const index_t k : {1, 100, 5000}) {
      const topk_options options{.largest = random.one_in(2), .magnitude = random.one_in(2)};
      observed space(where);
      buffer<float> top(where, k);
      buffer<std::int64_t> wide_top(where, k);
      buffer<index_t> at(where, k);
      topk(space, to_buffer(where, values), k, top, at, options);
      EXPECT_TRUE(same_bits(to_vector(where, at), top_positions(values, k, options)));
      topk(space, to_buffer(where, wide), k, wide_top, at, options);
      EXPECT_TRUE(same_bits(to_vector(where, at), top_positions(wide, k, options)));
      EXPECT_EQ(std::ranges::count(space.phases, "chunks"), k < 5000 ? 2 : 0);
    }
  }
}

TEST_P(Select, QuantilesFollowNumPysRules) {
  const auto values = to_buffer(where, std::vector{40, 0, 10, 80, 20});
  const std::vector fractions{0.0, 0.125, 0.375, 0.5, 0.8125, 1.0};
  const auto by = [&](quantile_method method) {
    buffer<double> found(where, 6);
    quantile(where, values, fractions, found, {.method = method});
    return to_vector(where, found);
  };
  EXPECT_EQ(by(quantile_method::linear), (std::vector<double>{0, 5, 15, 20, 50, 80}));
  EXPECT_EQ(by(quantile_method::lower), (std::vector<double>{0, 0, 10, 20, 40, 80}));
  EXPECT_EQ(by(quantile_method::higher), (std::vector<double>{0, 10, 20, 20, 80, 80}));
  EXPECT_EQ(by(quantile_method::nearest), (std::vector<double>{0, 0, 20, 20, 40, 80}));
  EXPECT_EQ(by(quantile_method::midpoint), (std::vector<double>{0, 5, 15, 20, 60, 80}));
}

TEST_P(Select, MediansNeitherOverflowNorHideANan) {
  const auto of = [&]<class T>(std::vector<T> values, bool skip_nan = false) {
    const auto held = to_buffer(where, values);
    const double found = median(where, held, {.skip_nan = skip_nan});
    EXPECT_TRUE(same_bits<double>({quantile(where, held, 0.5, {.skip_nan = skip_nan})}, {found}));
    return found;
  };
  EXPECT_EQ(of(std::vector<float>{INFINITY, 5, 4}), 5);
  EXPECT_EQ(of(std::vector<float>{INFINITY, 5}), INFINITY);
  EXPECT_EQ(of(std::vector<std::int16_t>{32767, -1}), 16383);
  EXPECT_EQ(of(std::vector{INT64_MIN, INT64_MAX}), -0.5);
  EXPECT_EQ(of(std::vector{UINT64_MAX, UINT64_MAX - 2}), 0x1p64);
  EXPECT_EQ(of(std::vector{0x1p1023, 0x1.8p1023}), 0x1.4p1023);
  EXPECT_EQ(of(std::vector{-0x1p1023, 0x1.8p1023}), 0x1p1021);
  EXPECT_EQ(of(std::vector<double>{3, 2, 1, NAN}, true), 2);
  EXPECT_TRUE(same_bits<double>(
      {of(std::vector<double>{3, 2, 1, -NAN}), of(std::vector<float>{NAN, NAN}, true),
       of(std::vector<float>{-INFINITY, INFINITY}), of(std::vector{-0.0})},
      {NAN, NAN, NAN, 0}));
  buffer<std::int64_t> exact(where, 1);
  quantile(where, to_buffer(where, std::vector{INT64_MAX, INT64_MAX - 1}), {0.5}, exact,
           {.method = quantile_method::lower});
  EXPECT_EQ(to_vector(where, exact)[0], INT64_MAX - 1);
}

TEST_P(Select, QuantilesSkipNansOnEveryPath) {
  dice random(18);
  for (const index_t n : {index_t{900}, index_t{200'001}, bracketed_length(where)}) {
    std::vector<double> values(2 * n), numbers;
    for (index_t i = 0; i < 2 * n; ++i) {
      values[i] = i >= n && random.one_in(3) ? -NAN : random.between(0, 1 << 30);
      if (i >= n && !std::isnan(values[i])) numbers.push_back(values[i]);
    }
    numbers = sorted(numbers);
    const auto input = to_buffer(where, view(values.data(), {2, n}));
    sieve cases;
    for (const int count : {1, 5, 200}) {
      if (n > 900 && cases.drops()) continue;
      std::vector<double> fractions(count), truth(count);
      for (int i = 0; i < count; ++i) {
        fractions[i] = random.between(0, 1023) / 1024.0;
        const double position = fractions[i] * static_cast<double>(numbers.size() - 1);
        const auto below = static_cast<index_t>(position);
        truth[i] = std::lerp(numbers[below], numbers[below + 1], position - std::floor(position));
      }
      buffer<double> found(where, {2, count});
      quantile(where, input, fractions, found, {.axis = 1, .skip_nan = true});
      EXPECT_EQ(to_vector(where, found.view().slice(0, 1, 2)), truth);
      const auto without_nans = to_vector(where, found.view().slice(0, 0, 1));
      quantile(where, input, fractions, found, {.axis = -1});
      EXPECT_EQ(to_vector(where, found.view().slice(0, 0, 1)), without_nans);
      EXPECT_TRUE(same_bits(to_vector(where, found.view().slice(0, 1, 2)),
                            std::vector<double>(count, NAN)));
    }
  }
}

TEST_P(Select, LargeRanksAreNeverRoundedToFloat) {
  buffer<int> values(where, 20'000'001);
  fill_sequence(where, values);
  EXPECT_EQ(quantile(where, values, 1 - 0x1p-24, {.method = quantile_method::higher}), 19'999'999);
}

TEST_P(Select, ApproximateRanksKeepTheirBoundAndAreCountedExactly) {
  dice random(19);
  const index_t n = 500'000;
  sieve cases;
  for (const data kind :
       {data::sorted, data::sixteen, data::periodic, data::heavy, data::awkward}) {
    if (cases.drops()) continue;
    const auto values = make_data<float>(kind, n, random);
    const auto truth = sorted(values);
    const auto input = to_buffer(where, values);
    for (const auto& ranks :
         {random_ranks(random, 1, n), random_ranks(random, 40, n), {0, n - 1}}) {
      const approximate_options options{.tolerance = 0.02, .seed = random.bits()};
      buffer<float> rough(where, ranks.size()), counted(where, ranks.size());
      buffer<index_t> true_ranks(where, ranks.size());
      select_approximate(where, input, ranks, rough, options);
      select_counted(where, input, ranks, counted, true_ranks, options);
      const auto found = to_vector(where, true_ranks);
      EXPECT_TRUE(same_bits(to_vector(where, counted), at_ranks(truth, found)));
      EXPECT_TRUE(same_bits(to_vector(where, rough), at_ranks(truth, found)));
      for (std::size_t i = 0; i < ranks.size(); ++i) EXPECT_NEAR(found[i], ranks[i], 0.02 * n);
      const float on_cpu = select_approximate(executor::cpu(3), values, ranks[0], options);
      EXPECT_TRUE(same_bits<float>({on_cpu}, {truth[found[0]]}));
    }
  }
  const auto few = select_counted(where, to_buffer(where, std::vector<char>{5, 1, 5, 5, 9}), 2);
  EXPECT_EQ(std::pair(few.value, few.rank), (std::pair<char, index_t>(5, 2)));
}

TEST_P(Select, RefusesWhatHasNoAnswer) {
  const auto values = to_buffer(where, std::vector{1, 2, 3});
  buffer<int> one(where, 1), four(where, 4), at(where, 4);
  expect_refusal([&] { select(where, values, 3); }, "select: a rank is 3, expected 0 to 2");
  expect_refusal([&] { select(where, values, -1); }, "a rank is -1");
  expect_refusal([&] { median(where, view<const float>()); }, "median: input has shape (0)");
  expect_refusal([&] { quantile(where, values, NAN); }, "a fraction is nan");
  expect_refusal([&] { quantile(where, values, 50); }, "a fraction is 50");
  expect_refusal([&] { quantile(where, values, 0.5, one); }, "values has type int32");
  expect_refusal([&] { select(where, values, {0, 1}, one); }, "values has shape (1), expected (2)");
  expect_refusal([&] { select(where, four, {std::size_t{0}}, four.view().slice(0, 0, 1)); },
                 "overlaps input");
  expect_refusal([&] { topk(where, values, 4, four, at); }, "k is 4, expected 0 to 3");
  expect_refusal([&] { select_approximate(where, values, 1, {.tolerance = 0}); }, "tolerance is 0");
}

}  // namespace
}  // namespace gridwright::testing
