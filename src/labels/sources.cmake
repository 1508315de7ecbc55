gridwright_compile_together(labels_host
  labels/call.cpp labels/partials.cpp labels/pass_cpu.cpp labels/plan.cpp labels/results.cpp)
list(APPEND host_sources ${labels_host} labels/thread_pass.cpp)

gridwright_compile_together(labels_kernels
  labels/pass_gpu.cu labels/rows.cpp labels/stream_gpu.cu)
list(APPEND kernel_sources ${labels_kernels})
