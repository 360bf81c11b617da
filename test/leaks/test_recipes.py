"""The recipes of docs/leaks.md, taken from that page."""

import re
import shutil
import sys

from conftest import BUILD, HERE, run

PAGE = (HERE / "../../docs/leaks.md").read_text()
PATH = f"{BUILD}/bin:/usr/bin:/bin"
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(app C)
{recipe}
enable_testing()
add_executable(app app.c)
add_test(NAME clean COMMAND app)
add_test(NAME known COMMAND app known)
add_test(NAME leaky COMMAND app new leak)
"""
APP = """#include <stdlib.h>
static void known(void) { malloc(1); }
int main(int argc, char** argv) {
  if (argc == 2) known();
  if (argc == 3) malloc(2);
}
"""
SUITE = """
import subprocess, pytest

@pytest.mark.parametrize("scene", ["kept_list=3", "small", "free_twice"])
def test_scene(cling, scene):
    subprocess.run([*cling, {program!r}, scene], check=True)
"""


def recipe(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


def test_ctest(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(recipe=recipe("cmake")))
    (tmp_path / "app.c").write_text(APP)
    (tmp_path / "known.supp").write_text("leak:^known$\n")
    for tool, *arguments in re.findall(r"^    (cmake|ctest) (.*)", PAGE, re.MULTILINE):
        result = run(shutil.which(tool), *arguments[0].split(), path=PATH, cwd=tmp_path)
        assert (result.returncode == 0) == (tool == "cmake"), result.stdout + result.stderr
    assert re.findall(r"\d - (\w+) \(Failed\)", result.stdout) == ["leaky"]
    assert "app.c:5" in result.stdout


def test_pytest(scenes, tmp_path):
    (tmp_path / "conftest.py").write_text(recipe("python"))
    (tmp_path / "test_app.py").write_text(SUITE.format(program=str(scenes)))
    command = (sys.executable, "-m", "pytest", f"--basetemp={tmp_path}/temporary")
    result = run(*command, path=PATH, cwd=tmp_path)
    assert result.returncode == 1
    failed = re.findall(r"^ERROR \S+\[(\w+)\]", result.stdout, re.MULTILINE)
    assert failed == ["small", "free_twice"]
    assert "scenes.cpp:" in result.stdout
