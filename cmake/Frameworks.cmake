# The tests are on by default only where their frameworks are installed, so that those are no
# condition for building the library.

option(CLING_BENCHMARKS "Build the benchmarks even without the tests" OFF)

if(DEFINED BUILD_TESTING AND NOT BUILD_TESTING AND NOT CLING_BENCHMARKS)
  return()
endif()

function(cling_find_missing_frameworks result)
  set(missing "")
  find_package(benchmark QUIET)
  if(NOT benchmark_FOUND)
    list(APPEND missing "Google Benchmark (Debian's libbenchmark-dev)")
  endif()
  if(BUILD_TESTING OR NOT DEFINED BUILD_TESTING)
    find_package(GTest QUIET)
    if(NOT TARGET GTest::gmock)
      list(APPEND missing "Google Test (Debian's libgtest-dev and libgmock-dev)")
    endif()
  endif()
  list(JOIN missing " and " missing)
  set(${result} "${missing}" PARENT_SCOPE)
endfunction()

cling_find_missing_frameworks(missing)
if(missing AND NOT DEFINED BUILD_TESTING)
  message(STATUS "Skipping the tests: found no ${missing}. -DBUILD_TESTING=ON asks for them.")
  set(BUILD_TESTING OFF CACHE BOOL "Build the testing tree.")
  cling_find_missing_frameworks(missing)
endif()
if(missing AND (BUILD_TESTING OR CLING_BENCHMARKS))
  message(FATAL_ERROR "The tests or benchmarks need ${missing}. Run tools/install-dependencies "
                      "frameworks, or configure with -DBUILD_TESTING=OFF.")
endif()
