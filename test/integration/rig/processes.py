"""Starting processes that cannot outlive the test run, and finding them ports."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rig.waiting import wait_for

Command = Sequence[str | Path]

LOOPBACK = "127.0.0.1"

# The kernel sends the parent-death signal when the *thread* that forked ends, so one thread that
# lasts as long as we do starts every server.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")

_ports_given_out: set[int] = set()


def as_server_user(command: Command) -> Command:
    """PostgreSQL refuses to run as root, so root runs it as nobody."""
    if os.geteuid() != 0:
        return command
    user = pwd.getpwnam("nobody")
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return ["setpriv", *ids, "--pdeathsig=keep", *command]


def in_pid_namespace(command: Command) -> Command:
    """The command runs as PID 1, and as the only child of the process that is started."""
    user = [] if os.geteuid() == 0 else ["--map-current-user"]
    return ["unshare", *user, "--pid", "--fork", "--kill-child=QUIT", *command]


def give_to_server_user(path: Path) -> None:
    if os.geteuid() == 0:
        shutil.chown(path, "nobody")


def run(command: Command, *, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run a command to its end and return its output. A failure raises with all that it printed."""
    done = subprocess.run(
        command, input=stdin, env=env, cwd="/", capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def spawn(
    command: Command,
    log: Path,
    *,
    on_our_death: signal.Signals,
    env: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a server that appends its output to `log`."""

    def start() -> subprocess.Popen[bytes]:
        with log.open("ab") as output:
            return subprocess.Popen(
                ["setpriv", f"--pdeathsig={on_our_death.name}", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=log.parent,
                start_new_session=True,
            )

    return _spawner.submit(start).result()


def children(pid: int) -> list[int]:
    """Zombies included."""

    def parent(stat: Path) -> int | None:
        try:
            return int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    return [int(s.parent.name) for s in Path("/proc").glob("[0-9]*/stat") if parent(s) == pid]


def descends_from(pid: int, ancestor: int) -> bool:
    while pid > 1 and pid != ancestor:
        after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2]
        pid = int(after_name.split()[1])
    return pid == ancestor


def _state(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def freeze(pid: int) -> bool:
    """Stop a process, and wait until it has stopped. False if it has exited instead."""
    try:
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: _state(pid) in "TZX", f"process {pid} to stop")
        return _state(pid) == "T"
    except (FileNotFoundError, ProcessLookupError):
        return False


def kill_server(postmaster: int) -> None:
    """End a PostgreSQL server as the loss of its machine would: no process gets a last word.

    Only the postmaster exits by itself, to free the shared memory. This waits until it has.
    """

    def descendants(pid: int) -> list[int]:
        return [each for child in children(pid) for each in [child, *descendants(child)]]

    def has_exited() -> bool:
        try:
            return _state(postmaster) in "ZX"
        except (FileNotFoundError, ProcessLookupError):
            return True

    # A frozen postmaster starts and reaps no child.
    if not freeze(postmaster):
        return
    frozen = [pid for pid in descendants(postmaster) if freeze(pid)]

    # Once it is stopping, it does not take their deaths for a crash.
    pid_file = Path(f"/proc/{postmaster}/cwd").readlink() / "postmaster.pid"
    os.kill(postmaster, signal.SIGQUIT)
    os.kill(postmaster, signal.SIGCONT)
    with suppress(FileNotFoundError):
        wait_for(lambda: "stopping" in pid_file.read_text(), "the postmaster to begin to stop")
    for pid in frozen:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(has_exited, "the postmaster to exit")


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        if port in _ports_given_out:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _ports_given_out.add(port)
        return port
