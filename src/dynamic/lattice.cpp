// Lattice differences. The inputs are phi and any list of sites.
#include "gridwright/lattice.hpp"

#include "dynamic/call.hpp"

namespace gridwright::detail::operations {
namespace {

/// The first axis counts the components in the order of phi's axes, which ends with x.
template <class T>
vector_view<T> components_of(const call& now) {
  const array& given = now.output(0);
  const view<T> z = now.typed<T>(given, 1);
  if (given.extents[0] != 3)
    fail(now.name, "the output has ", given.extents[0], " components, expected 3");
  const auto after = [&](index_t count) {
    return view<T>(z.data() + count * given.strides[0], z.shape(), z.all_strides());
  };
  return {after(2), after(1), z};
}

site_view sites_of(const call& now) {
  const array& given = now.input(1);
  if (given.type.bytes == 4) return now.typed<const std::int32_t>(given);
  return now.typed<const std::int64_t>(given);
}

/// With `keeps`, runs use the first one's sites. Otherwise each checks its own, if it has any.
template <bool IsGradient>
kernel make_lattice(const call& first) {
  const auto scheme =
      first.has("scheme")
          ? static_cast<lattice_scheme>(first.choice("scheme", "central biased mixed"))
          : lattice_scheme::mixed;
  const lattice_options options{scheme, first.sides("interior"), first.get<double>("spacing", 1),
                                first.axes()};
  return first.with_real(first.input(0), [&]<class T>(T) -> kernel {
    using plan =
        std::conditional_t<IsGradient, lattice_gradient_plan<T>, lattice_laplacian_plan<T>>;
    std::optional<plan> kept;
    if (first.flag("keeps"))
      kept.emplace(first.where, first.typed<const T>(first.input(0)), sites_of(first), options);
    return {[options, kept](const call& now) {
      const auto phi = now.typed<const T>(now.input(0));
      const auto run = [&](const auto&... sites) {
        if constexpr (IsGradient) {
          if (kept) return kept->run(phi, components_of<T>(now));
          lattice_gradient(now.where, phi, sites..., components_of<T>(now), options);
        } else {
          if (kept) return kept->run(phi, now.typed<T>(now.output(0)));
          lattice_laplacian(now.where, phi, sites..., now.typed<T>(now.output(0)), options);
        }
      };
      now.inputs.size() > 1 ? run(sites_of(now)) : run();
    }};
  });
}

/// Finds the cells that are not zero: the interior ones, and those near a face.
kernel make_sites(const call& first) {
  const site_options options{first.for_axes("halo", 0), first.for_axes("reach", 0)};
  return {[options](const call& now) {
    const std::uint64_t zero = 0, fill = now.element("fill_value", type_of<index_t>());
    const auto sites = std::make_shared<site_list>(
        lattice::list_sites(now.where, as_numbers(now.input(0)), &zero, options));
    const view<index_t> all = sites->positions;
    const index_t split = sites->interior_count;
    now.deliver({all.slice(0, 0, split), all.slice(0, split, all.size())}, now.outputs,
                std::array{fill, fill}, sites);
  }};
}

}  // namespace

std::span<const operation> lattice_operations() {
  static constexpr operation all[] = {
      {"lattice_gradient", make_lattice<true>, "axes cval keeps mode periodic scheme spacing"},
      {"lattice_laplacian", make_lattice<false>, "axes cval keeps mode periodic spacing"},
      {"lattice_sites", make_sites, "halo reach", "fill_value", true}};
  return all;
}

}  // namespace gridwright::detail::operations
