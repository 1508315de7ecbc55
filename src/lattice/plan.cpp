#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/detail/stencil_call.hpp"
#include "lattice/arguments.hpp"
#include "lattice/sites.hpp"
#include "stencil/prepare.hpp"
#include "stencil/three_axes.hpp"

namespace gridwright {
namespace detail::lattice {
namespace {

/// The field with its boundaries, and the cells whose neighbours it can give.
template <class T>
stencil_problem<T> describe(const char* operation, view<const T> phi, int reach,
                            const lattice_options& options) {
  check_three_axes(operation, {"phi", phi});
  const stencil_input input{phi};
  const halo around{{reach, reach, reach}, {reach, reach, reach}};
  return describe_stencil<T>(
      {operation, {}, 3, around, {&input, 1}, {}, edges_of(options), options.spacing});
}

template <class T, class Formula>
void apply_at_sites(const executor& where, const site_task<T>& task, const Formula& formula) {
  if (task.begin == task.end) return;
  if constexpr (has_cuda) {
    if (where.is_gpu()) return apply_at_sites_on_gpu(where, task, formula);
  }
  apply_at_sites_on_cpu(where, task, formula);
}

}  // namespace

class kept_sites {
 public:
  template <class T>
  kept_sites(const char* operation, const executor& where, view<const T> like,
             const site_view& given, const lattice_options& options)
      : grid_(like.shape()), options_(options) {
    const number_view& array = access::internals(given);
    call_context work(operation, where, {{"phi", like}, {"sites", array}});
    where_ = work.where();
    if (array.extents.rank() != 1 || array.item_size < 4 || array.type().is_floating()) {
      fail(operation, "sites has shape ", array.extents, " and type ", name_of(array.type()),
           ", expected a list of 32- or 64-bit positions, such as lattice_sites makes from a mask");
    }
    if (!options.axes.empty())
      fail(operation, "axes are given, expected none with a list of sites");
    const index_t count = array.extents.size();
    const box region = describe(operation, like, reach_of(options.scheme), options).region;
    check_sites(work, "sites", flat_numbers(array), 0, count, grid_, region);
    const int size = grid_.size() <= index_t{1} << 32 ? 4 : 8;
    memory_ = scratch<char>(where_, count * size);
    sites_ = {reinterpret_cast<index_t*>(memory_.data()), count};
    sites_.type.size = size;
    copy_sites(work, flat_numbers(array), sites_);
    // The caller may free the list, or change it on another stream.
    where_.synchronize();
  }

  template <class T>
  void gradient(view<const T> phi, const vector_view<T>& outputs, const site_range& range) const {
    const profile_range traced("lattice_gradient");
    const site_task<T> task = prepare<T>("lattice_gradient", phi, outputs, range);
    with_gradient_formula<T>(options_,
                             [&](const auto& each) { apply_at_sites(where_, task, each); });
  }

  template <class T>
  void laplacian(view<const T> phi, view<T> output, const site_range& range) const {
    const profile_range traced("lattice_laplacian");
    apply_at_sites(where_, prepare<T>("lattice_laplacian", phi, output, range),
                   laplacian_formula<T>(options_));
  }

 private:
  template <class T>
  site_task<T> prepare(const char* operation, view<const T> phi, const lattice_outputs<T>& outputs,
                       const site_range& range) const {
    const index_t count = sites_.layout.size;
    const index_t end = range.end.value_or(count);
    if (range.begin < 0 || range.begin > end || end > count) {
      fail(operation, "the range is [", range.begin, ", ", end, "), expected one within [0, ",
           count, ")");
    }
    const bool scattered = outputs.views[0].rank() != 1;
    check_shape(operation, {"phi", phi}, grid_);
    outputs.check(operation, phi, scattered ? grid_ : shape(count));
    placement arrays(operation, where_);
    arrays.add({"phi", phi});
    for (const argument& each : outputs.named) arrays.add(each);
    site_task<T> task{
        describe(operation, phi, 0, options_).inputs[0], sites_, range.begin, end, scattered, {}};
    std::ranges::transform(outputs.views, task.outputs, with_three_axes<T>);
    return task;
  }

  executor where_;
  shape grid_;
  lattice_options options_;
  scratch<char> memory_;
  flat_numbers sites_;
};

void lbpm_scalar(view<const int> map, view<const double> phi, view<double> output, index_t begin) {
  const char* operation = "ScaLBL_D3Q19_MixedGradient";
  call_context work(operation, {}, {{"Map", map}, {"Phi", phi}, {"Gradient", output}});
  check_apart(operation, {"Gradient", output}, {"Phi", phi});
  const stencil_problem<double> problem = describe(operation, phi, 2, {});
  const flat_numbers sites(map);
  check_sites(work, "Map", sites, begin, map.size(), phi.shape(), problem.region);
  apply_at_sites(work.where(),
                 site_task<double>{
                     problem.inputs[0], sites, begin, map.size(), true, {with_three_axes(output)}},
                 even_formula<double, 2>{4.5 / 36});
}

}  // namespace detail::lattice

template <class T>
lattice_gradient_plan<T>::lattice_gradient_plan(const executor& where, view<const T> like,
                                                const site_view& sites,
                                                const lattice_options& options)
    : sites_(std::make_shared<detail::lattice::kept_sites>("lattice_gradient", where, like, sites,
                                                           options)) {
  detail::lattice::with_gradient_formula<T>(options, [&](const auto& formula) {
    detail::lattice::check_scale("lattice_gradient", formula.scale, options);
  });
}

template <class T>
void lattice_gradient_plan<T>::run(view<const T> phi, const vector_view<T>& gradient,
                                   const site_range& range) const {
  sites_->gradient(phi, gradient, range);
}

template <class T>
lattice_laplacian_plan<T>::lattice_laplacian_plan(const executor& where, view<const T> like,
                                                  const site_view& sites,
                                                  const lattice_options& options)
    : sites_(std::make_shared<detail::lattice::kept_sites>(
          "lattice_laplacian", where, like, sites,
          lattice_options{lattice_scheme::central, detail::edges_of(options), options.spacing,
                          options.axes})) {
  detail::lattice::check_scale("lattice_laplacian",
                               detail::lattice::laplacian_formula<T>(options).scale, options);
}

template <class T>
void lattice_laplacian_plan<T>::run(view<const T> phi, view<T> laplacian,
                                    const site_range& range) const {
  sites_->laplacian(phi, laplacian, range);
}

template class lattice_gradient_plan<float>;
template class lattice_gradient_plan<double>;
template class lattice_laplacian_plan<float>;
template class lattice_laplacian_plan<double>;

void lattice_gradient(const executor& where, view<const float> phi, const site_view& sites,
                      const vector_view<float>& gradient, const lattice_options& options) {
  lattice_gradient_plan(where, phi, sites, options).run(phi, gradient);
}

void lattice_gradient(const executor& where, view<const double> phi, const site_view& sites,
                      const vector_view<double>& gradient, const lattice_options& options) {
  lattice_gradient_plan(where, phi, sites, options).run(phi, gradient);
}

void lattice_laplacian(const executor& where, view<const float> phi, const site_view& sites,
                       view<float> laplacian, const lattice_options& options) {
  lattice_laplacian_plan(where, phi, sites, options).run(phi, laplacian);
}

void lattice_laplacian(const executor& where, view<const double> phi, const site_view& sites,
                       view<double> laplacian, const lattice_options& options) {
  lattice_laplacian_plan(where, phi, sites, options).run(phi, laplacian);
}

}  // namespace gridwright
