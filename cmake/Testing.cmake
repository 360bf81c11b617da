# Functions for the test suites.

# cling_add_pytest(NAME [ARGUMENT]...)
#
# Runs pytest on the calling folder as one test. The tests find the build tree, which has the shape
# of an install, in $CLING_BUILD.
function(cling_add_pytest name)
  add_test(NAME ${name}
           COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CLING_BUILD=${PROJECT_BINARY_DIR})
endfunction()
