cmake_minimum_required(VERSION 3.22)
project(user C)

find_package(cling-malloc REQUIRED)

add_library(other STATIC ../other_file.c)
cling_instrument(other)

add_executable(isolation ../../run/isolation.c)
target_link_libraries(isolation other)
cling_instrument(isolation WRAPPERS other_wrapper)
