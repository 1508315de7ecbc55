gridwright_compile_together(labels_host
  labels/call.cpp labels/partials.cpp labels/pass_cpu.cpp labels/plan.cpp)
list(APPEND host_sources ${labels_host})

gridwright_compile_together(labels_kernels
  labels/pass_gpu.cu labels/rows.cpp)
list(APPEND kernel_sources ${labels_kernels})
