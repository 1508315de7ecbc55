find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(hwy 1.0 CONFIG REQUIRED)

# A family lists a group of files for the host's compiler, and one for nvcc if that is there. Files
# with Highway's loops include themselves once for each target, so they stand alone.
foreach(list core/sources algorithms/sources algorithms/sort_sources banded/sources image/sources
             labels/sources lattice/sources select/sources stencil/sources stencil/cpu_sources)
  include(${list}.cmake)
endforeach()

if(GRIDWRIGHT_SHARED)
  add_library(gridwright SHARED)
  set_target_properties(gridwright PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION}
    INSTALL_RPATH_USE_LINK_PATH ON)
else()
  add_library(gridwright STATIC)
endif()
target_sources(gridwright PRIVATE ${host_sources})
gridwright_portable_sources(gridwright ${kernel_sources})
if(GRIDWRIGHT_MODEL)
  gridwright_compile_together(model_host
    cahn_hilliard/accuracy.cpp cahn_hilliard/controller.cpp cahn_hilliard/scales.cpp
    cahn_hilliard/line_filter.cpp cahn_hilliard/solver.cpp
    cahn_hilliard/whole_fields.cpp)
  target_sources(gridwright PRIVATE ${model_host} cahn_hilliard/fused_step_cpu.cpp)
  if(GRIDWRIGHT_HAS_CUDA)
    target_sources(gridwright PRIVATE
      cahn_hilliard/fused_step_gpu.cu cahn_hilliard/row_solver_gpu.cu)
  endif()
  gridwright_portable_sources(gridwright cahn_hilliard/operators.cpp)
endif()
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
  target_link_libraries(gridwright PRIVATE CUDA::cudart_static)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  set_source_files_properties(${core_kernels} PROPERTIES
    COMPILE_DEFINITIONS "GRIDWRIGHT_ARCHITECTURES=\"${architectures}\"")
endif()

if(GRIDWRIGHT_EXPRESSION)
  include(expression/sources.cmake)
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
gridwright_build_on_demand(gridwright_lbpm)

if(GRIDWRIGHT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX GLOBAL)
  if(NOT MPI_FOUND AND NOT GRIDWRIGHT_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "GRIDWRIGHT_MPI is on, but no MPI was found")
  endif()
endif()
if(GRIDWRIGHT_MPI AND MPI_FOUND)
  if(GRIDWRIGHT_MODEL)
    set(split_model mpi/cahn_hilliard.cpp)
  endif()
  gridwright_compile_together(mpi_host
    mpi/algorithms.cpp mpi/banded.cpp mpi/channel.cpp mpi/halo.cpp mpi/ranks.cpp mpi/select.cpp
    mpi/split.cpp ${split_model})
  gridwright_compile_together(mpi_kernels mpi/offset.cpp mpi/spikes.cpp)
  add_library(gridwright_mpi STATIC ${mpi_host})
  gridwright_portable_sources(gridwright_mpi ${mpi_kernels})
  gridwright_build_on_demand(gridwright_mpi)
  add_library(gridwright::mpi ALIAS gridwright_mpi)
  gridwright_configure(gridwright_mpi)
  target_compile_options(gridwright_mpi PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  if(GRIDWRIGHT_MODEL AND GRIDWRIGHT_EXPRESSION)
    target_sources(gridwright_mpi PRIVATE mpi/phase_field.cpp)
    target_link_libraries(gridwright_mpi PUBLIC gridwright_expression)
  endif()
  target_link_libraries(gridwright_mpi PUBLIC gridwright MPI::MPI_CXX PRIVATE OpenMP::OpenMP_CXX)
  if(GRIDWRIGHT_HAS_CUDA)
    target_link_libraries(gridwright_mpi PRIVATE CUDA::cudart_static)
  endif()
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

gridwright_compile_together(hdf5_sources
  io/hdf5_attributes.cpp io/hdf5_contents.cpp io/hdf5_dataset.cpp io/hdf5_file.cpp
  io/hdf5_library.cpp io/hdf5_mappings.cpp io/hdf5_volume.cpp)
gridwright_compile_together(tiff_sources
  io/tiff_dialects.cpp io/tiff_marks.cpp io/tiff_ome.cpp io/tiff_pages.cpp io/tiff_stack.cpp)
gridwright_compile_together(io_sources
  io/files.cpp io/format.cpp io/npy.cpp io/packed.cpp io/picture.cpp io/slices.cpp
  io/volume_file.cpp)
gridwright_compile_together(case_sources
  run/cahn_hilliard_case.cpp run/case.cpp run/case_values.cpp run/phase_field_case.cpp)
gridwright_compile_together(run_sources
  run/checkpoint.cpp run/folder.cpp run/pictures.cpp run/simulate.cpp run/start.cpp run/steps.cpp
  run/xdmf.cpp)
gridwright_compile_together(volume_sources
  volume/gradient.cpp volume/gradient_files.cpp volume/inputs.cpp volume/label_sums.cpp
  volume/options.cpp volume/pore_files.cpp volume/pores.cpp volume/quantile.cpp)
add_library(gridwright_run STATIC
  ${hdf5_sources} ${tiff_sources} ${io_sources} ${case_sources} ${run_sources} ${volume_sources})
gridwright_configure(gridwright_run)
target_compile_options(gridwright_run PRIVATE -O1)
target_include_directories(gridwright_run SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_link_libraries(gridwright_run
  PUBLIC gridwright gridwright_expression fmt::fmt
  PRIVATE HDF5::HDF5 PNG::PNG TIFF::TIFF Threads::Threads nlohmann_json::nlohmann_json
          pugixml::pugixml)

if(TARGET gridwright_mpi)
  gridwright_compile_together(split_run_sources run/processes_mpi.cpp run/simulate_split.cpp)
  target_sources(gridwright_run PRIVATE ${split_run_sources})
  target_link_libraries(gridwright_run PRIVATE gridwright::mpi)
else()
  target_sources(gridwright_run PRIVATE run/processes_absent.cpp)
endif()
