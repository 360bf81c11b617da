cling_add_pytest(packaging)
