#include "across_ranks.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ACROSS_RANKS(Arrays);

/// Uneven stretches of a list, some of them empty.
mpi::block random_share(dice& random, const mpi::communicator& all, index_t count) {
  std::vector<index_t> edges{0, count};
  for (int rank = 1; rank < all.size(); ++rank)
    edges.push_back(random.one_in(2) ? edges.back() : random.between(0, count));
  std::ranges::sort(edges);
  return {{edges[all.rank()]}, edges[all.rank() + 1] - edges[all.rank()]};
}

template <class T>
void check_order(const mpi::communicator& all, const executor& where, dice& random) {
  const index_t n = random.between(1, random.one_in(2) ? 9 : 40000);
  const auto values = awkward_values<T>(random, n);
  const auto own = to_buffer(where, random_share(random, all, n).of(view<const T>(values)));
  std::vector<index_t> ranks(random.one_in(4) ? or_if_small(300, 6) : random.between(1, 5));
  std::vector<T> truth;
  truth.reserve(ranks.size());
  const auto in_order = sorted(values);
  for (index_t& rank : ranks) truth.push_back(in_order[rank = random.between(0, n - 1)]);
  EXPECT_TRUE(same_bits(mpi::select(where, all, own, ranks), truth));

  const quantile_options options{.method = static_cast<quantile_method>(random.between(0, 4)),
                                 .skip_nan = random.one_in(2)};
  std::vector<double> fractions(ranks.size()), alone(ranks.size());
  for (double& each : fractions) each = random.real(0, 1);
  quantile({}, values, fractions, alone, options);
  EXPECT_TRUE(same_bits(mpi::quantile(where, all, own, fractions, options), alone));
  EXPECT_TRUE(same_bits<double>({mpi::median(where, all, own)}, {median({}, values)}));

  const auto found = mpi::extremes(where, all, own), one = extremes({}, values);
  EXPECT_TRUE(same_bits<T>({found.minimum, found.maximum}, {one.minimum, one.maximum}));
  EXPECT_EQ(std::pair(found.argmin, found.argmax), std::pair(one.argmin, one.argmax));
  EXPECT_EQ(mpi::count(where, all, own, values[0]), std::ranges::count(values, values[0]));
}

TEST_P(Arrays, SelectionAndReductionsHaveTheBitsOfOneProcess) {
  dice random(34);
  for (int trial = 0; trial < trials(5); ++trial) {
    check_order<float>(all, where, random);
    check_order<double>(all, where, random);
    check_order<std::int16_t>(all, where, random);
    check_order<std::uint64_t>(all, where, random);
  }
}

template <class In, class Out>
void check_scans(const mpi::communicator& all, const executor& where, dice& random) {
  const auto values = tabulate<In>(5000, [&](const indices&) { return random.between(-9, 100); });
  const mpi::block share = random_share(random, all, 5000);
  auto own = to_buffer(where, share.of(view<const In>(values)));
  const auto truth = [&](index_t shift) {
    return tabulate<Out>(share.extents, [&](const indices& at) {
      return static_cast<index_t>(
          std::accumulate(values.begin(), values.begin() + share.begin[0] + at[0] + shift, 0.0));
    });
  };
  buffer<Out> sums(where, share.extents);
  mpi::inclusive_scan(where, all, own, sums);
  EXPECT_TRUE(same_bits(to_vector(where, sums), truth(1)));
  if constexpr (std::same_as<In, Out>) {
    mpi::exclusive_scan(where, all, own, own);
    std::swap(own, sums);
  } else {
    mpi::exclusive_scan(where, all, own, sums);
  }
  EXPECT_TRUE(same_bits(to_vector(where, sums), truth(0)));
}

TEST_P(Arrays, ScansRunOnFromRankToRank) {
  dice random(35);
  check_scans<std::int8_t, std::int8_t>(all, where, random);
  check_scans<std::int8_t, std::int64_t>(all, where, random);
  check_scans<int, float>(all, where, random);
  check_scans<double, double>(all, where, random);
}

TEST_P(Arrays, LabelSumsHaveTheBitsOfOneProcess) {
  dice random(36);
  for (int trial = 0; trial < 4; ++trial) {
    const auto labels =
        tabulate<int>(3000, [&](const indices& at) { return at[0] / 40 * random.between(-1, 1); });
    const auto reals = tabulate(
        3000, [&](const indices&) { return std::ldexp(random.real(), random.between(-60, 60)); });
    const mpi::block share = random_share(random, all, 3000);
    auto own = to_buffer(where, share.of(view<const int>(labels)));
    const auto ids = to_buffer(where, own);
    const auto field = to_buffer(where, share.of(view<const double>(reals)));
    const auto found = mpi::sum_by_label(
        where, all, own, {vector_view<const double>{field, field}, ids}, {.clear_labels = true});
    const auto one = sum_by_label({}, labels, {reals, reals, labels});
    EXPECT_EQ(std::tie(found.columns, found.labels, found.counts, found.integer_sums),
              std::tie(one.columns, one.labels, one.counts, one.integer_sums));
    EXPECT_TRUE(same_bits(found.sums, one.sums));
    EXPECT_EQ(to_vector(where, own), std::vector(own.size(), 0));
  }
}

TEST_P(Arrays, BadInputOnOneRankThrowsOnAll) {
  auto ones = to_buffer(where, std::vector<index_t>{1, 1});
  const view<const index_t> null(nullptr, is_last() ? 5 : 0), none;
  expect_refusal([&] { mpi::select(where, all, ones, 2 * all.size()); }, "a rank is");
  expect_refusal([&] { mpi::median(where, all, null); }, "null pointer");
  expect_refusal([&] { mpi::median(where, all, none); }, "empty on every rank");
  expect_refusal([&] { mpi::minimum(where, all, none); }, "empty on every rank");
  expect_refusal([&] { mpi::count(where, all, ones, is_last() ? 0.5 : 1); }, "value is 0.5");
  expect_refusal(
      [&] { mpi::inclusive_scan(where, all, ones, ones.view().slice(0, is_last() ? 1 : 0, 2)); },
      "has shape (1)");
  const auto huge = to_buffer(where, std::vector<index_t>(2, INT64_MAX / 2 / all.size() + 1));
  expect_refusal<overflow_error>(
      [&] { mpi::sum_by_label(where, all, ones, huge, {.clear_labels = true}); }, "does not fit");
  if (all.size() > 1)
    expect_refusal([&] { mpi::quantile(where, all, ones, is_last() ? 0.1 : 0.2); },
                   "the ranks differ");
  EXPECT_EQ(mpi::count(where, all, ones, 1), 2 * all.size());
}

}  // namespace
}  // namespace gridwright::testing
