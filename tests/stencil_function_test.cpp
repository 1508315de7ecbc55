// nvcc compiles this file if it is there.
#include "gridwright/stencil_function.hpp"

#include "stencil_truth.hpp"

namespace gridwright::testing {

GRIDWRIGHT_ON_EACH_DEVICE(StencilFunction);

// All the arithmetic below is exact on coarse values, so results must match to the bit.

/// Two fields, a pointwise one, the position and a parameter, into two outputs.
struct mixed_function {
  GRIDWRIGHT_FUNCTION values<double, 2> operator()(const neighbourhood<double, 3>& u,
                                                   const neighbourhood<double, 3>& v, double w,
                                                   const position& at) const {
    const double cube = u(-2, 0, 1) * u(-2, 0, 1) * u(-2, 0, 1);
    return {{cube + k * v(0, 1, -1) * w,
             u.along(1, -1) - v.centre() + double(at.z * 10000 + at.y * 100 + at.x)}};
  }

  double k;
};

void check_mixed_function(const executor& where, bool streamed) {
  using box = footprint<offsets<-2, 0>, offsets<-1, 1>, offsets<-1, 1>>;
  dice roll(8);
  const executor home = streamed ? executor::cpu() : where;
  for (int round = 0; round < trials(20); ++round) {
    const shape extents = random_shape(roll, 3);
    const stencil_options options{random_boundaries(roll, 3), {0.5, 1.0, 2.0}};
    const boundaries own = random_boundaries(roll, 3, false);
    const auto u = coarse_values<double>(roll, extents.size());
    const auto v = coarse_values<double>(roll, extents.size());
    const auto w = coarse_values<double>(roll, extents.size());
    test_array<double> first(home, extents, u, &roll);
    test_array<double> second(home, extents, v, &roll);
    test_array<double> updated(home, extents, w, &roll);
    test_array<double> other(home, extents, 77, &roll);
    const auto in =
        inputs(first.view(), with_boundary(second.view(), own), pointwise(updated.view()));
    const auto out = outputs(updated.view(), other.view());
    if (streamed) {
      const std::size_t cap =
          3 * sizeof(double) * extents[1] * extents[2] * (4 + 5 * roll.between(1, 4));
      apply_stencil_streamed(where, box{}, mixed_function{3}, in, out,
                             {options.boundary, options.spacing, cap});
    } else {
      apply_stencil(where, box{}, mixed_function{3}, in, out, options);
    }

    std::vector<double> expected[2] = {w, std::vector<double>(w.size(), 77)};
    for_each_index(extents, [&](const indices& at, index_t flat) {
      if (!is_computed(extents, at, options.boundary, {2, 1, 1}, {0, 1, 1})) return;
      const auto near = [&](const std::vector<double>& field, const boundaries& sides, int z, int y,
                            int x) {
        return extended<double>({field.data(), extents}, {at[0] + z, at[1] + y, at[2] + x}, sides,
                                options.spacing);
      };
      expected[0][flat] =
          std::pow(near(u, options.boundary, -2, 0, 1), 3) + 3 * near(v, own, 0, 1, -1) * w[flat];
      expected[1][flat] = near(u, options.boundary, 0, -1, 0) - v[flat] +
                          double(at[0] * 10000 + at[1] * 100 + at[2]);
    });
    ASSERT_EQ(largest_gap(updated.read(), expected[0]), 0) << "round " << round;
    ASSERT_EQ(largest_gap(other.read(), expected[1]), 0) << "round " << round;
  }
}

TEST_P(StencilFunction, TakesSeveralFieldsAndOutputs) { check_mixed_function(where, false); }
TEST_P(StencilFunction, StreamsWithTheSameBits) { check_mixed_function(where, true); }

/// nvcc takes a lambda only from a function that has a public name.
template <class Check>
void with_lambda(const executor& where, dice& roll, const Check& check) {
  const shape extents = random_shape(roll, 2);
  const stencil_options options{random_boundaries(roll, 2)};
  const auto values = coarse_values<float>(roll, extents.size());
  test_array<float> input(where, extents, values, &roll);
  test_array<float> output(where, extents, 77, &roll);
  const int radius = roll.between(0, 2);
  const auto widest = [radius] GRIDWRIGHT_FUNCTION(const neighbourhood<float, 2>& u,
                                                   const position& at) {
    float found = u(0, 0);
    for (int d = -radius; d <= radius; ++d) found = u(d, -d) > found ? u(d, -d) : found;
    return found + static_cast<float>(at.y - at.x + at.z);
  };
  apply_stencil(where, reach<2, 2>{}, widest, input.view(), output.view(), options);
  double total = 0;
  const auto expected = tabulate<float>(extents, [&](const indices& at) {
    if (!is_computed(extents, at, options.boundary, {2, 2}, {2, 2})) return 77.0F;
    float found = -INFINITY;
    for (int d = -radius; d <= radius; ++d) {
      found = std::max(found, extended<float>({values.data(), extents}, {at[0] + d, at[1] - d},
                                              options.boundary, 1.0));
    }
    total += found += static_cast<float>(at[0] - at[1]);
    return found;
  });
  check(largest_gap(output.read(), expected),
        sum_stencil(where, reach<2, 2>{}, widest, input.view(), options), total);
}

struct expect_exact {
  void operator()(double gap, const std::vector<double>& totals, double total) const {
    EXPECT_EQ(gap, 0);
    EXPECT_EQ(totals, std::vector{total});
  }
};

TEST_P(StencilFunction, TakesALambdaWithRunTimeOffsetsAndSumsIt) {
  dice roll(9);
  for (int round = 0; round < trials(30) && !HasFailure(); ++round)
    with_lambda(where, roll, expect_exact{});
}

struct overreaching {
  GRIDWRIGHT_FUNCTION values<double, 2> operator()(const neighbourhood<double, 1>& u,
                                                   const position& at) const {
    return {{u(1) * u(-1) + static_cast<double>(at.x), u(2)}};
  }
};

TEST_P(StencilFunction, ReadsNanOutsideItsFootprint) {
  test_array<double> input(where, 3, {1, 2, 3});
  test_array<double> inside(where, 3);
  test_array<double> outside(where, 3);
  apply_stencil(where, reach<1>{}, overreaching{}, input.view(),
                outputs(inside.view(), outside.view()));
  EXPECT_EQ(inside.read(), (std::vector<double>{2, 4, 8}));
  EXPECT_THAT(outside.read(), ::testing::Each(::testing::IsNan()));
  expect_refusal(
      [&] {
        apply_stencil(where, reach<1>{}, overreaching{}, input.view(),
                      outputs(inside.view(), inside.view()));
      },
      "output 1 overlaps output 0");
  test_array<double> square(where, {2, 2});
  expect_refusal([&] { sum_stencil(where, reach<1>{}, overreaching{}, square.view()); },
                 "expected the stencil's 1 axes");
}

TEST_P(StencilFunction, SumsRepeatTheirBits) {
  dice roll(10);
  const auto values = roll.values<double>(3'000'001);
  const auto input = to_buffer(where, values);
  sum_stencil_plan plan(where, input);
  plan.run(reach<1>{}, overreaching{}, input, {boundary::wrap()});
  const double first = plan.totals()[0];
  plan.run(reach<1>{}, overreaching{}, input, {boundary::wrap()});
  EXPECT_EQ(plan.totals()[0], first);
  long double expected = 0;
  const auto n = std::ssize(values);
  for (index_t i = 0; i < n; ++i)
    expected += values[(i + 1) % n] * values[(i + n - 1) % n] + static_cast<double>(i);
  EXPECT_NEAR(first / static_cast<double>(expected), 1, 1e-13);
  if (where.is_cpu()) {
    EXPECT_EQ(
        sum_stencil(executor::cpu(5), reach<1>{}, overreaching{}, input, {boundary::wrap()})[0],
        first);
  }
}

TEST_P(StencilFunction, KeepsHostCodeOffTheGpu) {
  const std::vector<double> table{5, 6, 7};
  const auto look_up =
      host_only([&table](double index) { return table[static_cast<std::size_t>(index)]; });
  test_array<double> array(where, 2, {2, 0});
  const auto call = [&] {
    apply_stencil(where, reach<0>{}, look_up, pointwise(array.view()), array.view());
  };
  if (where.is_gpu()) return expect_refusal(call, "the function is host code");
  call();
  EXPECT_EQ(array.read(), (std::vector<double>{7, 5}));
}

struct pattern {
  GRIDWRIGHT_FUNCTION static float at(index_t z, index_t y, index_t x) {
    return static_cast<float>((z * 7 + y * 3 + x) & 1023);
  }
  GRIDWRIGHT_FUNCTION float operator()(float, const position& p) const { return at(p.z, p.y, p.x); }
};

// 1640 x 1150 x 1150 is past 2^31 elements. Every plane of the input is the same memory.
TEST_P(StencilFunction, WorksPastTwoToThe31Elements) {
  const shape extents(1640, 1150, 1150);
  if (where.available_memory() < 12e9) GTEST_SKIP() << "needs 12 GB";
  buffer<float> plane(where, extents.with(0, 1));
  buffer<float> large(where, extents);
  dice roll(11);
  const auto values = coarse_values<float>(roll, plane.size());
  copy(where, view<const float>(values.data(), plane.shape()), plane);
  const view<const float> repeated(plane.data(), extents, {0, 1150, 1});
  apply_stencil(where, reach<0, 0, 0>{}, pattern{}, pointwise(repeated), large);
  // The last planes lie past 2^31, and a stride of half the array reaches them from the first.
  const view<float> far_apart(large.data(), extents.with(0, 2),
                              {index_t{1639} * 1150 * 1150, 1150, 1});
  buffer<float> differences(where, far_apart.shape());
  const std::vector<float> forward{-1, 1};
  correlate(where, far_apart, {forward.data(), {2, 1, 1}}, differences,
            {.boundary = boundary::wrap()});
  EXPECT_EQ(largest_gap(to_vector(where, differences.view().slice(0, 1, 2)),
                        tabulate<float>(plane.shape(),
                                        [](const indices& at) {
                                          return pattern::at(1639, at[1], at[2]) -
                                                 pattern::at(0, at[1], at[2]);
                                        })),
            0);

  const std::vector<float> ones(27, 1);
  correlate(where, repeated, {ones.data(), {3, 3, 3}}, large, {.boundary = boundary::wrap()});
  const auto first = to_vector(where, large.view().slice(0, 0, 1));
  EXPECT_EQ(largest_gap(to_vector(where, large.view().slice(0, 1639, 1640)), first), 0);
  float expected = 0;
  for_each_index({3, 3},
                 [&](const indices& at, index_t) { expected += 3 * values[at[0] * 1150 + at[1]]; });
  EXPECT_EQ(first[1151], expected);
}

}  // namespace gridwright::testing
