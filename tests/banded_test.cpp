#include "banded_truth.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Banded);

struct variant {
  int k;
  bool periodic;
  bool shared;
};

constexpr variant variants[] = {{1, false, false}, {1, false, true},  {1, true, false},
                                {1, true, true},   {2, false, false}, {2, false, true},
                                {2, true, false},  {2, true, true}};

template <class T>
std::vector<line_matrix<T>> matrices_for(dice& roll, matrix_kind kind, const shape& extents,
                                         int axis, const variant& form) {
  std::vector<line_matrix<T>> made;
  const index_t count = form.shared ? 1 : extents.size() / extents[axis];
  for (index_t line = 0; line < count; ++line) {
    made.emplace_back(roll, kind, static_cast<int>(extents[axis]), form.k, form.periodic);
  }
  return made;
}

template <class T>
void check_solve(const executor& where, dice& roll, matrix_kind kind, const shape& extents,
                 int axis, const variant& form) {
  SCOPED_TRACE(::testing::Message() << "matrix kind " << static_cast<int>(kind));
  banded_case<T> batch(where, roll, extents, axis, matrices_for<T>(roll, kind, extents, axis, form),
                       form.shared);
  test_array<T>& target = roll.one_in(3) ? batch.b : batch.x;
  try {
    solve_banded(where, batch.matrix(), batch.b.view(), target.view(), batch.options());
  } catch (const singular_error& found) {
    // Some zero-diagonal matrices are singular, and a random one can nearly be. LAPACK must agree.
    ASSERT_TRUE(kind == matrix_kind::zero_diagonal || kind == matrix_kind::general)
        << found.what() << extents;
    const auto side = batch.lines(batch.values)[found.system()];
    const auto x = batch.matrix_of(found.system()).lapack(side);
    const double size = x.empty() ? INFINITY : largest_gap(x, std::vector<T>(x.size()));
    ASSERT_GT(size * std::numeric_limits<T>::epsilon(), 1e-5) << found.what() << extents;
    return;
  }
  batch.expect_solved(target.read());
  if (&target != &batch.b) {
    EXPECT_EQ(batch.b.read(), batch.values);
  }
}

void check_length(const executor& where, dice& roll, int length, int most_lines, matrix_kind kind) {
  for (const variant& form : variants) {
    std::vector<index_t> sizes(roll.between(1, 3));
    for (index_t& size : sizes)
      size = roll.between(1, sizes.size() == 2 ? most_lines : 1 + most_lines / 5);
    const int axis = roll.between(0, static_cast<int>(sizes.size()) - 1);
    sizes[axis] = length;
    roll.one_in(3) ? check_solve<float>(where, roll, kind, shape(sizes), axis, form)
                   : check_solve<double>(where, roll, kind, shape(sizes), axis, form);
  }
}

constexpr matrix_kind kinds[] = {matrix_kind::dominant, matrix_kind::definite,
                                 matrix_kind::nearly_singular, matrix_kind::zero_diagonal,
                                 matrix_kind::general};

TEST_P(Banded, MatchesLapackAtEveryShortLength) {
  dice roll(13);
  sieve cases;
  for (int length = 1; length <= 70 && !HasFailure(); ++length) {
    for (const matrix_kind kind : kinds) {
      if (!cases.drops()) check_length(where, roll, length, 24, kind);
    }
  }
}

// Segments have 5 to 67 rows, and a tile a power of two of them; the CPU's blocks are 2^k rows.
TEST_P(Banded, MatchesLapackAroundSegmentAndTileSizes) {
  dice roll(14);
  sieve cases;
  for (const int size :
       {80, 128, 144, 256, 272, 288, 528, 576, 1056, 1088, 2304, 4352, 9216, 20000}) {
    for (int length = size - 1; length <= size + 2 && !HasFailure(); ++length) {
      if (cases.drops()) continue;
      check_length(where, roll, length, size < 2000 ? 20 : 5, kinds[(length + size / 16) % 5]);
    }
  }
}

