# Functions for the test suites.

# cling_add_pytest(NAME [ARGUMENT]...)
#
# Runs pytest on the calling folder as one test. The tests find the build tree, which has the shape
# of an install, in $CLING_BUILD.
function(cling_add_pytest name)
  add_test(NAME ${name}
           COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # These are the long tests. A cost starts them first, so that none runs alone at the end.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CLING_BUILD=${PROJECT_BINARY_DIR} COST 10)
endfunction()

# cling_add_cases(NAME [OPTIONS string] [GROUPS group...] [EXCLUDE glob...] [TIMEOUT seconds]
#                 [LIBRARY target])
#
# Runs the black-box cases of test/cases with libcling.so preloaded and CLING_OPTIONS set, each as
# the test cases/NAME/GROUP/CASE. The `cases` target builds their programs. The default groups are
# contract, process, load, isolation and misuse. docs/testing.md lists the others, and must give
# the reason for each exclusion.
function(cling_add_cases name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIONS;TIMEOUT;LIBRARY" "GROUPS;EXCLUDE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cling_add_cases(${name}): unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_GROUPS)
    set(arg_GROUPS contract process load isolation misuse)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  if(NOT arg_LIBRARY)
    set(arg_LIBRARY cling)
  endif()
  if(arg_LIBRARY STREQUAL cling)
    set_property(GLOBAL APPEND_STRING PROPERTY CLING_CASE_RUNS
                 "${arg_OPTIONS}|${arg_GROUPS}|${arg_EXCLUDE}\n")
  endif()
  list(GET arg_GROUPS 0 first_group)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/cases-${name}-${first_group}.cmake)
  file(GENERATE OUTPUT ${script} CONTENT "
    cmake_policy(VERSION ${CMAKE_MINIMUM_REQUIRED_VERSION})
    include([[${PROJECT_SOURCE_DIR}/cmake/DiscoverCases.cmake]])
    discover_cases(${name} [[${PROJECT_BINARY_DIR}/test/cases]] [[$<TARGET_FILE:${arg_LIBRARY}>]]
                   [[${arg_OPTIONS}]] [[${arg_GROUPS}]] [[${arg_EXCLUDE}]] ${arg_TIMEOUT})\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# cling_add_workloads(NAME [OPTIONS string] [ONLY regex])
#
# Adds the test workloads/NAME: with these CLING_OPTIONS, every real program of the benchmarks prints
# what it prints under glibc. ONLY picks among them. It needs the `benchmarks` target.
function(cling_add_workloads name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIONS;ONLY" "")
  set(run ${PROJECT_SOURCE_DIR}/benchmarks/run --suites programs --repeats 1 --metrics rss
          --reference ${PROJECT_BINARY_DIR}/test/workloads/reference)
  set(results ${PROJECT_BINARY_DIR}/test/workloads)
  # One run under glibc serves all of these tests.
  get_property(has_reference GLOBAL PROPERTY CLING_HAS_WORKLOADS_REFERENCE)
  if(NOT has_reference)
    set_property(GLOBAL PROPERTY CLING_HAS_WORKLOADS_REFERENCE TRUE)
    add_test(NAME workloads/glibc COMMAND ${run} --allocators glibc --output ${results}/glibc)
    set_tests_properties(workloads/glibc PROPERTIES ENVIRONMENT CLING_BUILD=${PROJECT_BINARY_DIR}
                                                    FIXTURES_SETUP workloads COST 20)
  endif()
  add_test(NAME workloads/${name}
           COMMAND ${run} --filter=${arg_ONLY} --allocators cling:${arg_OPTIONS}
                   --output ${results}/${name})
  set_tests_properties(workloads/${name} PROPERTIES ENVIRONMENT CLING_BUILD=${PROJECT_BINARY_DIR}
                                                    FIXTURES_REQUIRED workloads COST 10)
endfunction()

# cling_add_services(NAME [OPTIONS string] [ONLY expression])
#
# Adds the test services/NAME: the servers and language runtimes of test/services work with these
# CLING_OPTIONS. ONLY picks among them as pytest's -k does, for example "not java".
function(cling_add_services name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIONS;ONLY" "")
  if(NOT arg_ONLY)
    set(arg_ONLY test)
  endif()
  cling_add_pytest(services/${name} ${PROJECT_SOURCE_DIR}/test/services
                   --cling-options=${arg_OPTIONS} -k ${arg_ONLY})
endfunction()
