"""Wraps a trace's statements in a function object for the library's stencil kernels."""

from collections.abc import Sequence

from .._runtime.backends import DType
from .._runtime.dtypes import name_of
from .tracer import Trace

_FUNCTION = """
using T = {type};
using neighbourhood = gridwright::neighbourhood<T, {rank}>;
using signature = gridwright::detail::stencil::signature<
    T, gridwright::footprint<{axes}>, swapped, {pointwise}>;

GRIDWRIGHT_INLINE T centre(const neighbourhood& field) {{ return field.centre(); }}
GRIDWRIGHT_INLINE T centre(T value) {{ return value; }}

struct function {{
  GRIDWRIGHT_INLINE gridwright::values<T, {outputs}> operator()(
      {fields}, gridwright::position at) const {{
{statements}
    return {{{{{results}}}}};
  }}

  T parameters[{parameters} + 1];
}};
"""

_CPU = """
#include <math.h>

#include "gridwright/detail/stencil_cpu.hpp"

namespace {{
{function}
}}

extern "C" void gridwright_row(const void* parameters, gridwright::detail::simd_level level,
                               const gridwright::detail::stencil::row_task<T>& task) {{
  gridwright::detail::stencil::function_row<signature, function>::run(parameters, level, task);
}}
"""

_GPU = """
#include "gridwright/detail/stencil_kernel.cuh"
{function}
namespace detail = gridwright::detail;

template <int Input>
struct input;
{inputs}
using output = {output};

struct stored_signature : signature {{
  template <int Input>
  using stored = typename input<Input>::type;
}};

struct tuning {{
  // Holding a column of several fields would spill registers.
  static constexpr detail::stencil::tile_policy policy = detail::stencil::fitted_policy<signature>(
      detail::stencil::shared_budget(__CUDA_ARCH__), signature::neighbourhoods == 1);
}};

struct tiles {{
  detail::stencil::tile_policy policy;
  int shared_bytes;
}};

__device__ tiles gridwright_tiles{{
    tuning::policy, detail::stencil::shared_bytes_for<signature>(tuning::policy)}};
"""


class Source:
    """A traced function's footprint, and its C++ for either device."""

    def __init__(self, trace: Trace, results: list[str], parameters: int, type_name: str) -> None:
        read = set().union(*trace.offsets)
        self.reach = [(-min(axis), max(axis)) for axis in zip(*read, strict=True)]
        self.pointwise = [len(offsets) == 1 for offsets in trace.offsets]
        self.outputs = len(results)
        self._function = _FUNCTION.format(
            type=type_name,
            rank=trace.rank,
            axes=", ".join(f"gridwright::offsets<{-low}, {high}>" for low, high in self.reach),
            pointwise=", ".join("true" if each else "false" for each in self.pointwise),
            outputs=self.outputs,
            fields=", ".join(
                f"T field{i}" if each else f"const neighbourhood& field{i}"
                for i, each in enumerate(self.pointwise)
            ),
            statements="\n".join(
                f"    const auto {name} = {code};" for code, name in trace.statements.items()
            ),
            results=", ".join(results),
            parameters=parameters,
        )

    def _with_swap(self, swapped: int) -> str:
        return f"constexpr int swapped = {swapped};{self._function}"

    def for_cpu(self, swapped: int) -> str:
        """`swapped` is the kernel axis that lies along memory."""
        return _CPU.format(function=self._with_swap(swapped))

    def for_gpu(self, swapped: int, inputs: Sequence[DType], output: DType) -> tuple[str, str]:
        """The source for arrays of those dtypes, and the kernel's name in C++."""
        numbers = ", ".join(map(str, range(len(inputs))))
        family = "gridwright::detail::stencil"
        sink = f"{family}::store_sink<T, {self.outputs}, output>"
        kernel = f"{family}::stencil_kernel<stored_signature, tuning, function, {sink}, {numbers}>"
        types = "\n".join(
            f"template <> struct input<{i}> {{ using type = {_in_cpp(dtype)}; }};"
            for i, dtype in enumerate(inputs)
        )
        function = self._with_swap(swapped)
        return _GPU.format(function=function, inputs=types, output=_in_cpp(output)), kernel


def _in_cpp(dtype: DType) -> str:
    name = name_of(dtype)
    others = {
        "float32": "float",
        "float64": "double",
        "float16": "gridwright::float16",
        "bfloat16": "gridwright::bfloat16",
        "bool": "detail::stencil::stored_flag",
    }
    return others.get(name, f"std::{name}_t")
