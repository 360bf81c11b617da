file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# The rules for sites, which run here on the target's code. mirror.cpp has the rest that they need.
set(site ${PROJECT_SOURCE_DIR}/lib/site)
file(GLOB decoding CONFIGURE_DEPENDS ${site}/${CLING_PROCESSOR}/*.cpp)
set(rules argument_sources call_marks callee code_reader constant_size frame_rule imports
          inferred_row pointer_holders returns_pointer trace_arguments unwind_entry unwind_index
          unwind_row verdict)
list(TRANSFORM rules REPLACE ".+" "${site}/\\0.cpp")

add_executable(cling-capture ${sources} ${rules} ${decoding})
target_include_directories(cling-capture PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(cling-capture PRIVATE $<TARGET_NAME_IF_EXISTS:cling_decoder>)
# See lib/api/layout_version.h. The 2 s for a large heap hold in every kind of build.
target_compile_options(cling-capture PRIVATE
  -O2 -fno-access-control -fno-strict-aliasing -Wno-invalid-offsetof)
target_precompile_headers(cling-capture PRIVATE <algorithm> <array> <atomic> <bit> <map> <memory>
                          <optional> <set> <span> <string> <vector>)
set_target_properties(cling-capture PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/${PROJECT_NAME} UNITY_BUILD OFF)

# As for cling-run.
if(CLING_RUN_COMPILER_LAUNCHER)
  set_target_properties(cling-capture PROPERTIES CXX_COMPILER_LAUNCHER ${CLING_RUN_COMPILER_LAUNCHER})
endif()
