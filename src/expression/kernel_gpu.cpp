// Loads and launches what NVRTC has compiled. The runtime can load an image only from CUDA 12.8 on,
// so this calls the driver.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/driver.hpp"
#include "core/fail.hpp"
#include "expression/kernel.hpp"
#include "gridwright/detail/stencil_tiling.hpp"

namespace gridwright::detail::formulas {
namespace {

struct loaded_kernel {
  CUkernel function;
  /// As the code's `gridwright_tiles`.
  struct {
    stencil::tile_policy policy;
    int shared_bytes;
  } tiles;
};

loaded_kernel load_kernel(const gpu_image& image, kernel_form form, int device) {
  constexpr const char* action = "loading a stencil";
  const device_scope scope(device);
  scope.bind_context();
  loaded_kernel loaded{};
  CUlibrary library = nullptr;
  check_driver(GRIDWRIGHT_DRIVER(cuLibraryLoadData)(&library, image.code.data(), nullptr, nullptr,
                                                    0, nullptr, nullptr, 0),
               action);
  check_driver(
      GRIDWRIGHT_DRIVER(cuLibraryGetKernel)(&loaded.function, library, image.symbol.c_str()),
      action);
  if (form == kernel_form::gathering) return loaded;
  CUdevice handle = 0;
  check_driver(GRIDWRIGHT_DRIVER(cuDeviceGet)(&handle, device), action);
  check_driver(GRIDWRIGHT_DRIVER(cuKernelSetAttribute)(
                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   limits_of(device).shared_bytes_per_block, loaded.function, handle),
               action);
  if (form == kernel_form::fusing) return loaded;
  CUdeviceptr tiles = 0;
  check_driver(GRIDWRIGHT_DRIVER(cuLibraryGetGlobal)(&tiles, nullptr, library, "gridwright_tiles"),
               action);
  check_cuda(cudaMemcpy(&loaded.tiles, reinterpret_cast<void*>(tiles), sizeof loaded.tiles,
                        cudaMemcpyDefault),
             action);
  return loaded;
}

template <class T>
gather_layout layout_of(const stencil::stencil_problem<T>& problem) {
  const auto lie_alike = [](const auto& a, const auto& b) {
    return std::ranges::equal(a.stride, b.stride) &&
           std::ranges::equal(a.batch_stride, b.batch_stride);
  };
  const auto fold_alike = [](const stencil::axis_rule<T>& a, const stencil::axis_rule<T>& b) {
    return a.size == b.size && a.low_mode == b.low_mode && a.high_mode == b.high_mode &&
           a.ghosts_present == b.ghosts_present;
  };
  gather_layout layout{
      .has_like_outputs = std::ranges::all_of(
          problem.outputs, [&](const auto& each) { return lie_alike(each, problem.outputs[0]); })};
  for (const stencil::field<T>& own : problem.inputs) {
    const auto leader = std::ranges::find_if(problem.inputs, [&](const stencil::field<T>& other) {
      return lie_alike(own, other) && std::ranges::equal(own.rule, other.rule, fold_alike);
    });
    layout.leaders.push_back(static_cast<int>(leader - problem.inputs.begin()));
    layout.has_amounts.push_back(!own.only_copies);
  }
  return layout;
}

template <class T>
gather_grid gather_grid_of(const stencil::stencil_problem<T>& problem) {
  gather_grid grid{
      .cells = problem.region.size() * problem.grids[0] * problem.grids[1],
      .grids = {static_cast<unsigned>(problem.grids[0]), static_cast<unsigned>(problem.grids[1])}};
  static_assert(std::size(grid.inputs) == stencil::max_fields);
  for (int k = 0; k < 3; ++k) {
    grid.begin[k] = problem.region.begin[k];
    grid.extent[k] = problem.region.extent(k);
  }
  std::ranges::transform(problem.inputs, grid.inputs, [](const auto& each) { return each.data; });
  std::ranges::transform(problem.outputs, grid.outputs, [](const auto& each) { return each.data; });
  return grid;
}

/// Each kernel takes its fields followed by its grid, then the function object, and then a sink,
/// which is just the outputs or the target for sums.
template <class T, class Grid>
void launch_kernel(CUkernel function, const executor& where,
                   const std::vector<stencil::field<T>>& inputs,
                   const std::vector<stencil::strided<T>>& outputs, const Grid& grid,
                   launch_shape size, const slot* slots, const stencil::sum_target* sums) {
  static_assert(sizeof(stencil::field<T>) % alignof(Grid) == 0);
  std::byte first[stencil::max_fields * sizeof(stencil::field<T>) + sizeof grid];
  const std::size_t field_bytes = std::span(inputs).size_bytes();
  std::memcpy(first, inputs.data(), field_bytes);
  std::memcpy(first + field_bytes, &grid, sizeof grid);
  const void* parameters[] = {first, slots, sums};
  if (sums == nullptr) {
    parameters[2] = outputs.data();
  } else {
    size.blocks = min<long long>(size.blocks, stencil::sum_target::most_parts);
  }
  if (size.blocks >> 31 != 0) fail("stencil", "the grid has too many cells for one launch");

  const int device = where.device();
  CUlaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(size.blocks),
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(size.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(size.shared_bytes),
                              .hStream = where.stream(),
                              .attrs = &early,
                              .numAttrs = limits_of(device).capability >= 90 ? 1U : 0U};
  const device_scope scope(device);
  scope.bind_context();
  check_driver(GRIDWRIGHT_DRIVER(cuLaunchKernelEx)(&config, reinterpret_cast<CUfunction>(function),
                                                   const_cast<void**>(parameters), nullptr),
               "launching a stencil");
}

loaded_kernel kernel_of(const gpu_source& source, int device, int operations) {
  return remembered<loaded_kernel>(message(device, source.kernel, source.text), [&] {
    return load_kernel(compile_for_gpu(source, limits_of(device).capability, operations),
                       source.form, device);
  });
}

/// One kind of tile of a time loop's step. It is compiled when it is first chosen.
template <class T>
class loop_tiles {
 public:
  loop_tiles(const kernel_request& request, const stencil::step_outline& step, bool marches,
             int device)
      : source_(source_for_loop(request, step, marches)),
        step_(marches || step.is_flat ? step : step.flattened()),
        policy_(policy_of(step_, 10 * limits_of(device).capability)),
        device_(device) {}

