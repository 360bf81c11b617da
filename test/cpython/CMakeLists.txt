cling_add_pytest(cpython -k slice)
