"""headroom.proc: the kernel refuses a thread or a descriptor exactly where relight said."""

import os
import shutil
import socket
from contextlib import closing
from pathlib import Path

import pytest

from harness.limited import Cgroup, Limited, spare_user
from harness.looking import looking_plan, page, rows
from harness.ports import free_port
from harness.programs import require_program, unavailable
from harness.waiting import wait_until

HOST = [{"name": "fe1", "address": "127.0.0.1"}]


@pytest.fixture
def limited(processes, cleanup):
    return lambda *wrappers: cleanup.enter_context(closing(Limited(processes, *wrappers)))


@pytest.fixture
def read(relight, write_plan):
    def run(env=None, **proc):
        plan = looking_plan(HOST, headroom={"proc": {"local": True, **proc}})
        return rows(relight("headroom", write_plan(plan), "--json", env=env))

    return run


@pytest.mark.usefixtures("whole_machine")
def test_rlimit_nproc_counts_every_process_of_the_user(limited, read):
    user = spare_user()
    neighbour = limited(*user)
    neighbour.take("threads", 6)
    target = limited(*user, "prlimit", "--nproc=40")
    target.take("threads", 4)
    row = read(pid=target.pid)["threads"]
    assert (row["used"], row["limit"], row["free"]) == (5, 40, 28)
    assert row["limit_name"].startswith("RLIMIT_NPROC")
    assert target.take("threads") == (28, "EAGAIN")
    assert read(pid=target.pid)["threads"]["state"] == "low"


@pytest.mark.usefixtures("whole_machine")
def test_rlimit_nproc_is_private_to_a_user_namespace(limited, read, processes):
    user = spare_user() if os.geteuid() == 0 else []
    if processes.run([*user, "unshare", "-U", "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    limited(*user).take("threads", 30)
    target = limited(*user, "unshare", "-U", "prlimit", "--nproc=20")
    assert read(pid=target.pid)["threads"]["free"] == 19
    assert target.take("threads") == (19, "EAGAIN")


def test_root_is_exempt_from_rlimit_nproc(limited, read):
    if os.geteuid() != 0:
        unavailable("this needs root")
    target = limited("prlimit", "--nproc=5")
    assert read(pid=target.pid)["threads"]["free"] > 20
    assert target.take("threads", 20) == (20, "none")


def test_a_parent_cgroup_binds_and_is_named(limited, read, cleanup):
    parent = cleanup.enter_context(closing(Cgroup("pids")))
    leaf, sibling = (cleanup.enter_context(closing(Cgroup("pids", parent))) for _ in range(2))
    parent.write("pids.max", 30)
    target, neighbour = limited(), limited()
    leaf.write("cgroup.procs", target.pid)
    sibling.write("cgroup.procs", neighbour.pid)
    neighbour.take("threads", 16)
    row = read(pid=target.pid)["threads"]
    assert (row["free"], row["limit_name"]) == (12, f"pids.max of /{parent.folder.name}")
    assert target.take("threads") == (12, "EAGAIN")


def test_address_space_binds_through_the_stacks(limited, read):
    target = limited("prlimit", f"--as={300 << 20}", f"--stack={8 << 20}")
    row = read(pid=target.pid)["threads"]
    assert row["limit_name"] == "RLIMIT_AS"
    assert target.take("threads") == (row["free"], "EAGAIN")


def test_the_soft_descriptor_limit_binds_and_an_odd_name_does_no_harm(limited, read):
    target = limited("prlimit", "--nofile=1024:2048")
    target.take("name", b"a) S (b\n) 9 9 9".hex())
    target.take("threads", 3)
    target.take("fds", 997)
    found = read(pid=target.pid)
    assert (found["fds"]["used"], found["fds"]["free"], found["threads"]["used"]) == (1000, 24, 4)
    assert target.take("fds") == (24, "EMFILE")


def test_an_nginx_worker_that_is_out_of_descriptors_shows(read, processes, cleanup, tmp_path):
    port, log = free_port(), tmp_path / "error.log"
    folders = "".join(
        f"{kind}_temp_path t;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "n.conf").write_text(
        "daemon off; pid n.pid; worker_rlimit_nofile 30; events {}"
        f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; }} }}"
    )
    nginx = processes.start([require_program("nginx"), "-p", tmp_path, "-e", log, "-c", "n.conf"])
    cleanup.callback(nginx.stop)
    for _ in range(40):
        cleanup.enter_context(wait_until(lambda: socket.create_connection(("127.0.0.1", port))))
    wait_until(lambda: "Too many open files" in log.read_text())

    row = read(pidfile=tmp_path / "n.pid")["fds"]

    assert (row["state"], row["free"], row["limit"]) == ("low", 0, 30)
    assert row["limit_name"].startswith("RLIMIT_NOFILE of nginx[")


