// Walks every call that can meet a fault in its data, over the shapes that take different paths.
#include <numeric>

#include "gridwright/gridwright.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Faults);

enum class flaw { zero_row, not_a_number, infinity };

/// A dominant matrix, or a batch of them, of which the last has a flaw in one row.
template <class T>
struct flawed_matrix {
  flawed_matrix(const executor& where, const shape& extents, int axis, int half_width, flaw kind,
                dice& roll) {
    const index_t length = extents[axis];
    const index_t row = roll.one_in(2) ? (length - 1) * roll.between(0, 1)
                                       : roll.between(0, static_cast<int>(length) - 1);
    const auto place = clamped_offset(roll.between(-half_width, half_width), row, length);
    for (int d = -half_width; d <= half_width; ++d) {
      const auto entry = [&](const indices& at) -> double {
        for (int each = 0; each < extents.rank(); ++each) {
          if (at[each] != (each == axis ? row : extents[each] - 1)) return d == 0 ? 6 : -1;
        }
        if (kind == flaw::zero_row) return 0;
        if (d != place) return d == 0 ? 6 : -1;
        return kind == flaw::infinity ? INFINITY : NAN;
      };
      diagonals.emplace_back(where, extents, tabulate<T>(extents, entry));
    }
  }

  static index_t clamped_offset(index_t offset, index_t row, index_t length) {
    return std::clamp<index_t>(row + offset, 0, length - 1) - row;
  }

  bands<T> all() {
    const auto at = [this](int d) { return diagonals[d].view(); };
    if (diagonals.size() == 3) return {at(0), at(1), at(2)};
    return {at(0), at(1), at(2), at(3), at(4)};
  }

  std::vector<test_array<T>> diagonals;
};

template <class T>
void expect_singular(const executor& where, const bands<T>& matrix, const shape& extents,
                     const banded_options& options, index_t system) {
  test_array<T> b(where, extents, 1), x(where, extents);
  const auto reports = [system](const char* entry, const auto& call) {
    try {
      call();
      ADD_FAILURE() << entry << " reported nothing";
    } catch (const singular_error& found) {
      EXPECT_EQ(found.system(), system) << entry;
    }
  };
  reports("solve_banded", [&] { solve_banded(where, matrix, b.view(), x.view(), options); });
  reports("solve_banded_plan", [&] {
    solve_banded_plan<T> plan(where, matrix, b.view(), options);
    plan.run(matrix, b.view(), x.view());
    plan.check();
  });
  reports("banded_factor", [&] {
    banded_factor<T> factor(where, matrix, b.view(), options);
    factor.solve(b.view(), x.view());
    factor.check();
  });
}

template <class T>
void walk_banded(const executor& where) {
  dice roll(41);
  sieve cases, long_lines;
  // Lone lines, batches of one, lines shorter than the band, and lines of a cluster and of more.
  const std::pair<shape, int> layouts[] = {
      {{1}, 0},       {{2}, 0},       {{70}, 0},      {{20000}, 0},
      {{1, 9}, 1},    {{9, 1}, 0},    {{1, 9}, 0},    {{2, 40}, 0},
      {{33, 70}, 0},  {{33, 70}, 1},  {{2500, 5}, 0}, {{2, 20000}, 1},
      {{1, 6, 1}, 1}, {{3, 4, 5}, 0}, {{3, 4, 5}, 1}, {{3, 4, 5}, 2}};
  for (const auto& [extents, axis] : layouts) {
    for (int form = 0; form < 8; ++form) {
      for (const flaw kind : {flaw::zero_row, flaw::not_a_number, flaw::infinity}) {
        if (cases.drops() || (extents[axis] > 1000 && long_lines.drops())) continue;
        const int half_width = 1 + form % 2;
        const banded_options options{axis, (form & 2) != 0,
                                     (form & 4) != 0 ? pivoting::never : pivoting::automatic};
        SCOPED_TRACE(::testing::Message() << extents << ", axis " << axis << ", form " << form
                                          << ", flaw " << static_cast<int>(kind));
        flawed_matrix<T> batch(where, extents, axis, half_width, kind, roll);
        expect_singular(where, batch.all(), extents, options, extents.size() / extents[axis] - 1);
        const executor home = roll.one_in(2) ? executor::cpu() : where;
        flawed_matrix<T> shared(home, extents[axis], 0, half_width, kind, roll);
        expect_singular(where, shared.all(), extents, options, 0);
      }
    }
  }
}

TEST_P(Faults, ASingularSystemInDouble) { walk_banded<double>(where); }
TEST_P(Faults, ASingularSystemInFloat) { walk_banded<float>(where); }

/// One element, less than a warp, several blocks, and each rank.
const shape list_shapes[] = {{1}, {7}, {70000}, {1, 1}, {300, 5}, {4, 5, 6}};

