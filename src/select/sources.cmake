gridwright_compile_together(select_host
  select/least_cpu.cpp select/lines_cpu.cpp select/requests.cpp select/search_cpu.cpp
  select/select.cpp select/tiles_cpu.cpp)
list(APPEND host_sources ${select_host} select/vectors.cpp)

gridwright_compile_together(select_kernels
  select/bracket_gpu.cu select/find.cpp select/lines_gpu.cu select/results.cpp
  select/rounds_gpu.cu select/tiles_gpu.cu select/topk.cpp select/true_ranks.cpp)
list(APPEND kernel_sources ${select_kernels})