WRAPPER = ["sh", "-c", '"$@"; exit', "wrapper"]


@pytest.mark.usefixtures("whole_machine")
def test_the_service_is_found_behind_wrappers_that_run_as_root(limited, read):
    target = limited(*WRAPPER, *WRAPPER, *spare_user(), "prlimit", "--nproc=40", "--nofile=50")
    target.take("threads", 4)
    found = read(pid=target.pid)
    assert found["threads"]["used"] == 7
    assert target.take("threads") == (found["threads"]["free"], "EAGAIN")
    assert target.take("fds") == (found["fds"]["free"], "EMFILE")


def test_a_busy_worker_outweighs_a_master_with_a_lower_limit(limited, read):
    target = limited("prlimit", "--nofile=40:2000", *WRAPPER, "prlimit", "--nofile=2000")
    target.take("fds", 1900)
    row = read(pid=target.pid)["fds"]
    assert (row["state"], row["limit"]) == ("low", 2000)


def test_a_container_client_is_not_taken_for_its_container(limited, read):
    target = limited(*WRAPPER)
    target.take("name", b"docker".hex())
    assert all("it only runs docker" in row["reason"] for row in read(pid=target.pid).values())


@pytest.fixture
def read_inside(relight, write_plan, tmp_path):
    """Reads the first process of a container, as a login there would."""

    def run(outer, *how):
        inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        (tmp_path / "bin").mkdir(exist_ok=True)
        enter = [require_program("nsenter"), "-t", inner, "-m", "-p", *how, "/bin/sh"]
        (tmp_path / "bin/sh").write_text(f'#!/bin/sh\nexec {" ".join(enter)} "$@"\n')
        (tmp_path / "bin/sh").chmod(0o755)
        plan = write_plan(looking_plan(HOST, headroom={"proc": {"local": True, "pid": 1}}))
        env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        return rows(relight("headroom", plan, "--json", env=env))["threads"]

    return run


CONTAINER = ["unshare", "--pid", "--mount-proc", "--kill-child"]


def test_rlimit_nproc_is_not_guessed_inside_a_container(limited, read_inside):
    user = spare_user()
    target = limited(*CONTAINER, *user, "prlimit", "--nproc=30")
    limited(*user).take("threads", 30)
    assert target.take("threads") == (0, "EAGAIN")
    row = read_inside(target)
    assert row["state"] == "unknown" and "inside a container" in row["reason"]
    assert read_inside(limited(*CONTAINER, *user, "prlimit", "--nproc=20000"))["state"] == "ok"


