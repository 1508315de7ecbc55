// The fast kernel for a sum of derivatives, whose formulas are short.
#pragma once

#include "stencil/axis_sum.cuh"
#include "stencil/elements.cuh"

namespace gridwright::detail::stencil {

/// A thread's taps in registers, for arrays of Real whose ghosts are copies. The values along the
/// marched axis pass through registers too.
template <class Real, int Axes, int Marched, int Taps>
class held_taps {
 public:
  __device__ __forceinline__ held_taps(const axis_sum<Real>& sum, const marcher& own)
      : sum_(sum), input_(own.input), output_(own.output) {
#pragma unroll
    for (int a = 0; a < Axes; ++a) {
      const axis_taps<Real> taps(sum.axes[a], own.at[a]);
      centre_.add(a, taps);
      has_last_[a] = Taps % 2 == 1 || taps.has(Taps - 2);
#pragma unroll
      for (int tap = 0; tap < Taps - 1; ++tap) {
        const bool is_there = tap < Taps - 2 || has_last_[a];
        // An absent tap adds -0, which changes no sum.
        weights_[a][tap] = is_there ? __ldg(taps.weight(taps.shift(tap))) : Real{-0.0};
        offsets_[a][tap] = taps.shift(tap);
      }
      if (taps.has_ghosts()) find_ghosts(taps, offsets_[a]);
      if (a != Marched) continue;
      by_position_ = taps.reads.weights;
      if (!has_last_[a] && !own.is_in_middle) offsets_[a][Taps - 2] = 0;
    }
    centre_weight_ = centre_.is_absent(sum) ? Real{-0.0} : centre_.weight(sum);
    if constexpr (Marched >= 0) {
#pragma unroll
      for (int i = 0; i < Taps - 1; ++i)
        queue_[i] = load(input_, Marched, i == side ? 0 : offsets_[Marched][i < side ? i : i - 1]);
    }
  }

  /// The lanes that share a sector of memory take turns at the steps ahead.
  template <int Steps>
  __device__ __forceinline__ void prefetch(int left) const {
    const int step = sum_.plan.ahead + threadIdx.x % Steps;
    if (step < left) prefetch_to_l2(input_ + step * sum_.plan.input_pitch);
  }

