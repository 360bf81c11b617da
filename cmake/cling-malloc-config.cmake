include(${CMAKE_CURRENT_LIST_DIR}/cling-malloc-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ClingInstrument.cmake)
