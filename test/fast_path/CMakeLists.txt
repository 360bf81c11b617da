# Instruction counts mean something only for the optimised library.
if(CMAKE_BUILD_TYPE MATCHES "^Rel")
  add_executable(fast_path_loop loop.c)
  target_compile_options(fast_path_loop PRIVATE -O2 -fno-builtin)
  set_target_properties(fast_path_loop PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  cling_add_pytest(fast_path -s)
endif()
