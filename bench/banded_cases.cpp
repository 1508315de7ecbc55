#include <fmt/format.h>

#include <cmath>
#include <complex>

#include "banded_peers.hpp"
#include "core/gpu.hpp"

namespace gridwright::bench {
namespace {

bands<double> as_bands(std::span<const view<const double>> d) {
  if (d.size() == 3) return {d[0], d[1], d[2]};
  return {d[0], d[1], d[2], d[3], d[4]};
}

/// Diagonally dominant random matrices. Unless periodic, entries outside them are 0.
class random_matrices {
 public:
  random_matrices(const executor& where, const shape& extents, int axis, int half_width,
                  bool periodic, bool shared) {
    const index_t n = extents[axis];
    const executor home = shared ? executor::cpu() : where;
    if (shared) axis = 1;
    for (int d = -half_width; d <= half_width; ++d) {
      const view<double> all = memory_.emplace_back(home, shared ? shape(1, n) : extents);
      fill_noise(home, all, 3 + d, d == 0 ? 2 * half_width + 1.5 : 0);
      if (!periodic)
        fill_noise(home, d < 0 ? all.slice(axis, 0, -d) : all.slice(axis, n - d, n), 0, 0, 0);
      diagonals.push_back(shared ? view<double>(all.data(), n) : all);
    }
  }

  std::vector<view<const double>> diagonals;

