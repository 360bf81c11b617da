"""The tests that CI runs. Compiling takes most of the time, so they come from few programs."""

EVERYWHERE = """
    start/* */report/* pool/wrappers/* pool/misuse/* pool/isolation/*wrapper_*
    */process/exceptions_through_wrappers */process/generated_code */process/after_main
    */process/before_all_constructors pool/process/atfork_handlers_allocate
    hardened/bugs/*past_the_end */bugs/write_after_free quarantine/bugs/late_reuse
    refcount/bugs/late_reuse
"""
NATIVE = """
    */bugs/* pool/process/* */process/fork_while_threads_allocate */process/*thread_stacks*
    pool/contract/malloc_* pool/contract/new_* pool/hosts/*fork* pool/programs/lua */rust/*
"""
MORE = {
    "glibc-2.28": "flags/gcc/fedora/wrapper_*",
    "glibc-static": "flags/clang/O0/wrapper_*",
    "musl": "flags/clang/no_plt/wrapper_*",
    "arm-debian-12": "flags/gcc/O0/wrapper_* pool/programs/jq",
    "arm-debian-13": "flags/clang/ubuntu/wrapper_* pool/contract/new_handler_*",
    "arm-musl-static": "pool/programs/lua",
}


def short_pass(name, platform):
    is_emulated = platform.qemu or platform.kernel
    return f"{EVERYWHERE} {'' if is_emulated else NATIVE} {MORE.get(name, '')}".split()
