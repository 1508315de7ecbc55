gridwright_compile_together(stencil_cpu_host
  stencil/difference_cpu.cpp stencil/driver_cpu.cpp stencil/taps_cpu.cpp)
list(APPEND host_sources ${stencil_cpu_host})
