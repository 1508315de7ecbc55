// Compiles a panel's solve for each instruction set.
#include "banded/panel_cpu.hpp"

#include <bit>

#include "banded/prefetch_cpu.hpp"
#include "core/highway.hpp"

// Each of these needs those before it.
// clang-format off
#define HWY_TARGET_INCLUDE "banded/panel_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/highway_ops.hpp"
#include "banded/lanes-inl.hpp"
#include "banded/staging_cpu-inl.hpp"
#include "banded/sweeps_cpu-inl.hpp"
#include "banded/shared_cpu-inl.hpp"
#include "banded/batch_cpu-inl.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

template <class T>
index_t size_of_panel(const banded_problem<T>& problem, const panel& widest, bool shared) {
  const index_t size = panel_layout<T>(problem, widest, shared).pivoting;
  return !shared && problem.may_pivot ? size + pivoting_size(problem) : size;
}

template <class Panel, class... Arguments>
HWY_NOINLINE index_t run_as(const Arguments&... arguments) {
  return Panel(arguments...).run();
}

template <class T, int K, bool Periodic>
index_t run_batch(const banded_problem<T>& problem, const panel& work, T* scratch) {
  return problem.parts == 1 ? run_as<batch_panel<T, K, Periodic, 1>>(problem, work, scratch)
                            : run_as<batch_panel<T, K, Periodic, 2>>(problem, work, scratch);
}

template <class T, int K>
index_t run_with_width(const banded_problem<T>& problem, const panel& work,
                       const shared_factor<T>* factor, T* scratch) {
  if (factor != nullptr) return run_as<shared_panel<T, K>>(problem, work, *factor, scratch);
  return problem.periodic ? run_batch<T, K, true>(problem, work, scratch)
                          : run_batch<T, K, false>(problem, work, scratch);
}

template <class T>
index_t run_panel(const banded_problem<T>& problem, const panel& work,
                  const shared_factor<T>* factor, T* scratch) {
  return problem.half_width == 1 ? run_with_width<T, 1>(problem, work, factor, scratch)
                                 : run_with_width<T, 2>(problem, work, factor, scratch);
}

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::banded {

template <class T>
index_t panel_size(const banded_problem<T>& problem, const panel& widest, bool shared) {
  return GRIDWRIGHT_DISPATCH(size_of_panel<T>)(problem, widest, shared);
}

template <class T>
index_t solve_panel(const banded_problem<T>& problem, const panel& work,
                    const shared_factor<T>* factor, T* scratch) {
  return GRIDWRIGHT_DISPATCH(run_panel<T>)(problem, work, factor, scratch);
}

template index_t panel_size(const banded_problem<float>&, const panel&, bool);
template index_t panel_size(const banded_problem<double>&, const panel&, bool);
template index_t solve_panel(const banded_problem<float>&, const panel&,
                             const shared_factor<float>*, float*);
template index_t solve_panel(const banded_problem<double>&, const panel&,
                             const shared_factor<double>*, double*);

}  // namespace gridwright::detail::banded
#endif
