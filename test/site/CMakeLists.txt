# Unit tests of lib/site. They depend on the shape of their own code, so they are always optimised.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O2 -fno-optimize-sibling-calls)

function(add_site_module name variant build_id)
  add_library(site_${name} MODULE module.c)
  set_target_properties(site_${name} PROPERTIES PREFIX "")
  target_compile_definitions(site_${name} PRIVATE VARIANT=${variant})
  target_link_options(site_${name} PRIVATE LINKER:--build-id=${build_id})
  add_dependencies(site_tests site_${name})
endfunction()

file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.cpp
     ${CLING_PROCESSOR}/*_test.cpp)
list(REMOVE_ITEM sources x86_64/imports_test.cpp)
add_executable(site_tests ${sources})
target_include_directories(site_tests PRIVATE ${CLING_PROCESSOR})
target_link_libraries(site_tests PRIVATE cling_base GTest::gtest_main)
target_precompile_headers(site_tests PRIVATE <gtest/gtest.h> <algorithm> <random> <span>)
# Lazy binding leaves some imports unbound, which the tests of returns_pointer need.
target_link_options(site_tests PRIVATE LINKER:-z,lazy)
set_target_properties(site_tests PROPERTIES BUILD_RPATH $ORIGIN)
gtest_discover_tests(site_tests TEST_PREFIX site/ DISCOVERY_MODE PRE_TEST)

add_site_module(first 1 0x0123456789abcdef)
add_site_module(second 2 sha1)
add_site_module(first_without_id 1 none)
add_site_module(second_without_id 2 none)

if(CLING_PROCESSOR STREQUAL x86_64)
  add_executable(site_imports_test x86_64/imports_test.cpp)
  target_link_libraries(site_imports_test PRIVATE cling_base GTest::gtest_main)
  target_compile_options(site_imports_test PRIVATE -fPIE)
  target_link_options(site_imports_test PRIVATE -pie LINKER:-z,lazy,-z,max-page-size=65536)
  gtest_discover_tests(site_imports_test TEST_PREFIX site/ DISCOVERY_MODE PRE_TEST)

  cling_add_pytest(site/aarch64 emulated)
endif()
