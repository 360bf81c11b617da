cmake_minimum_required(VERSION 3.22)
project(cling-malloc VERSION 1.0.0 LANGUAGES C CXX
        DESCRIPTION "A memory allocator that reuses an address only for the site that first had it")

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Platform.cmake)

add_subdirectory(lib)
add_subdirectory(clang-plugin)
add_subdirectory(tools)
include(cmake/Install.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Frameworks.cmake)
  include(CTest)
  if(BUILD_TESTING OR CLING_BENCHMARKS)
    add_subdirectory(benchmarks)
  endif()
  if(BUILD_TESTING)
    add_subdirectory(test)
  endif()
endif()