// A GPU takes its large tiles only when there are enough of them to fill it.
TEST_P(Banded, MatchesLapackOnManyLines) {
  dice roll(15);
  sieve cases;
  for (const variant& form : variants) {
    if (cases.drops()) continue;
    const int axis = roll.between(0, 1);
    const auto along = [axis](int length, int lines) {
      return axis == 0 ? shape(length, lines) : shape(lines, length);
    };
    check_solve<double>(where, roll, matrix_kind::definite, along(roll.between(3, 40), 20011), axis,
                        form);
    check_solve<float>(where, roll, matrix_kind::dominant, along(roll.between(250, 530), 2203),
                       axis, form);
    check_solve<double>(where, roll, matrix_kind::nearly_singular,
                        along(roll.between(2113, 2114), 431), axis, form);
  }
}

// The Laplacian's coupling does not decay: a source at one end is felt all the way to the other.
TEST_P(Banded, CarriesCouplingAlongAWholeLongLine) {
  const int n = 300'001;
  test_array<double> off(where, n, -1);
  test_array<double> main(where, n, 2);
  test_array<double> x(where, n, tabulate(n, [](const indices& at) { return at[0] == 0 ? 1 : 0; }));
  const bands<double> matrix(off.view(), main.view(), off.view());
  test_array<double> by_factor(where, n);
  banded_factor<double>(where, matrix, x.view()).solve(x.view(), by_factor.view());
  solve_banded(where, matrix, x.view(), x.view());
  const auto ramp =
      tabulate(n, [](const indices& at) { return static_cast<double>(n - at[0]) / (n + 1); });
  EXPECT_LT(largest_gap(x.read(), ramp), 1e-6);
  EXPECT_LT(largest_gap(by_factor.read(), ramp), 1e-6);
}

TEST_P(Banded, PivotsOnlyWhereNeededAndNamesTheSingularSystem) {
  dice roll(16);
  for (const int length : {8, 300, 6000}) {
    for (const variant& form : variants) {
      if (form.shared) continue;
      const shape extents(3, length, 5);
      auto matrices = matrices_for<double>(roll, matrix_kind::dominant, extents, 1, form);
      matrices[4].entry(0, 0) = 1e-15;
      matrices[7] = {roll, matrix_kind::general, length, form.k, form.periodic};
      for (int d = -form.k; d <= form.k; ++d) matrices[11].entry(length / 2, d) = 0;
      banded_case<double> batch(where, roll, extents, 1, matrices, false);
      solve_banded_plan<double> plan(where, batch.matrix(), batch.b.view(), batch.options());
      plan.run(batch.matrix(), batch.b.view(), batch.b.view());
      EXPECT_THAT([&] { plan.check(); }, ::testing::Throws<singular_error>(
                                             ::testing::Property(&singular_error::system, 11)));
      EXPECT_NO_THROW(plan.check());
      batch.expect_solved(batch.b.read(), 11);
      EXPECT_THAT(batch.lines(batch.b.read())[11], ::testing::Each(::testing::IsNan()));
    }
  }
}

template <class T>
void check_singular_ring(const executor& where, int n, bool shared) {
  const shape extents(n, 3);
  const shape stored = shared ? shape(n) : extents;
  const auto conductance = [n](index_t i) {
    return static_cast<T>(1 + 0.1 * static_cast<double>(i % n % 7));
  };
  test_array<T> lower(where, stored,
                      tabulate<T>(stored, [&](const indices& at) { return -conductance(at[0]); }));
  test_array<T> upper(where, stored, tabulate<T>(stored, [&](const indices& at) {
                        return -conductance(at[0] + 1);
                      }));
  test_array<T> main(where, stored, tabulate<T>(stored, [&](const indices& at) {
                       return conductance(at[0]) + conductance(at[0] + 1);
                     }));
  test_array<T> b(where, extents, 1);
  expect_refusal<singular_error>(
      [&] {
        solve_banded(where, {lower.view(), main.view(), upper.view()}, b.view(), b.view(),
                     {.periodic = true});
      },
      "singular");
}

// Diffusion on a ring is singular, but rounding leaves no pivot exactly 0.
TEST_P(Banded, ReportsAMatrixThatIsSingularButForRounding) {
  for (const int n : {3, 10, 97, 1000, 10000}) {
    for (const bool shared : {false, true}) {
      check_singular_ring<double>(where, n, shared);
      check_singular_ring<float>(where, n, shared);
    }
  }
}

