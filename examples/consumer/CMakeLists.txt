# A project of its own that uses Gridwright. Copy it anywhere; scripts/check-install does.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_EXTENSIONS OFF)
enable_testing()

option(WITH_CUDA "Build the program that has a lambda for the GPU" OFF)
option(WITH_KOKKOS "Build the program that passes Kokkos views" OFF)
option(WITH_MPI "Build the program that uses gridwright::mpi" OFF)
set(GRIDWRIGHT_URL "" CACHE STRING "A git URL to build Gridwright from, if it is not installed")
set(GRIDWRIGHT_TAG main CACHE STRING "Its branch, tag or commit")

if(WITH_CUDA)
  enable_language(CUDA)
endif()

if(GRIDWRIGHT_URL)
  set(GRIDWRIGHT_MODEL OFF)  # Only the kernels are needed.
  include(FetchContent)
  FetchContent_Declare(gridwright GIT_REPOSITORY ${GRIDWRIGHT_URL} GIT_TAG ${GRIDWRIGHT_TAG})
  FetchContent_MakeAvailable(gridwright)
else()
  find_package(gridwright 0.1 REQUIRED)
endif()

add_executable(plain plain.cpp)
target_link_libraries(plain PRIVATE gridwright::gridwright)
add_test(NAME plain COMMAND plain)

if(WITH_CUDA)
  add_executable(lambda lambda.cu)
  target_link_libraries(lambda PRIVATE gridwright::gridwright)
  add_test(NAME lambda COMMAND lambda)
endif()

if(WITH_KOKKOS)
  find_package(Kokkos REQUIRED)
  if(Kokkos_INCLUDE_DIRS)  # Debian 12's target, from Trilinos, names a folder that is not there.
    set_property(TARGET Kokkos::kokkos PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${Kokkos_INCLUDE_DIRS})
  endif()
  add_executable(kokkos kokkos.cpp)
  target_link_libraries(kokkos PRIVATE gridwright::gridwright Kokkos::kokkos)
  add_test(NAME kokkos COMMAND kokkos)
endif()

if(WITH_MPI)
  if(NOT GRIDWRIGHT_URL)
    find_package(gridwright REQUIRED COMPONENTS mpi)
  endif()
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE gridwright::mpi)
  add_test(NAME ranks COMMAND ranks)
endif()
