#include <numeric>
#include <set>

#include "core/gpu.hpp"
#include "gridwright/stencil.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Core);
using CoreGpu = on_gpu;

TEST(View, IndexesInCOrderAndSlices) {
  std::vector<int> values(24);
  std::iota(values.begin(), values.end(), 0);
  const view<int> whole(values.data(), {2, 3, 4});
  EXPECT_EQ(whole(1, 2, 3), 23);
  const view<const int> part = whole.slice(1, 1, 3).slice(2, 2, 4);
  EXPECT_EQ(part.shape(), shape(2, 2, 2));
  EXPECT_EQ(part(1, 0, 1), 19);
  expect_refusal([&] { (void)whole.slice(2, 1, 5); }, "within [0, 4)");
  expect_refusal([&] { (void)whole.slice(3, 0, 1); }, "axis is 3");
}

TEST(View, RefusesImpossibleShapes) {
  expect_refusal([] { shape(3, -1); }, "negative");
  expect_refusal([] { shape(1 << 30, 1 << 30, 1 << 30); }, "2^59");
}

struct column_major {
  static constexpr std::size_t rank() { return 2; }
  static std::size_t extent(std::size_t axis) { return axis == 0 ? 2 : 3; }
  static std::size_t stride(std::size_t axis) { return axis == 0 ? 1 : 2; }

  double* first;
};
struct like_mdspan : column_major {
  [[nodiscard]] double* data_handle() const { return first; }
};
struct like_kokkos : column_major {
  [[nodiscard]] double* data() const { return first; }
};

TEST(View, AdoptsForeignArrays) {
  double values[] = {0, 1, 2, 3, 4, 5};
  EXPECT_EQ(view<const double>(like_mdspan{{values}})(1, 2), 5);
  EXPECT_EQ(view<double>(like_kokkos{{values}})(0, 1), 2);
  EXPECT_EQ(view<double>(std::span(values)).shape(), shape(6));
}

static_assert(std::is_convertible_v<std::vector<int>, view<const int>>);
static_assert(std::is_convertible_v<std::span<int>, view<int>>);
static_assert(!std::is_convertible_v<std::vector<int>, view<int>>, "writes would be lost");
static_assert(std::is_convertible_v<vector_view<float>, vector_view<const float>>);
static_assert(!std::is_convertible_v<vector_view<const float>, vector_view<float>>);

TEST(View, CountsAxesFromEitherEnd) {
  double values[24] = {};
  const view<double> all(values, {2, 3, 4});
  EXPECT_EQ(std::pair(all.extent(-1), all.stride(-3)), (std::pair<index_t, index_t>(4, 12)));
  EXPECT_EQ(all.slice(-2, 1, 3).shape(), shape(2, 2, 4));
  EXPECT_EQ(all.slice(-2, 1, 3).data(), values + 4);
  expect_refusal([&] { return all.slice(-4, 0, 1); }, "axis is -4, expected -3 to 2");
  expect_refusal([&] { return view<double>(values, {2, 3, 4}, {4, 1}); }, "there are 2 strides");
}

TEST(Executor, RefusesAnAbsentGpu) {
  expect_refusal<device_error>([] { executor::gpu(1000); },
                               detail::gpu::installed() == 0 ? "no GPU" : "device is");
  expect_refusal([] { executor::cpu(-1); }, "threads is -1");
}

TEST_P(Core, CopiesBetweenAnyLayoutsAndPlaces) {
  dice roll(1);
  for (int round = 0; round < 150; ++round) {
    std::vector<index_t> extents(roll.between(1, 3));
    for (index_t& extent : extents) extent = roll.between(1, 9);
    const auto values = roll.values<float>(shape(extents).size());
    test_array<float> source(roll.one_in(2) ? where : executor::cpu(), shape(extents), values,
                             &roll);
    test_array<float> target(roll.one_in(2) ? where : executor::cpu(), shape(extents), 0, &roll);
    copy(roll.one_in(2) ? where : executor(), source.view(), target.view());
    ASSERT_EQ(target.read(), values) << "round " << round;
  }
}

TEST(Overlap, IsRefusedExactlyWhenElementsAreShared) {
  dice roll(2);
  std::vector<double> memory(400);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    const shape extents(roll.between(1, 4), roll.between(1, 4));
    const auto pick = [&] {
      const index_t inner = roll.between(1, 3);
      const index_t outer = inner * extents[1] + roll.between(0, 5);
      return view<double>(&memory[roll.between(190, 210)], extents,
                          {roll.one_in(3) ? -outer : outer, inner});
    };
    const view<double> a = pick();
    const view<double> b = pick();
    std::set<const double*> touched;
    for_each_index(extents, [&](const indices& at, index_t) {
      touched.insert({&a(at[0], at[1]), &b(at[0], at[1])});
    });
    if (std::ssize(touched) == 2 * extents.size()) {
      ASSERT_NO_THROW(copy(executor::cpu(), a, b));
    } else {
      ASSERT_THROW(copy(executor::cpu(), a, b), argument_error);
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
  expect_refusal([&] { copy({}, view<double>(&memory[0], 3), view<double>(&memory[9], 3, {0})); },
                 "overlaps itself");
}

TEST_P(Core, ReportsMemoryThatCannotBeHad) {
  EXPECT_GT(where.available_memory(), 0U);
  using huge = std::array<char, 1 << 20>;
  EXPECT_THROW(buffer<huge>(where, index_t{1} << 50), memory_error);
}

TEST_F(CoreGpu, CallsRunWhereTheirArraysLive) {
  const std::vector<double> values{1, 2, 3};
  const std::vector<double> twice{2};
  const std::vector<double> expected{2, 4, 6};
  std::vector<double> on_host(3);
  const auto input = to_buffer(where, values);
  buffer<double> output(where, 3);
  correlate({}, input, twice, output);
  EXPECT_EQ(to_vector({}, output), expected);
  expect_refusal([&] { correlate(where, values, twice, output); },
                 "input is in the memory of the host");
  expect_refusal([&] { correlate({}, input, twice, on_host); },
                 "output is in the memory of the host");
  expect_refusal([&] { correlate(executor::cpu(), input, twice, on_host); },
                 "expected that of the host, where the call runs");

  test_array<double> managed(where, 3, values, nullptr, memory::managed);
  for (const executor& each : {executor(), executor::cpu(), where}) {
    buffer<double> result(where, 3, memory::managed);
    correlate(each, managed.view(), twice, result);
    each.synchronize();
    EXPECT_EQ(std::vector(result.data(), result.data() + 3), expected);
  }
}

}  // namespace
}  // namespace gridwright::testing
