"""--clock: what programs see, and how they wait."""

import datetime
import json
import subprocess
import time
from pathlib import Path

import pytest
from snag import ApiError, Daemon, SnagWarning

from cli.conftest import go_server  # noqa: F401
from support.build import LIBSNAG, NODE, PYTHON, program
from support.engines import engine  # noqa: F401
from support.postgres import PROGRAMS, UNPRIVILEGED, unprivileged_folder
from support.processes import run, run_snag
from support.waiting import assert_took, wait_for_listener, wait_until
from systems.helper import PUPPET, Puppet, copy_programs, service

NEW_YEAR = "2031-01-01T00:00:00Z"
NEW_YEAR_S = 1924992000
WAYS = 11
TIMERS = {"timerfd", "timer"}
only_once = pytest.mark.shim_only("it is the same under both")

JAVA = """
public class Now {
    public static void main(String[] words) throws Exception {
        while (System.in.read() > 0) {
            Thread.sleep(1);
            java.util.concurrent.locks.LockSupport.parkUntil(System.currentTimeMillis() + 20);
            System.out.println(System.currentTimeMillis() / 1000 + " " +
                               java.time.Instant.now().getEpochSecond());
        }
    }
}
"""
# Each prints the time in its own ways, for every line of input.
READERS = {
    "python": [PYTHON, "-uc", "import ctypes, datetime, sys, time\nfor _ in sys.stdin: print("
               "int(time.time()), int(datetime.datetime.now().timestamp()), "
               "ctypes.CDLL(None).time(0), int(time.clock_gettime(5)))"],
    "node": [NODE, "-e", "process.stdin.on('data', () => setTimeout(() => "
             "console.log(Math.floor(Date.now() / 1000)), 5))"],
    "php": ["env", "TZ=UTC", "php", "-r",
            "while (fgets(STDIN)) echo time(), ' ', (int) microtime(true), ' ', "
            "(new DateTime())->getTimestamp(), ' ', jdtounix(unixtojd()) + time() % 86400, "
            "PHP_EOL;"],  # unixtojd is in an extension, which is loaded with RTLD_DEEPBIND
    "java": ["java", "-Xshare:auto", "-XX:TieredStopAtLevel=1", "Now.java"],
}


@pytest.fixture
def snag():
    with Daemon("--clock") as daemon:
        yield daemon


def offset_s(puppet):
    """Its clock, less ours, as the two bounds between which that lies."""
    before = time.time()
    seen = puppet("time.time")
    return seen - time.time(), seen - before


def assert_offset(puppet, expected_s):
    low_s, high_s = offset_s(puppet)
    assert low_s - 1e-5 <= expected_s <= high_s + 1e-5


@only_once
@pytest.mark.parametrize("language, relay", [*((name, False) for name in READERS), ("php", True)])
def test_a_running_program_follows(snag, language, relay, tmp_path):
    (tmp_path / "Now.java").write_text(JAVA)
    process = snag.popen(READERS[language], relay=relay, cwd=tmp_path, **Puppet.PIPES)

    def times():
        print(file=process.stdin, flush=True)
        return set(map(int, process.stdout.readline().split()))

    assert all(abs(seen - time.time()) < 60 for seen in times())
    snag.clock.freeze()
    snag.clock.set(NEW_YEAR)
    assert times() == {NEW_YEAR_S}
    snag.clock.advance(datetime.timedelta(days=400))
    assert times() == {NEW_YEAR_S + 400 * 86400}


def test_each_action(snag, puppet, cli):
    a = puppet("a")
    steady_s = a("time.monotonic")
    cli("clock", "advance", "1h")
    cli("clock", "advance", "30m")
    assert_offset(a, 5400)
    cli("clock", "skew", "-5m")
    assert_offset(a, -300)
    cli("clock", "freeze")
    frozen_s = a("time.time")
    a("time.sleep", 0.1)
    assert a("time.time") == frozen_s
    cli("clock", "set", "2031-01-01 05:30:00.25+05:30")
    assert a("time.time_ns") == NEW_YEAR_S * 10**9 + 250_000_000
    [shown] = json.loads(cli("clock", "--json").stdout)["clocks"]
    assert (shown["time"], shown["frozen"]) == ("2031-01-01T00:00:00.250000Z", True)
    resumed = time.time()
    cli("clock", "resume")
    a("time.sleep", 0.15)
    assert 0.1 <= a("time.time") - NEW_YEAR_S - 0.25 <= time.time() - resumed
    cli("clock", "reset")
    assert_offset(a, 0)
    assert steady_s < a("time.monotonic") <= time.monotonic()


def test_each_node_can_have_its_own(snag, puppet, cli):
    with pytest.warns(SnagWarning, match="no node has that name yet"):
        snag.clock.skew(-60, node="b")
    assert snag.nodes() == []
    a, b = puppet("a"), puppet("b")
    assert_offset(a, 0)
    assert_offset(b, -60)
    snag.clock.advance("1h")
    assert_offset(a, 3600)
    assert_offset(b, 3540)
    assert [line.split()[::2] for line in cli("clock").stdout.splitlines()[1:]] == [
        ["(all)", "+3600.000s"], ["b", "+3540.000s"]]
    assert len(cli("clock", "--node", "b").stdout.splitlines()) == 2
    snag.clock.reset(node="b")
    assert_offset(b, 3600)
    snag.process.kill()
    snag.process.wait()
    assert_offset(b, 0)


def waits(process, count):
    return {name: (timed_out == "1", float(took_s)) for name, timed_out, took_s in
            (process.stdout.readline().split() for _ in range(count))}


