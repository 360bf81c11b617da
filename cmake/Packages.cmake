# The settings with which `cpack` makes the .deb and the RPM.

# Each one whose tools are installed. Without any, cpack says what the .deb needs.
find_program(CLING_DPKG_SHLIBDEPS dpkg-shlibdeps NO_CACHE)
find_program(CLING_RPMBUILD rpmbuild NO_CACHE)
set(CPACK_GENERATOR "")
if(CLING_DPKG_SHLIBDEPS OR NOT CLING_RPMBUILD)
  list(APPEND CPACK_GENERATOR DEB)
endif()
if(CLING_RPMBUILD AND CMAKE_INSTALL_LIBDIR MATCHES "^lib(64)?$")
  list(APPEND CPACK_GENERATOR RPM)
endif()

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/PackageLibraryFolder.cmake)
set(CPACK_CLING_LIBDIR ${CMAKE_INSTALL_LIBDIR})
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Local build <root@localhost>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory allocator that contains use-after-free bugs")
set(CPACK_PACKAGE_DESCRIPTION "\
Cling replaces malloc and new, and reuses an address only for the allocation
site that first had it. The package holds the library, its headers, the
cling-run launcher and the cling-report tool.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(debian_name_of_x86_64 amd64)
set(debian_name_of_aarch64 arm64)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_name_of_${CLING_PROCESSOR}})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_DEPENDS python3)
# cling-report runs LLVM's tools.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "llvm-19 | llvm")
list(TRANSFORM CLING_PLUGIN_VERSIONS PREPEND clang- OUTPUT_VARIABLE compilers)
list(JOIN compilers ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

# rpmbuild finds the libraries and symbol versions that the files need.
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CLING_PROCESSOR})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_GROUP "System Environment/Libraries")
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_RPM_PACKAGE_REQUIRES python3)
set(CPACK_PACKAGE_RELOCATABLE OFF)
# These belong to other packages.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib64/cmake /usr/lib64/pkgconfig
    /usr/libexec /usr/share/man /usr/share/man/man1 /usr/share/man/man7)
set(run_ldconfig ${PROJECT_BINARY_DIR}/package/ldconfig.sh)
file(WRITE ${run_ldconfig} "/sbin/ldconfig\n")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${run_ldconfig})
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${run_ldconfig})
# The machine's own steps would strip with its tools, and leave links and Python caches behind. Only
# someone who already has pkg-config reads the file for it.
set(CPACK_RPM_SPEC_MORE_DEFINE "\
%define __os_install_post %{nil}
%define _build_id_links none
%define __requires_exclude pkg-config
Suggests: llvm")

include(CPack)
