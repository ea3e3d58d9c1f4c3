"""Each case has services of its own, and a finding brings them along."""

import subprocess
from pathlib import Path

from hunt.helper import Bundle, hunt
from hunt.test_stopping import survivors
from support.build import SNAG
from support.waiting import wait_until


def cache(port, record):
    """A Redis with a stray process beside it. It writes down both their ids."""
    return (f"--service=cache=setsid sleep 999 & echo $! $$ >> {record}; "
            f'exec redis-server --port {port} --dir "$SNAG_CASE_DIR" --save ""')


def test_each_case_has_new_ones_and_a_replay_too(out, port, tmp_path):
    record = tmp_path / "pids"
    counts = (f"for try in 1 2 3; do visits=$(redis-cli -p {port} incr visits) && break; done; "
              'test "$visits" = 1')
    bundle = hunt(out, ["sh", "-c", counts], cache(port, record), "--ready",
                  f"cache=redis-cli -p {port} ping", "--faults", "reset", "--cases", 12)
    assert "INCR" in bundle.only["words"].upper()
    assert "--service" in bundle.text(bundle.only["file"])
    starts = len(record.read_text().splitlines())
    assert starts > bundle.summary["cases"] > 0
    assert "fails again" in bundle.replay().stderr
    assert len(record.read_text().splitlines()) > starts
    assert survivors(record) == []


def test_one_that_dies_in_a_case_is_a_finding(out, port, tmp_path):
    bundle = hunt(out, ["sh", "-c", f"redis-cli -p {port} get a || {{ kill -ABRT "
                        f"$(tail -1 {tmp_path}/pids | cut -d' ' -f2); sleep 0.3; }}"],
                  f"--service=cache=echo 0 $$ >> {tmp_path}/pids; exec redis-server --port {port} "
                  '--crash-log-enabled no --dir "$SNAG_CASE_DIR"', "--faults=reset", "--cases=2")
    assert bundle.only["expect"] == "server signal SIGABRT"


def test_one_that_never_listens_ends_the_hunt(out, tmp_path):
    result = hunt(out, ["true"], f"--service=mute=echo $$ > {tmp_path}/pids; exec sleep 999",
                  "--service-time=200ms").result
    assert "mute" in result.stderr and "200ms" in result.stderr
    assert survivors(tmp_path / "pids") == []


def test_none_is_left_after_a_hang_or_a_signal(start, out, port, tmp_path):
    record = tmp_path / "pids"
    process = start(SNAG, "hunt", "--out", out, cache(port, record), "--faults", "reset",
                    "--case-time", "1s", "--", "sh", "-c",
                    f"redis-cli -p {port} get a || {{ echo >> {tmp_path}/hangs; sleep 999; }}",
                    stderr=subprocess.DEVNULL)
    wait_until(lambda: Path(tmp_path, "hangs").exists()
               and len(Path(tmp_path, "hangs").read_text()) > 1, "a second hang")
    process.terminate()
    process.wait()
    assert Bundle(out).summary["cases"] >= 1
    assert survivors(record) == []
