add_executable(cling-run check.cpp elf_image.cpp file.cpp launch.cpp library.cpp main.cpp program.cpp
                         self.cpp weak_options.cpp)

file(RELATIVE_PATH library_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(cling-run PRIVATE
  CLING_VERSION="${PROJECT_VERSION}"
  CLING_OWN_LIBC="${CLING_LIBC}"
  CLING_SONAME="libcling.so.${PROJECT_VERSION_MAJOR}"
  CLING_INSTALLED_LIBRARY_FOLDER="${library_from_bin}")
target_include_directories(cling-run PRIVATE ${PROJECT_SOURCE_DIR}/lib)

# For a toolchain that has another compiler for this program. See tools/cling_release/gcc.py.
if(CLING_RUN_COMPILER_LAUNCHER)
  set_target_properties(cling-run PROPERTIES CXX_COMPILER_LAUNCHER ${CLING_RUN_COMPILER_LAUNCHER})
endif()
