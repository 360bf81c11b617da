if(19 IN_LIST CLING_PLUGIN_VERSIONS)
  cling_add_pytest(aarch64)
endif()
