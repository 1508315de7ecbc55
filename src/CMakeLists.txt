find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(hwy 1.0 CONFIG REQUIRED)

add_library(gridwright STATIC
  algorithms/gather.cpp
  algorithms/keys.cpp
  algorithms/lines.cpp
  algorithms/move_cpu.cpp
  algorithms/reduce.cpp
  algorithms/reduce_cpu.cpp
  algorithms/scan.cpp
  algorithms/scan_cpu.cpp
  algorithms/sort.cpp
  algorithms/sort_cpu.cpp
  banded/backend_cpu.cpp
  banded/batch_cpu.cpp
  banded/shared_cpu.cpp
  banded/shared_factor.cpp
  banded/solve.cpp
  cahn_hilliard/accuracy.cpp
  cahn_hilliard/controller.cpp
  cahn_hilliard/scales.cpp
  cahn_hilliard/solver.cpp
  core/buffer.cpp
  core/checks.cpp
  core/copy.cpp
  core/executor.cpp
  core/flat.cpp
  core/host.cpp
  core/call_context.cpp
  core/profile_range.cpp
  core/scratch.cpp
  core/view.cpp
  labels/call.cpp
  labels/partials.cpp
  labels/pass_cpu.cpp
  labels/plan.cpp
  lattice/plan.cpp
  lattice/sites_cpu.cpp
  select/requests.cpp
  select/search_cpu.cpp
  select/select.cpp
  select/range_filter.cpp
  stencil/correlate.cpp
  stencil/difference.cpp
  stencil/difference_cpu.cpp
  stencil/driver_cpu.cpp
  stencil/fd_weights.cpp
  stencil/prepare.cpp
  stencil/streamed.cpp
  stencil/sum_workspace.cpp
  stencil/taps_cpu.cpp)
gridwright_portable_sources(gridwright
  algorithms/fill.cpp
  algorithms/positions.cpp
  algorithms/reductions.cpp
  cahn_hilliard/operators.cpp
  labels/rows.cpp
  lattice/grid_double.cpp
  lattice/grid_float.cpp
  lattice/site_lists.cpp
  select/find.cpp
  select/results.cpp
  select/topk.cpp
  select/true_ranks.cpp
  stencil/weno.cpp)
# These mark the loops to unroll and vectorise. -O3 would expand all the rest, for minutes.
set_source_files_properties(
  banded/backend_cpu.cpp banded/batch_cpu.cpp banded/shared_cpu.cpp banded/shared_factor.cpp
  PROPERTIES COMPILE_OPTIONS
  "$<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>;$<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>")
