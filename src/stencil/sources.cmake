if(GRIDWRIGHT_HAS_CUDA)
  set(stencil_tiling stencil/march.cpp stencil/pass_tiles.cpp stencil/tile_plan.cpp)
endif()
gridwright_compile_together(stencil_host
  stencil/correlate.cpp stencil/difference.cpp stencil/fd_weights.cpp stencil/prepare.cpp
  stencil/pass_plan.cpp stencil/problem.cpp stencil/slab_stream.cpp stencil/streamed.cpp
  stencil/streamed_loop.cpp stencil/sum_workspace.cpp stencil/time_loop.cpp
  stencil/transposed.cpp stencil/weights_loop.cpp ${stencil_tiling})
list(APPEND host_sources ${stencil_host})

gridwright_compile_together(stencil_kernels
  stencil/axis_sum_gpu.cu stencil/difference_gpu.cu stencil/taps_gpu.cu)
gridwright_compile_together(shaped_kernels stencil/shaped_taps.cu)
gridwright_compile_together(pass_kernels stencil/pass_taps.cu)
list(APPEND kernel_sources ${stencil_kernels} ${shaped_kernels} stencil/weno.cpp ${pass_kernels}
  stencil/transposed_edges.cpp)
