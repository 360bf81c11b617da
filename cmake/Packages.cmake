# The settings with which `cpack` makes the .deb.

set(CPACK_GENERATOR DEB)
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
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "python3 (>= 3.10)")
# cling-report runs LLVM's tools.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "llvm-19 | llvm")
list(TRANSFORM CLING_PLUGIN_VERSIONS PREPEND clang- OUTPUT_VARIABLE compilers)
list(JOIN compilers ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

include(CPack)
