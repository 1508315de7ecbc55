#include <cmath>

#include "functions.hpp"
#include "gridwright/stencil.hpp"

namespace gridwright::bench {
namespace {

/// A stencil with fixed, uneven weights, and the check of its result on `fill_noise`'s values.
template <class T>
class checked_stencil {
 public:
  checked_stencil(const stencil_shape& form, index_t side, boundary edge)
      : form_(form),
        side_(side),
        edge_(edge),
        width_(2 * form.radius + 1),
        weights_(cube(width_).size()) {
    for (int k = 0; k < std::ssize(weights_); ++k) {
      const auto [z, y, x] = offset_of(k);
      if (!form.star || (z != 0) + (y != 0) + (x != 0) <= 1)
        weights_[k] = static_cast<T>(noise(0, 0, k, 1));
    }
  }

  [[nodiscard]] shape extents() const { return cube(side_); }
  [[nodiscard]] const std::vector<T>& values() const { return weights_; }
  [[nodiscard]] view<const T> weights() const { return {weights_.data(), cube(width_)}; }

  /// Compares whole rows at the edges and in between. The rest must at least have been written.
  void check(const executor& where, view<const T> output) const {
    const index_t margin = edge_.mode == boundary::kind::interior ? form_.radius : 0;
    for (int axis = 0; axis < form_.rank; ++axis)
      output = output.slice(axis, margin, side_ - margin);
    require(std::isfinite(total(where, output)), "a stencil left outputs unwritten");
    const index_t count = side_ - 2 * margin;
    for (const index_t plane : {index_t{0}, count / 3, count - 1}) {
      for (const index_t row : {index_t{0}, count / 2 + 1, count - 1}) {
        view<const T> line = output.slice(form_.rank - 2, row, row + 1);
        const auto found =
            to_vector(where, form_.rank == 3 ? line.slice(0, plane, plane + 1) : line);
        for (index_t x = 0; x < count; ++x) {
          const double wanted =
              expected(form_.rank == 3 ? plane + margin : 0, row + margin, x + margin);
          require(std::abs(found[x] - wanted) < (sizeof(T) == 8 ? 1e-12 : 1e-4),
                  "a stencil differs from a plain loop");
        }
      }
    }
  }

 private:
  [[nodiscard]] shape cube(index_t side) const {
    return form_.rank == 2 ? shape(side, side) : shape(side, side, side);
  }

  [[nodiscard]] std::array<int, 3> offset_of(int k) const {
    return {form_.rank == 3 ? k / width_ / width_ - form_.radius : 0,
            k / width_ % width_ - form_.radius, k % width_ - form_.radius};
  }

  [[nodiscard]] double input_at(std::array<index_t, 3> at) const {
    using kind = boundary::kind;
    for (int axis = 2; axis >= 0; --axis) {
      const index_t i = at[axis];
      if (i >= 0 && i < side_) continue;
      if (edge_.mode == kind::constant) return edge_.amount;
      const index_t image = i < 0 ? -1 - i : 2 * side_ - 1 - i;
      at[axis] = edge_.mode == kind::wrap      ? (i + side_) % side_
                 : edge_.mode == kind::nearest ? detail::clamp<index_t>(i, 0, side_ - 1)
                 : edge_.mode == kind::mirror  ? image + (i < 0 ? 1 : -1)
                                               : image;
      if (edge_.mode == kind::value) return 2 * edge_.amount - input_at(at);
      if (edge_.mode == kind::gradient)
        return input_at(at) + edge_.amount * static_cast<double>(std::abs(i - image));
    }
    return noise(at[0], at[1], at[2], 0);
  }

  [[nodiscard]] double expected(index_t z, index_t y, index_t x) const {
    double sum = 0;
    for (int k = 0; k < std::ssize(weights_); ++k) {
      if (weights_[k] == 0) continue;
      const auto [dz, dy, dx] = offset_of(k);
      const double c = input_at({z + dz, y + dy, x + dx});
      sum += weights_[k] * (form_.cubic ? c * c * c - c : c);
    }
    return sum;
  }

