gridwright_compile_together(image_host
  image/distance_cpu.cpp image/histogram.cpp image/histogram_cpu.cpp image/linear.cpp
  image/linear_cpu.cpp image/rank.cpp image/volume.cpp image/window.cpp)
list(APPEND host_sources ${image_host} image/loops.cpp image/rank_cpu.cpp)

gridwright_compile_together(mask_kernels
  image/components.cpp image/distance.cpp image/distance_gpu.cu image/mask.cpp image/regions.cpp
  image/runs.cpp image/surface.cpp)
gridwright_compile_together(grey_kernels
  image/histogram_gpu.cu image/linear_gpu.cu image/rank_gpu.cu)
gridwright_compile_together(diffusion_kernels image/diffusion.cpp image/tortuosity.cpp)
list(APPEND kernel_sources ${mask_kernels} ${grey_kernels} ${diffusion_kernels})
