"""The ways to fail, `--server`, and `--baseline`."""

import socket

import pytest

from hunt.helper import hunt, sample, script, shell, words
from support.ports import free_port

ONE_RESET = ("--faults", "reset", "--cases", 1)
CHARGED_ONCE = 'test "$(cat "$SNAG_CASE_DIR/ledger" | wc -l)" -le 1'
RETRIES = script("fails('/charge', 'POST') and fails('/charge', 'POST')")


def test_a_crash(out):
    bundle = hunt(out, script("if fails('/a'): os.kill(os.getpid(), 9)"), *ONE_RESET)
    assert bundle.only["expect"] == "signal SIGKILL"
    bundle.replay()


def test_each_oracle_is_asked_after_each_case(out):
    bundle = hunt(out, RETRIES, *ONE_RESET, "--oracle", 'test "$SNAG_EXIT_STATUS" = 0',
                  "--oracle", CHARGED_ONCE)
    assert bundle.only["expect"] == "oracle 2"
    bundle.replay()


def test_the_server_is_preloaded_and_the_workload_is_not(out):
    workload = script("assert 'libsnag' not in os.environ.get('LD_PRELOAD', '')\n"
                      "sys.exit(5 * fails('/a'))")
    bundle = hunt(out, workload, *ONE_RESET, "--server", "sleep 0.1; " + shell(sample("shop")))
    assert bundle.only["expect"] == "exit 5"
    assert words(bundle.only) == [{"side=server", "method=GET", "path=/a", "times=1", "cut=reset"}]
    bundle.replay()


def test_the_death_of_the_server(out):
    workload = script("import time; fails('/a') and time.sleep(99)")
    bundle = hunt(out, workload, *ONE_RESET, "--server",
                  "ulimit -c 0; exec " + shell(sample("shop", "fragile")))
    assert bundle.only["expect"] == "server signal SIGABRT"
    bundle.replay()


def test_a_server_that_daemonizes_is_not_dead(out):
    bundle = hunt(out, RETRIES, *ONE_RESET, "--server", f"setsid {shell(sample('shop'))} &",
                  "--oracle", CHARGED_ONCE)
    assert bundle.only["expect"] == "oracle 1"


def test_an_oracle_reaches_the_server_without_faults(out):
    oracle = shell(script("sys.exit(fails('/a'))"))
    bundle = hunt(out, script("fails('/a')"), "--faults", "status", "--cases", 8, "--server",
                  shell(sample("shop")), "--oracle", oracle, status=0)
    assert bundle.summary["cases"] == 8


def test_a_port_from_the_worker_number_stays_out_of_findings(out, port):
    ports = [port, free_port(), free_port()]
    command = script(f"port = shop.Shop({ports}[int(os.environ['SNAG_WORKER'])]).start().port\n"
                     "sys.exit(fails('/a'))")
    bundle = hunt(out, command, "--faults", "status", "--cases", 6, "--workers", 3)
    assert "port" not in bundle.only["rules"][0]
    assert bundle.summary["flaky"] == 0


def test_a_port_that_the_kernel_picks_twice_stays_out_of_findings(out):
    with socket.socket() as claim:  # bound but not listening, so that a case can listen there
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        claim.bind(("127.0.0.1", 0))
        command = script(f"port = shop.Shop({claim.getsockname()[1]}).start().port\n"
                         "sys.exit(fails('/a'))")
        bundle = hunt(out, command, "--faults", "reset", "--cases", 1, "--workers", 1)
    assert "port" not in bundle.only["rules"][0]


def fails_on_runs(counter, runs):
    """Under a fault, fails only the given times, counted from 0."""
    return script("if fails('/a'):\n"
                  "    with open(sys.argv[1], 'a') as file: run = file.tell(); file.write('.')\n"
                  f"    sys.exit(run in {runs})", counter)


@pytest.mark.parametrize("expected, baseline", [
    ("candidate-regression", "fails('/a')"),
    ("pre-existing", "sys.exit(fails('/a'))"),
    ("platform-difference", "sys.exit(9 * fails('/a'))"),
])
def test_baseline_classes(out, expected, baseline):
    bundle = hunt(out, script("sys.exit(fails('/a'))"), *ONE_RESET, "--baseline",
                  shell(script(baseline)))
    assert bundle.only["class"] == expected
    assert expected in bundle.result.stderr


def test_a_baseline_that_varies_is_nondeterminism(out, tmp_path):
    bundle = hunt(out, script("sys.exit(fails('/a'))"), *ONE_RESET, "--baseline",
                  shell(fails_on_runs(tmp_path / "runs", [0])))
    assert bundle.only["class"] == "nondeterminism"


def test_a_flaky_finding_that_both_pass_is_equivalent(out, tmp_path):
    bundle = hunt(out, fails_on_runs(tmp_path / "runs", [0]), *ONE_RESET, "--baseline",
                  shell(script("fails('/a')")), status=0)
    assert (bundle.only["status"], bundle.only["class"]) == ("flaky", "equivalent")


@pytest.mark.parametrize("line", ["{}", "exec {}", "cd / && A=1 {}; exit"])
def test_a_crash_in_both_is_pre_existing(out, line):
    command = script("if fails('/a'): os.kill(os.getpid(), 9)")
    bundle = hunt(out, command, *ONE_RESET, "--baseline", line.format(shell(command)))
    assert bundle.only["class"] == "pre-existing"


def test_the_baseline_of_a_server_is_a_server(out):
    workload = script("import time; fails('/a') and time.sleep(0.5)")
    bundle = hunt(out, workload, *ONE_RESET, "--server",
                  "ulimit -c 0; exec " + shell(sample("shop", "fragile")),
                  "--baseline", shell(sample("shop")))
    assert bundle.only["class"] == "candidate-regression"


def test_a_baseline_must_pass_without_faults(out):
    bundle = hunt(out, script("fails('/a')"), "--baseline", "false")
    assert "--baseline has no faults and must pass" in bundle.result.stderr
