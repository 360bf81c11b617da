cling_add_lit(refcount)
