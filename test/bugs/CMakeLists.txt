cling_add_pytest(bugs)
