// A call of real weights on arrays that may be complex. The two parts are a batch of real fields.
#pragma once

#include "core/axes.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "gridwright/detail/field_view.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::stencil {

/// Checks the arrays' shapes and types, and calls `run(input, output, boundaries)` on real arrays.
/// A boundary's amount is real, so with one the imaginary part takes a call of its own.
template <class Run>
void for_each_part(const char* operation, const shape& extents, const field_view& input,
                   const field_view& output, const boundaries& sides, int rank, const Run& run,
                   bool may_be_in_place = false) {
  for (const auto& [name, array] : {std::pair("input", &input), {"output", &output}}) {
    if (array->extents != extents)
      fail(operation, name, " has shape ", array->extents, ", expected ", extents);
  }
  if (input.is_complex() != output.is_complex()) {
    fail(operation, "only the ", input.is_complex() ? "input" : "output",
         " is complex, expected both or neither");
  }
  if (output.parts.type().is_boolean()) fail(operation, "output has type bool, expected numbers");
  if (!input.is_complex()) return run(input.parts, output.parts, sides);

  boundaries imaginary = sides;
  bool differs = false;
  const auto without_amount = [&differs](boundary side) {
    differs = differs || (has_amount(side) && side.amount != 0);
    return has_amount(side) ? boundary{side.mode, 0} : side;
  };
  for (int axis = 0; axis < rank; ++axis) {
    imaginary =
        imaginary.with(axis, without_amount(sides.low(axis)), without_amount(sides.high(axis)));
  }
  if (!differs) return run(input.parts, output.parts, sides);
  check_writable(operation, {"output", output.parts});
  (may_be_in_place ? check_apart_or_same : check_apart)(operation, {"output", output.parts},
                                                        {"input", input.parts});
  for (const int part : {0, 1}) {
    const auto part_of = [&](const number_view& array) {
      return number_view(slice_of(array, extents.rank(), part, part + 1), array.kind);
    };
    run(part_of(input.parts), part_of(output.parts), part == 0 ? sides : imaginary);
  }
}

}  // namespace gridwright::detail::stencil
