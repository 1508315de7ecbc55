find_package(GTest REQUIRED)
find_package(LAPACK REQUIRED)
include(GoogleTest)

# The linker sends the library's calls of these CUDA functions to these two files. It cannot do so
# for a shared library.
if(GRIDWRIGHT_HAS_CUDA AND NOT GRIDWRIGHT_SHARED)
  add_library(gridwright_stand_in_gpu OBJECT launch_record.cpp stand_in_gpu.cpp)
  gridwright_configure(gridwright_stand_in_gpu)
  target_link_libraries(gridwright_stand_in_gpu PUBLIC gridwright CUDA::cudart_static GTest::gmock)
  foreach(name DeviceGetAttribute GetDevice GetDeviceCount GetDeviceProperties LaunchKernelExC
               MemPoolCreate SetDevice)
    target_link_options(gridwright_stand_in_gpu INTERFACE LINKER:--wrap=cuda${name})
  endforeach()
  if(CUDAToolkit_VERSION VERSION_LESS 13)
    target_link_options(gridwright_stand_in_gpu INTERFACE LINKER:--wrap=cudaGetDeviceProperties_v2)
  endif()
  if(CUDAToolkit_VERSION VERSION_LESS 12.5)
    target_link_options(gridwright_stand_in_gpu INTERFACE LINKER:--wrap=cudaGetDriverEntryPoint)
  else()
    target_link_options(gridwright_stand_in_gpu INTERFACE LINKER:--wrap=cudaGetDriverEntryPointByVersion)
  endif()
endif()

add_executable(gridwright_tests
  banded_test.cpp
  booleans_test.cpp
  cahn_hilliard_test.cpp
  core_test.cpp
  correlate_test.cpp
  cpu_stencil_test.cpp
  difference_test.cpp
  dynamic_test.cpp
  expression_test.cpp
  phase_field_test.cpp
  faults_test.cpp
  image_test.cpp
  labels_test.cpp
  lattice_test.cpp
  other_gpus_test.cpp
  periodic_test.cpp
  reduce_test.cpp
  scan_test.cpp
  select_test.cpp
  sort_test.cpp)
gridwright_portable_sources(gridwright_tests
  batch_test.cpp iterate_test.cpp particles_test.cpp stencil_function_test.cpp)
if(GRIDWRIGHT_HAS_CUDA)
  target_sources(gridwright_tests PRIVATE graph_test.cu)
  target_link_libraries(gridwright_tests PRIVATE CUDA::cudart_static)
endif()
if(TARGET gridwright_stand_in_gpu)
  target_link_libraries(gridwright_tests PRIVATE gridwright_stand_in_gpu)
endif()
gridwright_configure(gridwright_tests)
# Among the sanitizers' checks, -O1 takes longer to compile than it saves in the run.
target_compile_options(gridwright_tests PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:$<IF:$<BOOL:${GRIDWRIGHT_SANITIZE}>,-Og,-O1>>)
target_link_libraries(gridwright_tests PRIVATE gridwright::expression gridwright::lbpm GTest::gmock_main LAPACK::LAPACK)
gtest_discover_tests(gridwright_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# The default run takes the processor's best instruction set. These take the others.
foreach(level baseline avx2)
  add_test(NAME simd_${level} COMMAND gridwright_tests
    --gtest_filter=Correlate.*/cpu:Image.*/cpu:CpuStencil.*:FormulaPlan.*/cpu:Iterate.Weights*/cpu:StencilFunction.Takes*/cpu:Banded.*Short*/cpu:Banded.*Sizes/cpu:*.EveryType*/cpu)
  set_tests_properties(simd_${level} PROPERTIES ENVIRONMENT GRIDWRIGHT_SIMD=${level})
endforeach()

# What the GPU's sanitizers run must pass as well.
add_test(NAME small_forms COMMAND gridwright_tests --gtest_brief=1 --gtest_filter=*/cpu:-*PastTwo*)
set_tests_properties(small_forms PROPERTIES ENVIRONMENT GRIDWRIGHT_TEST_THINNING=7)

if(TARGET gridwright_mpi)
  add_executable(gridwright_mpi_tests
    mpi/arrays_test.cpp mpi/device_buffers_test.cpp mpi/grid_test.cpp mpi/main.cpp)
  gridwright_configure(gridwright_mpi_tests)
  target_compile_options(gridwright_mpi_tests PRIVATE -O0)
  target_link_libraries(gridwright_mpi_tests PRIVATE gridwright::mpi GTest::gmock)
  if(GRIDWRIGHT_HAS_CUDA)
    target_link_libraries(gridwright_mpi_tests PRIVATE CUDA::cudart_static)
  endif()
  if(TARGET gridwright_stand_in_gpu)
    target_link_libraries(gridwright_mpi_tests PRIVATE gridwright_stand_in_gpu)
  endif()
  set(mpirun ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
  # Open MPI must be told to run as root, and on more ranks than cores. It leaks by design.
  set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      OMPI_MCA_mpi_yield_when_idle=1 ASAN_OPTIONS=detect_leaks=0)
  foreach(ranks 1 2 3 4 7)
    add_test(NAME mpi_${ranks} COMMAND ${mpirun} ${ranks} $<TARGET_FILE:gridwright_mpi_tests> --gtest_brief=1)
    set_tests_properties(mpi_${ranks} PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 900)
  endforeach()
  add_test(NAME example_split_grid COMMAND ${mpirun} 3 $<TARGET_FILE:example_split_grid>)
  set_tests_properties(example_split_grid PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 300)
endif()

if(GRIDWRIGHT_COMMAND)
  add_subdirectory(fuzz)
  # Debian's pytest-3 runs the Python that has Debian's packages, whichever is first on the PATH.
  find_program(GRIDWRIGHT_PYTEST NAMES pytest-3 pytest HINTS $ENV{CONDA_PREFIX}/bin NAMES_PER_DIR REQUIRED)
  add_test(NAME command
    COMMAND ${GRIDWRIGHT_PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/command)
  # It takes longest, so a parallel run starts it first.
  set_tests_properties(command PROPERTIES
    COST 100 ENVIRONMENT GRIDWRIGHT=$<TARGET_FILE:gridwright_command>)
  if(TARGET gridwright_mpi)
    list(JOIN mpirun " " launcher)
    add_test(NAME command_ranks
      COMMAND ${GRIDWRIGHT_PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/command/test_ranks.py)
    set_tests_properties(command_ranks PROPERTIES ENVIRONMENT
      "GRIDWRIGHT=$<TARGET_FILE:gridwright_command>;GRIDWRIGHT_MPIRUN=${launcher};${mpi_environment}")
  endif()
endif()

if(GRIDWRIGHT_PYTHON AND GRIDWRIGHT_COMMAND)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python
    COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/site;GRIDWRIGHT=$<TARGET_FILE:gridwright_command>")
endif()