add_library(gridwright::gridwright ALIAS gridwright)
gridwright_configure(gridwright)
target_include_directories(gridwright PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(gridwright PUBLIC cxx_std_20)
target_link_libraries(gridwright PRIVATE OpenMP::OpenMP_CXX hwy::hwy_contrib hwy::hwy)
# What a file needs for its own stencil functions to be vectorised, and to reach the GPU.
target_compile_options(gridwright PUBLIC
  $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;-Xcompiler=-fopenmp-simd>")

if(GRIDWRIGHT_HAS_CUDA)
  target_sources(gridwright PRIVATE
    algorithms/move_gpu.cu
    algorithms/radix_gpu.cu
    algorithms/scan_gpu.cu
    algorithms/sort_gpu.cu
    banded/backend_gpu_double.cu
    banded/backend_gpu_float.cu
    banded/tiling.cpp
    core/copy_gpu.cu
    core/gpu_cuda.cpp
    core/gpu_devices.cu
    labels/pass_gpu.cu
    lattice/sites_gpu.cu
    select/bracket_gpu.cu
    select/rounds_gpu.cu
    select/short_lines_gpu.cu
    stencil/difference_gpu.cu
    stencil/shaped_taps_double.cu
    stencil/shaped_taps_float.cu
    stencil/taps_gpu.cu)
  target_link_libraries(gridwright PRIVATE CUDA::cudart_static)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  set_source_files_properties(core/gpu_devices.cu PROPERTIES
    COMPILE_DEFINITIONS "GRIDWRIGHT_ARCHITECTURES=\"${architectures}\"")
else()
  target_sources(gridwright PRIVATE core/gpu_absent.cpp)
endif()

# LBPM's function. It is shared and exports nothing else, so that it links in place of theirs.
add_library(gridwright_lbpm SHARED lbpm/mixed_gradient.cpp)
add_library(gridwright::lbpm ALIAS gridwright_lbpm)
gridwright_configure(gridwright_lbpm)
target_include_directories(gridwright_lbpm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gridwright_lbpm PRIVATE gridwright)
target_link_options(gridwright_lbpm PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lbpm/exports.map LINKER:--as-needed)
set_target_properties(gridwright_lbpm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(GRIDWRIGHT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX GLOBAL)
  if(NOT MPI_FOUND AND NOT GRIDWRIGHT_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "GRIDWRIGHT_MPI is on, but no MPI was found")
  endif()
endif()
if(GRIDWRIGHT_MPI AND MPI_FOUND)
  add_library(gridwright_mpi STATIC
    mpi/algorithms.cpp
    mpi/banded.cpp
    mpi/cahn_hilliard.cpp
    mpi/channel.cpp
    mpi/halo.cpp
    mpi/ranks.cpp
    mpi/select.cpp
    mpi/split.cpp)
  gridwright_portable_sources(gridwright_mpi mpi/offset.cpp mpi/spikes.cpp)
  add_library(gridwright::mpi ALIAS gridwright_mpi)
  gridwright_configure(gridwright_mpi)
  target_compile_options(gridwright_mpi PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  target_link_libraries(gridwright_mpi PUBLIC gridwright MPI::MPI_CXX PRIVATE OpenMP::OpenMP_CXX)
endif()

if(NOT GRIDWRIGHT_COMMAND)
  return()
endif()

# Files, and the work of the subcommands. Users of the kernels need none of this.
enable_language(C)  # FindHDF5 compiles a C program.
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(fmt REQUIRED GLOBAL)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(pugixml 1.11 REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

add_library(gridwright_run STATIC
  io/files.cpp
  io/format.cpp
  io/hdf5_attributes.cpp
  io/hdf5_contents.cpp
  io/hdf5_dataset.cpp
  io/hdf5_file.cpp
  io/hdf5_library.cpp
  io/hdf5_mappings.cpp
  io/hdf5_volume.cpp
  io/npy.cpp
  io/packed.cpp
  io/picture.cpp
  io/slices.cpp
  io/tiff_dialects.cpp
  io/tiff_marks.cpp
  io/tiff_ome.cpp
  io/tiff_pages.cpp
  io/tiff_stack.cpp
  io/volume_file.cpp
  run/case.cpp
  run/folder.cpp
  run/simulate.cpp
  run/start.cpp
  run/steps.cpp
  run/xdmf.cpp
  volume/gradient.cpp
  volume/gradient_files.cpp
  volume/inputs.cpp
  volume/label_sums.cpp
  volume/options.cpp
  volume/quantile.cpp)
gridwright_configure(gridwright_run)
target_compile_options(gridwright_run PRIVATE -O1)
target_include_directories(gridwright_run SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_link_libraries(gridwright_run
  PUBLIC gridwright fmt::fmt
  PRIVATE HDF5::HDF5 PNG::PNG TIFF::TIFF Threads::Threads nlohmann_json::nlohmann_json
          pugixml::pugixml)

if(TARGET gridwright_mpi)
  target_sources(gridwright_run PRIVATE run/processes_mpi.cpp run/simulate_split.cpp)
  target_link_libraries(gridwright_run PRIVATE gridwright::mpi)
else()
  target_sources(gridwright_run PRIVATE run/processes_absent.cpp)
endif()
