cling_add_services(pool)
