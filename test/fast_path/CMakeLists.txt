# Instruction counts mean something only for the optimised library.
if(CMAKE_BUILD_TYPE MATCHES "^Rel")
  add_compile_options(-O2 -fno-builtin)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_executable(fast_path_loop loop.c)
  add_executable(fast_path_forms forms.cpp)
  cling_add_pytest(fast_path -s)
endif()
