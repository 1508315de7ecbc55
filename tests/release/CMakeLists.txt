# Builds a release's examples/ folder, EXAMPLES, against an installed Gridwright.
# scripts/check-release runs it.
cmake_minimum_required(VERSION 3.25)
project(released_examples LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)
enable_testing()

if(CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
endif()
find_package(gridwright REQUIRED OPTIONAL_COMPONENTS mpi)

# The examples' own list of targets calls these two.
function(gridwright_configure target)
endfunction()

function(gridwright_portable_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(gridwright_HAS_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()

add_subdirectory(${EXAMPLES} examples)

set(WITH_CUDA ${gridwright_HAS_CUDA})
set(WITH_MPI ${gridwright_mpi_FOUND})
add_subdirectory(${EXAMPLES}/consumer consumer)

if(WITH_MPI)
  add_executable(split_grid ${EXAMPLES}/split_grid.cpp)
  target_link_libraries(split_grid PRIVATE gridwright::mpi)
  add_test(NAME split_grid COMMAND split_grid)
endif()
