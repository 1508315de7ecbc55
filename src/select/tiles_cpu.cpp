// Selection in short lines: a thread sorts a tile of them, and writes their results.
#include <algorithm>
#include <cstring>

#include "algorithms/sort_lanes.hpp"
#include "algorithms/sort_vectors.hpp"
#include "select/bracket_cpu.hpp"
#include "select/lines.hpp"

namespace gridwright::detail::selection {
namespace {

template <class Key>
class tile_results {
 public:
  tile_results(const result_rule<Key>& rule, const flat_numbers& values)
      : rule_(rule), values_(values, rule.results()) {}

  void operator()(const lane_tile<Key>& tile) const {
    for (index_t first = 0; first < tile.cells.lines; first += key_chunk) {
      const auto count = static_cast<int>(min<index_t>(key_chunk, tile.cells.lines - first));
      for (index_t which = 0; which < rule_.results(); ++which) {
        write(tile.keys + first, tile.cells.pitch,
              {tile.cells.first_line + first, count, which, 1, 1, 0});
      }
    }
  }

 private:
  /// One result of each of some lines. Without NaNs, it comes from the same rows for all.
  void write(const Key* keys, index_t pitch, const rectangle& cells) const {
    const auto count = static_cast<int>(cells.lines);
    const quantile_place at = rule_.place(cells.begin, rule_.length);
    const Key* low = keys + at.below * pitch;
    const Key* last = keys + (rule_.length - 1) * pitch;
    const bool has_nans = count_nans(last, count, rule_.wanted) > 0;
    if (!has_nans && rule_.copies(at.weight)) {
      alignas(64) Key row[key_chunk];
      std::copy_n(low, round_up<index_t>(count, 64 / sizeof(Key)), row);
      decode_keys(rule_.order, row, count);
      return write_rectangle(row, cells, values_);
    }
    const Key* high = at.weight > 0 ? low + pitch : low;
    const bool is_real = !has_nans && rule_.is_plain_real;
    if (is_real && write_blend<typename ordering<Key>::real>(low, high, at.weight, cells)) return;
    const bool widens =
        !rule_.input.is_floating() && sizeof(Key) == 4 && rule_.output == type_of<double>();
    if (!is_real && widens && write_blend<double>(low, high, at.weight, cells)) return;
    std::uint64_t results[key_chunk];
    for (int i = 0; i < count; ++i) {
      results[i] =
          has_nans && last[i] == rule_.wanted.nan_key
              ? rule_.of_sorted([&](index_t rank) { return keys[rank * pitch + i]; }, cells.begin)
              : rule_.blend(low[i], high[i], at.weight);
    }
    write_rectangle(results, cells, values_);
  }

  template <class Real>
  bool write_blend(const Key* low, const Key* high, double weight, const rectangle& cells) const {
    using word = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
    Real reals[key_chunk];
    if (!blend_rows(rule_.order, low, high, static_cast<int>(cells.lines), weight,
                    rule_.wanted.method, reals))
      return false;
    word bits[key_chunk];
    std::memcpy(bits, reals, cells.lines * sizeof(Real));
    write_rectangle(bits, cells, values_);
    return true;
  }

  const result_rule<Key>& rule_;
  strided_lines values_;
};

}  // namespace

template <class Key>
void select_in_tiles_on_cpu(call_context& work, const key_lines<Key>& lines,
                            const result_rule<Key>& rule, const flat_numbers& values) {
  const tile_results<Key> write(rule, values);
  sort_in_lanes<Key>(work, lines, std::cref(write));
}

template void select_in_tiles_on_cpu(call_context&, const key_lines<std::uint32_t>&,
                                     const result_rule<std::uint32_t>&, const flat_numbers&);
template void select_in_tiles_on_cpu(call_context&, const key_lines<std::uint64_t>&,
                                     const result_rule<std::uint64_t>&, const flat_numbers&);

}  // namespace gridwright::detail::selection
