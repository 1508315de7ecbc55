// A thread's place in a march (march.hpp).
#pragma once

#include "gridwright/detail/cuda.cuh"
#include "stencil/march.hpp"

namespace gridwright::detail::stencil {

/// A thread's first cell, and how many it has.
struct marcher {
  __device__ __forceinline__ explicit marcher(const march_plan& plan)
      : input(plan.input), output(plan.output) {
    const unsigned row = threadIdx.x >> plan.width_bits;
    unsigned number = ((blockIdx.x - row) << plan.width_bits) + threadIdx.x;
    bool is_inside = number < plan.numbers;
#pragma unroll 1
    for (int i = plan.digit_count - 1; i >= 0; --i) {
      const march_digit& digit = plan.digits[i];
      unsigned value = digit.values.split(number);
      if (i == plan.stacked_axis) value = value * (march_threads >> plan.width_bits) + row;
      const index_t own = i == plan.marched_axis ? start(plan, value) : digit.begin + value;
      is_inside = is_inside && own < digit.end;
      input += own * digit.input_stride;
      output += own * digit.output_stride;
#pragma unroll
      for (int a = 0; a < 3; ++a) at[a] = digit.reached == a ? own : at[a];
    }
    if (!is_inside) steps = 0;
  }

  /// The lanes that share a sector of memory each take other steps.
  template <class Real>
  __device__ __forceinline__ void prefetch(const march_plan& plan) const {
    constexpr int sharing = 32 / sizeof(Real);
#pragma unroll 1
    for (int step = threadIdx.x % sharing; step < min(steps, plan.ahead); step += sharing)
      prefetch_to_l2(input + step * plan.input_pitch);
  }

  const char* input;
  char* output;
  index_t at[3] = {};  ///< along the axes that the stencil reaches along
  int steps = 1;
  bool is_in_middle = false;

 private:
  __device__ __forceinline__ index_t start(const march_plan& plan, unsigned value) {
    if (value >= plan.middle_values) {
      const index_t own = plan.digits[plan.marched_axis].begin + (value - plan.middle_values);
      return own + (own < plan.middle_begin ? 0 : plan.middle_end - plan.middle_begin);
    }
    const unsigned apart = plan.interleaved.value, turn = plan.interleaved.split(value);
    const index_t own = plan.middle_begin + index_t{value} * (apart * plan.steps) + turn;
    const auto left =
        static_cast<unsigned>(clamp<index_t>(plan.middle_end - own, 0, apart * plan.steps));
    steps = static_cast<int>(plan.interleaved.quotient(left + apart - 1));
    is_in_middle = true;
    return own;
  }
};

}  // namespace gridwright::detail::stencil
