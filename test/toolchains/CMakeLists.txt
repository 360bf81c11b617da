# Isolation in the code that compilers really emit.
cling_add_pytest(toolchains/gcc test_matrix.py -k gcc)
cling_add_pytest(toolchains/clang test_matrix.py -k clang)
cling_add_pytest(toolchains/languages test_languages.py)
cling_add_pytest(toolchains/frame_pointers test_frame_pointers.py)
set_tests_properties(toolchains/gcc toolchains/clang PROPERTIES TIMEOUT 1800)
