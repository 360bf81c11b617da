"""Builds from source on other distributions, and with their compilers."""

import os
import sys

import pytest
from releases import APP, SOURCE, copy_source, install, run
from roots import needs_root

pytestmark = pytest.mark.slow

# What Ubuntu's GCC does unasked, with dpkg-buildflags; and the flags of RHEL's packages.
HARDENING = "-fstack-protector-strong -fstack-clash-protection -fcf-protection -D_FORTIFY_SOURCE=2"
UBUNTU = f"{HARDENING} -flto=auto -ffat-lto-objects -Wformat -Werror=format-security"
RHEL = f"{UBUNTU} -fexceptions -Wp,-D_GLIBCXX_ASSERTIONS -march=x86-64-v2"


@needs_root
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_quickstart_and_own_package(debian, suite):
    root = debian(suite)
    copy_source(root / "src")
    assert "Your turn" in root.run("/src/tools/quickstart")
    root.run("""
        cd /src; tools/install-dependencies packages
        cmake -B build; cmake --build build; cpack --config build/CPackConfig.cmake -B build
        apt-get install -y --no-install-recommends ./build/cling-malloc_*.deb
        cc -O2 test/deployment/app.c -o /app""")
    assert "mode=pool apart=1" in root.run("cling-run /app")
    assert list((root / "src/build").glob("cling-malloc-*.rpm"))
    root.run("apt-get remove -y cling-malloc; ! ldconfig -p | grep libcling")


@needs_root
@pytest.mark.parametrize(
    ("suite", "target"), [("bookworm", "x86_64-linux-gnu"), ("trixie", "aarch64-linux-musl")]
)
def test_release_installs_what_it_needs(debian, suite, target):
    root = debian(suite)
    copy_source(root / "src")
    root.run("apt-get update; apt-get install -y --no-install-recommends python3")
    archive = root.run(f"/src/tools/release {target}").strip()
    assert (root / archive).name.endswith(f"-{target}.tar.gz")
    assert (root / archive).is_file()


@needs_root
def test_every_dependency_has_a_name_in_debian_13(debian):
    root = debian("trixie")
    copy_source(root / "src")
    (root / "etc/apt/apt.conf.d/simulate").write_text('APT::Get::Simulate "true";\n')
    groups = "build plugin tools release emulator packages test benchmarks"
    assert "libpython3.13-testsuite" in root.run(f"/src/tools/install-dependencies {groups}")


@pytest.fixture(scope="module")
def oldest_cmake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    run(sys.executable, "-m", "pip", "install", "--target", folder, "cmake==3.22.1")
    return folder / "cmake/data/bin/cmake"


@pytest.mark.parametrize(
    ("c", "cxx", "flags", "linking"),
    [
        ("gcc-11", "g++-11", UBUNTU, "-Wl,-Bsymbolic-functions,-z,relro"),
        ("gcc-11", "g++-11", RHEL, "-Wl,-z,relro,-z,now,--as-needed"),
        ("clang-14", "clang++-14", HARDENING, ""),
    ],
    ids=["Ubuntu 22.04", "RHEL 9", "Clang 14"],
)
def test_older_compiler(oldest_cmake, tmp_path, c, cxx, flags, linking):
    install("g++-11", "clang-14")
    variables = {"CC": c, "CXX": cxx, "CFLAGS": flags, "CXXFLAGS": flags, "LDFLAGS": linking}
    settings = ["-GNinja", "-DBUILD_TESTING=OFF", "-DCLING_WERROR=ON"]
    run(oldest_cmake, "-S", SOURCE, "-B", tmp_path, *settings, **variables)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
    run("ninja", "-C", tmp_path, "-j", jobs, "cling", "cling_static", "cling-run")
    for link in ([], ["-static", tmp_path / "lib/libcling.a"]):
        run(c, "-O2", APP, *link, "-o", tmp_path / "app")
        for mode in ("pool", "hardened", "quarantine", "detect"):
            output = run(tmp_path / "bin/cling-run", "--mode", mode, tmp_path / "app")
            assert f"mode={mode} apart=1" in output
