gridwright_compile_together(lattice_host
  lattice/plan.cpp lattice/sites_cpu.cpp)
list(APPEND host_sources ${lattice_host})

gridwright_compile_together(lattice_kernels
  lattice/grid.cpp lattice/site_lists.cpp lattice/sites_gpu.cu)
list(APPEND kernel_sources ${lattice_kernels})
