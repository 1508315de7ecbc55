// Fifth-order WENO for Hamilton-Jacobi equations (Jiang and Peng, SIAM J. Sci. Comput. 21, 2000).
#include <cmath>

#include "gridwright/difference.hpp"
#include "gridwright/stencil_function.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"

namespace gridwright {
namespace detail::stencil {

/// Speeds over spacings, and the sum over the axes, are `Real`.
template <class T, int Rank, class Real>
struct weno_function {
  // The formula treats its axes alike, so `advect` puts them in memory order.
  static constexpr bool for_c_order = true;

  /// Speeds come slowest axis first.
  template <class... Speed>
  requires(sizeof...(Speed) == Rank) GRIDWRIGHT_INLINE T operator()(
      const neighbourhood<T, Rank>& phi, Speed... speed) const {
    const T speeds[] = {speed...};
    Real sum = 0;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      T steps[6];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < 6; ++k) steps[k] = phi.along(axis, k - 2) - phi.along(axis, k - 3);
      T upwind[5];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < 5; ++k) upwind[k] = speeds[axis] > 0 ? steps[k] : steps[5 - k];
      sum = std::fma(speeds[axis] * per_spacing[axis], Real{blend(upwind)}, sum);
    }
    return static_cast<T>(sum);
  }

  /// Weighs three third-order slopes by smoothness. The differences come farthest upwind first.
  GRIDWRIGHT_INLINE static T blend(const T (&steps)[5]) {
    // Measuring against the largest difference makes the weights independent of phi's units.
    T size = static_cast<T>(sizeof(T) == 8 ? 1e-300 : 1e-37);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < 5; ++k) size = max(size, std::fabs(steps[k]));
    const T unit = 1 / size;
    const T a = steps[0] * unit, b = steps[1] * unit, c = steps[2] * unit, d = steps[3] * unit,
            e = steps[4] * unit;
    const T far = roughness(a - 2 * b + c, a - 4 * b + 3 * c);
    const T middle = roughness(b - 2 * c + d, b - d);
    const T near = roughness(c - 2 * d + e, 3 * c - 4 * d + e);
    // The ideal weights 1 : 6 : 3, each over its roughness, on a common denominator.
    const T weights[3] = {middle * near, 6 * far * near, 3 * far * middle};
    const T slopes = weights[0] * (2 * a - 7 * b + 11 * c) + weights[1] * (5 * c - b + 2 * d) +
                     weights[2] * (2 * c + 5 * d - e);
    return size * (slopes / (6 * (weights[0] + weights[1] + weights[2])));
  }

  GRIDWRIGHT_INLINE static T roughness(T bend, T slope) {
    const T beta =
        std::fma(T{13} / 12 * bend, bend, std::fma(slope / 4, slope, static_cast<T>(1e-6)));
    return beta * beta;
  }

  Real per_spacing[Rank];
};

