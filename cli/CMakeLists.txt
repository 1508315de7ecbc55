find_package(CLI11 REQUIRED)

gridwright_compile_together(command bench.cpp main.cpp progress.cpp solve.cpp volumes.cpp)
add_executable(gridwright_command ${command})
gridwright_configure(gridwright_command)
set_target_properties(gridwright_command PROPERTIES OUTPUT_NAME gridwright)
target_compile_definitions(gridwright_command PRIVATE GRIDWRIGHT_VERSION="${PROJECT_VERSION}")
target_compile_options(gridwright_command PRIVATE -O1)
target_link_libraries(gridwright_command PRIVATE gridwright_bench gridwright_run CLI11::CLI11)
