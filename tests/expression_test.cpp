// The expression graph: its text, its derivatives, its passes and their plans.
#include "gridwright/expression.hpp"

#include <complex>
#include <functional>

#include "expression/code_cache.hpp"
#include "expression/kernel.hpp"
#include "expression/program.hpp"
#include "gridwright/formula_plan.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

namespace formulas = detail::formulas;

/// Keeps compiled code out of the user's own cache.
class empty_cache {
 public:
  empty_cache() { setenv("XDG_CACHE_HOME", (folder_ / "a b;c").c_str(), 1); }

 private:
  formulas::temporary_folder folder_{std::filesystem::temp_directory_path()};
};

double value_of(const std::string& text, double x = 0, double y = 0) {
  formula made;
  const expression first = made.parameter(), second = made.parameter();
  return evaluate(made.parse(text, {{"x", first}, {"η", second}}), std::array{x, y});
}

TEST(Expression, IsWrittenInTermsOfAnotherFormula) {
  formula own(1), other;
  const expression u = own.field(), unused = own.field(), scale = own.parameter();
  const expression value = scale * u * u + 1, x = other.parameter();
  EXPECT_EQ(evaluate(substitute(value, {x + 1, x}, {x}), std::array{3.0}), 49);
  EXPECT_EQ(constant_of(substitute(value, {2, 0}, {5})), 21);
  EXPECT_EQ(constant_of(value), std::nullopt);
  EXPECT_TRUE(depends_on(value, u) && depends_on(value, scale));
  EXPECT_FALSE(depends_on(value, unused));
  expect_refusal([&] { substitute(value, {x}, {x}); }, "substitute");
  expect_refusal([&] { substitute(u.shifted(std::array{1}), {x, x}, {x}); }, "shift");
}

TEST(FormulaText, HasPythonsPrecedence) {
  const std::pair<const char*, double> cases[] = {{"1 + 2 * 3 - 4 / 8", 6.5},
                                                  {"-x**2", -9},
                                                  {"2^x^2", 512},
                                                  {"2 ** -η", 0.25},
                                                  {"10 - x - η", 5},
                                                  {"12 / x / η", 2},
                                                  {"-7 // η", -4},
                                                  {"-7 % x", 2},
                                                  {"7 % -x", -2},
                                                  {"1 // 0.1", 9},
                                                  {"\ufeffx·η\u00a0− 2×η", 2},
                                                  {"1 < η < x", 1},
                                                  {"1 < x < η", 0},
                                                  {"not x < 1 and η > 5 or x == 3", 1},
                                                  {"(x > 1) & ~(η > 1) | False", 0},
                                                  {"1 if x < 0 else 2 if η < 0 else 3", 3},
                                                  {"(x > η) + (x != 3) + True", 2},
                                                  {"max(1, x, η,) + min(x, η)", 5},
                                                  {"clip(x, 0, 2.5)", 2.5},
                                                  {"where(x >= 3, .5, 1.) + 1e-1 * 2E+1", 2.5},
                                                  {"cos(pi) + atan2(0, 1) + abs(-η)", 1},
                                                  {" x\t*\r\n η ", 6}};
  for (const auto& [text, wanted] : cases) EXPECT_DOUBLE_EQ(value_of(text, 3, 2), wanted) << text;
}

TEST(FormulaText, TakesCommasThatCannotBeDecimalOnes) {
  EXPECT_EQ(value_of("max(0,1,2)"), 2);
  EXPECT_EQ(value_of("max(0,3 - 1, 0.5)"), 2);
  expect_refusal([] { value_of("max(0, 0,5)"); }, "a comma lies between digits");
}

TEST(FormulaText, AMistakeGetsItsPosition) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "position 1, it ends"},
      {"η * (x + 1", "position 11, it ends, expected ')'"},
      {"η + c", "position 5, the name 'c' is unknown, expected one of x, η, pi"},
      {"2x", "position 2, there is 'x'"},
      {"0,5", "position 2, there is ','"},
      {"x ÷ 2", "position 3, there is '÷'"},
      {"SIN(x)", "position 1, there is no function named 'SIN'"},
      {"1 + sin", "position 5, the function 'sin' has no arguments"},
      {"1 + sin(x, 1)", "position 5, sin has 2 arguments, expected 1"},
      {"x and 1", "position 3, a number is used as a condition"},
      {"1e999", "1e999 is out of range"},
      {"x[0.5]", "position 3, there is '0.5', expected a whole number"},
      {"x[65]", "at most 64"},
      {"x[1] + x[1, 0]", "position 9, a shift has a length of 2"},
      {"x = 1", "position 3"},
      {"x); exit(1", "position 2, there is ')'"},
      {std::string("x\0", 2), "a control character"},
      {std::string(201, '(') + "x", "nested more than 200 deep"},
      {std::string(60'000, '-'), "nested more than 200 deep"},
      {std::string(formula::most_text + 1, ' '), "at most 65536"}};
  for (const auto& each : cases) expect_refusal([&] { value_of(each.first); }, each.second);
}

