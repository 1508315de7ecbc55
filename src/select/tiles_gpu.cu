// Selection in short lines: a block sorts a tile of them, and writes their results.
#include "algorithms/sort_tile.cuh"
#include "select/lines.hpp"

namespace gridwright::detail::selection {
namespace {

template <class Key>
struct tile_selector {
  __device__ void operator()(const sort_tile<bare_keys<Key>>& tile) const {
    tile.template for_each_stretch<1>(
        values, static_cast<int>(rule.results()), [&](const auto& one) {
          const Key* line = one.cell - one.position;
          const std::uint64_t bits[] = {rule.of_sorted(
              [&](index_t rank) { return line[static_cast<int>(rank)]; }, one.position)};
          store_bits(bits, 1, values.starts.type.size, one.address, 0);
        });
  }

  result_rule<Key> rule;
  tile_array values;
};

}  // namespace

template <class Key>
void select_in_tiles_on_gpu(call_context& work, const key_lines<Key>& lines,
                            const result_rule<Key>& rule, const flat_numbers& values) {
  const tile_plan plan =
      plan_tiles<bare_keys<Key>>(work.where(), lines, static_cast<int>(lines.length));
  const tile_array results({values, rule.results()}, plan, static_cast<int>(rule.results()));
  sort_tiles<bare_keys<Key>>(work.where(), plan, lines, tile_selector<Key>{rule, results});
}

template void select_in_tiles_on_gpu(call_context&, const key_lines<std::uint32_t>&,
                                     const result_rule<std::uint32_t>&, const flat_numbers&);
template void select_in_tiles_on_gpu(call_context&, const key_lines<std::uint64_t>&,
                                     const result_rule<std::uint64_t>&, const flat_numbers&);

}  // namespace gridwright::detail::selection