// Every row sums to 0, but roundings grow on their way to the last pivot.
TEST_P(Banded, ReportsASingularMatrixWhoseLastPivotIsNotSmall) {
  const auto expect_singular = [&](int n, const auto& to_left, const auto& to_right,
                                   bool transposed) {
    const auto left = [&](index_t i) { return i <= 0 || i >= n ? 0.0 : to_left(i); };
    const auto right = [&](index_t i) { return i < 0 || i >= n - 1 ? 0.0 : to_right(i); };
    for (const shape& stored : {shape(n), shape(n, 2)}) {
      const auto diagonal = [&](const auto& entry) {
        return test_array<double>(
            where, stored, tabulate(stored, [&](const indices& at) { return entry(at[0]); }));
      };
      auto lower = diagonal([&](index_t i) { return transposed ? -right(i - 1) : -left(i); });
      auto main = diagonal([&](index_t i) { return left(i) + right(i); });
      auto upper = diagonal([&](index_t i) { return transposed ? -left(i + 1) : -right(i); });
      test_array<double> b(where, {n, 2}, 1);
      expect_refusal<singular_error>(
          [&] {
            solve_banded(where, {lower.view(), main.view(), upper.view()}, b.view(), b.view());
          },
          "singular");
    }
  };
  for (const double contrast : {11000.0, 1234567.891}) {
    expect_singular(
        20, [=](index_t i) { return i <= 10 ? contrast : 0.7; },
        [=](index_t i) { return i < 10 ? contrast : 0.7; }, false);
  }
  for (const int n : {10, 70, 200}) {
    for (const bool transposed : {false, true}) {
      expect_singular(
          n, [](index_t) { return 98.0; }, [](index_t) { return 49.0; }, transposed);
    }
  }
}

TEST_P(Banded, IsNotFooledByRowsOfVeryDifferentSize) {
  for (const shape& stored : {shape(3), shape(3, 1)}) {
    const auto solved = [&](const std::vector<float>(&given)[4]) {
      test_array<float> lower(where, stored, given[0]);
      test_array<float> main(where, stored, given[1]);
      test_array<float> upper(where, stored, given[2]);
      test_array<float> x(where, {3, 1}, given[3]);
      solve_banded(where, {lower.view(), main.view(), upper.view()}, x.view(), x.view());
      return x.read();
    };
    EXPECT_LT(largest_gap(solved({{0, 1, 0}, {1e-9, 1, 1e15}, {1, 0, 0}, {1, 2, 3e15}}), {1, 1, 3}),
              1e-6);
    EXPECT_LT(
        largest_gap(
            solved({{0, -1e-10, 0}, {4e-10, 4e-10, 1e30}, {-1e-10, -1e-10, 0}, {3e-10, 0, 3e30}}),
            {1, 1, 3}),
        1e-6);
  }
}

TEST_P(Banded, ReportsABadPivotWhenPivotingIsOff) {
  dice roll(17);
  for (const variant& form : variants) {
    const shape extents(50, 6);
    auto matrices = matrices_for<double>(roll, matrix_kind::definite, extents, 0, form);
    const banded_options options{0, form.periodic, pivoting::never};
    banded_case<double> good(where, roll, extents, 0, matrices, form.shared);
    solve_banded(where, good.matrix(), good.b.view(), good.x.view(), options);
    good.expect_solved(good.x.read());
    for (const double pivot : {0.0, double{NAN}, double{INFINITY}}) {
      matrices.back().entry(0, 0) = pivot;
      banded_case<double> bad(where, roll, extents, 0, matrices, form.shared);
      expect_refusal<singular_error>(
          [&] { solve_banded(where, bad.matrix(), bad.b.view(), bad.x.view(), options); },
          form.shared ? "shared matrix has a zero" : "system 5 has a zero");
      if (pivot == 0) continue;
      expect_refusal<singular_error>(
          [&] { solve_banded(where, bad.matrix(), bad.b.view(), bad.x.view(), bad.options()); },
          "not finite");
    }
  }
}