/// Tries a call with an executor, and with a workspace that has a sound call before its check.
template <class Call>
void expect_fault(const executor& where, const Call& call, const std::string& words) {
  expect_refusal([&] { call(where); }, words);
  workspace space(where);
  call(space);
  test_array<int> other(where, 1, 0), zero(where, 1, 0);
  fill_at(space, other.view(), zero.view(), 1);
  expect_refusal([&] { space.check(); }, words);
  space.check();
}

TEST_P(Faults, AnIndexOutOfRange) {
  dice roll(42);
  for (const shape& extents : list_shapes) {
    for (const index_t stray : {index_t{-1}, index_t{10}, index_t{1} << 32}) {
      std::vector<index_t> values(extents.size(), 3);
      values[roll.between(0, static_cast<int>(extents.size()) - 1)] = stray;
      test_array<index_t> at(where, extents, values, &roll);
      test_array<float> source(where, 10, 1), target(where, extents, 2);
      const std::string words = "is " + std::to_string(stray) + ",";
      expect_fault(
          where,
          [&](const context& on) {
            gather(on, at.view(), {source.view(), target.view()});
          },
          words);
      expect_fault(
          where, [&](const context& on) { fill_at(on, source.view(), at.view(), 5); }, words);
      EXPECT_THAT(source.read(), ::testing::Each(1));
      EXPECT_THAT(target.read(), ::testing::Each(2));
    }
  }
}

TEST_P(Faults, ATargetTooShort) {
  for (const shape& extents : list_shapes) {
    test_array<int> flags(where, extents, 1), target(where, extents.size() - 1);
    test_array<index_t> count(where, 1);
    const transfers arrays{flags.view(), target.view()};
    expect_fault(
        where, [&](const context& on) { compact(on, flags.view(), arrays, count.view()); },
        "expected at least");
    workspace space(where);
    expect_refusal([&] { compact(space, flags.view(), arrays); }, "expected at least");
  }
}

TEST_P(Faults, ASumOrALabelThatDoesNotFit) {
  for (const shape& extents : list_shapes) {
    test_array<int> one_label(where, extents, 1);
    test_array<std::uint64_t> huge(where, extents, std::uint64_t{1} << 63);
    const auto expect_overflow = [](const auto& call, const char* words) {
      expect_refusal<overflow_error>(call, words);
    };
    expect_overflow([&] { sum_by_label(where, one_label.view(), huge.view()); }, "int64");
    expect_overflow(
        [&] { return partial_sums_by_label(where, one_label.view(), huge.view()).totals(); },
        "int64");

    std::vector<int> each(extents.size());
    std::iota(each.begin(), each.end(), 1);
    test_array<int> all_labels(where, extents, each), no_label(where, extents, 0);
    const auto run_then_check = [&](test_array<int>& labels, index_t most_labels) {
      sum_by_label_plan plan(where, labels.view(), huge.view(), most_labels);
      plan.run(labels.view(), huge.view());
      plan.run(no_label.view(), huge.view());
      plan.check();
    };
    expect_overflow([&] { run_then_check(one_label, 1); }, "int64");
    expect_overflow([&] { run_then_check(all_labels, extents.size() - 1); }, "most_labels");
  }
}

TEST_P(Faults, ASiteOutsideTheGrid) {
  test_array<double> phi(where, {5, 5, 5}, 1);
  for (const index_t count : {1, 7, 70000}) {
    // The last of these lies in the halo.
    for (const index_t stray : {index_t{-1}, index_t{125}, index_t{1} << 32, index_t{0}}) {
      std::vector<index_t> values(count, 62);
      values.back() = stray;
      test_array<index_t> list(where, count, values);
      test_array<double> x(where, count), y(where, count), z(where, count);
      const site_view sites(list.view());
      const vector_view<double> gradient{x.view(), y.view(), z.view()};
      const std::string words = "is " + std::to_string(stray);
      expect_refusal([&] { lattice_gradient(where, phi.view(), sites, gradient); }, words);
      expect_refusal([&] { lattice_laplacian(where, phi.view(), sites, x.view()); }, words);
      expect_refusal([&] { return lattice_gradient_plan(where, phi.view(), sites); }, words);
      expect_refusal([&] { return lattice_laplacian_plan(where, phi.view(), sites); }, words);
    }
  }
}

TEST_P(Faults, AStartThatIsNotFinite) {
  for (const shape& cells : {shape(5, 5), shape(40, 300), shape(5, 6, 7)}) {
    for (const float stray : {NAN, INFINITY}) {
      std::vector<float> start(cells.size(), 0.1F);
      start.back() = stray;
      const view<const float> field(start.data(), cells);
      expect_refusal(
          [&] {
            return cahn_hilliard::solver(where, {cells, {9, 9, 9}}, field);
          },
          "expected a finite one");
    }
  }
}

}  // namespace
}  // namespace gridwright::testing
