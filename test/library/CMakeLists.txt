if(TARGET cling)
  cling_add_pytest(library)
endif()
