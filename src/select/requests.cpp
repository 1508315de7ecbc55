#include "select/requests.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "select/find.hpp"

namespace gridwright::detail::selection {

targets rank_targets(call_context& work, std::span<const index_t> ranks, index_t length) {
  const auto [least, most] = std::ranges::minmax(ranks);
  if (least < 0 || most >= length) {
    fail(work.operation(), "a rank is ", least < 0 ? least : most, ", expected 0 to ", length - 1);
  }
  targets wanted = targets::at_rank(least, length);
  wanted.high = targets::at_rank(most, length).high;
  wanted.count = std::ssize(ranks);
  if (ranks.size() > 1) wanted.ranks = upload(work, ranks);
  return wanted;
}

targets quantile_targets(call_context& work, std::span<const double> fractions,
                         const number_type& input, const quantile_options& options) {
  for (const double each : fractions) {
    if (!(each >= 0 && each <= 1))
      fail(work.operation(), "a fraction is ", each, ", expected 0 to 1");
  }
  const auto [low, high] = std::ranges::minmax(fractions);
  return {.what = targets::kind::quantiles,
          .count = std::ssize(fractions) * (interpolates(options.method) ? 2 : 1),
          .low = low,
          .high = high,
          .fractions = fractions.size() > 1 ? upload(work, fractions) : nullptr,
          .method = options.method,
          .skip_nan = options.skip_nan,
          .counts_nans = input.is_floating(),
          .nan_key = ~std::uint64_t{0} >> (64 - 8 * input.size)};
}

}  // namespace gridwright::detail::selection
