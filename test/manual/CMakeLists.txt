cling_add_pytest(manual)
