cling_add_pytest(reporting)