TEST_P(Banded, AFactorOutlivesItsMatrixAndAddsAsItStores) {
  dice roll(18);
  for (const variant& form : variants) {
    for (const int axis : {0, 1}) {
      const shape extents(45, 37);
      const auto make = [&](matrix_kind kind) {
        return banded_case<double>(where, roll, extents, axis,
                                   matrices_for<double>(roll, kind, extents, axis, form),
                                   form.shared);
      };
      auto first = make(matrix_kind::dominant);
      auto second = make(matrix_kind::general);
      banded_factor<double> factor(where, first.matrix(), first.b.view(), first.options());
      for (banded_case<double>* batch : {&first, &second}) {
        if (batch == &second) factor.refactor(second.matrix());
        batch->diagonals.clear();
        factor.solve(batch->b.view(), batch->x.view());
        auto expected = batch->x.read();
        batch->expect_solved(expected);
        for (std::size_t i = 0; i < expected.size(); ++i) {
          expected[i] = std::fma(-3, batch->values[i], std::fma(2, expected[i], expected[i]));
        }
        factor.solve(batch->b.view(), batch->x.view(), {2, batch->x.view(), -3, batch->b.view()});
        EXPECT_EQ(largest_gap(batch->x.read(), expected), 0);
      }
      EXPECT_NO_THROW(factor.check());
    }
  }
}

template <class Value>
void check_broadcast(const executor& where, dice& roll, const shape& extents, int axis) {
  broadcast_case<Value> batch(where, roll, extents, axis);
  if (roll.one_in(4) && extents[axis] > 3) {
    batch.expand_main();
    batch.set_main(batch.lines() / 2, 0, 0);  // It needs pivoting.
  }
  const auto values = batch.random_values();
  auto b = batch.on_device(extents, values);
  auto x = batch.on_device(extents, batch.random_values());
  solve_banded(where, batch.matrix(), b.view(), x.view(), batch.options);
  batch.expect_solved(values, x.read());

  // `like` need not lie as the right sides do.
  banded_factor factor(where, batch.matrix(), x.view(), batch.options);
  factor.solve(b.view(), b.view());
  const auto solution = b.read();
  batch.expect_solved(values, solution);

  auto again = batch.on_device(extents, values);
  factor.solve(again.view(), b.view(), {-2, b.view(), 0.5, again.view()});
  factor.check();
  const auto sums = b.read();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    using T = typename broadcast_case<Value>::T;
    // A GPU may round another layout differently, and a line that pivots may magnify that.
    ASSERT_LE(std::abs(sums[i] - (values[i] * T{0.5} - solution[i])),
              std::sqrt(std::numeric_limits<T>::epsilon()) * (1 + std::abs(solution[i])))
        << extents << " along " << axis;
  }
}

void check_broadcast(const executor& where, dice& roll, const shape& extents, int axis, int type) {
  if (type % 4 == 0) check_broadcast<std::complex<double>>(where, roll, extents, axis);
  if (type % 4 == 1) check_broadcast<std::complex<float>>(where, roll, extents, axis);
  if (type % 4 == 2) check_broadcast<double>(where, roll, extents, axis);
  if (type % 4 == 3) check_broadcast<float>(where, roll, extents, axis);
}

shape random_extents(dice& roll, int rank, int most) {
  std::vector<index_t> sizes(rank);
  for (index_t& size : sizes) size = roll.between(1, most);
  return shape(sizes);
}

TEST_P(Banded, TakesComplexSidesBroadcastMatricesAndAnyOrderOfAxes) {
  dice roll(20);
  const int sides[] = {300, 80, 20, 9, 6, 4, 3};
  for (int trial = 0; trial < trials(560) && !HasFailure(); ++trial) {
    const int rank = 1 + trial % 7;
    const int axis = roll.between(0, rank - 1);
    shape extents = random_extents(roll, rank, sides[rank - 1]);
    if (roll.one_in(4)) extents = extents.with(axis, 4 * extents[axis]);
    check_broadcast(where, roll, extents, axis, trial);
  }
}

// Lines of one tile, of a cluster, and of two passes.
TEST_P(Banded, TakesLongLinesOfComplexSides) {
  dice roll(21);
  for (const int length : {256, 700, 2048, 5001, 12000}) {
    for (int trial = 0; trial < trials(8) && !HasFailure(); ++trial) {
      const shape extents(length, 2, length < 1000 ? 18 : 3);
      check_broadcast(where, roll, extents, 0, trial % 2);
    }
  }
}

