# Formulas that are compiled at run time. A program that has none need not link this.

# The library holds the text of the headers that their code includes.
set(embedded_text "")
foreach(header IN ITEMS
    expression/runtime/cpu_prelude.hpp expression/runtime/formula_kernels.cuh
    expression/runtime/launch_data.hpp expression/runtime/nvrtc_prelude.cuh
    gridwright/half.hpp gridwright/neighbourhood.hpp gridwright/portable.hpp
    gridwright/detail/boundary_kind.hpp gridwright/detail/device.cuh
    gridwright/detail/host_device.hpp gridwright/detail/pass_grid.hpp
    gridwright/detail/pass_kernel.cuh gridwright/detail/pass_levels.cuh
    gridwright/detail/pass_tuning.hpp gridwright/detail/stencil_field.hpp
    gridwright/detail/stencil_kernel.cuh gridwright/detail/stencil_ring.cuh
    gridwright/detail/stencil_tuning.hpp gridwright/detail/stored.hpp)
  set(path ${PROJECT_SOURCE_DIR}/include/${header})
  if(header MATCHES "^expression")
    set(path ${CMAKE_CURRENT_SOURCE_DIR}/${header})
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND embedded_text "    {\"${header}\", R\"header(${text})header\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded_headers.cpp @ONLY CONTENT [[
#include "expression/embedded.hpp"

namespace gridwright::detail::formulas {

static constexpr embedded_header headers[] = {
@embedded_text@};

std::span<const embedded_header> embedded_headers() { return headers; }

}  // namespace gridwright::detail::formulas
]])

gridwright_compile_together(expression_graph
  expression/differentiate.cpp expression/expression.cpp expression/functions.cpp
  expression/graph.cpp expression/layout.cpp expression/operations.cpp expression/parse.cpp
  expression/schedule.cpp expression/shapes.cpp expression/stages.cpp expression/staggering.cpp)
gridwright_compile_together(expression_derivatives
  expression/adjoint.cpp expression/adjoint_program.cpp expression/listing.cpp
  expression/tangent.cpp)
if(GRIDWRIGHT_HAS_CUDA)
  set(expression_launches expression/kernel_gpu.cpp)
endif()
gridwright_compile_together(expression_kernels
  expression/code_cache.cpp expression/emit_cpu.cpp expression/emit_gpu.cpp
  expression/kernel_cpu.cpp expression/nvrtc.cpp expression/program.cpp expression/statements.cpp
  expression/formula_loop.cpp expression/formula_plan.cpp ${expression_launches})
gridwright_compile_together(dynamic_sources
  dynamic/algorithms.cpp dynamic/banded.cpp dynamic/call.cpp dynamic/formulas.cpp dynamic/image.cpp
  dynamic/labels.cpp dynamic/lattice.cpp dynamic/plan.cpp dynamic/selection.cpp dynamic/stencils.cpp)
add_library(gridwright_expression STATIC ${expression_graph} ${expression_kernels}
  ${expression_derivatives} ${dynamic_sources}
  ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
gridwright_portable_sources(gridwright_expression expression/broadcast_sum.cpp)
if(GRIDWRIGHT_MODEL)
  gridwright_compile_together(phase_field_host
    phase_field/control.cpp phase_field/equations.cpp phase_field/factored_steps.cpp
    phase_field/legendre_steps.cpp phase_field/measures.cpp phase_field/model.cpp
    phase_field/solver.cpp)
  target_sources(gridwright_expression PRIVATE ${phase_field_host})
  gridwright_portable_sources(gridwright_expression phase_field/noise.cpp)
endif()
add_library(gridwright::expression ALIAS gridwright_expression)
gridwright_configure(gridwright_expression)
gridwright_compile_as_written(${expression_graph} ${expression_kernels} ${expression_derivatives}
  ${dynamic_sources})
gridwright_build_on_demand(gridwright_expression)
target_link_libraries(gridwright_expression PUBLIC gridwright PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set(toolkit_nvrtc "")
if(GRIDWRIGHT_HAS_CUDA)
  target_link_libraries(gridwright_expression PRIVATE CUDA::cudart_static)
  set(toolkit_nvrtc ${CUDAToolkit_LIBRARY_DIR}/libnvrtc.so)
endif()
target_compile_definitions(gridwright_expression PRIVATE GRIDWRIGHT_NVRTC="${toolkit_nvrtc}")
