gridwright_compile_together(sort_host
  algorithms/sort.cpp algorithms/sort_cpu.cpp)
list(APPEND host_sources ${sort_host})

gridwright_compile_together(sort_kernels
  algorithms/radix_gpu.cu algorithms/sort_gpu.cu)
list(APPEND kernel_sources ${sort_kernels})