template <class Value>
void check_by_column(const executor& where, dice& roll, const shape& extents, int axis,
                     bool is_packed) {
  using T = typename broadcast_case<Value>::T;
  broadcast_case<Value> batch(where, roll, extents, axis);
  if (is_packed) batch.pack();
  if (roll.one_in(4) && extents[axis] > 3) {
    batch.expand_main();
    batch.set_main(0, 0, 0);
  }
  const auto values = batch.random_values();
  auto x = batch.on_device(extents, values);
  const bands<T> matrix = batch.matrix(true);
  detail::banded::solver_handle<T> solver(where, matrix, x.view(), batch.options, false,
                                          detail::banded::band_indexing::by_column);
  solver.solve(&matrix, x.view(), x.view(), {});
  solver.check();
  batch.expect_solved(values, x.read());
}

// Python hands on SciPy's storage as it is.
TEST_P(Banded, ReadsDiagonalsThatAreIndexedByColumn) {
  dice roll(24);
  for (int trial = 0; trial < 240 && !HasFailure(); trial += thinning()) {
    const int axis = trial % 2;
    const int length = trial < 220 ? 1 + trial / 4 : roll.between(500, 9000);
    const shape extents = random_extents(roll, 2, trial < 220 ? 40 : 10).with(axis, length);
    if (trial % 3 == 0) check_by_column<std::complex<float>>(where, roll, extents, axis, false);
    check_by_column<double>(where, roll, extents, axis, false);
  }
}

// A GPU reads these in whole words: lines of one tile, of a cluster of tiles, and of two passes.
TEST_P(Banded, ReadsPackedDiagonalsThatAreIndexedByColumn) {
  dice roll(25);
  for (const int length : {4, 8, 36, 68, 256, 1000, 4096, 20004}) {
    for (int trial = 0; trial < trials(8) && !HasFailure(); ++trial) {
      const int axis = trial % 2, lines = 4 * roll.between(1, length < 500 ? 40 : 2);
      const shape extents = shape(lines, lines).with(axis, length);
      check_by_column<double>(where, roll, extents, axis, true);
      check_by_column<float>(where, roll, extents, axis, true);
      check_by_column<std::complex<double>>(where, roll, extents, axis, true);
    }
  }
}

// So large an output bypasses a CPU's cache.
TEST_P(Banded, StoresALargeOutputAsItDoesASmallOne) {
  using complex = std::complex<double>;
  const shape extents(1284, 1252);
  const auto values = tabulate<complex>(extents, [](const indices& at) {
    return complex(static_cast<double>(at[0] % 13), static_cast<double>(at[1] % 7));
  });
  const buffer<complex> b = to_buffer(where, view(values.data(), extents));
  buffer<complex> x(where, extents);
  test_array<double> off(where, 1, -1);
  test_array<double> main(where, {1284, 1}, 4);
  for (const int axis : {0, 1}) {
    banded_factor(where, bands<double>(off.view(), main.view(), off.view()), b, {axis, true})
        .solve(b, x, {1, b});
    const auto sums = to_vector(where, x);
    const auto y = [&](index_t i, index_t j) {
      const index_t at = (i + extents[0]) % extents[0] * extents[1] + (j + extents[1]) % extents[1];
      return sums[at] - values[at];
    };
    double worst = 0;
    for_each_index(extents, [&](const indices& at, index_t flat) {
      const complex left = 4.0 * y(at[0], at[1]) - y(at[0] - 1 + axis, at[1] - axis) -
                           y(at[0] + 1 - axis, at[1] + axis) - values[flat];
      worst += std::norm(left);
    });
    EXPECT_LT(std::sqrt(worst / static_cast<double>(extents.size())), 1e-13);
  }
}

TEST_P(Banded, CountsASingularSystemInCOrderWhateverTheLayout) {
  using complex = std::complex<double>;
  dice roll(22);
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const int rank = 2 + trial % 5;
    const int axis = roll.between(0, rank - 1);
    broadcast_case<complex> batch(where, roll, random_extents(roll, rank, 5), axis);
    batch.options.pivoting = roll.one_in(2) ? pivoting::never : pivoting::automatic;
    batch.expand_main();
    std::vector<index_t> singular(3);
    for (index_t& line : singular) {
      line = roll.between(0, static_cast<int>(batch.lines()) - 1);
      batch.set_main(line, 0, NAN);
    }
    const auto values = batch.random_values();
    auto x = batch.on_device(batch.extents, values);
    const bands<double> matrix = batch.matrix();
    solve_banded_plan plan(where, matrix, x.view(), batch.options);
    plan.run(matrix, x.view(), x.view());
    EXPECT_THAT([&] { plan.check(); }, ::testing::Throws<singular_error>(::testing::Property(
                                           &singular_error::system, std::ranges::min(singular))));
    const auto found = x.read();
    batch.expect_solved(values, found, singular);
    const complex failed = found[batch.flat(singular[0], 0)];
    EXPECT_TRUE(std::isnan(failed.real()) && std::isnan(failed.imag()));
  }
}

