# Each example checks its own result, on the GPU if there is one.
set(with_weights adi_heat body_forces by_name compact_derivative first formula hyperdiffusion
                 particles rock stencil_weights streaming)
set(with_functions heat_3d manual slotted_disc stencil_function wave)

foreach(name IN LISTS with_weights with_functions)
  add_executable(example_${name})
  if(name IN_LIST with_functions)
    gridwright_portable_sources(example_${name} ${name}.cpp)
  else()
    target_sources(example_${name} PRIVATE ${name}.cpp)
  endif()
  gridwright_configure(example_${name})
  target_link_libraries(example_${name} PRIVATE gridwright::gridwright)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
target_link_libraries(example_by_name PRIVATE gridwright::expression)
target_link_libraries(example_formula PRIVATE gridwright::expression)
set_tests_properties(example_formula PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(example_first PROPERTIES PASS_REGULAR_EXPRESSION "^262144\n$")

if(TARGET gridwright_mpi)  # tests/ launches it.
  add_executable(example_split_grid split_grid.cpp)
  gridwright_configure(example_split_grid)
  target_link_libraries(example_split_grid PRIVATE gridwright::mpi)
endif()
