# What users get: the cling:: targets, the installed files and the packages.

add_library(cling::cling ALIAS cling)
add_library(cling::cling_static ALIAS cling_static)

# A linker drops a library that the program's own code never names, as when only its libraries
# allocate. Link options come before the other libraries, so Cling's malloc is also the first.
target_link_options(cling INTERFACE
  "SHELL:-Wl,--push-state,--no-as-needed \"$<TARGET_FILE:cling::cling>\" -Wl,--pop-state")
target_link_options(cling_static INTERFACE LINKER:--undefined=cling_mode)
# Before glibc 2.34 these are not in libc.
target_link_libraries(cling_static INTERFACE -lpthread -ldl)

option(CLING_INSTALL "Install Cling with the project that embeds it" ${PROJECT_IS_TOP_LEVEL})
if(NOT CLING_INSTALL)
  set_target_properties(cling cling_static cling_base cling_api cling-capture cling-run
                        PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/package)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/${PROJECT_NAME})

install(TARGETS cling cling_static EXPORT ${PROJECT_NAME})
install(TARGETS cling-run)
install(DIRECTORY include/ TYPE INCLUDE)
install(PROGRAMS tools/cling-report/cling-report TYPE BIN)
cmake_path(SET report_folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/${PROJECT_NAME})
install(DIRECTORY tools/cling-report/cling_report DESTINATION ${report_folder}
        PATTERN __pycache__ EXCLUDE)
cmake_path(SET reader_folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../libexec/${PROJECT_NAME})
install(TARGETS cling-capture DESTINATION ${reader_folder})
install(FILES docs/man/cling-run.1 docs/man/cling-report.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/man/cling-malloc.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)

install(EXPORT ${PROJECT_NAME} NAMESPACE cling:: FILE ${PROJECT_NAME}-targets.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(${generated}/${PROJECT_NAME}-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/${PROJECT_NAME}-config.cmake cmake/ClingInstrument.cmake
              ${generated}/${PROJECT_NAME}-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/${PROJECT_NAME}.pc.in ${generated}/${PROJECT_NAME}.pc @ONLY)
install(FILES ${generated}/${PROJECT_NAME}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES cmake/copyright TYPE DOC)

set(CLING_LICENSES "" CACHE STRING "Licence files of what else is linked in, each in its own folder")
foreach(license IN LISTS CLING_LICENSES)
  cmake_path(GET license PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  install(FILES ${license} TYPE DOC RENAME LICENSE.${name})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/Packages.cmake)
endif()
