add_executable(system_calls_service service.c)
target_compile_definitions(system_calls_service PRIVATE _GNU_SOURCE)
target_compile_options(system_calls_service PRIVATE -fno-builtin)
set_target_properties(system_calls_service PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
cling_add_pytest(system_calls)
