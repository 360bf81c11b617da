import random
import re
import signal
from pathlib import Path

from host import PATIENCE, free_port


def test_redis_saves_a_snapshot_in_a_fork_while_it_is_written_to(host):
    address = str(host.folder / "redis.sock")
    command = ["redis-server", "--port", 0, "--unixsocket", address, "--save", ""]
    command += ["--enable-debug-command", "yes"]

    def redis(*words, input=""):
        return host.run("redis-cli", "-s", address, *words, input=input).strip()

    def fill(seed):
        generator = random.Random(seed)
        return "".join(
            f"SET text:{i} {'x' * generator.randrange(1, 700)}\r\n"
            f"HSET hash:{i % 40} {i} {seed}\r\nZADD ranks {generator.random()} {i}\r\n"
            for i in range(5000)
        )

    server = host.serve(address, *command)
    assert "errors: 0" in redis("--pipe", input=fill(1))
    digest = redis("DEBUG", "DIGEST")
    # Slows the child down, so that the parent frees and reuses memory during the save.
    redis("CONFIG", "SET", "rdb-key-save-delay", 20)
    assert "started" in redis("BGSAVE")
    assert "errors: 0" in redis("--pipe", input=fill(2))
    assert redis("DEBUG", "DIGEST") != digest
    assert redis("FLUSHDB", "ASYNC") == "OK"
    host.wait_until(lambda: "rdb_bgsave_in_progress:0" in redis("INFO", "persistence"), server)
    assert "rdb_last_bgsave_status:ok" in redis("INFO", "persistence")
    redis("SHUTDOWN", "NOSAVE")
    assert server.wait(PATIENCE) == 0

    server = host.serve(address, *command)
    host.wait_until(lambda: redis("PING") == "PONG", server)
    assert redis("DEBUG", "DIGEST") == digest


def test_redis_reads_figures_and_purges_through_jemallocs_interface(host):
    address = str(host.folder / "redis.sock")
    command = ["redis-server", "--port", 0, "--unixsocket", address, "--save", ""]
    server = host.serve(address, *command, "--enable-debug-command", "yes")

    def redis(*words):
        return host.run("redis-cli", "-s", address, *words).strip()

    def allocated():
        return int(re.search(r"allocator_allocated:(\d+)", redis("INFO", "memory"))[1])

    assert redis("DEBUG", "POPULATE", 10_000, "key", 2000) == "OK"
    host.wait_until(lambda: allocated() > 20e6, server)
    assert (redis("FLUSHALL"), redis("MEMORY", "PURGE")) == ("OK", "OK")
    host.wait_until(lambda: allocated() < 10e6, server)


def test_postgresql_runs_concurrent_transactions_and_a_parallel_query(host):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    host.run(programs / "initdb", "--no-sync", "--auth=trust", "--username=test", "data")
    host.environment.update(PGHOST=str(host.folder), PGUSER="test", PGDATABASE="postgres")
    command = [programs / "postgres", "-D", "data", "-k", host.folder, "-h", "", "-F"]
    server = host.serve(str(host.folder / ".s.PGSQL.5432"), *command)
    host.wait_until(lambda: "ready to accept connections" in host.read_log(), server)

    def query(sql):
        return host.run(programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", input=sql).split()

    host.run(programs / "pgbench", "--initialize", "--quiet")
    host.run(programs / "pgbench", "--client=4", "--jobs=2", "--transactions=50")
    count, accounts, history = query("""
        set parallel_setup_cost = 0; set parallel_tuple_cost = 0;
        select count(distinct md5(aid::text)) from pgbench_accounts;
        select sum(abalance) from pgbench_accounts;
        select sum(delta) from pgbench_history;""")
    assert (count, accounts) == ("100000", history)
    assert query("select count(*) from pgbench_history") == ["200"]
    server.send_signal(signal.SIGINT)
    assert server.wait(PATIENCE) == 0
    assert "terminated by signal" not in host.read_log()


def test_git_packs_serves_and_clones_a_history(host):
    host.environment["GIT_CONFIG_NOSYSTEM"] = "1"
    generator = random.Random(1)
    lines = [f"line {number}\n" for number in range(300)]
    history = ""
    for number in range(200):
        lines[generator.randrange(len(lines))] = f"change {number}\n"
        text = "".join(lines)
        history += f"commit refs/heads/main\ncommitter <> {number} +0000\ndata 0\n"
        history += f"M 644 inline file{number % 5}\ndata {len(text)}\n{text}\n"
    host.run("git", "init", "--bare", "--initial-branch=main", "origin")
    host.run("git", "-C", "origin", "fast-import", input=history)
    host.run("git", "-C", "origin", "-c", "pack.threads=2", "gc", "--aggressive")

    port = free_port()
    command = ["git", "daemon", "--listen=127.0.0.1", f"--port={port}", "--export-all"]
    host.serve(("127.0.0.1", port), *command, f"--base-path={host.folder}")
    host.run("git", "clone", f"git://127.0.0.1:{port}/origin", "clone")
    host.run("git", "-C", "clone", "fsck", "--full")
    assert host.run("git", "-C", "clone", "rev-list", "--count", "HEAD") == "200\n"
    assert (host.folder / "clone/file4").read_text() == text


def test_openssh_logs_in_through_its_seccomp_sandbox(host):
    for key in ("host_key", "user_key"):
        host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    port = free_port()
    # The server sees a user database of its own, so the machine's accounts play no part.
    ids = f"{host.account.pw_uid}:{host.account.pw_gid}"
    host.environment.update(
        LD_PRELOAD="libnss_wrapper.so",
        NSS_WRAPPER_PASSWD=str(host.write("passwd", f"test:*:{ids}::{host.folder}:/bin/sh\n")),
        NSS_WRAPPER_GROUP=str(host.write("group", f"test:*:{host.account.pw_gid}:\n")),
    )
    config = host.write(
        "sshd_config",
        f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {host.folder}/host_key
        AuthorizedKeysFile {host.folder}/user_key.pub
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        PermitUserRC no
        LogLevel DEBUG3
        """,
    )
    host.serve(("127.0.0.1", port), "/usr/sbin/sshd", "-D", "-e", "-f", config)
    host.write("known_hosts", f"[127.0.0.1]:{port} {(host.folder / 'host_key.pub').read_text()}")
    payload = random.Random(1).randbytes(1 << 20).hex()
    client = ["ssh", "-F", "none", "-C", "-p", port, "-i", "user_key", "-o", "BatchMode=yes"]
    client += ["-o", "UserKnownHostsFile=known_hosts", "test@127.0.0.1"]
    assert host.run(*client, "cat", input=payload) == payload
    assert "attaching seccomp filter" in host.read_log()
    assert "Accepted publickey" in host.read_log()
