"""Gets Cling in each way that a user can, outside the checkout, and runs a program with it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
SOURCE = Path(__file__).resolve().parents[2]
CONSUMER = Path(__file__).with_name("consumer")


def run(*command, **environment):
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_protected(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        run(BUILD / "bin/cling-run", "--check", str(process.pid))
    assert process.returncode == 0


def build_and_run(folder, language, *settings):
    sources = {"C": "only_libc.c;header.c", "CXX": "only_new.cpp"}[language]
    settings += (f"-DLANGUAGE={language}", f"-DSOURCES={sources}")
    run("cmake", "-GNinja", "-S", CONSUMER, "-B", folder, *settings)
    run("cmake", "--build", folder, "--parallel", "2")
    program = Path(sources.split(";")[0]).stem
    for library in ("cling", "cling_static"):
        assert_protected(folder / f"{program}_{library}")
        if language == "C":
            assert run(folder / f"header_{library}") == "pool\n"
    assert "libcling" not in run("ldd", folder / f"{program}_cling_static")
    if language == "C":
        assert "libstdc++" not in run("ldd", folder / f"{program}_cling_static")


def assert_tools_work(prefix, folder, libraries="lib"):
    profile = folder / "profile.json"
    maps = run(prefix / "bin/cling-run", "-o", f"profile={profile}", "cat", "/proc/self/maps")
    assert f"{prefix}/{libraries}/libcling.so.1" in maps
    run(prefix / "bin/cling-report", "html", profile, "-o", folder / "page.html")
    assert "Cling profile of cat" in (folder / "page.html").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An install that has moved since it was made."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("cling-malloc_*.deb")
    run("dpkg-deb", "--extract", package, folder / "root")
    return package


def test_install_has_working_tools_and_takes_no_name_of_the_interpreters(prefix, tmp_path):
    files = set(prefix.rglob("*"))
    assert_tools_work(prefix, tmp_path)
    assert set(prefix.rglob("*")) == files
    assert (prefix / "lib/libcling.so").readlink() == Path("libcling.so.1")
    assert {path.name for path in (prefix / "bin").iterdir()} == {"cling-run", "cling-report"}
    assert {path.name for path in (prefix / "include").iterdir()} == {"cling.h", "cling.hpp"}


def test_install_does_not_refer_to_the_checkout(prefix):
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(SOURCE) not in path.read_text()
        assert str(BUILD) not in path.read_text()


@pytest.mark.parametrize("language", ["C", "CXX"])
def test_find_package(prefix, tmp_path, language):
    build_and_run(tmp_path, language, f"-DCMAKE_PREFIX_PATH={prefix}")


@pytest.mark.parametrize("source", ["only_libc.c", "only_new.cpp"])
def test_pkg_config(prefix, tmp_path, source):
    query = ["pkg-config", "--cflags", "--libs", "cling-malloc"]
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")))
    link = ["-Wl,--as-needed", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", tmp_path / "program"]
    run("cc" if source.endswith(".c") else "c++", CONSUMER / source, *link)
    assert_protected(tmp_path / "program")


@pytest.mark.parametrize("library", [["-lcling"], ["-l:libcling.a"]])
def test_plain_link_serves_a_program_that_calls_only_new(prefix, tmp_path, library):
    link = ["-Wl,--as-needed", f"-L{prefix}/lib", *library, f"-Wl,-rpath,{prefix}/lib"]
    run("c++", "-O2", CONSUMER / "only_new.cpp", *link, "-o", tmp_path / "program")
    assert_protected(tmp_path / "program")


def test_fetch_content_and_add_subdirectory(tmp_path):
    # A repository of the files as they are now, whether or not they have been committed.
    repository = tmp_path / "cling.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ["git", "-C", SOURCE, f"--git-dir={repository}", "--work-tree=."]
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "EMAIL": "test@localhost"}
    parts = ["CMakeLists.txt", "clang-plugin", "cmake", "include", "lib", "tools"]
    run(*git, "add", *(part for part in parts if (SOURCE / part).exists()), **settings)
    run(*git, "-c", "user.name=test", "commit", "--message=Snapshot", **settings)

    build = tmp_path / "build"
    build_and_run(build, "C", f"-DCLING_GIT_URL={repository.as_uri()}", "-DCMAKE_BUILD_TYPE=None")
    # The same folders again, so that the library is compiled only once.
    clone = build / "_deps/cling-malloc-src"
    build_and_run(build, "CXX", "-DCLING_GIT_URL=", f"-DCLING_FOLDER={clone}")
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()


def test_zydis_is_checked_or_comes_from_a_given_folder(tmp_path: Path) -> None:
    cache = tmp_path / "cargo/registry/cache/mirror"
    cache.mkdir(parents=True)
    (cache / "zydis-4.1.1.crate").write_text("another crate")
    configure = ["cmake", "-GNinja", "-S", CONSUMER, "-B", tmp_path / "build", "-DLANGUAGE=C"]
    configure += [f"-DCLING_FOLDER={SOURCE}", "-DSOURCES=only_libc.c"]
    with pytest.raises(AssertionError, match=r"wrong\s+checksum"):
        run(*configure, CARGO_HOME=str(tmp_path / "cargo"))

    settings = (BUILD / "CMakeCache.txt").read_text()
    given = re.findall(r"^CLING_ZYDIS_SOURCE:\w+=(.+)", settings, re.MULTILINE)
    source, *_ = *given, *BUILD.glob("lib/zydis/zydis-*/zydis-c")
    run(*configure, f"-DCLING_ZYDIS_SOURCE={source}", CARGO_HOME=str(tmp_path / "cargo"))
    run("cmake", "--build", tmp_path / "build", "--target", "cling_decoder")


def test_debian_package_runs(package, tmp_path):
    prefix = package.parent / "root/usr"
    assert_tools_work(prefix, tmp_path)
    build_and_run(tmp_path / "build", "C", f"-DCMAKE_PREFIX_PATH={prefix}")


def test_debian_package_declares_what_it_needs(package):
    depends = run("dpkg-deb", "--field", package, "Depends")
    for name in ("libc6", "libstdc++6", "python3"):
        assert name in depends
    assert "libunwind" not in depends
    assert "zydis" not in depends
    assert "Inst cling-malloc" in run("apt-get", "--simulate", "install", package, LC_ALL="C")
    assert "ldconfig" in run("dpkg-deb", "--info", package, "postinst")
    for line in run("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(l.{9}|drwxr-xr-x|-rw-r--r--|-rwxr-xr-x) root/root", line)


def test_debian_package_carries_the_notices(package):
    notices = (package.parent / "root/usr/share/doc/cling-malloc/copyright").read_text()
    assert "LLVM Exceptions to the Apache 2.0 License" in notices
    assert "Florian Bernd" in notices


def test_rpm_runs_from_lib64(package, tmp_path):
    (rpm,) = package.parent.glob("cling-malloc-*.rpm")
    run("rpm", "--root", tmp_path, "--install", "--nodeps", "--noscripts", rpm)
    prefix = tmp_path / "usr"
    assert not list(prefix.glob("lib/*cling*"))
    assert_tools_work(prefix, tmp_path, "lib64")
    build_and_run(tmp_path / "build", "C", f"-Dcling-malloc_DIR={prefix}/lib64/cmake/cling-malloc")


def configure(folder, *settings):
    command = ["cmake", "-GNinja", "-S", SOURCE, "-B", folder, *settings]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode, " ".join((result.stdout + result.stderr).split())


def test_missing_frameworks_stop_only_a_build_that_asks_for_tests(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("GTest", "benchmark")]
    status, output = configure(tmp_path, *hidden)
    assert status == 0
    assert "Skipping the tests" in output
    status, output = configure(tmp_path, "-DBUILD_TESTING=ON")
    assert status != 0
    assert all(name in output for name in ("libgtest-dev", "libgmock-dev", "libbenchmark-dev"))


def manual(prefix, name):
    command = ["man", "--warnings", "--manpath", prefix / "share/man", name]
    environment = os.environ | {"LC_ALL": "C", "MANWIDTH": "200"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


REPORT_COMMANDS = ["capture", "table", "html", "diff", "audit", "metrics", "pprof", "symbolize"]
REPORT_COMMANDS += ["gcore"]


@pytest.mark.parametrize("command", ["cling-run", *(f"cling-report {c}" for c in REPORT_COMMANDS)])
def test_manual_has_every_flag(prefix, command):
    tool, *words = command.split()
    flags = re.findall(r"--[a-z]+", run(prefix / "bin" / tool, *words, "--help"))
    assert flags
    assert set(flags) <= set(re.findall(r"--[a-z]+", manual(prefix, tool)))


def test_manual_has_every_option(prefix):
    command = [prefix / "bin/cling-run", "-o", "help=1", "true"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    options = re.findall(r"(\w+) \(default", listing)
    assert options
    assert set(options) <= set(re.findall(r"(\w+)=", manual(prefix, "cling-malloc")))