  /// With `Varies`, the marched axis is uneven.
  template <int Steps, bool Varies>
  __device__ __forceinline__ void advance() {
    Real line[Taps - 1 + Steps], beside[Steps][Axes][Taps - 1], by_step[Steps][Taps];
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const char* cell = &next_element<char>(input_, sum_.plan.input_pitch);
#pragma unroll
      for (int a = 0; a < Axes; ++a) {
#pragma unroll
        for (int tap = 0; tap < Taps - 1 && a != Marched; ++tap) {
          beside[step][a][tap] =
              tap < Taps - 2 || has_last_[a] ? load(cell, a, offsets_[a][tap]) : 0;
        }
      }
      line[Taps - 1 + step] = load(cell, marched, Marched < 0 ? 0 : offsets_[marched][Taps - 2]);
#pragma unroll
      for (int i = 0; i < Taps && Varies; ++i)
        by_step[step][i] = __ldg(by_position_ + i * sum_.axes[marched].table.rows + step);
    }
    by_position_ += Steps;
#pragma unroll
    for (int i = 0; i < Taps - 1 && Marched >= 0; ++i) line[i] = queue_[i];
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const Real* own = Marched < 0 ? line + Taps - 1 + step : line + side + step;
#pragma unroll
      for (int tap = 0; tap < Taps - 1 && Marched >= 0; ++tap) {
        const int shift = tap - side + (tap < side ? 0 : 1);
        beside[step][marched][tap] =
            tap < Taps - 2 || Varies || has_last_[marched] ? own[shift] : 0;
        if (Varies) weights_[marched][tap] = by_step[step][side + shift];
      }
      if (Varies) {
        centre_.parts[marched] = by_step[step][side];
        centre_weight_ = centre_.parts[0] + centre_.parts[1] + centre_.parts[2];
      }
      const Real middle = Taps % 2 == 1 && !Varies && centre_.is_absent(sum_) ? 0 : *own;
      next_element<Real>(output_, sum_.plan.output_pitch) = total(middle, beside[step]);
    }
#pragma unroll
    for (int i = 0; i < Taps - 1 && Marched >= 0; ++i) queue_[i] = line[Steps + i];
  }

 private:
  static constexpr int side = (Taps - 1) / 2;
  static constexpr int marched = Marched < 0 ? 0 : Marched;

  __device__ __forceinline__ Real load(const char* cell, int axis, int shift) const {
    return __ldg(
        reinterpret_cast<const Real*>(cell + index_t{shift} * sum_.axes[axis].byte_stride));
  }

  __device__ __forceinline__ static void find_ghosts(const axis_taps<Real>& taps,
                                                     int (&offsets)[Taps - 1]) {
#pragma unroll 1
    for (int tap = 0; taps.has(tap); ++tap) {
      const auto source = static_cast<int>(taps.value(taps.shift(tap)).source);
#pragma unroll
      for (int i = 0; i < Taps - 1; ++i) offsets[i] = i == tap ? source : offsets[i];
    }
  }

  __device__ __forceinline__ Real total(Real middle, const Real (&values)[Axes][Taps - 1]) const {
    Real sum = 0;
    const auto add = [&](int a, int first) {
#pragma unroll
      for (int tap = first; tap < first + side && tap < Taps - 1; ++tap)
        sum = fma(weights_[a][tap], values[a][tap], sum);
    };
#pragma unroll
    for (int a = 0; a < Axes; ++a) add(a, 0);
    sum = fma(centre_weight_, middle, sum);
#pragma unroll
    for (int a = Axes - 1; a >= 0; --a) add(a, side);
#pragma unroll
    for (int a = 0; a < Axes; ++a) add(a, 2 * side);
    return sum;
  }

  const axis_sum<Real>& sum_;
  const char* input_;
  char* output_;
  Real weights_[Axes][Taps - 1];
  int offsets_[Axes][Taps - 1];  ///< in positions
  bool has_last_[Axes];
  centre_tap<Real> centre_;
  Real centre_weight_;
  const Real* by_position_ = nullptr;
  Real queue_[Taps - 1];
};

/// The most that leave a thread enough registers for so many bytes of weights.
constexpr int blocks_per_sm(std::size_t bytes) { return bytes <= 64 ? 4 : bytes <= 96 ? 3 : 2; }

/// A thread loads the values of so many steps at once.
template <class Real, int Axes, int Marched, int Taps, int Steps>
__global__ void __launch_bounds__(march_threads, blocks_per_sm(sizeof(Real[Axes][Taps])))
    held_taps_kernel(const __grid_constant__ axis_sum<Real> sum) {
  const marcher own(sum.plan);
  own.prefetch<Real>(sum.plan);
  await_earlier_kernels();
  if (own.steps == 0) return;
  held_taps<Real, Axes, Marched, Taps> taps(sum, own);
  const auto march = [&](auto varies) {
    constexpr int steps =
        varies.value && Axes > 1 && Steps > 1 && sizeof(Real) == 4 ? Steps / 2 : Steps;
    int left = own.steps;
#pragma unroll 1
    for (; left >= steps; left -= steps) {
      taps.template prefetch<steps>(left);
      taps.template advance<steps, varies.value>();
    }
#pragma unroll 1
    for (; left > 0; --left) taps.template advance<1, varies.value>();
  };
  if constexpr (Marched >= 0) {
    if (sum.axes[Marched].table.uneven && own.is_in_middle) return march(std::true_type{});
  }
  march(std::false_type{});
}

}  // namespace gridwright::detail::stencil
