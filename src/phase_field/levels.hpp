// The arrays of a run.
#pragma once

#include "gridwright/buffer.hpp"
#include "gridwright/formula_plan.hpp"
#include "phase_field/domain.hpp"

namespace gridwright::phase_field::detail {

/// An array for each field.
template <class T>
using level = std::vector<buffer<T>>;

/// Between steps, the current and the previous level have their halos, and the next is free.
template <class T>
struct levels {
  levels(domain<T>& its_cells, const settings& its_settings, bool has_mask)
      : cells(its_cells), given(its_settings) {
    if (has_mask) mask = buffer<std::uint8_t>(cells.where, cells.padded);
    for (level<T>* each : {&current, &previous, &next}) *each = new_level();
  }

  [[nodiscard]] level<T> new_level() const {
    level<T> made;
    while (made.size() < given.fields.size()) made.emplace_back(cells.where, cells.padded);
    return made;
  }

  [[nodiscard]] bool has_mask() const { return mask.size() > 0; }
  [[nodiscard]] equations new_equations() const { return {given, cells.place, has_mask()}; }

  /// For a formula of `new_equations`, whose levels are these.
  [[nodiscard]] input_arrays inputs(const std::vector<const level<T>*>& read) const {
    input_arrays arrays;
    if (has_mask()) arrays.add(cells.seen.of(mask.view()));
    for (const level<T>* each : read) {
      for (const buffer<T>& array : *each) arrays.add(cells.seen.of(array.view()));
    }
    return arrays;
  }

  [[nodiscard]] output_arrays outputs(level<T>& written) const {
    output_arrays arrays;
    for (buffer<T>& array : written) arrays.add(cells.seen.of(array.view()));
    return arrays;
  }

  /// The plan's outputs are a level.
  [[nodiscard]] formula_plan<T> plan(const expressions& results,
                                     const std::vector<const level<T>*>& read) {
    return {cells.where, results, inputs(read), outputs(next), {.boundary = cells.sides()}};
  }

  void fill_halos(level<T>& written) const {
    std::vector<gridwright::detail::raw_view> arrays;
    for (buffer<T>& array : written) arrays.emplace_back(array.view());
    cells.fill_halos(arrays);
  }

  /// Makes the next level the current one.
  void accept() {
    std::swap(previous, current);
    std::swap(current, next);
  }

  domain<T>& cells;
  const settings& given;
  buffer<std::uint8_t> mask;
  level<T> current, previous, next;
};

}  // namespace gridwright::phase_field::detail
