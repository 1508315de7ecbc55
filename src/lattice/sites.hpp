// Differences at a list of sites.
#pragma once

#include "core/numbers.hpp"
#include "gridwright/detail/call_context.hpp"
#include "gridwright/detail/stencil_problem.hpp"
#include "lattice/formulas.hpp"

namespace gridwright::detail::lattice {

/// The coordinates of a position in C order.
GRIDWRIGHT_INLINE position coordinates_of(index_t site, index_t rows, index_t columns) {
  if (((site | rows | columns) >> 32) == 0) {
    const auto at = static_cast<unsigned>(site);
    const unsigned row = at / static_cast<unsigned>(columns);
    const unsigned z = row / static_cast<unsigned>(rows);
    return {z, row - z * static_cast<unsigned>(rows), at - row * static_cast<unsigned>(columns)};
  }
  const index_t row = site / columns;
  return {row / rows, row % rows, site % columns};
}

GRIDWRIGHT_INLINE bool holds(const box& region, const position& at) {
  return at.z >= region.begin[0] && at.z < region.end[0] && at.y >= region.begin[1] &&
         at.y < region.end[1] && at.x >= region.begin[2] && at.x < region.end[2];
}

/// The field around a site far enough from every face, in an array with packed rows.
template <class T>
struct inner_field {
  GRIDWRIGHT_INLINE T operator()(int z, int y, int x) const {
    return (centre + (z * plane_step + y * row_step))[x];
  }

  const T* centre;
  index_t plane_step;
  index_t row_step;
};

/// The field around any site.
template <class T, int Reach>
struct edge_field {
  GRIDWRIGHT_INLINE edge_field(const field<T>& whole, const position& at) : phi(whole) {
    for (int k = 0; k <= 2 * Reach; ++k) {
      along[0][k] = phi.rule[0].resolve_near(at.z + k - Reach);
      along[1][k] = phi.rule[1].resolve_near(at.y + k - Reach);
      along[2][k] = phi.rule[2].resolve_near(at.x + k - Reach);
    }
  }

  GRIDWRIGHT_INLINE T operator()(int dz, int dy, int dx) const {
    const ghost<T>&z = along[0][Reach + dz], &y = along[1][Reach + dy], &x = along[2][Reach + dx];
    const T value = *phi.at(z.source, y.source, x.source);
    return phi.only_copies ? value : x.after(y)(z(value));
  }

  const field<T>& phi;
  ghost<T> along[3][2 * Reach + 1];
};

template <class T>
struct site_task {
  [[nodiscard]] GRIDWRIGHT_INLINE position locate(index_t entry) const {
    return coordinates_of(static_cast<index_t>(sites.bits_at_offset(entry)), phi.rule[1].size,
                          phi.rule[2].size);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE box inner_box(int reach) const {
    const index_t width = phi.stride[2] == 1 ? phi.rule[2].size : 0;
    return {{reach, reach, reach},
            {phi.rule[0].size - reach, phi.rule[1].size - reach, width - reach}};
  }

  [[nodiscard]] GRIDWRIGHT_INLINE inner_field<T> around(const position& at) const {
    return {phi.at(at.z, at.y, at.x), phi.stride[0], phi.stride[1]};
  }

  [[nodiscard]] GRIDWRIGHT_INLINE T* output(int which, index_t entry, const position& at) const {
    return scattered ? outputs[which].at(at.z, at.y, at.x) : outputs[which].at(0, 0, entry);
  }

  field<T> phi;
  flat_numbers sites;  ///< packed and checked
  index_t begin;
  index_t end;
  bool scattered;
  strided<T> outputs[3];
};

template <class T, class Formula>
void apply_at_sites_on_cpu(const executor& where, const site_task<T>& task, const Formula& formula);
template <class T, class Formula>
void apply_at_sites_on_gpu(const executor& where, const site_task<T>& task, const Formula& formula);

/// Waits, and throws unless the entries [begin, end) all lie in a region of the grid.
void check_sites(call_context& work, const char* name, const flat_numbers& sites, index_t begin,
                 index_t end, const shape& grid, const box& region);

/// target[i] = sites[i]
void copy_sites(const call_context& work, const flat_numbers& sites, const flat_numbers& target);

/// What `ScaLBL_D3Q19_MixedGradient` computes, where the arrays live. It throws.
void lbpm_scalar(view<const int> map, view<const double> phi, view<double> output, index_t begin);

}  // namespace gridwright::detail::lattice
