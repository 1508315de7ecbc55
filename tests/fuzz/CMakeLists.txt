# Within the project the targets are only compiled. scripts/fuzz builds this folder on its own.
cmake_minimum_required(VERSION 3.25)
project(gridwright_fuzz LANGUAGES C CXX)
find_package(HDF5 REQUIRED COMPONENTS C)

if(NOT PROJECT_IS_TOP_LEVEL)
  add_library(gridwright_fuzz OBJECT
    case.cpp checkpoint.cpp formula.cpp hdf5.cpp options.cpp packed.cpp tiff.cpp)
  target_include_directories(gridwright_fuzz PRIVATE ../../src)
  target_compile_options(gridwright_fuzz PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(gridwright_fuzz PRIVATE gridwright fmt::fmt HDF5::HDF5)
  return()
endif()

find_package(TIFF REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
set(CMAKE_CXX_STANDARD 20)
include_directories(../../include ../../src)
add_compile_definitions(GRIDWRIGHT_HAS_CUDA=0)
set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${checks} -O1 -gline-tables-only -ffunction-sections -D_GLIBCXX_ASSERTIONS)
# No reader calls the kernels that the solver's file names, so they are left out.
add_link_options(${checks} -fopenmp -no-pie LINKER:--unresolved-symbols=ignore-in-object-files)
link_libraries(HDF5::HDF5 TIFF::TIFF fmt::fmt hwy::hwy nlohmann_json::nlohmann_json
               pugixml::pugixml)

# The arguments after the reader are its sources in src/. Targets share their objects.
function(add_fuzzer reader)
  add_executable(${reader} ${reader}.cpp)
  foreach(source core/buffer core/checks core/executor core/gpu_absent core/host core/view io/files
                 ${ARGN})
    string(MAKE_C_IDENTIFIER ${source} object)
    if(NOT TARGET ${object})
      add_library(${object} OBJECT ../../src/${source}.cpp)
    endif()
    target_link_libraries(${reader} ${object})
  endforeach()
endfunction()

set(packed io/volume_file io/packed)
set(tiff io/tiff_dialects io/tiff_marks io/tiff_ome io/tiff_pages io/tiff_stack)
set(hdf5 io/hdf5_attributes io/hdf5_contents io/hdf5_dataset io/hdf5_library io/hdf5_mappings
         io/hdf5_volume)
set(formula expression/expression expression/functions expression/graph expression/operations
            expression/parse)
set(case ${formula} run/cahn_hilliard_case run/case run/case_values run/phase_field_case
         cahn_hilliard/accuracy cahn_hilliard/controller cahn_hilliard/scales cahn_hilliard/solver
         phase_field/model stencil/prepare)
add_fuzzer(packed ${packed} io/npy volume/options)
add_fuzzer(tiff ${packed} ${tiff})
add_fuzzer(case ${case})
add_fuzzer(options ${packed} ${tiff} ${hdf5} io/format io/npy io/slices volume/inputs
           volume/options)
add_fuzzer(formula ${formula} expression/differentiate expression/listing expression/schedule
           expression/stages stencil/prepare)
add_fuzzer(hdf5 io/volume_file ${hdf5})
add_fuzzer(checkpoint ${case} io/hdf5_file io/hdf5_library io/volume_file run/checkpoint run/steps
           core/profile_range)
