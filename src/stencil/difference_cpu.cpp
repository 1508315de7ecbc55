#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"
#include "stencil/difference.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr index_t run_length = 512;

/// The columns where every term takes a middle formula, inside the array.
template <class T, class Real>
std::pair<index_t, index_t> plain_columns(const varying_difference<T, Real>& params) {
  index_t first = 0;
  index_t last = params.input.rule[2].size;
  for (int t = 0; t < params.term_count; ++t) {
    const formula_table<Real>& x = params.terms[t].along[2];
    first = std::max<index_t>(first, x.below);
    last = std::min(last, x.size - (x.count - 1 - x.below));
  }
  return {first, params.input.stride[2] == 1 ? last : first};
}

/// As `varying_difference::at` over a run of plain columns. False if the row needs ghosts.
template <class T, class Real>
bool add_terms(const varying_difference<T, Real>& params, index_t plane, index_t row,
               index_t column, index_t count, Real* sums) {
  std::fill_n(sums, count, Real{0});
  for (int t = 0; t < params.term_count; ++t) {
    const auto& along = params.terms[t].along;
    const formula<Real> z = along[0].at(plane);
    const formula<Real> y = along[1].at(row);
    const formula<Real> x = along[2].at(column);
    if (!params.is_inside(z, 0) || !params.is_inside(y, 1)) return false;
    for (int i = 0; i < z.count; ++i) {
      for (int j = 0; j < y.count; ++j) {
        const Real outer =
            params.terms[t].factor * z.weights[i * along[0].rows] * y.weights[j * along[1].rows];
        for (int k = 0; k < x.count; ++k) {
          const T* from = params.input.at(z.first + i, y.first + j, x.first + k);
          const Real* weights = x.weights + k * along[2].rows;
          const Real weight = outer * *weights;
          if (along[2].uneven) {  // NOLINT(bugprone-branch-clone): it cannot see into simd loops
#pragma omp simd
            for (index_t p = 0; p < count; ++p)
              sums[p] = std::fma(outer * weights[p], Real{from[p]}, sums[p]);
          } else {
#pragma omp simd
            for (index_t p = 0; p < count; ++p) sums[p] = std::fma(weight, Real{from[p]}, sums[p]);
          }
        }
      }
    }
  }
  return true;
}

}  // namespace

template <class T, class Real>
void run_difference_on_cpu(const executor& where, const varying_difference<T, Real>& params,
                           const box& region) {
  const simd_level level = active_simd_level();
  const auto plain = plain_columns(params);
  const index_t across = ceil_div(region.extent(2), run_length);
  const index_t runs = region.extent(0) * region.extent(1) * across;
  const auto compute = [&](index_t run) {
    const index_t plane = region.begin[0] + run / across / region.extent(1);
    const index_t row = region.begin[1] + run / across % region.extent(1);
    const index_t begin = region.begin[2] + run % across * run_length;
    const index_t end = std::min(begin + run_length, region.end[2]);
    const index_t first = std::max(begin, plain.first);
    const index_t last = std::min(end, plain.second);
    alignas(cache_line) Real sums[run_length];
    const bool summed = first < last && add_terms(params, plane, row, first, last - first, sums);
    for (index_t x = begin; x < end; ++x) {
      *params.output.at(plane, row, x) = summed && x >= first && x < last
                                             ? static_cast<T>(sums[x - first])
                                             : params.at(plane, row, x);
    }
  };
  parallel_for(useful_threads(where, runs, 4 * region.size()), runs,
               [&](int, index_t run, index_t end) {
                 with_simd(level, [&](auto) {
                   for (; run < end; ++run) compute(run);
                 });
               });
}

template void run_difference_on_cpu(const executor&, const varying_difference<float, float>&,
                                    const box&);
template void run_difference_on_cpu(const executor&, const varying_difference<float, double>&,
                                    const box&);
template void run_difference_on_cpu(const executor&, const varying_difference<double, double>&,
                                    const box&);

}  // namespace gridwright::detail::stencil
