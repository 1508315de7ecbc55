gridwright_compile_together(select_host
  select/range_filter.cpp select/requests.cpp select/search_cpu.cpp select/select.cpp)
list(APPEND host_sources ${select_host})

gridwright_compile_together(select_kernels
  select/bracket_gpu.cu select/find.cpp select/results.cpp select/rounds_gpu.cu
  select/short_lines_gpu.cu select/topk.cpp select/true_ranks.cpp)
list(APPEND kernel_sources ${select_kernels})
