set(CMAKE_INSTALL_MESSAGE NEVER)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
# jaxlib brings XLA's headers. The module does not link it, and JAX is not imported.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0])"
  OUTPUT_VARIABLE jaxlib_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(OpenMP REQUIRED COMPONENTS CXX)

gridwright_compile_together(bindings
  native/cache_key.cpp native/cahn_hilliard.cpp native/fork.cpp native/module.cpp
  native/phase_field.cpp native/plan.cpp native/traced.cpp native/xla.cpp)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
# A domain of its own keeps its exceptions from other modules, which may have another C++ library.
nanobind_add_module(_native ${abi} NB_DOMAIN gridwright NB_SUPPRESS_WARNINGS ${bindings})
gridwright_configure(_native)
target_compile_definitions(_native PRIVATE GRIDWRIGHT_VERSION="${PROJECT_VERSION}")
target_include_directories(_native SYSTEM PRIVATE ${jaxlib_folder}/include)
target_link_libraries(_native PRIVATE gridwright::expression OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# Other modules in the process bring their own CUDA runtime and CUB.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

# Only a wheel, or the folder below, asks for this component.
install(TARGETS _native DESTINATION gridwright COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY gridwright DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)

if(SKBUILD)
  install(FILES _gridwright_command.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
  if(GRIDWRIGHT_COMMAND)
    # Where pip puts the NVRTC of CUDA 13, and that of 12.
    set_property(TARGET gridwright_command APPEND PROPERTY
      INSTALL_RPATH $ORIGIN/../../nvidia/cu13/lib $ORIGIN/../../nvidia/cuda_nvrtc/lib)
    install(TARGETS gridwright_command DESTINATION gridwright/bin COMPONENT python EXCLUDE_FROM_ALL)
  endif()
else()
  # PYTHONPATH=build/site imports the package without installing it.
  add_custom_target(gridwright_site ALL
    COMMAND ${CMAKE_COMMAND} -DCMAKE_INSTALL_PREFIX=${PROJECT_BINARY_DIR}/site -DCOMPONENT=python
            -P ${CMAKE_CURRENT_BINARY_DIR}/cmake_install.cmake
    DEPENDS _native)
endif()
