// Isotropic differences on the D3Q19 lattice, over a grid of three axes or a list of its sites.
//
// Over the 18 directions e, with weights w of 1/18 along an axis and 1/36 along a diagonal:
//   central    3 sum w e (f(x + e) - f(x - e)) / 2
//   biased     3 sum w e (4 f(x + e) - f(x + 2e) - 3 f(x)) / 2
//   mixed      the mean of those two
//   Laplacian  3 sum w (f(x + e) - 2 f(x) + f(x - e))
// Solid cells are read as they are stored. No output may overlap the input or another output.
#pragma once

#include <memory>
#include <optional>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/as_element.hpp"

namespace gridwright {

/// `central` reads one cell to each side, and the others two.
enum class lattice_scheme { central, biased, mixed };

struct lattice_options {
  /// A Laplacian ignores it.
  lattice_scheme scheme = lattice_scheme::mixed;
  /// By default the array's outer layers, as many as the scheme reads to each side, are a halo:
  /// they are read but get no output, and a listed site among them is an error.
  boundaries boundary = boundary::interior();
  double spacing = 1;
  /// The grid's z, y and x, if the array is a batch of grids. A list of sites takes no batch.
  axis_list axes = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

/// The gradient over the whole grid. The outputs have its shape. It does not wait.
void lattice_gradient(const executor& where, view<const float> phi,
                      const vector_view<float>& gradient, const lattice_options& options = {});
void lattice_gradient(const executor& where, view<const double> phi,
                      const vector_view<double>& gradient, const lattice_options& options = {});

/// The Laplacian over the whole grid, likewise.
void lattice_laplacian(const executor& where, view<const float> phi, view<float> laplacian,
                       const lattice_options& options = {});
void lattice_laplacian(const executor& where, view<const double> phi, view<double> laplacian,
                       const lattice_options& options = {});

/// The entries [begin, end) of a list of sites.
struct site_range {
  index_t begin = 0;
  /// The list's end if left out.
  std::optional<index_t> end = {};
};

/// What `lattice_sites` gives: a list of sites, which are cells given by their flat index in C
/// order. With a large enough `site_options::reach`, the interior ones read no halo cell.
struct site_list {
  [[nodiscard]] site_range interior() const { return {0, interior_count}; }
  [[nodiscard]] site_range near_faces() const { return {interior_count, positions.size()}; }

  /// The interior sites in ascending order, and then those near a face, likewise.
  buffer<index_t> positions;
  index_t interior_count = 0;
};

/// A list of sites: cells of a grid, given by their flat index in C order, as 32- or 64-bit
/// integers. It does not own them.
class site_view {
 public:
  template <detail::integer_array Sites>
  site_view(const Sites& sites) : sites_(detail::to_read(sites)) {}

  site_view(const site_list& found) : site_view(found.positions) {}

 private:
  friend struct detail::access;

  [[nodiscard]] const detail::number_view& internals() const { return sites_; }

  detail::number_view sites_;
};

namespace detail::lattice {
class kept_sites;
}

/// A list of sites, checked once and kept. `like` gives the grid's shape and, to an automatic
/// executor, where it lives.
///
/// An output of one axis is compact: it has an element for each site of the whole list. One of the
/// grid's shape is scattered: each result goes to its site's cell. Either way only the range's
/// sites are written, with the same bits as the call on the whole grid gives. A run neither waits
/// nor allocates.
template <class T>
class lattice_gradient_plan {
 public:
  /// Waits, and throws if a site lies outside the grid or the scheme would read outside it.
  lattice_gradient_plan(const executor& where, view<const T> like, const site_view& sites,
                        const lattice_options& options = {});

  void run(view<const T> phi, const vector_view<T>& gradient, const site_range& range = {}) const;

 private:
  std::shared_ptr<const detail::lattice::kept_sites> sites_;
};

template <class Array>
lattice_gradient_plan(const executor&, const Array&, const site_view&, const lattice_options& = {})
    -> lattice_gradient_plan<detail::value_of<Array>>;

/// As `lattice_gradient_plan`. It reads one cell to each side.
template <class T>
class lattice_laplacian_plan {
 public:
  lattice_laplacian_plan(const executor& where, view<const T> like, const site_view& sites,
                         const lattice_options& options = {});

  void run(view<const T> phi, view<T> laplacian, const site_range& range = {}) const;

 private:
  std::shared_ptr<const detail::lattice::kept_sites> sites_;
};

template <class Array>
lattice_laplacian_plan(const executor&, const Array&, const site_view&, const lattice_options& = {})
    -> lattice_laplacian_plan<detail::value_of<Array>>;

/// The gradient at a list of sites, as `lattice_gradient_plan`. It waits for their check.
void lattice_gradient(const executor& where, view<const float> phi, const site_view& sites,
                      const vector_view<float>& gradient, const lattice_options& options = {});
void lattice_gradient(const executor& where, view<const double> phi, const site_view& sites,
                      const vector_view<double>& gradient, const lattice_options& options = {});

/// The Laplacian at a list of sites, likewise.
void lattice_laplacian(const executor& where, view<const float> phi, const site_view& sites,
                       view<float> laplacian, const lattice_options& options = {});
void lattice_laplacian(const executor& where, view<const double> phi, const site_view& sites,
                       view<double> laplacian, const lattice_options& options = {});

struct site_options {
  /// How many outer layers on each side to leave out of the list.
  per_axis<int> halo = 0;
  /// Sites in this many layers next to the halo count as near a face, and come last in the list.
  per_axis<int> reach = 0;
};

namespace detail::lattice {
/// `solid` points to a host value of the volume's type.
site_list list_sites(const executor& where, const number_view& volume, const void* solid,
                     const site_options& options);
}  // namespace detail::lattice

/// The cells of a segmented volume whose value is not `solid`, listed on the device that holds the
/// volume. It waits.
template <detail::number_array Volume, detail::number Value>
site_list lattice_sites(const executor& where, const Volume& volume, Value solid,
                        const site_options& options = {}) {
  const auto element =
      detail::as_element<detail::value_of<Volume>>("lattice_sites", "solid", solid);
  return detail::lattice::list_sites(where, detail::to_read(volume), &element, options);
}

}  // namespace gridwright