namespace {

enum class call_kind { resident, streamed };

const char* operation_on(call_kind arrays) {
  return arrays == call_kind::streamed ? "weno_advection_streamed" : "weno_advection";
}

template <class Real, class Footprint, class T, class... Speed>
void advect_in(const executor& where, view<const T> phi, view<T> output,
               const stencil_options& options, call_kind arrays, Speed... speeds) {
  weno_function<T, Footprint::rank, Real> function{};
  for (int axis = 0; axis < Footprint::rank; ++axis) {
    function.per_spacing[axis] = static_cast<Real>(1 / options.spacing[axis]);
  }
  const number_view target = output;
  const auto fields = inputs(phi, pointwise(speeds)...);
  const bound_stencil<Footprint, decltype(function), decltype(fields)> stencil(operation_on(arrays),
                                                                               function, fields);
  if (arrays == call_kind::streamed)
    return stencil.stream(stencil.call(stencil.streaming_executor(where), {&target, 1}, options));
  stencil.run(prepare_stencil(stencil.call(where, {&target, 1}, options)));
}

template <class T, class Footprint, class... Speed>
void advect(const executor& where, view<const T> phi, view<T> output,
            const stencil_options& options, call_kind arrays, Speed... speeds) {
  const char* operation = operation_on(arrays);
  double gain = 0;
  bool is_extreme = false;  // A float speed over such a spacing could leave float's range.
  for (int axis = 0; axis < Footprint::rank; ++axis) {
    const double per_spacing = 1 / options.spacing[axis];
    if (std::isinf(per_spacing)) refuse_spacing<double>(operation, options.spacing[axis]);
    gain = std::max(gain, per_spacing);
    is_extreme = is_extreme || per_spacing < 0x1p-32 || per_spacing > 0x1p32;
  }
  check_no_side_underflows<T>(operation, edges_of(options), options.spacing, Footprint::rank, gain);
  if (is_extreme)
    return advect_in<double, Footprint>(where, phi, output, options, arrays, speeds...);
  advect_in<T, Footprint>(where, phi, output, options, arrays, speeds...);
}

template <class T>
void advect(const executor& where, view<const T> phi, const vector_view<const T>& velocity,
            view<T> output, const stencil_options& options,
            call_kind arrays = call_kind::resident) {
  const char* operation = operation_on(arrays);
  const argument components[] = {
      {"velocity.x", velocity.x}, {"velocity.y", velocity.y}, {"velocity.z", velocity.z}};
  const axis_list grid = grid_axes(operation, phi.shape(), options.axes);
  const int rank = grid.size();
  for (int i = 0; i < max_rank; ++i) {
    if (i < rank) {
      check_shape(operation, components[i], phi.shape());
    } else if (components[i].array.extents.size() > 0) {
      fail(operation, components[i], " is given, expected none for a ",
           options.axes.empty() ? message("phi of shape ", phi.shape())
                                : message("grid of ", rank, " axes"));
    }
  }
  check_spacing(operation, options.spacing, rank);
  check_boundaries(operation, edges_of(options), rank, false);

  std::array<int, max_rank> order{0, 1, 2};
  const auto step = [&](int axis) { return std::abs(phi.stride(grid[axis])); };
  for (int axis = 0; axis < rank; ++axis) {
    const bool lies_along_memory =
        phi.extent(grid[axis]) > 1 && step(axis) > 0 && step(axis) < step(order[rank - 1]);
    if (lies_along_memory) std::swap(order[axis], order[rank - 1]);
  }
  const view<const T> given[] = {velocity.x, velocity.y, velocity.z};
  view<const T> speeds[max_rank];
  std::array<int, max_rank> axes{};
  std::array<double, max_rank> spacing{};
  const boundaries sides = edges_of(options);
  stencil_options turned{.spacing = options.spacing, .memory_cap = options.memory_cap};
  for (int i = 0; i < rank; ++i) {
    speeds[i] = given[rank - 1 - order[i]];
    axes[i] = grid[order[i]];
    spacing[i] = options.spacing[order[i]];
    turned.boundary = turned.boundary.with(i, sides.low(order[i]), sides.high(order[i]));
  }
  turned.axes = axis_list(std::span(axes).first(rank));
  if (rank == 1) advect<T, reach<3>>(where, phi, output, turned, arrays, speeds[0]);
  if (rank == 2) {
    turned.spacing = {spacing[0], spacing[1]};
    advect<T, reach<3, 3>>(where, phi, output, turned, arrays, speeds[0], speeds[1]);
  }
  if (rank == 3) {
    turned.spacing = {spacing[0], spacing[1], spacing[2]};
    advect<T, reach<3, 3, 3>>(where, phi, output, turned, arrays, speeds[0], speeds[1], speeds[2]);
  }
}

}  // namespace
}  // namespace detail::stencil

void weno_advection(const executor& where, view<const float> phi,
                    const vector_view<const float>& velocity, view<float> output,
                    const stencil_options& options) {
  detail::stencil::advect(where, phi, velocity, output, options);
}

void weno_advection(const executor& where, view<const double> phi,
                    const vector_view<const double>& velocity, view<double> output,
                    const stencil_options& options) {
  detail::stencil::advect(where, phi, velocity, output, options);
}

void weno_advection_streamed(const executor& where, view<const float> phi,
                             const vector_view<const float>& velocity, view<float> output,
                             const stencil_options& options) {
  detail::stencil::advect(where, phi, velocity, output, options,
                          detail::stencil::call_kind::streamed);
}

void weno_advection_streamed(const executor& where, view<const double> phi,
                             const vector_view<const double>& velocity, view<double> output,
                             const stencil_options& options) {
  detail::stencil::advect(where, phi, velocity, output, options,
                          detail::stencil::call_kind::streamed);
}

}  // namespace gridwright
