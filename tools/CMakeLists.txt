add_subdirectory(cling-run)
add_subdirectory(cling-report)
