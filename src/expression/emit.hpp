// Writes a pass as C++. The code is made of fixed templates, integers and hexadecimal floats, so no
// text of a user's can enter it.
#pragma once

#include <string>

#include "expression/schedule.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/pass_tuning.hpp"

namespace gridwright::detail::formulas {

/// What a pass's code is compiled for.
struct kernel_request {
  /// An offset by the grid's axes, in the kernel's.
  [[nodiscard]] offset in_kernel_axes(const offset& by) const;
  [[nodiscard]] stencil::halo reach_of(const pass_input& input) const;

  const pass& work;
  int rank;
  int swapped;  ///< the kernel axis that lies along memory
  bool in_float;
  /// One for each parameter. The slots of the indices' origins come after theirs.
  const std::vector<bool>& wide_parameters;
  std::vector<number_type> input_types;
  std::optional<number_type> output_type;  ///< none for a sum
  /// The parameters to which a time loop's kernel adds the step's number. Their slots are wide.
  std::vector<int> counting_parameters = {};
};

/// A staged row of an input, at an offset from the outputs' own.
struct staged_line {
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with
  friend auto operator<=>(const staged_line&, const staged_line&) = default;

  int input;
  int plane;
  int row;
};

/// It defines `gridwright_chunk`, which computes part of a row from those lines.
struct cpu_source {
  std::string text;
  std::vector<staged_line> lines;
  bool has_vectors;
};

/// Without `vector_bytes`, the loop takes single values, as it does if any is wide.
cpu_source source_for_cpu(const kernel_request& request, int vector_bytes);

/// The gathering kernel works an offset out once for all the arrays that lie alike.
struct gather_layout {
  friend bool operator==(const gather_layout&, const gather_layout&) = default;

  /// For each input, the first that has the same strides, extents and kinds of boundary.
  std::vector<int> leaders;
  /// For each, whether some ghosts have a scale or an offset.
  std::vector<bool> has_amounts;
  bool has_like_outputs;
};

enum class kernel_form { staging, gathering, fusing };

struct gpu_source {
  std::string text;
  std::string kernel;  ///< its name in C++
  kernel_form form;
};

/// The architecture is given as its `__CUDA_ARCH__`.
gpu_source source_for_gpu(const kernel_request& request, int architecture,
                          const gather_layout& layout);

/// What a pass costs for each cell, in additions.
int operations_of(const pass& work);

/// The pass as a step of a time loop, if it has few enough inputs.
std::optional<stencil::step_outline> outline_of(const kernel_request& request);

/// The kernel that takes several steps. An input is replaced by the result with its array's number.
gpu_source source_for_loop(const kernel_request& request, const stencil::step_outline& step,
                           bool marches);

}  // namespace gridwright::detail::formulas
