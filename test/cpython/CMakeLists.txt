if(TARGET cling)
  cling_add_pytest(cpython -k slice)
endif()
