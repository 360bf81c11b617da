# The short pass over the release libraries. tools/matrix runs the whole of each platform, and also
# the guests, whose kernels take minutes to build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS platforms.py)
file(STRINGS platforms.py lines REGEX "^    \"[a-z0-9.-]+\": ")
list(FILTER lines EXCLUDE REGEX "kernel=")
foreach(line IN LISTS lines)
  string(REGEX REPLACE "^ *\"([^\"]+)\".*" "\\1" name "${line}")
  cling_add_pytest(platforms/${name} --platform=${name} --short)
  set_tests_properties(platforms/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200)
endforeach()
