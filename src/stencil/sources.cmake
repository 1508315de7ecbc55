gridwright_compile_together(stencil_host
  stencil/correlate.cpp stencil/difference.cpp stencil/fd_weights.cpp stencil/prepare.cpp stencil/problem.cpp
  stencil/streamed.cpp stencil/sum_workspace.cpp)
list(APPEND host_sources ${stencil_host})

gridwright_compile_together(stencil_kernels
  stencil/difference_gpu.cu stencil/shaped_taps.cu stencil/taps_gpu.cu)
list(APPEND kernel_sources ${stencil_kernels})
list(APPEND kernel_sources stencil/weno.cpp)
