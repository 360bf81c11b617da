cling_add_pytest(leaks)
