# The unit tests of lib/site as a project of their own, for a cross compiler: see test_aarch64.py.

cmake_minimum_required(VERSION 3.22)
project(cling-site-tests LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../../..)
include(${root}/cmake/Platform.cmake)
add_compile_options(-mbranch-protection=standard)
add_subdirectory(${root} cling EXCLUDE_FROM_ALL)
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)

enable_testing()
include(GoogleTest)
add_compile_options(-Wall -Wextra -Werror)
add_subdirectory(.. site)

add_executable(print_effects ../aarch64/print_effects.cpp)
target_link_libraries(print_effects PRIVATE cling_base)
