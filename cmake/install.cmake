# What `cmake --install` copies, and what `find_package(gridwright)` then finds.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gridwright)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set_target_properties(gridwright_lbpm PROPERTIES EXPORT_NAME lbpm INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gridwright gridwright_lbpm EXPORT kernels INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET gridwright_expression)
  set_target_properties(gridwright_expression PROPERTIES EXPORT_NAME expression)
  install(TARGETS gridwright_expression EXPORT kernels)
endif()
install(EXPORT kernels NAMESPACE gridwright:: DESTINATION ${package_folder})

if(GRIDWRIGHT_SHARED)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(gridwright_lbpm PROPERTIES INSTALL_RPATH $ORIGIN)
  if(GRIDWRIGHT_COMMAND)
    set_target_properties(gridwright_command PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
  endif()
endif()

# A file of its own, so that only those who ask for it need MPI.
if(TARGET gridwright_mpi)
  set_target_properties(gridwright_mpi PROPERTIES EXPORT_NAME mpi)
  install(TARGETS gridwright_mpi EXPORT mpi)
  install(EXPORT mpi NAMESPACE gridwright:: DESTINATION ${package_folder})
endif()

if(GRIDWRIGHT_COMMAND)
  set_target_properties(gridwright_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS gridwright_command)
endif()

configure_file(${CMAKE_CURRENT_LIST_DIR}/gridwright-config.cmake.in gridwright-config.cmake @ONLY)
# A release keeps the interface of every earlier one.
write_basic_package_version_file(gridwright-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${CMAKE_CURRENT_LIST_DIR}/cuda-standard.cmake
  ${PROJECT_BINARY_DIR}/gridwright-config.cmake
  ${PROJECT_BINARY_DIR}/gridwright-config-version.cmake
  DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