TEST(FormulaText, MayReachItsLimits) {
  EXPECT_EQ(value_of(std::string(200, '(') + "x" + std::string(200, ')'), 3), 3);
  std::string sum = "x ";
  while (sum.size() < formula::most_text) sum += "+x";
  formula made;
  const expression x = made.parameter();
  EXPECT_EQ(evaluate(differentiate(made.parse(sum, {{"x", x}}), x), std::array{0.0}), 32768);
}

using complex = std::complex<double>;

/// A random smooth function of x and η: as text, and as the standard library computes it.
struct twin {
  std::string text;
  std::function<complex(complex, complex)> value;
};

twin random_twin(dice& random, int depth) {
  if (depth == 0) {
    const int which = random.between(0, 4);
    return {which < 2   ? "x"
            : which < 4 ? "η"
                        : "0.75",
            [which](complex x, complex y) { return which < 2   ? x
                                                   : which < 4 ? y
                                                               : 0.75; }};
  }
  // Each keeps values between 0 and 1 there, so that any of them can take any other's.
  using binary = complex (*)(complex, complex);
#define BOTH(text, code)                                             \
  {                                                                  \
    text, [](complex a, [[maybe_unused]] complex b) { return code; } \
  }
  static const std::pair<std::string, binary> forms[] = {
      BOTH("(A + B) / 2", (a + b) / 2.0),
      BOTH("1 - A * B", 1.0 - a * b),
      BOTH("A / (1 + B)", a / (1.0 + b)),
      BOTH("A ** B", pow(a, b)),
      BOTH("A ** 3", a * a * a),
      BOTH("A ** 0.7", pow(a, 0.7)),
      BOTH("(1 + A) ** -2", 1.0 / ((1.0 + a) * (1.0 + a))),
      BOTH("sqrt(A)", sqrt(a)),
      BOTH("cbrt(A)", pow(a, 1.0 / 3)),
      BOTH("exp(-A)", exp(-a)),
      BOTH("exp2(-A)", pow(2.0, -a)),
      BOTH("expm1(A) / 2", (exp(a) - 1.0) / 2.0),
      BOTH("log(1 + A)", log(1.0 + a)),
      BOTH("log1p(A)", log(1.0 + a)),
      BOTH("log2(1 + A)", log(1.0 + a) / std::log(2)),
      BOTH("log10(1 + A)", log10(1.0 + a)),
      BOTH("sin(A)", sin(a)),
      BOTH("cos(A)", cos(a)),
      BOTH("tan(A / 2)", tan(a / 2.0)),
      BOTH("arcsin(A / 2)", asin(a / 2.0)),
      BOTH("arccos(A / 2) / 2", acos(a / 2.0) / 2.0),
      BOTH("arctan(A)", atan(a)),
      BOTH("sinh(A / 2)", sinh(a / 2.0)),
      BOTH("cosh(A) / 2", cosh(a) / 2.0),
      BOTH("tanh(A)", tanh(a)),
      BOTH("arcsinh(A)", asinh(a)),
      BOTH("arccosh(2 + A) / 2", acosh(2.0 + a) / 2.0),
      BOTH("arctanh(A / 2)", atanh(a / 2.0)),
      BOTH("arctan2(A, 1 + B)", atan(a / (1.0 + b))),
      BOTH("hypot(A, B) / 2", sqrt(a * a + b * b) / 2.0),
      BOTH("abs(A - 2) / 2", (2.0 - a) / 2.0),
      BOTH("-copysign(A, -B)", a),
      BOTH("min(A, B)", a.real() < b.real() ? a : b),
      BOTH("(8 + A) % (3 + B / 4) / 4", (8.0 + a - 2.0 * (3.0 + b / 4.0)) / 4.0)};
#undef BOTH
  const auto& [form, apply] = forms[random.between(0, std::ssize(forms) - 1)];
  const twin a = random_twin(random, depth - 1),
             b = random_twin(random, random.between(0, depth - 1));
  std::string text;
  for (const char c : form)
    text += c == 'A' ? "(" + a.text + ")" : c == 'B' ? "(" + b.text + ")" : std::string(1, c);
  return {text, [a, b, apply = apply](complex x, complex y) {
            return apply(a.value(x, y), b.value(x, y));
          }};
}

