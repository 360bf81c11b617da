"""The portable packages are installed, used and removed in fresh roots."""

import re
import shutil

import pytest
from releases import ARM_TARGETS, GLIBC, build_app, release, run
from roots import needs_root

SUITES = [*(pytest.param(it, marks=pytest.mark.slow) for it in ("bullseye", "bookworm")), "trixie"]


def assert_installed(root, libraries):
    assert f"{libraries}/libcling.so.1" in root.run("ldconfig -p")
    assert "mode=hardened apart=1" in root.run("cling-run --mode hardened /app")
    assert "mode=pool apart=1" in root.run("LD_PRELOAD=libcling.so.1 /app")


def assert_removed(root, other_files):
    assert root.files() <= other_files
    assert "libcling" not in root.run("ldconfig -p")


@needs_root
@pytest.mark.parametrize("suite", SUITES)
def test_deb(debian, suite):
    root = debian(suite)
    build_app(GLIBC, root / "app")
    shutil.copy(release(GLIBC)[".deb"], root / "tmp")
    root.run("apt-get update; apt-get install -y --no-install-recommends /tmp/*.deb")
    assert_installed(root, "lib")
    assert root.run("dpkg --verify cling-malloc") == ""
    # With no binary to look into, the report needs only Python.
    root.run("cling-run -o profile=/tmp/profile /app; sed -i 's|\"/|\"/gone/|g' /tmp/profile")
    assert "mode pool" in root.run("cling-report table /tmp/profile")
    others = {path for path in root.files() if "cling" not in str(path.relative_to(root.folder))}
    root.run("apt-get remove -y cling-malloc")
    assert_removed(root, others)


@needs_root
def test_rpm(debian):
    """No root of RHEL is at hand. This is Debian's, with the folders that RHEL has."""
    root = debian("trixie")
    build_app(GLIBC, root / "app")
    (root / "etc/ld.so.conf.d/lib64.conf").write_text("/usr/lib64\n")
    for name in ("include", "lib64/cmake", "lib64/pkgconfig", "share/man/man1", "share/man/man7"):
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
    before = root.files()
    rpm = ["rpm", "--root", root.folder, "--dbpath", "/var/lib/rpm"]
    run(*rpm, "--install", "--nodeps", release(GLIBC)[".rpm"])
    assert_installed(root, "lib64")
    run(*rpm, "--verify", "--nodeps", "cling-malloc")
    run(*rpm, "--erase", "cling-malloc")
    assert_removed(root, before)
    assert root.files() == before


@pytest.mark.parametrize(("target", "architecture"), [(GLIBC, "amd64"), (ARM_TARGETS[0], "arm64")])
def test_packages_need_only_glibc_2_28_and_python(target, architecture):
    deb, rpm = release(target)[".deb"], release(target)[".rpm"]
    assert run("dpkg-deb", "--field", deb, "Depends") == "libc6 (>= 2.28), python3\n"
    assert run("dpkg-deb", "--field", deb, "Architecture") == f"{architecture}\n"
    assert run("rpm", "-qp", "--queryformat=%{ARCH}", rpm) == target.partition("-")[0]
    needs = run("rpm", "-qp", "--requires", rpm)
    glibc = r"(libc|libdl|libpthread|ld-linux-[\w-]+)\.so\.\d\(.*|rtld\(GNU_HASH\)"
    others = {it for it in needs.splitlines() if not re.fullmatch(rf"{glibc}|rpmlib\(.*", it)}
    assert others == {"/bin/sh", "/usr/bin/env", "python3"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
    for line in run(
        "rpm", "-qp", "--queryformat=[%{FILEUSERNAME} %{FILENAMES}\n]", rpm
    ).splitlines():
        assert line.startswith("root /usr/") and "cling" in line
