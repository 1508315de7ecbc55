# Uses ccache where it is installed, unless the user or a parent project has chosen a launcher.
find_program(GRIDWRIGHT_CCACHE ccache)
if(GRIDWRIGHT_CCACHE AND PROJECT_IS_TOP_LEVEL)
  foreach(language CXX CUDA)
    if(NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER AND NOT DEFINED ENV{CMAKE_${language}_COMPILER_LAUNCHER})
      # With paths relative to the checkout, one checkout's objects serve another.
      set(CMAKE_${language}_COMPILER_LAUNCHER
          ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${GRIDWRIGHT_CCACHE})
    endif()
  endforeach()
endif()
