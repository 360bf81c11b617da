cling_add_pytest(deployment -m "not slow")
set_tests_properties(deployment PROPERTIES TIMEOUT 1800)