TEST(Differentiate, AgreesWithTheComplexStepOnRandomFormulas) {
  dice random(3);
  for (int trial = 0; trial < 400; ++trial) {
    const twin drawn = random_twin(random, random.between(1, 4));
    SCOPED_TRACE(drawn.text);
    formula made;
    const expression x = made.parameter(), y = made.parameter();
    const expression value = made.parse(drawn.text, {{"x", x}, {"η", y}});
    const std::array at{random.real(0.1, 0.9), random.real(0.1, 0.9)};
    constexpr double step = 1e-30;
    EXPECT_NEAR(evaluate(value, at), drawn.value(at[0], at[1]).real(), 1e-12);
    EXPECT_NEAR(evaluate(differentiate(value, x), at),
                drawn.value({at[0], step}, at[1]).imag() / step, 1e-11);
    EXPECT_NEAR(evaluate(differentiate(value, y), at),
                drawn.value(at[0], {at[1], step}).imag() / step, 1e-11);
  }
}

TEST(Differentiate, TakesSecondDerivativesAndStepsAndRefusesWhatIsNoVariable) {
  formula made;
  const expression x = made.parameter(), u = made.field();
  const auto slope = [&](const expression& value, double at) {
    return evaluate(differentiate(value, x), std::array{at});
  };
  const expression bell = differentiate(expression::call("erf", {x}), x);
  EXPECT_NEAR(evaluate(bell, std::array{0.4}), (std::erf(0.40001) - std::erf(0.39999)) / 2e-5,
              1e-9);
  EXPECT_DOUBLE_EQ(slope(bell, 0.4), -0.8 * evaluate(bell, std::array{0.4}));
  EXPECT_DOUBLE_EQ(slope(expression::call("erfc", {x}), 0.4), -evaluate(bell, std::array{0.4}));
  EXPECT_EQ(slope(expression::call("floor", {x}) * 3 + (x > 1), 1.5), 0);
  EXPECT_EQ(slope(where(x > 0, log(x), 2 * x), 0), 2);
  EXPECT_EQ(slope(pow(0, x), 2), 0);
  // A field at another offset is another variable.
  EXPECT_EQ(evaluate(differentiate((3 * u(1) + 5 * u)(-1) + 7 * u(-1), u(-1))), 12);
  expect_refusal([&] { differentiate(u, u + 1); }, "expected a parameter, or a field");
  expect_refusal([&] { differentiate(with_boundary(u, {})(1), u); }, "under with_boundary");
  expect_refusal([&] { return u + formula().field(); }, "another formula");
}

expression laplacian_of(const expression& f) {
  return f(0, 1) + f(0, -1) + f(1, 0) + f(-1, 0) - 4 * f;
}

std::vector<formulas::pass> passes_of(const std::vector<expression>& results, int rank = 2) {
  const formulas::formula_results own(results);
  return schedule(own.source, {own.nodes,
                               std::vector<int>(results.size()),
                               rank,
                               false,
                               {boundary::wrap()},
                               wide_nodes(own.source, false, {})});
}

int count_of(const std::vector<formulas::pass>& passes, formulas::operation what) {
  int count = 0;
  for (const formulas::pass& each : passes) {
    for (int id = 0; id < each.code.size(); ++id) count += each.code[id].what == what ? 1 : 0;
  }
  return count;
}

TEST(FormulaPasses, ACostlyValueIsComputedOnceAndACheapOneTakesNoPass) {
  formula made(2);
  const expression c = made.field();
  EXPECT_EQ(passes_of({laplacian_of(pow(c, 3) - c - laplacian_of(c))}).size(), 1);
  EXPECT_EQ(passes_of({laplacian_of(with_boundary(c * c, boundary::wrap()))}).size(), 1);
  EXPECT_EQ(passes_of({laplacian_of(with_boundary(c * c, boundary::reflect()))}).size(), 2);
  for (const expression& each : {laplacian_of(log(c) * c), (2 * log(c))(0, 1) + (3 * log(c))(0, -1),
                                 laplacian_of(log(c)) + laplacian_of(exp(c))}) {
    const auto passes = passes_of({each});
    EXPECT_EQ(passes.size(), 2);
    EXPECT_EQ(count_of(passes, formulas::operation::log), 1);
  }
  // Written out whole, this would have thousands of additions.
  expression deep = c;
  for (int i = 0; i < 12; ++i) deep = laplacian_of(deep);
  EXPECT_LT(count_of(passes_of({deep}), formulas::operation::add), 400);
}

