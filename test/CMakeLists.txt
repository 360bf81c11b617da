find_package(GTest REQUIRED)
include(GoogleTest)
include(${PROJECT_SOURCE_DIR}/cmake/Testing.cmake)

# Each folder is one suite. Its packages.txt, if any, lists the Debian packages that it needs.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# For test/manual.
get_property(runs GLOBAL PROPERTY CLING_CASE_RUNS)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/case-runs.txt "${runs}")
