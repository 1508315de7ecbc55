// Lattice differences. The arrays are phi, the output, and any list of sites.
#include "gridwright/lattice.hpp"

#include "numbers.hpp"
#include "options.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

/// The first axis counts the components in the order of phi's axes, which ends with x.
template <class T>
vector_view<T> as_components(const array& given, const shape& grid) {
  // A packed output keeps the batch axes that Python merged in phi.
  const bool has_more_axes = static_cast<int>(given.ndim()) > grid.rank() + 1;
  const view<T> z =
      has_more_axes ? view<T>(as_view<T>(given, given.ndim()).data(), grid) : as_view<T>(given, 1);
  const auto after = [&](index_t count) {
    return view<T>(z.data() + count * stride_of(given, 0), z.shape(), z.all_strides());
  };
  return {after(2), after(1), z};
}

template <class T>
kernel at_kept_sites(const lattice_gradient_plan<T>& made) {
  return {[made](const arrays& given, const numbers&) {
    const auto phi = as_view<const T>(given.at(0));
    made.run(phi, as_components<T>(given.at(1), phi.shape()));
  }};
}

template <class T>
kernel at_kept_sites(const lattice_laplacian_plan<T>& made) {
  return {[made](const arrays& given, const numbers&) {
    made.run(as_view<const T>(given.at(0)), as_view<T>(given.at(1)));
  }};
}

site_view as_sites(const array& given) {
  return with_type<std::int32_t, std::int64_t>(
      given, [&]<class T>(T) { return site_view(as_view<const T>(given)); });
}

/// With `Keeps`, runs use the sites given here. Otherwise each checks its own, if it has any.
template <bool Keeps>
kernel make_lattice(const executor& where, const arrays& like, bool is_gradient, int scheme,
                    const sides& edges, double spacing, const std::vector<int>& axes) {
  const lattice_options options{static_cast<lattice_scheme>(scheme), as_boundaries(edges), spacing,
                                axis_list(axes)};
  return with_float(like.at(0), [&]<class T>(T) -> kernel {
    if constexpr (Keeps) {
      const auto phi = as_view<const T>(like[0]);
      const site_view sites = as_sites(like.at(2));
      if (is_gradient) return at_kept_sites(lattice_gradient_plan(where, phi, sites, options));
      return at_kept_sites(lattice_laplacian_plan(where, phi, sites, options));
    } else {
      return {[=](const arrays& given, const numbers&) {
        const auto phi = as_view<const T>(given.at(0));
        const auto run = [&](const auto&... sites) {
          if (!is_gradient)
            return lattice_laplacian(where, phi, sites..., as_output<T>(given[1], phi.shape()),
                                     options);
          lattice_gradient(where, phi, sites..., as_components<T>(given[1], phi.shape()), options);
        };
        given.size() > 2 ? run(as_sites(given[2])) : run();
      }};
    }
  });
}

/// Finds the cells that are not zero: the interior ones, and those near a face.
kernel make_sites(const executor& where, const arrays&, const std::vector<int>& halo,
                  const std::vector<int>& reach) {
  const site_options options{as_per_axis(halo), as_per_axis(reach)};
  return {.run_dynamic = [=](const arrays& given) {
    const std::uint64_t zero = 0;
    const auto sites = std::make_shared<site_list>(
        detail::lattice::list_sites(where, as_numbers(given.at(0)), &zero, options));
    const view<index_t> all = sites->positions;
    const index_t split = sites->interior_count;
    return dynamic_result{{all.slice(0, 0, split), all.slice(0, split, all.size())}, sites};
  }};
}

}  // namespace

void define_lattice(nb::module_& module) {
  define_plan(module, "lattice", make_lattice<false>);
  define_plan(module, "lattice_plan", make_lattice<true>);
  define_plan(module, "lattice_sites", make_sites);
}

}  // namespace gridwright::python
