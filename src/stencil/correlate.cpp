#include "core/gpu.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/stencil.hpp"
#include "stencil/correlation.hpp"

namespace gridwright {
namespace detail::stencil {

template <class T>
stencil_runner<T> taps_runner(const stencil_problem<T>& problem, const tap_list<T>& taps) {
  if (problem.region.size() == 0) return [](const stencil_problem<T>&) {};
  if constexpr (has_cuda) {
    if (problem.where.is_gpu()) {
      return [shaped = shaped_taps_on_gpu(taps, problem.rank),
              any = any_taps_on_gpu(problem.where, taps)](const stencil_problem<T>& each) {
        (shaped && suits_shaped_taps(each) ? shaped : any)(each);
      };
    }
  }
  return taps_on_cpu(taps);
}

template stencil_runner<float> taps_runner(const stencil_problem<float>&, const tap_list<float>&);
template stencil_runner<double> taps_runner(const stencil_problem<double>&,
                                            const tap_list<double>&);

template <class T>
void correlate_in_slabs(const executor& where, const field_view& input, view<const T> weights,
                        const field_view& output, const correlate_options& options) {
  const profile_range traced("correlate_streamed");
  correlation<T>("correlate_streamed", where.is_automatic() ? executor::best() : where,
                 input.extents, weights, options)
      .stream(input, output);
}

template <class T>
std::shared_ptr<const correlation<T>> make_correlation(const executor& where,
                                                       const field_view& like,
                                                       view<const T> weights,
                                                       const correlate_options& options) {
  auto made = std::make_shared<correlation<T>>("correlate", where, like.extents, weights, options);
  made->prepare(like);
  return made;
}

template <class T>
void run_correlation(const correlation<T>& made, const field_view& input,
                     const field_view& output) {
  const profile_range traced("correlate");
  made.run(input, output);
}

template std::shared_ptr<const correlation<float>> make_correlation(const executor&,
                                                                    const field_view&,
                                                                    view<const float>,
                                                                    const correlate_options&);
template void run_correlation(const correlation<float>&, const field_view&, const field_view&);
template std::shared_ptr<const correlation<double>> make_correlation(const executor&,
                                                                     const field_view&,
                                                                     view<const double>,
                                                                     const correlate_options&);
template void run_correlation(const correlation<double>&, const field_view&, const field_view&);
template void correlate_in_slabs(const executor&, const field_view&, view<const float>,
                                 const field_view&, const correlate_options&);
template void correlate_in_slabs(const executor&, const field_view&, view<const double>,
                                 const field_view&, const correlate_options&);

}  // namespace detail::stencil

void correlate(const executor& where, view<const float> input, view<const float> weights,
               view<float> output, const correlate_options& options) {
  correlate_plan<float>(where, input, weights, options).run(input, output);
}

void correlate(const executor& where, view<const double> input, view<const double> weights,
               view<double> output, const correlate_options& options) {
  correlate_plan<double>(where, input, weights, options).run(input, output);
}

void correlate_streamed(const executor& where, view<const float> input, view<const float> weights,
                        view<float> output, const correlate_options& options) {
  detail::stencil::correlate_in_slabs(where, input, weights, output, options);
}

void correlate_streamed(const executor& where, view<const double> input, view<const double> weights,
                        view<double> output, const correlate_options& options) {
  detail::stencil::correlate_in_slabs(where, input, weights, output, options);
}

}  // namespace gridwright