TEST(FormulaPasses, ReuseTheirBuffers) {
  expression c = formula(2).field();
  for (int i = 0; i < 40; ++i) c = c + 0.1 * laplacian_of(with_boundary(c, boundary::value(1)));
  const formulas::shaped_formula shaped(formulas::formula_results({c}), {{30, 40}}, {}, {});
  const formulas::pass_layout layout(shaped, passes_of({c}), {}, {0, 1}, 16);
  EXPECT_EQ(layout.passes.size(), 40);
  EXPECT_EQ(layout.buffer_sizes, std::vector<index_t>(2, 1200));
}

TEST(CodeCache, ADamagedEntryIsAbsent) {
  const empty_cache cache;
  const formulas::cache_entry one("one", ".so"), other("other", ".so");
  const std::string code("some\0one code", 13);
  one.write(code);
  ASSERT_EQ(one.read(), code);
  const std::string whole = formulas::content_of(one.path());
  for (const std::string& damaged : {whole.substr(0, 10), whole.substr(0, whole.size() - 1),
                                     std::string(), "x" + whole.substr(1)}) {
    formulas::write_file(one.path(), damaged);
    EXPECT_FALSE(one.read());
  }
  formulas::write_file(other.path(), whole);
  EXPECT_FALSE(other.read());
  std::filesystem::remove(one.path());
  std::filesystem::create_directory(one.path());
  one.write(code);
  EXPECT_FALSE(one.read());
}

TEST(FormulaCode, CompilesForEachKindOfGpuWithoutOne) {
  if (!GRIDWRIGHT_HAS_CUDA) GTEST_SKIP() << "no NVRTC";
  const empty_cache cache;
  using detail::type_of;
  for (const int fields : {2, 9}) {
    formula made(2);
    expression all = made.parameter() * made.index(1);
    for (int i = 0; i < fields; ++i)
      all = tanh(all) + where(all > 1, made.field()(i % 2, -1), 1e-50);
    const formulas::pass work = passes_of({all, all % 3}).back();
    std::vector types(fields, type_of<float16>());
    types[1] = type_of<bool>();
    for (const int capability : {75, 90}) {
      const std::vector<bool> wide{false};
      const auto output = capability == 75 ? std::optional(type_of<std::int8_t>()) : std::nullopt;
      const auto source = formulas::source_for_gpu(
          {work, 2, 0, capability == 75, wide, types, output}, 10 * capability,
          {std::vector<int>(fields), std::vector<bool>(fields, true), true});
      EXPECT_EQ(source.form == formulas::kernel_form::gathering, fields == 9);
      const auto image = formulas::compile_for_gpu(source, capability, 0);
      EXPECT_THAT(image.code, ::testing::HasSubstr(image.symbol));
    }
  }
}

TEST(FormulaCode, CompilesTimeLoopsForEachKindOfGpuWithoutOne) {
  if (!GRIDWRIGHT_HAS_CUDA) GTEST_SKIP() << "no NVRTC";
  const empty_cache cache;
  formula made(2);
  const expression u = made.field(), mask = made.field();
  const formulas::pass work =
      passes_of({where(mask, u(1, -1), made.parameter() * made.index(0))}).back();
  const std::vector<bool> wide{false};
  const std::vector types{detail::type_of<bool>(), detail::type_of<float>()};
  const formulas::kernel_request request{work, 2, 0, true, wide, types, types[1], {0}};
  for (const int capability : {75, 90}) {
    const auto source =
        formulas::source_for_loop(request, formulas::outline_of(request).value(), capability == 90);
    const auto image = formulas::compile_for_gpu(source, capability, 0);
    EXPECT_THAT(image.code, ::testing::HasSubstr(image.symbol));
  }
}

GRIDWRIGHT_ON_EACH_DEVICE(FormulaPlan);

