// A boolean array from another library may hold any byte for true.
#include <algorithm>
#include <numeric>

#include "gridwright/gridwright.hpp"
#include "support.hpp"

namespace gridwright::testing {
namespace {

GRIDWRIGHT_ON_EACH_DEVICE(Booleans);

template <class Byte>
auto as_booleans(const view<Byte>& bytes) {
  return view<bool>(reinterpret_cast<bool*>(bytes.data()), bytes.shape(), bytes.strides());
}

TEST_P(Booleans, AnyByteButZeroCountsAsOne) {
  dice roll(43);
  for (const shape& extents : {shape(1, 1, 9), shape(3, 5, 40), shape(7, 90, 300)}) {
    const index_t size = extents.size();
    const auto bytes = tabulate<std::uint8_t>(
        extents, [&](const indices&) { return roll.one_in(3) ? 0 : roll.between(1, 255); });
    std::vector<index_t> truth(size), running(size), order(size);
    std::ranges::transform(bytes, truth.begin(), [](int byte) { return byte != 0; });
    std::partial_sum(truth.begin(), truth.end(), running.begin());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](index_t i) { return truth[i]; });
    const index_t set = running.back();
    test_array<std::uint8_t> stored(where, extents, bytes, &roll);
    const view<const bool> mask = as_booleans(stored.view());

    EXPECT_EQ(count(where, mask, true), set);
    EXPECT_EQ(argmax(where, mask), std::ranges::max_element(truth) - truth.begin());
    EXPECT_EQ(quantile(where, mask, 1.0), 1);
    EXPECT_EQ(lattice_sites(where, mask, true).positions.size(), size - set);
    test_array<index_t> found(where, extents);
    inclusive_scan(where, mask, found.view());
    EXPECT_EQ(found.read(), running);
    argsort(where, mask, found.view());
    EXPECT_EQ(found.read(), order);

    test_array<std::uint8_t> sorted(where, extents);
    sort(where, mask, as_booleans(sorted.view()));
    EXPECT_EQ(std::ranges::count(sorted.read(), 1), set);

    const auto totals = sum_by_label(where, mask, mask);
    EXPECT_THAT(totals.counts, ::testing::ElementsAre(set));
    EXPECT_THAT(totals.integer_sums, ::testing::ElementsAre(set));
  }
}

}  // namespace
}  // namespace gridwright::testing
