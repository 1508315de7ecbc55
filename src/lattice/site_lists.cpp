// Makes, checks and copies lists of sites.
#include "core/compaction.hpp"
#include "lattice/arguments.hpp"
#include "lattice/sites.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::detail::lattice {

/// Finds the first entry whose site lies outside a region.
struct stray_site_reduction {
  using state = index_t;

  [[nodiscard]] GRIDWRIGHT_INLINE state identity() const { return INT64_MAX; }
  [[nodiscard]] GRIDWRIGHT_INLINE state combine(state a, state b) const { return min(a, b); }

  GRIDWRIGHT_INLINE void store(index_t, state entry) const {
    found[0] = entry;
    found[1] = entry == identity() ? 0 : sites.get<index_t>(entry);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE state reduce_range(index_t begin, index_t end,
                                                     index_t step = 1) const {
    for (index_t entry = first + begin; entry < first + end; entry += step) {
      const auto site = sites.get<index_t>(entry);
      if (site < 0 || site >= cells || !holds(region, coordinates_of(site, rows, columns))) {
        return entry;
      }
    }
    return identity();
  }

#ifdef __CUDACC__
  __device__ state reduce_share(index_t begin, index_t end) const {
    return reduce_range(begin + threadIdx.x, end, blockDim.x);
  }
#endif

  flat_numbers sites;
  index_t first;
  index_t cells, rows, columns;
  box region;
  index_t* found;
};

void check_sites(call_context& work, const char* name, const flat_numbers& sites, index_t begin,
                 index_t end, const shape& grid, const box& region) {
  index_t found[2];
  const stray_site_reduction search{
      sites, begin, grid.size(), grid[1], grid[2], region, work.allocate<index_t>(2)};
  reduce(work, {1, end - begin}, search);
  work.fetch(found, search.found, sizeof(found));
  const auto [entry, site] = found;
  if (entry == search.identity()) return;
  if (site < 0 || site >= grid.size()) {
    fail(work.operation(), name, "[", entry, "] is ", site, ", expected one within [0, ",
         grid.size(), ")");
  }
  const position at = coordinates_of(site, grid[1], grid[2]);
  fail(work.operation(), name, "[", entry, "] is ", site, " at (", at.z, ", ", at.y, ", ", at.x,
       "), which would read outside the shape ", grid, "; expected a halo or a boundary mode");
}

struct site_copier {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { target.set_bits(i, sites.bits(i)); }

  flat_numbers sites;
  flat_numbers target;
};

void copy_sites(const call_context& work, const flat_numbers& sites, const flat_numbers& target) {
  for_each(work, sites.layout.size, site_copier{sites, target});
}

/// Flags the open cells of the interior, and those near a face.
struct site_selector {
  static constexpr int width = 16;

  [[nodiscard]] GRIDWRIGHT_INLINE bool is_solid(std::uint64_t bits) const {
    return bits == solid ||
           (volume.type.is_floating() &&
            value_of_bits<double>(volume.type, bits) == value_of_bits<double>(volume.type, solid));
  }

  [[nodiscard]] GRIDWRIGHT_INLINE flag_bits select(index_t first, index_t end) const {
    flag_bits found{};
    position at = coordinates_of(first, rows, columns);
    flat_cursor cell(volume.layout, first);
    for (int i = 0; i < min<index_t>(width, end - first); ++i, cell.advance(volume.layout)) {
      if (!is_solid(volume.bits_at_offset(cell.offset)) && holds(within_halo, at)) {
        found.first |= holds(interior, at) ? 1U << i : 0;
        found.second |= holds(interior, at) ? 0 : 1U << i;
      }
      if (++at.x < columns) continue;
      at = at.y + 1 < rows ? position{at.z, at.y + 1, 0} : position{at.z + 1, 0, 0};
    }
    return found;
  }

  GRIDWRIGHT_INLINE void scatter(index_t, index_t site, bool is_near_face,
                                 const flag_counts& before, const flag_counts& total) const {
    list[is_near_face ? total.first + before.second : before.first] = site;
  }

  flat_numbers volume;
  index_t rows, columns;
  std::uint64_t solid = 0;
  box within_halo = {};
  box interior = {};
  index_t* list = nullptr;
};

site_list list_sites(const executor& where, const number_view& volume, const void* solid,
                     const site_options& options) {
  const char* operation = "lattice_sites";
  call_context work(operation, where, {{"volume", volume}});
  check_three_axes(operation, {"volume", volume});
  check_axis_count(operation, "halo", options.halo, 3);
  check_axis_count(operation, "reach", options.reach, 3);
  site_selector selector{flat_numbers(volume), volume.extents[1], volume.extents[2]};
  std::memcpy(&selector.solid, solid, volume.item_size);
  for (int axis = 0; axis < 3; ++axis) {
    const index_t halo = options.halo[axis], reach = options.reach[axis];
    if (halo < 0 || reach < 0) {
      fail(operation, halo < 0 ? "halo" : "reach", " is ", min(halo, reach),
           ", expected 0 or more");
    }
    selector.within_halo.begin[axis] = halo;
    selector.within_halo.end[axis] = volume.extents[axis] - halo;
    selector.interior.begin[axis] = halo + reach;
    selector.interior.end[axis] = volume.extents[axis] - halo - reach;
  }
  const piece_counts counted = count_selected(work, {1, volume.extents.size()}, selector);
  std::vector<flag_counts> counts(counted.cut.parts);
  work.fetch(counts.data(), counted.counts, counts.size() * sizeof(flag_counts));
  flag_counts total{};
  for (const flag_counts& each : counts) total = total + each;
  site_list sites{{work.where(), total.first + total.second}, total.first};
  selector.list = sites.positions.data();
  scatter_selected(work, counted, selector);
  work.where().synchronize();
  return sites;
}

}  // namespace gridwright::detail::lattice
