cling_add_pytest(layers)
