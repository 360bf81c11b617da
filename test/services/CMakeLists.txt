if(NOT TARGET cling::cling)
  return()
endif()

cling_add_services(pool)
