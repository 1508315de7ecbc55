find_package(OpenMP REQUIRED COMPONENTS CXX)

# The cases only set up, call and check. No loop of theirs is timed, so they take -O1.
gridwright_compile_together(cases
  algorithm_cases.cpp
  banded_cases.cpp
  cahn_hilliard_cases.cpp
  everyday.cpp
  everyday_stencils.cpp
  formula_cases.cpp
  iterate_cases.cpp
  phase_field_cases.cpp
  run_cases.cpp
  scan_cases.cpp
  select_cases.cpp
  select_sweep.cpp
  size_cases.cpp
  stencil_cases.cpp)
set_source_files_properties(${cases} cusparse_peer.cpp mpi_cases.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
gridwright_compile_together(timed_on_host everyday_reductions.cpp everyday_selection.cpp harness.cpp lapack_peer.cpp sized_work.cpp)
gridwright_compile_together(kernels
  array_data.cpp
  array_peers.cpp
  functions.cpp
  label_cases.cpp
  lattice_cases.cpp
  noise_fields.cpp
  plain_stencil.cpp
  read_limit.cpp)

# Two cases time the examples themselves.
foreach(name 1c 2a)
  set(path ${PROJECT_SOURCE_DIR}/examples/pfhub-${name}.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND examples "inline constexpr const char* pfhub_${name}_case = R\"case(${text})case\";\n")
endforeach()
file(CONFIGURE OUTPUT examples.hpp CONTENT "#pragma once\n@examples@" @ONLY)

add_library(gridwright_bench STATIC ${cases} ${timed_on_host})
gridwright_portable_sources(gridwright_bench ${kernels})
gridwright_configure(gridwright_bench)
target_include_directories(gridwright_bench PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gridwright_bench PUBLIC gridwright_run
  PRIVATE gridwright::expression OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

target_compile_definitions(gridwright_bench PRIVATE GRIDWRIGHT_HAS_MPI=$<TARGET_EXISTS:gridwright_mpi>)
if(TARGET gridwright_mpi)
  add_library(gridwright_bench_mpi OBJECT mpi_cases.cpp)
  gridwright_configure(gridwright_bench_mpi)
  target_link_libraries(gridwright_bench_mpi PRIVATE gridwright::mpi fmt::fmt)
  target_sources(gridwright_bench PRIVATE $<TARGET_OBJECTS:gridwright_bench_mpi>)
endif()

if(GRIDWRIGHT_HAS_CUDA)
  target_sources(gridwright_bench PRIVATE cusparse_peer.cpp)
  target_link_libraries(gridwright_bench PRIVATE CUDA::cudart_static)
  target_compile_options(gridwright_bench PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fopenmp>)
  target_compile_definitions(gridwright_bench PRIVATE
    GRIDWRIGHT_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
endif()
