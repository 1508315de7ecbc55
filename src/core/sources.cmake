if(GRIDWRIGHT_HAS_CUDA)
  set(gpu_runtime core/gpu_cuda.cpp)
else()
  set(gpu_runtime core/gpu_absent.cpp)
endif()
gridwright_compile_together(core_host
  core/axes.cpp core/buffer.cpp core/call_context.cpp core/checks.cpp core/copy.cpp
  core/executor.cpp core/flat.cpp core/host.cpp core/profile_range.cpp core/scratch.cpp
  core/view.cpp ${gpu_runtime})
list(APPEND host_sources ${core_host})

gridwright_compile_together(core_kernels
  core/copy_gpu.cu core/gpu_devices.cu)
list(APPEND kernel_sources ${core_kernels})
