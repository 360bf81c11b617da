add_subdirectory(cling-capture)
add_subdirectory(cling-run)
add_subdirectory(cling-report)
