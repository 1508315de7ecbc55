gridwright_compile_together(sort_host
  algorithms/sort.cpp algorithms/sort_cpu.cpp algorithms/sort_lanes.cpp algorithms/sort_layout.cpp
  algorithms/sort_rectangles.cpp)
list(APPEND host_sources ${sort_host} algorithms/sort_vectors.cpp)

gridwright_compile_together(sort_kernels
  algorithms/radix_gpu.cu algorithms/sort_gpu.cu)
gridwright_compile_together(sort_lines_kernels algorithms/sort_lines_gpu.cu)
list(APPEND kernel_sources ${sort_kernels} ${sort_lines_kernels})
