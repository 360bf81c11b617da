"""The tests that CI runs. Compiling takes most of the time, so they come from few programs."""

EVERYWHERE = """
    start/* */report/* pool/wrappers/* pool/misuse/*
    pool/isolation/wrapper_* pool/isolation/stripped_library_wrapper
    */process/fork_while_threads_allocate */process/exceptions_through_wrappers
    */process/generated_code */process/before_all_constructors */process/after_main
    */bugs/late_reuse */bugs/*write_after_free* */bugs/*past_the_end
"""
NATIVE = """
    */bugs/* pool/process/* pool/contract/malloc_* pool/contract/realloc_* pool/contract/new_*
    pool/programs/lua quarantine/programs/lua */rust/*
"""
# Each of these has a library or a libc of its own.
MORE = {
    "glibc-2.28": "flags/gcc/fedora/wrapper_*",
    "glibc-static": "flags/clang/O0/wrapper_*",
    "musl": "flags/clang/no_plt/wrapper_*",
    "arm-debian-12": "flags/gcc/O0/wrapper_* pool/programs/jq",
    "arm-debian-13": "flags/clang/ubuntu/wrapper_* hardened/programs/jq",
    "arm-musl-static": "pool/programs/lua",
}


def short_pass(name, platform):
    is_emulated = platform.qemu or platform.kernel
    return f"{EVERYWHERE} {'' if is_emulated else NATIVE} {MORE.get(name, '')}".split()
