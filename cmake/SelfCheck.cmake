# Runs self_check.c under each new libcling.so. A library that fails is deleted, so it cannot be
# installed.

if(CMAKE_SCRIPT_MODE_FILE)
  # By a relative path, because the loader splits LD_PRELOAD at spaces.
  get_filename_component(folder ${LIBRARY} DIRECTORY)
  get_filename_component(name ${LIBRARY} NAME)
  # An emulator is itself a program, which must not be the one to preload.
  if(COMMAND_LINE MATCHES "^[^;]*qemu-")
    set(ENV{QEMU_SET_ENV} LD_PRELOAD=./${name})
  elseif(COMMAND_LINE MATCHES "^env;")
    list(INSERT COMMAND_LINE 1 LD_PRELOAD=./${name})
  else()
    set(ENV{LD_PRELOAD} ./${name})
  endif()
  unset(ENV{CLING_OPTIONS})
  execute_process(COMMAND ${COMMAND_LINE} WORKING_DIRECTORY ${folder} RESULT_VARIABLE result
                  TIMEOUT 120)
  if(NOT result EQUAL 0)
    file(REMOVE ${LIBRARY})
    message(FATAL_ERROR "${name} failed its self-check (${result}), and is deleted.")
  endif()
  return()
endif()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "Cling cannot check its build without CMAKE_CROSSCOMPILING_EMULATOR.")
  return()
endif()

add_executable(cling_self_check EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/self_check.c)
target_compile_options(cling_self_check PRIVATE -fasynchronous-unwind-tables -fno-builtin
                       -fno-omit-frame-pointer -fno-optimize-sibling-calls)
set_target_properties(cling_self_check PROPERTIES ENABLE_EXPORTS ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/self-check)
add_dependencies(cling cling_self_check)
set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:cling_self_check>)
add_custom_command(TARGET cling POST_BUILD
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:cling> "-DCOMMAND_LINE=${command}"
          -P ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
