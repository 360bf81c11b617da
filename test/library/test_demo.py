"""The program that tools/quickstart shows."""

from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "tools/demo/use_after_free.c"


def test_message_takes_over_the_session_only_under_glibc(run, build):
    demo = build("cc", DEMO, "-O0")
    assert "the guest is now an administrator" in run(demo, preload=False).stdout
    assert "the guest is still a guest" in run(demo).stdout
