gridwright_compile_together(stencil_cpu_host
  stencil/call_cpu.cpp stencil/difference_cpu.cpp stencil/driver_cpu.cpp stencil/pass_cpu.cpp
  stencil/stager_cpu.cpp stencil/taps_cpu.cpp stencil/tiling_cpu.cpp stencil/walker_cpu.cpp)
set(stencil_cpu_loops stencil/rows_cpu.cpp stencil/sums_cpu.cpp)
list(APPEND host_sources ${stencil_cpu_host} ${stencil_cpu_loops})
gridwright_compile_as_written(${stencil_cpu_host} ${stencil_cpu_loops})