@only_once
@pytest.mark.parametrize("change", ["reset", "freeze", "skew 1h", "skew -1h"])
def test_a_wait_until_a_time_neither_spins_nor_hangs(snag, cli, change):
    cli("clock", *change.split())
    process = snag.popen([program("timed_waits"), "300"], **Puppet.PIPES)
    process.stdout.readline()
    for name, (timed_out, took_s) in waits(process, WAYS).items():
        assert timed_out, name
        assert_took(took_s, 0.3)


@only_once
@pytest.mark.parametrize("ahead_ms, change, ways", [
    (3_600_000, "advance 2h", WAYS - len(TIMERS)), (1500, "skew -1h", WAYS)])
def test_a_wait_that_has_begun_ends_after_a_change(snag, cli, ahead_ms, change, ways):
    process = snag.popen([program("timed_waits"), str(ahead_ms)], **Puppet.PIPES)
    process.stdout.readline()
    wait_until(lambda: [(task / "stat").read_text().split()[2] for task in
                        Path(f"/proc/{process.pid}/task").iterdir()] == ["S"] * (WAYS + 2))
    cli("clock", *change.split())
    assert [timed_out for timed_out, _ in waits(process, ways).values()] == [True] * ways


@only_once
def test_no_signal_of_a_condition_is_lost_between_slices(snag, tmp_path):
    """The signal comes while the waiter, whose slice has ended, waits for the mutex."""
    (tmp_path / "pong.c").write_text("""
        #include <pthread.h>
        #include <unistd.h>
        pthread_mutex_t mutex; pthread_cond_t condition; int is_set;
        void *wake(void *unused) {
            pthread_mutex_lock(&mutex); usleep(60000); is_set = 1;
            pthread_cond_signal(&condition); pthread_mutex_unlock(&mutex); return unused; }
        int main(void) {
            pthread_t thread; struct timespec until = {time(0) + 3600};
            pthread_mutex_lock(&mutex); pthread_create(&thread, 0, wake, 0);
            while (!is_set) pthread_cond_timedwait(&condition, &mutex, &until); }""")
    run("gcc", "-o", tmp_path / "pong", tmp_path / "pong.c", check=True)
    assert snag.popen([tmp_path / "pong"]).wait(10) == 0


def test_now_in_postgresql(plain_servers, engine, port):  # noqa: F811
    data, home = unprivileged_folder(plain_servers), unprivileged_folder(plain_servers)
    snag = copy_programs(home)
    env = {"PGDATA": str(data), "PGHOST": "127.0.0.1", "PGPORT": str(port), "PGTZ": "UTC",
           "PGDATABASE": "postgres"}
    run(PROGRAMS / "initdb", "--no-sync", env=env, cwd="/", check=True, **UNPRIVILEGED)
    result = run(snag, "run", "--clock", "--dashboard=off", "--socket", home / "snag.sock",
                 *["--relay"] * (engine == "relay"),
                 service("db", PROGRAMS / "postgres", "-Fk", ""),
                 f"--ready=db={PROGRAMS}/pg_isready", "--", PROGRAMS / "psql", "-XAt",
                 f"-c\\! {snag} clock --node db freeze && {snag} clock --node db set {NEW_YEAR}",
                 "-cSELECT now()", env=env, cwd="/", **UNPRIVILEGED)
    assert result.stdout == "2031-01-01 00:00:00+00\n", result.stderr
    assert "real time" not in result.stderr


@only_once
def test_programs_that_keep_the_real_time_are_named(snag, start, preload, port,
                                                    go_server):  # noqa: F811
    wait_for_listener(port, snag.popen([go_server, f"127.0.0.1:{port}", "/"], relay=True))
    with pytest.warns(SnagWarning, match="go-server .* keeps the real time: Go"):
        snag.clock.advance("1h")
    late = Puppet(start(*PUPPET, env=preload, **Puppet.PIPES))
    assert_offset(late, 0)
    wait_until(lambda: "has not loaded libsnag-clock.so" in snag.log(), "the notice")
    claims = {claim["semantic"]: claim["fidelity"]
              for claim in snag.request("GET", "/v1/capabilities")["clock"]}
    assert (claims["go-clock"], claims["wall-clock"]) == ("unsupported", "exact")


@only_once
def test_without_the_option_no_time_function_is_hooked(tmp_path):
    exported = run("nm", "-D", "--defined-only", LIBSNAG).stdout.split()
    assert not {"time", "clock_gettime", "gettimeofday", "clock_nanosleep"} & set(exported)
    with Daemon() as snag:
        assert "clock" not in snag.environment({})["LD_PRELOAD"]
        with pytest.raises(ApiError, match="without --clock"):
            snag.clock.freeze()
        assert "without" in run_snag("env", "--clock", "--socket", snag.socket, status=1).stderr
    early = run_snag("env", "--clock", "--socket", tmp_path / "none", stdin=subprocess.DEVNULL)
    assert "libsnag-clock.so" in early.stdout


@only_once
def test_a_bad_change_changes_nothing(snag, cli):
    for words, complaint in [
            ("thaw", "one of freeze"), ("advance", "takes a duration"), ("freeze 1h", "no value"),
            ("advance -1h", "must not be negative"), ("advance 5", "bare number"),
            ("set tomorrow", "ISO 8601"), ("set 2031-02-30", "ISO 8601"),
            ("set 1969-12-31T23:59Z", "1970 to 2261"), ("advance 100000d", "1970 to 2261"),
            ("skew 1h --node a/b", "1 to 63")]:
        assert complaint in cli("clock", *words.split(), status=2).stderr
    assert [clock["offset_s"] for clock in snag.clock.show()] == [0]
    assert "in UTC" in cli("clock", "set", "2031-01-01").stderr