TEST_P(FormulaPlan, MatchesAPlainLoopInAnyLayout) {
  const empty_cache cache;
  dice random(5);
  formula made;
  const expression u = made.field(), v = made.field(), k = made.parameter();
  const expression costly = exp(u) * v,
                   walled = with_boundary(u * v, boundary::constant(), {{{1, true, k * u}}});
  const std::vector results{costly(1, 0) - costly(-2, 3), walled(0, 1) + v(0, 32)};
  for (int trial = 0; trial < 8; ++trial) {
    const shape cells(random.between(1, 40), random.between(1, trial % 2 == 0 ? 9 : 700));
    SCOPED_TRACE(::testing::PrintToString(cells));
    const std::vector<double> a = random.values<double>(cells.size()),
                              b = random.values<double>(cells.size());
    test_array<double> first(where, cells, a, &random), second(where, cells, b, &random);
    test_array<double> one(where, cells, a, &random), two(where, cells, a, &random);
    const input_arrays in(first.view(), second.view());
    const output_arrays out(one.view(), two.view());
    formula_plan<double>(where, results, in, out, {boundary::wrap()}).run(in, out, {0.5});
    const auto at = [&](const indices& i, index_t dy, index_t dx) {
      return (i[0] + dy + 2 * cells[0]) % cells[0] * cells[1] + (i[1] + dx) % cells[1];
    };
    const auto shifted = tabulate(cells, [&](const indices& i) {
      return std::exp(a[at(i, 1, 0)]) * b[at(i, 1, 0)] -
             std::exp(a[at(i, -2, 3)]) * b[at(i, -2, 3)];
    });
    const auto bounded = tabulate(cells, [&](const indices& i) {
      return (i[1] + 1 == cells[1] ? 0.5 * a[at(i, 0, 0)] : a[at(i, 0, 1)] * b[at(i, 0, 1)]) +
             b[at(i, 0, 32)];
    });
    EXPECT_LT(largest_gap(one.read(), shifted), 1e-14);
    EXPECT_LT(largest_gap(two.read(), bounded), 1e-14);
  }
}

TEST_P(FormulaPlan, RefusesWhatDoesNotFit) {
  const empty_cache cache;
  formula made;
  const expression u = made.field(), k = made.parameter();
  buffer<double> a(where, {4, 5}), b(where, {4, 5}), wide(where, {4, 7});
  buffer<float> narrow(where, {4, 5});
  formula_plan<double> plan(where, {u(0, 1) * k}, a, b);
  expect_refusal([&] { plan.run(a, b); }, "0 parameters, expected 1");
  expect_refusal([&] { plan.run(a, a, {1}); }, "overlap");
  expect_refusal([&] { plan.run(wide, b, {1}); }, "shape");
  expect_refusal([&] { plan.run(narrow, b, {1}); }, "another type");
  expect_refusal([&] { formula_plan<double>(where, {u}, a, wide); }, "one cell more or less");
  expect_refusal([&] { formula_plan<double>(where, {u}, {a, a}, b); }, "2 inputs, expected 1");
  expect_refusal([&] { formula_plan<double>(where, {u, k}, a, b); }, "1 outputs, expected 2");
  expect_refusal([&] { formula_plan<double>(where, {(u(0, 30) + k)(0, 3)}, a, b); },
                 "add up to 33");
}

TEST_P(FormulaPlan, ArraysMayTouchOrInterleaveButShareNoElement) {
  const empty_cache cache;
  formula made;
  auto memory = to_buffer(where, std::vector<double>{1, 2, 3, 4, 5, 6, 7, 8});
  const auto four = [&](index_t first, index_t step) {
    return view<double>(memory.data() + first, {4}, {step});
  };
  formula_plan<double> plan(where, {made.field()(1)}, four(0, 1), four(4, 1), {boundary::wrap()});
  plan.run(four(0, 1), four(7, -1));
  EXPECT_EQ(to_vector(where, memory), (std::vector<double>{1, 2, 3, 4, 1, 4, 3, 2}));
  plan.run(four(0, 2), four(1, 2));
  EXPECT_EQ(to_vector(where, memory), (std::vector<double>{1, 3, 3, 1, 1, 3, 3, 1}));
  expect_refusal([&] { plan.run(four(0, 1), four(6, -1)); }, "overlap");
  expect_refusal([&] { plan.run(four(6, -1), four(0, 1)); }, "overlap");
}

}  // namespace
}  // namespace gridwright::testing
