#include "select/results.hpp"

#include "gridwright/detail/for_each.hpp"

namespace gridwright::detail::selection {

template <class Key>
struct result_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const int each = rule.wanted.per_result();
    const index_t line = rule.results() == 1 ? i : i / rule.results();
    const index_t counted = rule.length - (rule.wanted.skip_nan ? found.nans[line] : 0);
    const double weight = rule.place(i - line * rule.results(), max<index_t>(counted, 1)).weight;
    values.set_bits(i, rule.blend(found.keys[each * i], found.keys[each * i + each - 1], weight));
  }

  findings<Key> found;
  result_rule<Key> rule;
  flat_numbers values;
};

template <class Key>
void write_results(const call_context& work, const findings<Key>& found,
                   const result_rule<Key>& rule, const flat_numbers& values) {
  for_each(work, values.layout.size, result_writer<Key>{found, rule, values}, 8);
}

template void write_results(const call_context&, const findings<std::uint32_t>&,
                            const result_rule<std::uint32_t>&, const flat_numbers&);
template void write_results(const call_context&, const findings<std::uint64_t>&,
                            const result_rule<std::uint64_t>&, const flat_numbers&);

}  // namespace gridwright::detail::selection
