#include "select/results.hpp"

#include "select/interpolate.hpp"

namespace gridwright::detail::selection {

template <class Key>
struct value_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    values.set_bits(i, order.decode(keys[i]));
  }

  const Key* keys;
  ordering<Key> order;
  flat_numbers values;
};

template <class Key>
struct quantile_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const int each = interpolates(wanted.method) ? 2 : 1;
    const index_t fractions = wanted.count / each;
    const Key low = order.decode(found.keys[each * i]);
    if (!values.type.is_floating()) return values.set_bits(i, low);
    const index_t counted = length - (wanted.skip_nan ? found.nans[i / fractions] : 0);
    const quantile_place place(wanted.fraction(i % fractions), max<index_t>(counted, 1),
                               wanted.method);
    const Key high = order.decode(found.keys[each * i + each - 1]);
    const double value = between(type, low, high, place.weight, wanted.method);
    const bool narrow = values.type.size == 4;
    // Converting, or rounding a tiny value, must not make another NaN or zero.
    if (std::isnan(value)) {
      return values.set_bits(
          i, narrow ? ordering<std::uint32_t>::quiet_nan : ordering<std::uint64_t>::quiet_nan);
    }
    values.set_real(i, (narrow ? static_cast<float>(value) : value) == 0 ? 0 : value);
  }

  findings<Key> found;
  ordering<Key> order;
  number_type type;
  index_t length;
  targets wanted;
  flat_numbers values;
};

template <class Key>
void write_values(const call_context& work, const Key* keys, const ordering<Key>& order,
                  const flat_numbers& values) {
  for_each(work, values.layout.size, value_writer<Key>{keys, order, values});
}

template <class Key>
void write_quantiles(const call_context& work, const findings<Key>& found,
                     const key_source<Key>& source, const line_set& lines, const targets& wanted,
                     const flat_numbers& values) {
  for_each(
      work, values.layout.size,
      quantile_writer<Key>{found, source.order, source.numbers.type, lines.length, wanted, values});
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void write_values(const call_context&, const u32*, const ordering<u32>&,
                           const flat_numbers&);
template void write_values(const call_context&, const u64*, const ordering<u64>&,
                           const flat_numbers&);
template void write_quantiles(const call_context&, const findings<u32>&, const key_source<u32>&,
                              const line_set&, const targets&, const flat_numbers&);
template void write_quantiles(const call_context&, const findings<u64>&, const key_source<u64>&,
                              const line_set&, const targets&, const flat_numbers&);

}  // namespace gridwright::detail::selection
