// Weights as the step of a time loop.
#include "gridwright/iterate.hpp"
#include "stencil/correlation.hpp"

namespace gridwright::detail::stencil {

template <class T>
class weights_loop final : step_kernel<T> {
 public:
  weights_loop(const executor& asked, const field_view& like, view<const T> weights,
               const iterate_options& options, bool reserves)
      : options_(options),
        extents_(like.extents),
        where_(place_loop(operation, asked, {&like.parts, 1}, options)),
        sides_(sides_of(options)),
        weights_(operation, where_, extents_, weights,
                 {sides_, options.spacing, options.origin, 0, options.axes}) {
    const number_view window = window_of(operation, like.parts, options);
    const stencil_input input{window};
    const stencil_call<T> call = weights_.call(input, {}, sides_);
    const stencil_problem<T> problem = describe_stencil(call);
    for (int axis = 0; axis < call.rank; ++axis)
      radius_[axis] = radius_of(call.reach, kernel_axis(axis, call.rank));
    single_ = taps_runner(problem, weights_.taps());
    if constexpr (has_cuda) {
      if (where_.is_gpu()) fused_ = fused_taps_on_gpu(weights_.taps(), call.rank);
    }
    if (where_.is_cpu()) fused_ = fused_taps_on_cpu(weights_.taps());
    if (reserves && !options.memory_cap) spare_.like(where_, {&like.parts, 1});
  }

  void iterate(const field_view& input, const field_view& output, index_t steps) {
    const auto run_part = [&](const number_view& from, const number_view& to,
                              const boundaries& sides) {
      sides_ = sides;
      place_loop(operation, where_, {&from, 1}, options_);
      run_time_loop<T>(
          {operation, where_, {&from, 1}, {&to, 1}, weights_.grid(), radius_, steps, options_},
          *this, spare_);
    };
    on_every_rank(options_, [&] {
      for_each_part(operation, extents_, input, output, sides_of(options_), weights_.grid().size(),
                    run_part, true);
    });
  }

 private:
  static constexpr const char* operation = "iterate_stencil";

  std::optional<stencil_problem<T>> problem_of(array_span inputs, array_span outputs) override {
    const stencil_input input{inputs[0]};
    return lay_out_stencil(weights_.call(input, outputs, sides_), weights_.grid());
  }

  pass_choice choose(const stencil_problem<T>& problem) override {
    return fused_.choose ? fused_.choose(problem) : pass_choice{};
  }

  void run(const stencil_problem<T>& problem, const pass_steps& steps) override {
    steps.count == 1 ? single_(problem) : fused_.run(problem, steps);
  }

  iterate_options options_;
  shape extents_;
  executor where_;
  boundaries sides_;  ///< of the part in hand, if the field is complex
  correlation<T> weights_;
  std::array<int, max_rank> radius_{};
  stencil_runner<T> single_;
  fused_taps<T> fused_;
  spare_fields spare_;
};

template <class T>
std::shared_ptr<weights_loop<T>> make_weights_loop(const executor& where, const field_view& like,
                                                   view<const T> weights,
                                                   const iterate_options& options, bool reserves) {
  std::shared_ptr<weights_loop<T>> made;
  on_every_rank(options, [&] {
    made = std::make_shared<weights_loop<T>>(where, like, weights, options, reserves);
  });
  return made;
}

template <class T>
void run_weights_loop(weights_loop<T>& made, const field_view& input, const field_view& output,
                      index_t steps) {
  made.iterate(input, output, steps);
}

template std::shared_ptr<weights_loop<float>> make_weights_loop(const executor&, const field_view&,
                                                                view<const float>,
                                                                const iterate_options&, bool);
template std::shared_ptr<weights_loop<double>> make_weights_loop(const executor&, const field_view&,
                                                                 view<const double>,
                                                                 const iterate_options&, bool);
template void run_weights_loop(weights_loop<float>&, const field_view&, const field_view&, index_t);
template void run_weights_loop(weights_loop<double>&, const field_view&, const field_view&,
                               index_t);

}  // namespace gridwright::detail::stencil
