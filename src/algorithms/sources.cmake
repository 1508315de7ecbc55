gridwright_compile_together(algorithms_host
  algorithms/gather.cpp algorithms/lines.cpp algorithms/move_cpu.cpp algorithms/reduce.cpp
  algorithms/reduce_cpu.cpp algorithms/reduce_task.cpp algorithms/scan.cpp algorithms/scan_cpu.cpp)
list(APPEND host_sources ${algorithms_host}
  algorithms/keys.cpp algorithms/reduce_loops.cpp algorithms/scan_loops.cpp)

gridwright_compile_together(algorithms_kernels
  algorithms/fill.cpp algorithms/move_gpu.cu algorithms/positions.cpp)
gridwright_compile_together(reduce_kernels algorithms/reduce_gpu.cu)
gridwright_compile_together(scan_kernels
  algorithms/scan_gpu.cu algorithms/scan_line_gpu.cu algorithms/scan_rows_gpu.cu)
list(APPEND kernel_sources ${algorithms_kernels} ${reduce_kernels} ${scan_kernels})