  void load() {
    if (function_ != nullptr) return;
    const CUkernel loaded = kernel_of(source_, device_, step_.operations).function;
    const device_scope scope(device_);
    scope.bind_context();
    CUfunction in_context = nullptr;
    check_driver(GRIDWRIGHT_DRIVER(cuKernelGetFunction)(&in_context, loaded), "loading a stencil");
    check_driver(GRIDWRIGHT_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(
                     &resident_, in_context, policy_.threads(), pass_bytes(step_, policy_)),
                 "sizing a launch");
    function_ = loaded;
  }

  void run(const stencil::stencil_problem<T>& problem, const stencil::pass_steps& steps,
           const slot* slots) const {
    const stencil::tiled_pass<T> tiled(problem, steps, step_, policy_, resident_);
    launch_kernel(function_, problem.where, tiled.inputs, tiled.outputs, tiled.grid,
                  {tiled.grid.count(), policy_.threads(),
                   static_cast<std::size_t>(pass_bytes(step_, policy_))},
                  slots, nullptr);
  }

 private:
  gpu_source source_;
  stencil::step_outline step_;
  stencil::pass_policy policy_;
  int device_;
  CUkernel function_ = nullptr;
  int resident_ = 0;
};

}  // namespace

template <class T>
fused_kernel<T> fused_kernel_on_gpu(const kernel_request& request, int device) {
  using problem_type = stencil::stencil_problem<T>;
  const std::optional<stencil::step_outline> step = outline_of(request);
  if (!step) return {};
  const auto flat = std::make_shared<loop_tiles<T>>(request, *step, false, device);
  const auto marching = std::make_shared<loop_tiles<T>>(request, *step, true, device);
  return {[=](const problem_type& problem) {
            const auto found =
                choose_pass_on_gpu(problem, *step, 10 * limits_of(device).capability);
            if (found.depth > 1) (found.marches ? marching : flat)->load();
            return found;
          },
          [=](const problem_type& problem, const stencil::pass_steps& steps, const auto& slots_at) {
            const std::vector<slot> slots = slots_at(0);
            stencil::for_each_launch<T>(problem, [&](const problem_type& part) {
              (steps.marches ? marching : flat)->run(part, steps, slots.data());
            });
          }};
}

template <class T>
kernel<T> kernel_on_gpu(const kernel_request& request, const stencil::stencil_problem<T>& like) {
  using problem_type = stencil::stencil_problem<T>;
  const int device = like.where.device(), architecture = 10 * limits_of(device).capability;
  const int operations = request.work.code.size();
  const gather_layout expected = layout_of(like);
  const gpu_source source = source_for_gpu(request, architecture, expected);
  const loaded_kernel loaded = kernel_of(source, device, operations);
  if (source.form == kernel_form::staging) {
    return [=](const problem_type& problem, const slot* slots, const stencil::sum_target* sums) {
      const auto& [policy, bytes] = loaded.tiles;
      // A 2D grid of a few waves of blocks ends sooner with shorter ones: by 3% on 2048^2.
      stencil::tile_policy own = policy;
      if (problem.rank == 2 &&
          problem.region.size() * problem.grids[0] * problem.grids[1] < 1 << 23)
        own.planes_per_block = min(own.planes_per_block, 2 * own.items_z);
      stencil::tile_grid grid = tile_region(problem.region, problem.grids, own, bytes, device);
      // A formula most often reads what the last one wrote, whose end is still in the L2 cache.
      thread_local bool went_backwards = false;
      went_backwards = sums == nullptr && !went_backwards;
      if (went_backwards) grid.reverse();
      launch_kernel(loaded.function, problem.where, problem.inputs, problem.outputs, grid,
                    {grid.count(), policy.threads(), static_cast<std::size_t>(bytes)}, slots, sums);
    };
  }
  gather_layout unrelated = expected;
  std::iota(unrelated.leaders.begin(), unrelated.leaders.end(), 0);
  unrelated.has_like_outputs = false;
  return [=, for_any_layout = source_for_gpu(request, architecture, unrelated)](
             const problem_type& problem, const slot* slots, const stencil::sum_target* sums) {
    const loaded_kernel own =
        layout_of(problem) == expected ? loaded : kernel_of(for_any_layout, device, operations);
    const gather_grid grid = gather_grid_of(problem);
    launch_kernel(own.function, problem.where, problem.inputs, problem.outputs, grid,
                  {ceil_div<index_t>(grid.cells, gather_threads), gather_threads,
                   sums == nullptr ? 0 : std::size_t{stencil::sum_bytes}},
                  slots, sums);
  };
}

template fused_kernel<float> fused_kernel_on_gpu(const kernel_request&, int);
template fused_kernel<double> fused_kernel_on_gpu(const kernel_request&, int);
template kernel<float> kernel_on_gpu(const kernel_request&, const stencil::stencil_problem<float>&);
template kernel<double> kernel_on_gpu(const kernel_request&,
                                      const stencil::stencil_problem<double>&);

}  // namespace gridwright::detail::formulas
