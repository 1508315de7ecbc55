if(GRIDWRIGHT_HAS_CUDA)
  set(banded_tiling banded/tiling.cpp)
endif()
gridwright_compile_together(banded_host
  banded/backend_cpu.cpp banded/batch_axes.cpp banded/shared_factor.cpp banded/solve.cpp
  ${banded_tiling})
list(APPEND host_sources ${banded_host} banded/panel_cpu.cpp)

gridwright_compile_together(banded_kernels
  banded/backend_gpu.cu)
list(APPEND kernel_sources ${banded_kernels})

gridwright_compile_as_written(${banded_host} banded/panel_cpu.cpp)
