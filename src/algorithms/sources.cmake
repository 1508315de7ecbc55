gridwright_compile_together(algorithms_host
  algorithms/gather.cpp algorithms/keys.cpp algorithms/lines.cpp algorithms/move_cpu.cpp
  algorithms/reduce.cpp algorithms/reduce_cpu.cpp algorithms/scan.cpp algorithms/scan_cpu.cpp)
list(APPEND host_sources ${algorithms_host})

gridwright_compile_together(algorithms_kernels
  algorithms/fill.cpp algorithms/move_gpu.cu algorithms/positions.cpp algorithms/reductions.cpp
  algorithms/scan_gpu.cu)
list(APPEND kernel_sources ${algorithms_kernels})
