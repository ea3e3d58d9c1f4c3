"""Starting programs, and making sure that they end."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.build import SNAG

# In place of the variables that preload a program, this one has it started under the relay.
RELAYED = "SNAG_TEST_RELAYED"


def _prepare(command, env):
    """The words and the whole environment to start a command with."""
    env = {**os.environ, **(env or {})}
    prefix = [SNAG, "run", "--attach", "--relay", "--"] if env.pop(RELAYED, None) else []
    return [str(word) for word in (*prefix, *command)], env


def run(*command, env=None, timeout=60, **options):
    """Runs a command to its end, capturing its output as text. `env` adds to the environment."""
    options = {"capture_output": True, "text": True, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words, env = _prepare(command, env)
    return subprocess.run(words, env=env, timeout=timeout, **options)


def run_snag(*arguments, status=0, **options):
    """Runs the CLI, and checks its exit status unless `status` is None."""
    result = run(SNAG, *arguments, **options)
    assert status in (None, result.returncode), (
        f"{result.args} exited {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def start(*command, env=None, **options):
    """Starts a command in a process group of its own, for `stop`. Output goes to pytest's."""
    options.setdefault("stdin", subprocess.DEVNULL)
    words, env = _prepare(command, env)
    return subprocess.Popen(words, env=env, start_new_session=True, **options)


def stop(process, first_signal=signal.SIGKILL):
    """Ends a process from `start`, with the rest of its group."""
    process.send_signal(first_signal)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(10)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


def family(pid):
    """A process and its descendants."""
    children = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
            children += map(int, (task / "children").read_text().split())
    return [pid] + [member for child in children for member in family(child)]


def memory_bytes(pid, field="VmHWM"):
    """By default the most that it has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def cpu_seconds(pid):
    """The processor time used so far by a process and its live descendants."""
    ticks = 0
    for member in family(pid):
        fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")