// The serial elimination that the vectors must round as, on every instruction set.
TEST(BandedOnCpu, HasTheBitsOfThomasAlgorithm) {
  dice roll(23);
  const index_t n = 75;
  const shape extents(n, 21);
  std::vector<double> d[3];
  for (auto& each : d) each = roll.values<double>(extents.size());
  for (double& each : d[1]) each += 4;
  const auto b = roll.values<double>(extents.size());
  std::vector<double> x(b.size());
  const auto grid = [&](auto& values) { return view(values.data(), extents); };
  solve_banded(executor::cpu(), {grid(d[0]), grid(d[1]), grid(d[2])}, grid(b), grid(x));

  std::vector<double> z = b;
  const index_t step = extents[1];
  for (index_t at = 0; at < extents.size(); ++at) {
    if (at >= step) {
      d[1][at] = std::fma(-d[0][at], d[2][at - step], d[1][at]);
      z[at] = std::fma(-d[0][at], z[at - step], z[at]);
    }
    d[2][at] *= 1 / d[1][at];
    z[at] *= 1 / d[1][at];
  }
  for (index_t at = extents.size() - step - 1; at >= 0; --at) {
    z[at] = std::fma(-d[2][at], z[at + step], z[at]);
  }
  EXPECT_TRUE(same_bits(x, z));
}

TEST_P(Banded, HandlesTheSmallestAndWidestBatches) {
  test_array<double> two(where, 1, 2);
  test_array<double> three(where, 1, 3);
  test_array<double> x(where, 1);
  const bands<double> single(two.view(), two.view(), two.view());
  solve_banded(where, single, three.view(), x.view());
  EXPECT_EQ(x.read()[0], 1.5);
  EXPECT_EQ(three.read()[0], 3);
  EXPECT_NO_THROW(
      solve_banded(where, single, view<double>(nullptr, {1, 0}), view<double>(nullptr, {1, 0})));

  dice roll(19);
  check_solve<float>(where, roll, matrix_kind::dominant, {512, 2}, 1, {1, false, false});
  check_solve<double>(where, roll, matrix_kind::dominant, {3, 524281}, 0, {1, false, true});
}

TEST_P(Banded, RefusesBadArguments) {
  test_array<double> line(where, 4, 1);
  test_array<double> full(where, {4, 6}, 1);
  test_array<double> array(where, {4, 7});
  const view<double> b = array.view().slice(1, 0, 6);
  const view<double> d = line.view();
  const bands<double> batch(full.view(), full.view(), full.view());
  expect_refusal(
      [&] {
        solve_banded(where, {d, d, d}, b, b, {.axis = 1});
      },
      "diagonal 0 has shape (4), expected (6)");
  expect_refusal([&] { solve_banded(where, {d, d, d}, b, b, {.axis = 2}); }, "axis is 2");
  expect_refusal(
      [&] {
        solve_banded(where, {d, full.view().slice(1, 0, 2), d}, b, b);
      },
      "diagonal 1 has shape (4, 2), expected (4) or several axes that broadcast to (4, 6)");
  expect_refusal([&] { solve_banded(where, batch, d, line.view()); },
                 "diagonal 0 has shape (4, 6), expected (4)");
  expect_refusal(
      [&] {
        solve_banded_plan<double>(where, batch, b).run({d, full.view(), d}, b, b);
      },
      "diagonal 0 has shape (4), expected (4, 6)");
  expect_refusal([&] { solve_banded(where, batch, b, array.view().slice(1, 1, 7)); },
                 "x partly overlaps b");
  expect_refusal([&] { solve_banded(where, batch, b, full.view()); }, "x overlaps diagonal 0");
  expect_refusal([&] { solve_banded(where, batch, b, array.view()); }, "x has shape (4, 7)");
  expect_refusal(
      [&] {
        solve_banded_plan<double>(where, {d, d, d}, b).run({d, d, d, d, d}, b, b);
      },
      "5 diagonals");
}

}  // namespace
}  // namespace gridwright::testing
