// Sites that follow one another along a row form a run, which takes a vectorised loop.
#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"
#include "lattice/sites.hpp"

namespace gridwright::detail::lattice {
namespace {

constexpr int longest_run = 64;

template <class T, class Formula>
void apply_at_edge(const site_task<T>& task, const Formula& formula, index_t entry) {
  const position at = task.locate(entry);
  const auto results = formula(edge_field<T, Formula::reach>(task.phi, at));
  for (int k = 0; k < Formula::results; ++k) *task.output(k, entry, at) = results[k];
}

template <class T, class Formula>
void apply_along_run(const site_task<T>& task, const Formula& formula, index_t entry,
                     const position& at, int length, simd_level level) {
  T results[Formula::results][longest_run];
  with_simd(level, [&, formula, first = task.around(at)](auto) {
#pragma GCC ivdep
    for (int i = 0; i < length; ++i) {
      const auto each = formula(inner_field<T>{first.centre + i, first.plane_step, first.row_step});
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Formula::results; ++k) results[k][i] = each[k];
    }
  });
  for (int k = 0; k < Formula::results; ++k) {
    T* to = task.output(k, entry, at);
    for (int i = 0; i < length; ++i) to[i * task.outputs[k].stride[2]] = results[k][i];
  }
}

}  // namespace

template <class T, class Formula>
void apply_at_sites_on_cpu(const executor& where, const site_task<T>& task,
                           const Formula& formula) {
  const index_t count = task.end - task.begin;
  const box inner = task.inner_box(Formula::reach);
  const simd_level level = active_simd_level();
  parallel_for(
      useful_threads(where, count, 8 * count), count, [&](int, index_t first, index_t last) {
        const index_t end = task.begin + last;
        for (index_t entry = task.begin + first; entry < end;) {
          const position at = task.locate(entry);
          if (!holds(inner, at)) {
            apply_at_edge(task, formula, entry++);
            continue;
          }
          const index_t most = std::min({index_t{longest_run}, end - entry, inner.end[2] - at.x});
          const std::uint64_t site = task.sites.bits_at_offset(entry);
          int length = 1;
          while (length < most && task.sites.bits_at_offset(entry + length) == site + length)
            ++length;
          apply_along_run(task, formula, entry, at, length, level);
          entry += length;
        }
      });
}

template void apply_at_sites_on_cpu(const executor&, const site_task<float>&,
                                    const gradient_formula<float, 1>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<float>&,
                                    const gradient_formula<float, 2>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<float>&,
                                    const even_formula<float, 1>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<double>&,
                                    const gradient_formula<double, 1>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<double>&,
                                    const gradient_formula<double, 2>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<double>&,
                                    const even_formula<double, 1>&);
template void apply_at_sites_on_cpu(const executor&, const site_task<double>&,
                                    const even_formula<double, 2>&);

}  // namespace gridwright::detail::lattice
