// From the keys that were found to the values that the caller gets.
#pragma once

#include "select/interpolate.hpp"
#include "select/search.hpp"

namespace gridwright::detail::selection {

/// Makes the bits of a line's results: a value for each rank, or for each fraction.
template <class Key>
struct result_rule {
  result_rule(const key_source<Key>& source, index_t its_length, const targets& its_targets,
              const number_type& of_values)
      : order(source.order),
        input(source.numbers.type),
        output(of_values),
        is_plain_real(input.is_floating() && input.size == sizeof(Key) && output == input),
        length(its_length),
        wanted(its_targets),
        only_place(wanted.low, length, wanted.method) {}

  [[nodiscard]] GRIDWRIGHT_INLINE index_t results() const { return wanted.results(); }

  /// Where a result lies among so many keys.
  [[nodiscard]] GRIDWRIGHT_INLINE quantile_place place(index_t which, index_t counted) const {
    if (wanted.what == targets::kind::ranks) return quantile_place(wanted.rank(which, length, 0));
    if (wanted.fractions == nullptr && counted == length) return only_place;
    return {wanted.fraction(which), counted, wanted.method};
  }

  /// Whether a result with this weight is an element's own bits.
  [[nodiscard]] GRIDWRIGHT_INLINE bool copies(double weight) const {
    return weight == 0 &&
           (!output.is_floating() || (output.kind == input.kind && output.size == input.size));
  }

  /// The point that lies `weight` of the way from one key to the next.
  [[nodiscard]] GRIDWRIGHT_INLINE std::uint64_t blend(Key low, Key high, double weight) const {
    if (copies(weight)) return order.decode(low);
    const auto as = [&](const number_type from, const number_type to) {
      return canonical_bits(
          to, between(from, order.decode(low), order.decode(high), weight, wanted.method));
    };
    // With constant types, the commonest case has few branches left.
    const number_type real{number_kind::floating, sizeof(Key)};
    return is_plain_real ? as(real, real) : as(input, output);
  }

  /// `key_at(rank)` reads the sorted line.
  template <class Sorted>
  [[nodiscard]] GRIDWRIGHT_INLINE std::uint64_t of_sorted(const Sorted& key_at,
                                                          index_t which) const {
    index_t counted = length;
    if (wanted.counts_nans && key_at(length - 1) == static_cast<Key>(wanted.nan_key)) {
      counted = wanted.skip_nan ? count_numbers(key_at, length, wanted.nan_key) : 0;
    }
    // With no numbers to count, the last key gives the NaN.
    const quantile_place at = counted == 0 ? quantile_place(length - 1) : place(which, counted);
    return blend(key_at(at.below), key_at(at.below + (at.weight > 0 ? 1 : 0)), at.weight);
  }

  ordering<Key> order;
  number_type input;
  number_type output;
  bool is_plain_real;  ///< from float to float, or from double to double
  index_t length;
  targets wanted;
  quantile_place only_place;  ///< of a single fraction, in a line without NaNs
};

template <class Key>
void write_results(const call_context& work, const findings<Key>& found,
                   const result_rule<Key>& rule, const flat_numbers& values);

inline constexpr index_t most_counted = 2048;

/// Reads the source once, and writes the rank of each key that is nearest to its target's.
template <class Key>
void write_true_ranks(call_context& work, const key_source<Key>& source, const Key* keys,
                      const targets& wanted, const flat_numbers& ranks);

}  // namespace gridwright::detail::selection
