# Gives one of the project's own targets its options.
function(gridwright_configure target)
  # Contraction is off so that a sum rounds the same way under every instruction set; fused
  # multiply-adds are written out. Without traps the compiler can vectorise a choice of two values.
  set(host -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
           -fno-trapping-math)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # It takes a source that is compiled together with others for a header.
    list(APPEND host -Wno-subobject-linkage)
  endif()
  list(JOIN host "," joined)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${joined},-Wno-unknown-pragmas>")
  # A parent project that names no build type still gets fast kernels.
  target_compile_options(${target} BEFORE PRIVATE $<$<CONFIG:>:-O3>)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE GRIDWRIGHT_HAS_CUDA=$<BOOL:${GRIDWRIGHT_HAS_CUDA}>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(GRIDWRIGHT_SANITIZE)
    set(checks -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${checks}>")
    target_link_options(${target} PUBLIC ${checks})
  endif()
endfunction()

# For sources whose loops are unrolled and vectorised by hand. -O3 would expand all the rest, which
# takes minutes and gains nothing, and so would any inlining among the sanitizers' checks.
function(gridwright_compile_as_written)
  set(level "$<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O2>")
  if(GRIDWRIGHT_SANITIZE)
    set(level -Og)
  endif()
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${level}")
endfunction()

# Sets `group` to one file that includes all the given sources, since parsing the same headers again
# is much of the build's time, most of all under nvcc. CMake's own unity builds leave out CUDA before
# 3.31. Sources that end in .cu are dropped from a build without CUDA.
function(gridwright_compile_together group)
  set(sources ${ARGN})
  if(NOT GRIDWRIGHT_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  if(GRIDWRIGHT_UNITY AND sources)
    # Relative, so that ccache can serve another checkout.
    file(REAL_PATH ${CMAKE_CURRENT_BINARY_DIR} here)
    file(REAL_PATH ${CMAKE_CURRENT_SOURCE_DIR} folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${here})
    list(TRANSFORM sources REPLACE "(.+)" "#include \"${folder}/\\1\"\n")
    list(JOIN sources "" text)
    file(CONFIGURE OUTPUT ${group}.cpp CONTENT "${text}" @ONLY)
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/${group}.cpp)
  endif()
  set(${group} ${sources} PARENT_SCOPE)
endfunction()

# Adds C++ files that hold stencil functions. nvcc compiles them if it is there.
function(gridwright_portable_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(GRIDWRIGHT_HAS_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()

# A parent project that does not install the library builds this target only if it links it.
function(gridwright_build_on_demand target)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT GRIDWRIGHT_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()
