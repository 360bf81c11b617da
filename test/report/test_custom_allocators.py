"""Real programs with allocators of their own, and the settings that turn those off."""

import shutil
import subprocess

import pytest
from shop import SERVICE, audit, run, service

ECHO = "import os\nwhile letter := os.read(0, 1): os.write(1, letter)"
PYTHON = ["/usr/bin/python3", "-c", ECHO]
PHP = ["php", "-n", "-r", "while (($letter = fgetc(STDIN)) !== false) echo $letter;"]
C_PROGRAM = """
    #include <stddef.h>
    #include <unistd.h>
    void *g_slice_alloc(size_t), *talloc_pool(void*, size_t);
    void* talloc_named_const(void*, size_t, const char*);
    int main(void) {
      for (int i = 0; i < 5000; ++i) STATEMENT;
      for (char letter; read(0, &letter, 1) == 1;) write(1, &letter, 1);
    }"""


def build(folder, statement, library):
    command = ["cc", f"-DSTATEMENT={statement}", "-xc", "-", f"-l:{library}", "-o", folder / "app"]
    subprocess.run(command, input=C_PROGRAM, text=True, check=True)
    return [folder / "app"]


def mattering(command, **environment):
    with service("x", command=command, **environment) as running:
        return [spot for spot, severity in audit(*running.pid)[1].items() if severity == "matters"]


def test_python():
    assert mattering(PYTHON, PYTHONMALLOC="") == ["python"]
    assert mattering(PYTHON, PYTHONMALLOC="malloc") == []
    assert mattering([PYTHON[0], "-I", *PYTHON[1:]], PYTHONMALLOC="malloc") == ["python"]


def test_php():
    assert mattering(PHP) == ["php"]
    assert mattering(PHP, USE_ZEND_ALLOC="0") == []


def test_glib(tmp_path):
    program = build(tmp_path, "g_slice_alloc(40)", "libglib-2.0.so.0")
    assert mattering(program, G_SLICE="always-malloc") == []
    with service("x", command=program) as running:
        table = run("cling-report", "table", *running.pid).stdout
        # From 2.76 on, each slice is an object of its own.
        assert ("glib-slices" in audit(*running.pid)[1]) == (" 5000 " not in table)


def test_talloc(tmp_path):
    assert mattering(build(tmp_path, "talloc_pool(0, 999)", "libtalloc.so.2")) == ["talloc-pools"]
    assert mattering(build(tmp_path, 'talloc_named_const(0, 999, "")', "libtalloc.so.2")) == []


def test_apr():
    assert mattering([SERVICE], LD_PRELOAD="libapr-1.so.0") == ["apr-pools"]


def test_nginx(tmp_path):
    profile = tmp_path / "profile"
    (tmp_path / "nginx.conf").write_text("pid nginx.pid; events {}")
    flags = ["-t", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    assert run("cling-run", "-o", f"profile={profile}", "/usr/sbin/nginx", *flags).returncode == 0
    status, found = audit(profile)
    assert (status, found["nginx-pools"]) == (1, "matters")


@pytest.mark.parametrize(
    ("name", "text", "spots"),
    [
        ("nginx", b"--with-cc-opt=-DNGX_DEBUG_PALLOC=1", []),
        ("redis-server", b"<jemalloc>: Error", ["bundled-jemalloc"]),
        ("postgres", b"", ["postgresql-contexts"]),
        ("python3.13t", b"", ["python-free-threaded"]),
        ("phpmaker", b"", []),
    ],
)
def test_tells_builds_apart_by_name_and_contents(tmp_path, name, text, spots):
    shutil.copy(SERVICE, tmp_path / name)
    with (tmp_path / name).open("ab") as file:
        file.write(text)
    assert mattering([tmp_path / name]) == spots