def test_the_root_of_a_user_namespace_is_not_exempt(limited, read_inside, processes):
    rootless = [*spare_user(), *CONTAINER, "--map-root-user"]
    if processes.run([*rootless, "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    target = limited(*rootless, "prlimit", "--nproc=20")
    assert target.take("threads")[1] == "EAGAIN"
    row = read_inside(target, "-U")
    assert (row["state"], row["limit"], row["limit_name"]) == ("low", 20, "RLIMIT_NPROC of uid 0")


def test_over_ssh_it_is_one_command(limited, relight, write_plan, sshd, tmp_path):
    server = sshd("LogLevel VERBOSE")
    target = limited("prlimit", "--nofile=50")
    pidfile = tmp_path / "it's $(here) {x}.pid"
    pidfile.write_bytes(f"\ufeff{target.pid} \r\n".encode("utf-16-le"))
    plan = looking_plan(HOST, ssh=server.plan, headroom={"proc": {"pidfile": pidfile}})
    found = rows(relight("headroom", write_plan(plan), "--json").expect(0))
    assert target.take("fds") == (found["fds"]["free"], "EMFILE")
    assert server.process.stderr.count("Starting session") == 1


@pytest.mark.usefixtures("whole_machine")
def test_it_needs_only_sh_and_coreutils(limited, read, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("sh", "cat", "head", "wc", "stat", "readlink", "tr"):
        (tools / name).symlink_to(require_program(name))
    target = limited(*spare_user(), "prlimit", "--nproc=25")
    assert read(pid=target.pid, env={"PATH": tools})["threads"]["free"] == 24


def test_a_unit_names_its_main_process(limited, read, tmp_path):
    target = limited("prlimit", "--nofile=66")
    systemctl = tmp_path / "systemctl"
    systemctl.write_text(
        '#!/bin/sh\ncase $* in "--user show -p MainPID,ControlGroup -- web@fe1")\n'
        f"echo MainPID={target.pid};; *) echo MainPID=0;; esac\n"
    )
    systemctl.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert read(env, unit="web@{{name}}", user=True)["fds"]["limit"] == 66
    assert "names no running process" in read(env, unit="stopped")["fds"]["reason"]


def test_the_pid_may_be_a_reading(limited, relight, write_plan, stand_in):
    target = limited("prlimit", "--nofile=77")
    proc = {"local": True, "pid": page("/status", json="/pid")}
    plan = looking_plan(
        {"fe1": stand_in({"/status": {"pid": target.pid}})}, headroom={"proc": proc}
    )
    assert rows(relight("headroom", write_plan(plan), "--json"))["fds"]["limit"] == 77


def test_a_zombie_and_a_process_that_is_gone_are_unknown(limited, read):
    target = limited()
    target.process.send_signal(9)
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert all("zombie" in row["reason"] for row in read(pid=target.pid).values())
    target.close()
    assert all("not running" in row["reason"] for row in read(pid=target.pid).values())


@pytest.fixture
def tree(tmp_path):
    """tree(changes) writes a root in which process 7 has 100 threads, and returns it."""
    limits = "Max stack size 8388608 unlimited\nMax processes 60000 60000\n"
    files = {
        "proc/7/stat": "7 (web) S " + "0 " * 16 + "100 0 0\n",
        "proc/7/status": "Name:\tweb\nUid:\t33\t33\t33\t33\nVmSize:\t900 kB\nThreads:\t100\n",
        "proc/7/limits": limits + "Max open files 1024 65536\nMax address space unlimited\n",
        "proc/7/maps": "map\n" * 300,
        "proc/7/cgroup": "0::/web.slice/web.service\n",
        "proc/7/fd/0": "",
        "proc/loadavg": "0.1 0.1 0.1 2/600 9\n",
        "proc/sys/kernel/threads-max": "190000\n",
        "proc/sys/kernel/pid_max": "4194304\n",
        "proc/sys/vm/max_map_count": "1000000\n",
        "proc/sys/fs/file-nr": "900\t0\t9223372036854775807\n",
        "sys/fs/cgroup/web.slice/web.service/pids.max": "max\n",
        "sys/fs/cgroup/web.slice/web.service/pids.current": "100\n",
    }

    def write(changes):
        for name, text in {**files, **changes}.items():
            if text is not None:
                (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / "root" / name).write_text(text)
        return tmp_path / "root"

    return write


SLICE = "sys/fs/cgroup/web.slice"
HYBRID = {
    "proc/7/cgroup": "3:pids:/a b\n0::/elsewhere\n",
    "sys/fs/cgroup/pids/a b/pids.max": "130\n",
    "sys/fs/cgroup/pids/a b/pids.current": "100\n",
}


@pytest.mark.parametrize(
    "changes, resource, free, name",
    [
        ({}, "threads", 59900, "RLIMIT_NPROC of uid 33"),
        (
            {f"{SLICE}/pids.max": "512\n", f"{SLICE}/pids.current": "500\n"},
            "threads",
            12,
            "pids.max of /web.slice",
        ),
        (HYBRID, "threads", 30, "pids.max of /a b"),
        ({"proc/sys/kernel/threads-max": "650\n"}, "threads", 50, "kernel.threads-max"),
        ({"proc/sys/kernel/pid_max": "640\n"}, "threads", 40, "kernel.pid_max"),
        ({"proc/sys/vm/max_map_count": "321\n"}, "threads", 10, "vm.max_map_count"),
        ({"proc/sys/fs/file-nr": "900 0 905\n"}, "fds", 5, "fs.file-max"),
    ],
)
def test_the_tightest_limit_is_found(read, tree, changes, resource, free, name):
    row = read(pid=7, root=tree(changes))[resource]
    assert (row["free"], row["limit_name"]) == (free, name)


@pytest.mark.parametrize(
    "changes, resource, reason",
    [
        ({"proc/7/fd/0": None}, "fds", "fd folder"),
        ({"proc/7/limits": ""}, "fds", "limits"),
        ({"proc/sys/kernel/pid_max": None}, "threads", "pid_max"),
        ({f"{SLICE}/pids.max": "512\n"}, "threads", "pids.max of /web.slice"),
        ({"proc/7/cgroup": "0::/unseen\n"}, "threads", "pids.max of /unseen"),
    ],
)
def test_what_cannot_be_read_is_unknown(read, tree, changes, resource, reason):
    row = read(pid=7, root=tree(changes))[resource]
    assert row["state"] == "unknown" and reason in row["reason"]


def test_captured_limits_are_read(read, tree, samples):
    root = tree({})
    for name in ("limits", "status"):
        shutil.copy(samples / "proc" / "26231" / name, root / "proc" / "7")
    (root / "proc/7/limits").write_text(
        (root / "proc/7/limits").read_text().replace("8589934592", "unlimited")
    )
    found = read(pid=7, root=root)
    assert (found["fds"]["limit"], found["threads"]["limit"]) == (2048, 62898)
