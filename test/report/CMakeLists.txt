set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-g -O1 -fno-builtin -Wno-use-after-free -Wno-unknown-warning-option)

foreach(build IN ITEMS shop shop_rebuilt shop_anonymous)
  add_executable(report_${build} shop.c)
endforeach()
target_link_options(report_shop PRIVATE LINKER:--build-id)
target_link_options(report_shop_rebuilt PRIVATE LINKER:--build-id -no-pie)
target_link_options(report_shop_anonymous PRIVATE LINKER:--build-id=none)
add_executable(report_service service.c)
target_link_options(report_service PRIVATE LINKER:--build-id)

cling_add_pytest(report)