 private:
  std::vector<buffer<double>> memory_;
};

/// Checks the residual of lines at both ends and in between, and that the rest were written.
void check(const executor& where, const banded_workload& work) {
  require(std::isfinite(total<double>(where, work.x)), "a solve left unknowns unwritten");
  const index_t n = work.b.extent(work.axis);
  const int k = static_cast<int>(work.diagonals.size() / 2);
  for (const double fraction : {0.0, 0.37, 1.0}) {
    const auto line_of = [&](view<const double> array) {
      for (int axis = 0; axis < array.rank() && array.rank() > 1; ++axis) {
        const auto at =
            static_cast<index_t>(fraction * static_cast<double>(array.extent(axis) - 1));
        if (axis != work.axis) array = array.slice(axis, at, at + 1);
      }
      return to_vector(where, array);
    };
    const auto x = line_of(work.x);
    auto left = line_of(work.b);
    for (int d = -k; d <= k; ++d) {
      const auto entries = line_of(work.diagonals[k + d]);
      for (index_t i = 0; i < n; ++i) left[i] -= entries[i] * x[(i + d + n) % n];
    }
    for (const double each : left) require(std::abs(each) < 1e-13, "a solve has a large residual");
  }
}

/// `suffix` marks a peer that does other work than ours.
void add_peer(const executor& where, const banded_workload& work, row& found,
              const std::string& suffix = "") {
  const char* name = where.is_gpu() ? "cuSPARSE" : "LAPACK";
  fill_noise(where, work.x, 0, NAN);
  std::optional<double> seconds;
  if (where.is_cpu()) {
    seconds = time_lapack(where, work);
  } else if constexpr (detail::has_cuda) {
    seconds = time_cusparse(where, work);
  }
  if (!seconds) {
    found.remark = fmt::format("{} is not installed", name);
    return;
  }
  check(where, work);
  found.peers.emplace_back(name + suffix, *seconds);
}

/// Neither peer takes a periodic matrix, so theirs lacks the corners. cuSPARSE has no shared form
/// either, and only the interleaved layout, so it gets a matrix per system along axis 0.
void time_shared(const executor& where, const reporter& report) {
  for (const shape& extents : {shape(4096, 4096), shape(512, 512, 512)}) {
    const double limit = copy_seconds(where, 8 * extents.size());
    buffer<double> b(where, extents);
    buffer<double> x(where, extents);
    fill_noise(where, b.view(), 0);
    for (int axis = 0; axis < extents.rank(); ++axis) {
      const random_matrices matrix(where, extents, axis, 2, true, true);
      banded_factor<double> factor(where, as_bands(matrix.diagonals), b, {axis, true});
      fill_noise(where, x.view(), 0, NAN);
      row found{fmt::format("{}^{} axis {}", extents[0], extents.rank(), axis),
                median_seconds(where, [&] { factor.solve(b, x); }), limit};
      check(where, {matrix.diagonals, b, x, axis});
      if (where.is_cpu() || axis == 0) {
        add_peer(
            where,
            {random_matrices(where, extents, axis, 2, false, where.is_cpu()).diagonals, b, x, axis},
            found, where.is_gpu() ? "-matrix-per-system" : "");
      }
      report(found);
    }
  }
}

void time_batch(const executor& where, const reporter& report, int half_width) {
  for (const auto& [length, count] :
       {std::pair<index_t, index_t>(4096, 4096), {256, 65536}, {512, 262144}}) {
    const double limit = copy_seconds(where, 8 * length * count);
    for (const int axis : {0, 1}) {
      const shape extents = axis == 0 ? shape(length, count) : shape(count, length);
      const random_matrices matrices(where, extents, axis, half_width, false, false);
      buffer<double> b(where, extents);
      buffer<double> x(where, extents);
      fill_noise(where, b.view(), 0);
      fill_noise(where, x.view(), 0, NAN);
      const bands<double> matrix = as_bands(matrices.diagonals);
      solve_banded_plan<double> plan(where, matrix, b, {axis});
      // One call to a wait, as the peers are timed.
      row found{fmt::format("{}x{} {}", length, count, axis == 0 ? "interleaved" : "contiguous"),
                median_seconds(
                    where, [] {}, [&] { plan.run(matrix, b, x); }),
                limit};
      plan.check();
      const banded_workload work{matrices.diagonals, b, x, axis};
      check(where, work);
      if (where.is_cpu() || half_width == 1 || axis == 0) add_peer(where, work, found);
      report(found);
    }
  }
}

/// The same memory with its axes reversed, so that C order becomes Fortran's.
template <class T>
view<T> reversed(const view<T>& array) {
  return {array.data(),
          {array.extent(2), array.extent(1), array.extent(0)},
          {array.stride(2), array.stride(1), array.stride(0)}};
}

/// A tridiagonal matrix per system, along each axis of arrays in Fortran order.
void time_fortran(const executor& where, const reporter& report) {
  const shape in_c_order(320, 288, 256);
  const double limit = copy_seconds(where, 8 * in_c_order.size());
  buffer<double> b(where, in_c_order);
  buffer<double> x(where, in_c_order);
  fill_noise(where, b.view(), 0);
  for (int axis = 0; axis < 3; ++axis) {
    const random_matrices matrices(where, in_c_order, 2 - axis, 1, false, false);
    const auto& d = matrices.diagonals;
    const bands<double> matrix(reversed(d[0]), reversed(d[1]), reversed(d[2]));
    const view<double> right = reversed(b.view());
    const view<double> solution = reversed(x.view());
    solve_banded_plan<double> plan(where, matrix, right, {axis});
    fill_noise(where, x.view(), 0, NAN);
    row found{fmt::format("256x288x320 axis {}", axis),
              median_seconds(where, [&] { plan.run(matrix, right, solution); }), limit};
    plan.check();
    const banded_workload work{d, b, x, 2 - axis};
    check(where, work);
    if (where.is_cpu()) add_peer(where, work, found);
    report(found);
  }
}

/// The middle of a Poisson solve in Fourier space. The right sides are complex, the main diagonal
/// differs from mode to mode, and the other two are the same for all.
void time_poisson(const executor& where, const reporter& report) {
  using complex = std::complex<double>;
  for (const int axis : {0, 2}) {
    const shape extents = axis == 0 ? shape(256, 384, 193) : shape(384, 193, 256);
    const index_t n = extents[axis];
    const auto parts = [&](buffer<complex>& array, int part) {
      const view<double> both = as_real(array.view());
      return view<double>(both.data() + part, extents, both.strides());
    };
    buffer<complex> b(where, extents);
    buffer<complex> x(where, extents);
    buffer<double> main(where, extents);
    buffer<double> off(where, {2, n});
    fill_noise(where, main.view(), 2, 3.5);
    fill_noise(where, off.view(), 3);
    fill_noise(where, off.view().slice(0, 0, 1).slice(1, 0, 1), 0, 0, 0);
    fill_noise(where, off.view().slice(0, 1, 2).slice(1, n - 1, n), 0, 0, 0);
    for (const int part : {0, 1}) {
      fill_noise(where, parts(b, part), part);
      fill_noise(where, parts(x, part), 0, NAN);
    }
    const std::vector<view<const double>> diagonals{{off.data(), n}, main, {off.data() + n, n}};
    banded_factor<complex> factor(where, as_bands(diagonals), b, {axis});
    const row found{fmt::format("{}x{}x{} axis {}", extents[0], extents[1], extents[2], axis),
                    median_seconds(where, [&] { factor.solve(b, x); }),
                    copy_seconds(where, 16 * extents.size())};
    factor.check();
    for (const int part : {0, 1}) check(where, {diagonals, parts(b, part), parts(x, part), axis});
    report(found);
  }
}

}  // namespace

std::vector<benchmark> banded_benchmarks() {
  return {{"banded-shared", time_shared},
          {"banded-tri",
           [](const executor& where, const reporter& report) { time_batch(where, report, 1); }},
          {"banded-penta",
           [](const executor& where, const reporter& report) { time_batch(where, report, 2); }},
          {"banded-fortran", time_fortran},
          {"banded-poisson", time_poisson}};
}

}  // namespace gridwright::bench
