cling_add_pytest(check)