  stencil_shape form_;
  index_t side_;
  boundary edge_;
  int width_;
  std::vector<T> weights_;
};

struct edge_workload {
  const char* name;
  boundary edge;
};

template <class T>
void time_stencils(const executor& where, const reporter& report, const stencil_shape& form,
                   bool odd, const std::vector<edge_workload>& workloads) {
  const index_t side = (form.rank == 2 ? 8192 : 512) - (odd ? 1 : 0);
  const shape extents = checked_stencil<T>(form, side, {}).extents();
  const double limit = copy_seconds(where, extents.size() * index_t{sizeof(T)});
  buffer<T> input(where, extents);
  buffer<T> output(where, extents);
  fill_noise(where, input.view(), 0);
  for (const edge_workload& each : workloads) {
    const checked_stencil<T> stencil(form, side, each.edge);
    const auto timed = [&](const std::function<void()>& call) {
      fill_noise(where, output.view(), 0, NAN);
      const double seconds = median_seconds(where, call);
      stencil.check(where, output);
      return seconds;
    };
    const correlate_plan<T> plan(where, input, stencil.weights(), {each.edge});
    row found{each.name, timed([&] {
                form.cubic ? cubic_stencil<T>(where, input, stencil.values(), output, each.edge)
                           : plan.run(input, output);
              }),
              limit};
    if constexpr (std::is_same_v<T, double>) {
      if (each.edge.mode == boundary::kind::wrap && !odd) {
        found.peers = {{"plain", timed([&] {
                          plain_stencil(where, input, stencil.weights(), output, form);
                        })}};
      }
    }
    report(found);
  }
}

benchmark resident(const std::string& name, stencil_shape form) {
  return {name, [form](const executor& where, const reporter& report) {
            time_stencils<double>(where, report, form, false,
                                  {{"periodic", boundary::wrap()},
                                   {"reflect", boundary::reflect()},
                                   {"nearest", boundary::nearest()},
                                   {"mirror", boundary::mirror()},
                                   {"constant", boundary::constant(0.5)},
                                   {"value", boundary::value(0.5)},
                                   {"gradient", boundary::gradient(0.125)},
                                   {"interior", boundary::interior()}});
            time_stencils<double>(where, report, form, true, {{"odd", boundary::wrap()}});
            time_stencils<float>(where, report, form, false, {{"float", boundary::wrap()}});
          }};
}

/// The limit is an upload and a download of the whole pinned array, at once.
void time_streamed(const executor& where, const reporter& report) {
  const checked_stencil<double> stencil({2, 1, false}, 8192, boundary::wrap());
  const shape extents = stencil.extents();
  const std::size_t bytes = extents.size() * sizeof(double);
  const executor host = executor::cpu();
  double limit = 0;
  for (const memory kind : {memory::pinned, memory::local}) {
    buffer<double> input(host, extents, kind);
    buffer<double> output(host, extents, kind);
    fill_noise(host, input.view(), 0);
    if (kind == memory::pinned) limit = link_seconds(where, input, output);
    fill_noise(host, output.view(), 0, NAN);
    const double seconds = median_seconds(where, [&] {
      correlate_streamed(
          where, input, stencil.weights(), output,
          {.boundary = boundary::wrap(), .memory_cap = static_cast<std::size_t>(bytes / 8)});
    });
    stencil.check(host, output);
    report({kind == memory::pinned ? "pinned" : "pageable", seconds, limit});
  }
}

}  // namespace

std::vector<benchmark> stencil_benchmarks() {
  return {resident("stencil-3x3", {2, 1, false}),
          resident("stencil-5x5", {2, 2, false}),
          resident("stencil-function", {2, 1, false, true}),
          resident("stencil-7-point", {3, 1, true}),
          resident("stencil-27-point", {3, 1, false}),
          resident("stencil-25-point", {3, 4, true}),
          {"stencil-streamed", time_streamed, true}};
}

}  // namespace gridwright::bench
