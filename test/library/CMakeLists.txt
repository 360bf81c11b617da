cling_add_pytest(library)
