"""Real programs run under `ulimit -v 262144`."""

import pytest

COMMANDS = {
    "python": ["python3", "-c", "print(len([str(i) for i in range(300000)]))"],
    "perl": ["perl", "-e", 'my %h = map { $_ => "v$_" } 1 .. 300000; print scalar keys %h'],
    "lua": ["lua5.4", "-e", "local t = {} for i = 1, 300000 do t[i] = {i} end print(#t)"],
    "sqlite": [
        "sqlite3",
        ":memory:",
        "CREATE TABLE t AS SELECT hex(value) FROM generate_series(1, 300000)",
        "SELECT count(*) FROM t",
    ],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_program_runs_in_256_mib_of_address_space(run, name):
    script = 'ulimit -v 262144 && PYTHONMALLOC=malloc exec "$@"'
    result = run("sh", "-c", script, "sh", *COMMANDS[name])
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, "300000", "")


@pytest.mark.parametrize("options", ["", "sites=none"])
def test_impossible_sizes_fail_at_a_busy_call(run, build, options):
    result = run(build("cc", "impossible_sizes.c"), options=options)
    assert (result.returncode, result.stdout) == (0, "3000\n"), result.stderr


def test_an_empty_object_leaves_no_slots_for_a_large_first_size(run, build):
    result = run(build("cc", "empty_beside_large.c"), options="sites=none")
    assert (result.returncode, result.stdout) == (0, "0\n"), result.stderr
