// The option `periodic` of every call with edges. Other tests hold `boundary::wrap` to plain loops.
#include "gridwright/dynamic.hpp"
#include "gridwright/formula_plan.hpp"
#include "gridwright/gridwright.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

class periodic_calls : public on_device {
 protected:
  /// `call(input, output, options)` must wrap the flagged axes, and leave the others their walls.
  template <class Options, class Call>
  void expect_wrapping(const Call& call) {
    const shape extents(7, 8, 9);
    test_array<double> input(where, extents, dice(1).values<double>(extents.size()));
    const auto with = [&](const boundaries& sides, const per_axis<bool>& flags) {
      Options options{};
      options.boundary = sides;
      options.periodic = flags;
      test_array<double> output(where, extents);
      call(input.view(), output.view(), options);
      return output.read();
    };
    const boundaries walls = boundary::constant(0.5);
    const boundary wrap = boundary::wrap();
    EXPECT_EQ(with(walls, true), with(wrap, false));
    EXPECT_EQ(with(walls, {true, false, false}), with(walls.with(0, wrap), false));
    EXPECT_EQ(with(walls, {false, true, true}), with(walls.with(1, wrap).with(2, wrap), false));
    EXPECT_NE(with(walls, {true, false, false}), with(walls, false));
    expect_refusal([&] { with(walls, {true, false}); }, "periodic has 2 values");
  }
};

using Periodic = periodic_calls;
INSTANTIATE_TEST_SUITE_P(, Periodic, ::testing::Values("cpu", "gpu"),
                         [](const auto& named) { return std::string(named.param); });

using field = view<double>;

TEST_P(Periodic, Weights) {
  const std::vector<double> values = dice(2).values<double>(27);
  const view<const double> weights(values.data(), {3, 3, 3});
  expect_wrapping<correlate_options>(
      [&](field in, field out, const auto& how) { correlate(where, in, weights, out, how); });
  expect_wrapping<iterate_options>([&](field in, field out, const auto& how) {
    iterate_stencil(where, in, weights, out, 3, how);
  });
}

TEST_P(Periodic, Differences) {
  expect_wrapping<laplacian_options>(
      [&](field in, field out, const auto& how) { laplacian(where, in, out, how); });
  expect_wrapping<laplacian_options>(
      [&](field in, field out, const auto& how) { biharmonic(where, in, out, how); });
  expect_wrapping<stencil_options>([&](field in, field out, const auto& how) {
    weno_advection(where, in, {in, in, in}, out, how);
  });
  test_array<double> ramp(where, 4, {0, 2, 4, 6}), slope(where, 4);
  derivative(where, ramp.view(), slope.view(), {.periodic = true});
  EXPECT_EQ(slope.read(), (std::vector<double>{-2, 2, 2, -2}));
}

TEST_P(Periodic, Lattices) {
  expect_wrapping<lattice_options>(
      [&](field in, field out, const auto& how) { lattice_laplacian(where, in, out, how); });
  const auto corner = to_buffer(where, std::vector{0});
  expect_wrapping<lattice_options>([&](field in, field out, const auto& how) {
    lattice_laplacian_plan<double>(where, in, corner, how).run(in, out);
  });
}

TEST_P(Periodic, Filters) {
  expect_wrapping<gaussian_options>(
      [&](field in, field out, const auto& how) { gaussian_filter(where, in, 1.0, out, how); });
  expect_wrapping<rank_options>([&](field in, field out, const auto& how) {
    median_filter(where, in, {3, 3, 3}, out, how);
  });
  const double taps[] = {1, 2, 4};
  const line_filter lines[] = {{0, taps}, {2, taps}};
  expect_wrapping<separable_options>(
      [&](field in, field out, const auto& how) { separable_filter(where, in, lines, out, how); });
}

TEST_P(Periodic, Formulas) {
  const expression u = formula(3).field();
  const std::vector step{u(1, 0, 0) - u(0, -1, 0) / 2 + u(0, 0, 1) / 4};
  expect_wrapping<stencil_options>([&](field in, field out, const auto& how) {
    formula_plan<double>(where, step, in, out, how).run(in, out);
  });
  expect_wrapping<iterate_options>([&](field in, field out, const auto& how) {
    iterate_formula_plan<double>(where, step, in, how).run(in, out, 2);
  });
}

TEST_P(Periodic, AnExpressionsOwnWalls) {
  const expression u = formula(2).field();
  const expression inside = with_boundary(u, boundary::constant(), {.periodic = {false, true}});
  test_array<double> input(where, {2, 2}, {1, 2, 3, 4}), output(where, {2, 2});
  formula_plan<double>(where, {inside(-1, -1)}, input.view(), output.view())
      .run(input.view(), output.view());
  EXPECT_EQ(output.read(), (std::vector<double>{0, 0, 2, 1}));
}

TEST_P(Periodic, ACallByName) {
  test_array<double> input(where, {2, 2}, {1, 2, 3, 4}), output(where, {2, 2});
  const std::vector<dynamic::array> in{input.view()}, out{output.view()};
  dynamic::plan("correlate", {{"footprint", {3, 3}},
                              {"weights", {1, 0, 0, 0, 0, 0, 0, 0, 0}},
                              {"mode", "constant"},
                              {"periodic", {0, 1}}})
      .run(where, in, out);
  EXPECT_EQ(output.read(), (std::vector<double>{0, 0, 2, 1}));
  dynamic::plan slope("derivative", {{"axis", 1}, {"periodic", {0, 1}}});
  expect_refusal([&] { slope.run(where, in, out); }, "periodic has 2 values");
}

TEST(PeriodicFunction, ReadsAcrossTheEdge) {
  const std::vector<double> line{1, 2, 3};
  std::vector<double> found(3);
  apply_stencil(executor::cpu(), reach<1>{}, [](const neighbourhood<double, 1>& u) { return u(1); },
                inputs(line), outputs(found), {.periodic = true});
  EXPECT_EQ(found, (std::vector<double>{2, 3, 1}));
}

}  // namespace
}  // namespace gridwright::testing
