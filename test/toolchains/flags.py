"""The sets of flags under which isolation must hold."""

FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
BRANCH_PROTECTION = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}
FEDORA = {"x86_64": "-m64 -mtune=generic", "aarch64": ""}
ONLY_ON = {
    "x86_64": {},
    "aarch64": {
        "signed_leaves": "-O2 -mbranch-protection=pac-ret+leaf",
        "signed_with_b_key": "-O2 -mbranch-protection=pac-ret+b-key",
        "no_frame_pointers": "-O2 -fomit-frame-pointer",
    },
}


def flag_sets(processor):
    hardening = f"-fstack-protector-strong -fstack-clash-protection {BRANCH_PROTECTION[processor]}"
    distribution = f"-g -O2 -flto {FRAME_POINTERS} {hardening} -D_FORTIFY_SOURCE=3"
    distribution += " -Wl,-z,relro,-z,now"
    return {
        "O0": "-O0",
        "Og": "-Og",
        "O2": "-O2",
        "O3": "-O3",
        "Os": "-Os",
        "frame_pointers": f"-O2 {FRAME_POINTERS}",
        "frame_pointers_Os": f"-Os {FRAME_POINTERS}",
        "lto": "-O2 -flto",
        "hardened": f"-O2 {hardening} -fstack-protector-all",
        "hardened_O0": f"-O0 {hardening} -fstack-protector-all",
        "no_plt": "-O2 -fno-plt",
        "no_pie": "-O2 -fno-pie -no-pie",
        "ubuntu": f"{distribution} -Wl,-Bsymbolic-functions",
        "fedora": f"{distribution} -fexceptions -fasynchronous-unwind-tables -D_GLIBCXX_ASSERTIONS"
        f" {FEDORA[processor]} -Wl,--as-needed",
    } | ONLY_ON[processor]
