// Runs a traced stencil's compiled code through the library's own checks and drivers.
#include <nanobind/stl/string.h>

#include "core/gpu.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/detail/stencil_call.hpp"
#include "gridwright/detail/stencil_cpu.hpp"
#include "numbers.hpp"
#include "options.hpp"
#include "plan.hpp"
#include "traced_gpu.hpp"

namespace gridwright::python {
namespace {

/// The CPU's row loop, or else the GPU's kernel.
struct stencil_code {
  template <class T>
  void run(const detail::stencil::stencil_problem<T>& problem, const numbers& parameters) const {
    // The function object is its parameters, and one more so that it is never empty.
    std::vector<T> function(parameters.size() + 1);
    std::copy(parameters.begin(), parameters.end(), function.begin());
    if constexpr (detail::has_cuda) {
      if (on_gpu) return on_gpu->launch(problem, function.data());
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ctypes gives an address as an integer
    const auto loop = reinterpret_cast<decltype(detail::stencil::row_kernel<T>::run)>(row);
    detail::stencil::run_stencil_on_cpu<T>(problem, {loop, function.data()});
  }

  std::uintptr_t row = 0;
  std::optional<loaded_stencil> on_gpu = {};
};

/// `reach` holds how far the footprint goes below and above, for each axis. The arrays are the
/// fields and then the outputs, and the numbers are the function's parameters. The code is
/// compiled for the arrays' types, and for `swapped` as the kernel axis that lies along memory.
kernel make_traced(const executor& where, const arrays& /*like*/, const stencil_code& code,
                   bool in_double, const std::vector<std::pair<int, int>>& reach,
                   const std::vector<bool>& pointwise, const sides& edges, const numbers& steps,
                   const std::vector<int>& axes, int swapped) {
  const int rank = static_cast<int>(reach.size());
  detail::stencil::halo footprint{};
  for (int axis = 0; axis < rank; ++axis) {
    footprint.below[detail::stencil::kernel_axis(axis, rank)] = reach[axis].first;
    footprint.above[detail::stencil::kernel_axis(axis, rank)] = reach[axis].second;
  }
  const boundaries boundary = as_boundaries(edges);
  const per_axis<double> spacing = as_per_axis(steps);
  const auto make = [&]<class T>(T) -> kernel {
    return {[=](const arrays& given, const numbers& parameters) {
      const detail::profile_range traced("stencil");
      std::vector<detail::stencil::stencil_input> inputs;
      std::vector<detail::number_view> outputs;
      for (std::size_t i = 0; i < given.size(); ++i) {
        if (i < pointwise.size()) {
          inputs.push_back({as_numbers(given[i]), pointwise[i]});
        } else {
          outputs.emplace_back(as_output(given[i], inputs[0].array.extents));
        }
      }
      const auto problem = detail::stencil::prepare_stencil<T>(
          {"stencil", where, rank, footprint, inputs, outputs, boundary, spacing, axis_list(axes)});
      const detail::stencil::stencil_runner<T> run = [&](const auto& part) {
        code.run(part, parameters);
      };
      swapped == 2 ? for_each_launch(problem, run)
                   : for_each_launch(with_swap(problem, swapped), run);
    }};
  };
  return in_double ? make(double{}) : make(float{});
}

}  // namespace

void define_traced(nb::module_& module) {
  nb::class_<stencil_code>(module, "StencilCode");  // NOLINT(bugprone-unused-raii): it registers
  module.def("cpu_code", [](std::uintptr_t row) { return stencil_code{row}; });
  // Both throw where there is no such GPU, as in a build without CUDA.
  module.def("gpu_code", [](int device, const nb::bytes& image, const std::string& name) {
    stencil_code code;
    device = detail::installed_gpu(device).device();
    if constexpr (detail::has_cuda) code.on_gpu.emplace(device, image.data(), name);
    return code;
  });
  module.def("compute_capability", [](int device) {
    device = detail::installed_gpu(device).device();
    if constexpr (detail::has_cuda) return compute_capability(device);
    return 0;
  });
  define_plan(module, "traced_stencil", make_traced);
}

}  // namespace gridwright::python
