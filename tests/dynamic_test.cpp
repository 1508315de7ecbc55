#include "gridwright/dynamic.hpp"

#include <numeric>

#include "gridwright/algorithms.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Dynamic);

using numbers = std::vector<double>;
using arrays = std::vector<dynamic::array>;

/// The one result of an operation on arrays of one shape.
numbers result_of(const executor& where, dynamic::plan& operation, const shape& extents,
                  const std::vector<numbers>& given, const dynamic::run_options& how = {}) {
  std::vector<buffer<double>> held;
  arrays inputs;
  for (const numbers& each : given) {
    held.emplace_back(where, extents);
    copy(where, view(each.data(), extents), held.back().view());
    inputs.emplace_back(held.back().view());
  }
  buffer<double> found(where, extents);
  operation.run(where, inputs, arrays{found.view()}, how);
  return to_vector(where, found);
}

double dot(const numbers& a, const numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

TEST(DynamicPlan, NamesWhatItLacks) {
  expect_refusal([] { dynamic::plan("laplace", {}); }, "laplace");
  expect_refusal([] { dynamic::plan("laplacian", {{"spacings", 1}}); }, "spacings");
}

TEST_P(Dynamic, RefusesTheWrongNumberOfArrays) {
  dynamic::plan bend("laplacian", {{"mode", "wrap"}});
  expect_refusal([&] { result_of(where, bend, {4, 4}, {}); }, "laplacian");
}

TEST_P(Dynamic, OnePlanServesSeveralExecutors) {
  dynamic::plan sums("cumsum", {{"axis", 0}});
  for (const executor& each : {where, executor::cpu(), where})
    EXPECT_EQ(result_of(each, sums, {4}, {{1, 2, 3, 4}}), (numbers{1, 3, 6, 10}));
}

TEST_P(Dynamic, WeightsMayChangeFromRunToRun) {
  dynamic::plan shift("correlate", {{"footprint", 3}, {"mode", "wrap"}});
  const auto with = [&](const dynamic::value& weights) {
    return result_of(where, shift, {4}, {{1, 2, 3, 4}}, {.values = {{"weights", weights}}});
  };
  EXPECT_EQ(with({1, 0, 0}), (numbers{4, 1, 2, 3}));
  EXPECT_EQ(with({0, 0, 2}), (numbers{4, 6, 8, 2}));
  shift = dynamic::plan("correlate", {{"footprint", 3}, {"weights", {1, 0, 0}}});
  expect_refusal([&] { with({0, 0, 2}); }, "both the plan and a run");
}

TEST_P(Dynamic, ATransposeMovesAcrossTheInnerProduct) {
  dice random(20);
  for (const char* mode : {"wrap", "reflect", "mirror", "nearest", "constant", "one_sided"}) {
    const shape extents{random.between(8, 12), random.between(8, 40), random.between(8, 70)};
    const numbers x = random.values<double>(extents.size());
    const numbers y = random.values<double>(extents.size());
    dynamic::options settings{{"mode", mode}, {"spacing", {1, 2, 0.5}}, {"accuracy", 4}};
    dynamic::plan forward("laplacian", settings);
    settings.emplace("transposed", true);
    dynamic::plan back("laplacian", settings);
    EXPECT_NEAR(dot(result_of(where, forward, extents, {x}), y),
                dot(x, result_of(where, back, extents, {y})), 1e-8)
        << mode;
  }
}

TEST_P(Dynamic, AFormulasGradientIsItsClosedForm) {
  formula made;
  const expression u = made.field();
  const std::string text = dynamic::listing({made.parse("u * u[1]", {{"u", u}})});
  dynamic::plan gradient("stencil", {{"formula", text}, {"mode", "wrap"}, {"gradients", 1}});
  constexpr index_t n = 300;
  dice random(21);
  const numbers x = random.values<double>(n), g = random.values<double>(n);
  const numbers truth = tabulate({n}, [&](const indices& at) {
    const index_t before = (at[0] + n - 1) % n;
    return g[at[0]] * x[(at[0] + 1) % n] + g[before] * x[before];
  });
  EXPECT_LT(largest_gap(result_of(where, gradient, {n}, {x, g}), truth), 1e-15);
}

TEST_P(Dynamic, RefusesADamagedListing) {
  for (const char* text : {"", "2 1 1 0", "1 1 1 0\nfield 1 0", "1 1 1 0\nfield 0 0\nadd 0 1"}) {
    dynamic::plan damaged("stencil", {{"formula", text}, {"mode", "wrap"}});
    expect_refusal([&] { result_of(where, damaged, {2}, {{1, 2}}); }, "listing is damaged");
  }
}

TEST_P(Dynamic, LargeScratchIsBorrowedAndGivenBack) {
  // A GPU borrows from 4 MiB on, and the CPU from 64.
  const index_t n = or_if_small(9'000'000, where.is_gpu() ? 530'000 : 9'000'000);
  buffer<double> keys(where, {n});
  fill_sequence(where, keys, n, -1);
  std::vector<std::shared_ptr<buffer<std::uint8_t>>> lent;
  const auto allocate = [&](std::size_t bytes) {
    lent.push_back(
        std::make_shared<buffer<std::uint8_t>>(where, shape{static_cast<index_t>(bytes)}));
    return std::shared_ptr<void>(lent.back(), lent.back()->data());
  };
  buffer<std::int64_t> order(where, {n});
  dynamic::plan ordering("argsort", {{"axis", 0}});
  ordering.run(where, arrays{keys.view()}, arrays{order.view()},
               {.scratch = {.allocate = allocate, .is_kept = false}});
  const auto found = to_vector(where, order);
  EXPECT_EQ(found.front(), n - 1);
  EXPECT_TRUE(std::ranges::is_sorted(found, std::greater()));
  EXPECT_FALSE(lent.empty());
  for (const auto& each : lent) EXPECT_EQ(each.use_count(), 1);
}

}  // namespace
}  // namespace gridwright::testing
