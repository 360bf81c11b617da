"""Boots Debian 12 in an emulator, and applies the manual's recipes to its units."""

import re
import shutil

import pytest
import roots
from releases import GLIBC, build_app, install, recipe, release, run

pytestmark = [pytest.mark.slow, roots.needs_root]

MODES = ["pool", "hardened", "quarantine", "detect"]
APP_UNIT = """\
[Service]
Type=oneshot
ExecStart=/usr/bin/cling-run {arguments}
DynamicUser=yes
MemoryDenyWriteExecute=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
"""
DRIVER = """\
[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/bin/sh /steps
StandardOutput=file:/dev/ttyS1
"""


def steps():
    """Each has a name, a unit, a file of it with its text, and what to do once it has started."""
    drop_in = recipe("ini", "LD_PRELOAD")
    redis = "redis-server", "redis-server.service.d/cling.conf"
    use = "redis-cli set key value; redis-cli save; redis-cli --raw get key"
    for mode in MODES:
        yield f"redis {mode}", *redis, drop_in.replace("hardened", mode), use
        unit = APP_UNIT.format(arguments=f"--mode {mode} app")
        yield f"app {mode}", "app", "app.service", unit, ""
    yield "redis unprotected", *redis, drop_in.replace("libcling", "libclung"), ""
    for name, arguments in {
        "fault": "--mode hardened app fault",
        "profile": "--option profile=/run/app/%%p.json app\nRuntimeDirectory=app\n"
        "RuntimeDirectoryPreserve=yes",
    }.items():
        yield name, "app", "app.service", APP_UNIT.format(arguments=arguments), "ls /run/app/"


def script():
    yield "mkdir /etc/systemd/system/redis-server.service.d"
    for name, unit, file, text, use in steps():
        yield f"echo '== {name}'; cat >/etc/systemd/system/{file} <<'END'\n{text}END"
        yield "systemctl daemon-reload; systemctl reset-failed"
        yield f"systemctl restart {unit}; echo started=$?; {use or ':'}"
        yield f"systemctl stop {unit}; journalctl --sync"
        yield f"journalctl -o cat -u {unit} --cursor-file=/run/{unit}.cursor"
    yield "echo '== end'"


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each step printed."""
    install("e2fsprogs", "qemu-system-x86")
    folder = tmp_path_factory.mktemp("guest")
    root = roots.debian("bookworm", folder / "root", "systemd-sysv", "redis-server", "python3")
    build_app(GLIBC, root / "usr/bin/app")
    shutil.copy(release(GLIBC)[".deb"], root / "tmp")
    root.run("""
        dpkg --install /tmp/*.deb; cd /tmp; apt-get update
        apt-get download $(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {print $2}')
        dpkg-deb --fsys-tarfile linux-image*.deb | tar -xO --wildcards './boot/vmlinuz*' >/kernel
        systemctl disable redis-server""")
    (root / "steps").write_text("\n".join(script()) + "\n")
    (root / "etc/systemd/system/steps.service").write_text(DRIVER)
    run("mke2fs", "-q", "-t", "ext4", "-d", root.folder, folder / "disk", "1G")
    qemu = "qemu-system-x86_64 -cpu max -m 1G -display none -nodefaults -no-reboot"
    qemu += " -device nvme,drive=disk,serial=1"
    run(
        *qemu.split(),
        *("-drive", f"id=disk,if=none,format=raw,file={folder}/disk", "-kernel", root / "kernel"),
        *("-serial", f"file:{folder}/console", "-serial", f"file:{folder}/output"),
        *(
            "-append",
            "root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 systemd.unit=steps.service",
        ),
        timeout=900,
    )
    shutil.rmtree(root.folder)
    (folder / "disk").unlink()
    _, *parts = re.split(r"^== (.*)\n", (folder / "output").read_text(), flags=re.MULTILINE)
    assert "end" in parts, (folder / "console").read_text()[-5000:]
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("mode", MODES)
def test_drop_in_protects_debians_redis(outputs, mode):
    assert outputs[f"redis {mode}"].startswith("started=0\nOK\nOK\nvalue\n")
    assert f"malloc is Cling's, mode {mode}" in outputs[f"redis {mode}"]
    assert "Failed" not in outputs[f"redis {mode}"]


def test_drop_in_fails_a_unit_that_is_unprotected(outputs):
    assert "started=1" in outputs["redis unprotected"]
    assert "malloc is not Cling's" in outputs["redis unprotected"]


@pytest.mark.parametrize("mode", MODES)
def test_mode_works_under_the_filter_for_services(outputs, mode):
    assert "started=0" in outputs[f"app {mode}"]
    reclaimed = " reclaimed=1" if mode == "quarantine" else ""
    assert f"mode={mode} apart=1{reclaimed}" in outputs[f"app {mode}"]


def test_report_goes_to_the_journal(outputs):
    assert "cling: double-free" in outputs["fault"]


def test_profile_is_named_for_the_process(outputs):
    assert re.search(r"^\d+\.json$", outputs["profile"], re.MULTILINE)
