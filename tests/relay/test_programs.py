"""Go, static and musl programs, which only the relay can take."""

import json
import time
from pathlib import Path

import pytest
from snag import Client

from cli.serving import HOSTS, run_to_end
from hunt.helper import hunt, script
from support import go
from support.dialogue import converse, download, http_get
from support.peer import EOF, RESET
from support.processes import run, run_snag
from support.servers import authority
from support.site import FILES, HELLO
from support.waiting import assert_took, wait_for_listener, wait_until

CLIENT = Path(__file__).parent / "hosts/client"
SERVER = Path(__file__).parents[1] / "support/hosts/go_server.go"
GO_TEST = ["go", "test", "-vet=off", "-v", "./..."]
each_size = pytest.mark.parametrize("build", [{}, go.THIRTY_TWO_BIT], ids=["64-bit", "32-bit"])


def curl(url):
    return run("curl", "-sg", "-w", " %{http_code}", url)


@each_size
@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_go_server(snag, servers, connect, family, build):
    server = servers.go(family, build=build)
    peer = connect(server.address)
    converse(peer, download(server, "1MB"))
    addresses = f"{authority(peer.sock.getsockname()[:2])} {authority(server.address)}"
    assert f"X-Addresses: {addresses}\r\n".encode() in peer.data

    snag.add("process=go-server path=/hello status=503 then set_header='X-Snag: yes'")
    assert server.request("/hello").status == 503
    assert server.request("/hello").headers["X-Snag"] == "yes"
    snag.add(f"{server.match} delay=150ms cut=reset cut_after=1kB")
    cut = connect(server.address)
    sent_at = cut.send(http_get("/files/100kB"))
    assert (cut.wait_for_end(), cut.size) == (RESET, 1000)
    assert_took(cut.time_of(1) - sent_at, 0.15)


@each_size
def test_a_go_client(snag, preload, plain_servers, tmp_path, port, build):
    client = go.build_go(CLIENT / "client.go", tmp_path / "client", **build)
    url = plain_servers.python().url("/files/100kB")
    for words, outcome in [("pass", "200 100000"), ("status=503 body=no", "503 2"),
                           ("connect=refuse", "connect: connection refused"),
                           ("connect=unreachable connect_delay=50ms", "connect: no route to host"),
                           ("cut=reset", "connection reset by peer"),
                           ("path=/* cut=close cut_after=1kB", "200 1000")]:
        with snag.rule(words):
            assert run(client, url, env=preload).stdout.strip().endswith(outcome)
    assert "connection refused" in run(client, f"http://127.0.0.1:{port}", env=preload).stdout


def test_plain_run_takes_a_static_go_server(serve, plain_servers, tmp_path, port):
    binary = go.build_go(SERVER, tmp_path / "server")
    running = serve("run", "--rule", "path=/api/* status=503", "--", binary, f"127.0.0.1:{port}",
                    plain_servers.root)
    wait_for_listener(port, running.process)
    assert curl(f"http://127.0.0.1:{port}/api/orders").stdout.endswith(" 503")
    assert curl(f"http://127.0.0.1:{port}/hello").stdout == f"{HELLO.decode()} 200"
    running.wait_for(r"fault rule-1 \[status\] GET /api/orders .* in server/")


@pytest.mark.parametrize("compiler", [["gcc", "-static"], ["musl-gcc"], ["musl-gcc", "-static"]],
                         ids=" ".join)
def test_static_and_musl_programs(serve, tmp_path, connect, port, compiler):
    run(*compiler, "-o", tmp_path / "answer", HOSTS / "answer.c", check=True)
    running = serve("run", "--strict", "--rule", "drip=1B/50ms", tmp_path / "answer", port)
    wait_for_listener(port, running.process)
    began = time.monotonic()
    peer = connect(port)
    assert (peer.wait_for_end(), peer.data) == (EOF, b"started")
    assert_took(peer.time_of(7) - began, 0.3)
    assert running.process.wait(20) == 0


def test_go_test_runs_its_tests_each_time_though_they_have_passed():
    for _ in range(2):
        result = run_to_end("--relay", "--strict", "--rule", "side=client cut=reset times=1", "--",
                            *GO_TEST, cwd=CLIENT, env=go.ENVIRONMENT, timeout=110)
        assert "connection reset by peer" in result.stdout


def test_hunt_finds_a_bug_through_go_test_and_it_replays(tmp_path, monkeypatch):
    monkeypatch.chdir(CLIENT)
    run(*GO_TEST, env=go.ENVIRONMENT, check=True, timeout=110)
    bundle = hunt(tmp_path / "out", GO_TEST, "--relay", "--cases", 6, "--faults", "close",
                  "--match", "side=client path=/report", env=go.ENVIRONMENT)
    assert "cut=close" in bundle.only["words"]
    assert "options = --relay" in bundle.text(bundle.only["file"])
    assert "the body is short" in bundle.replay(env=go.ENVIRONMENT).stderr


@pytest.mark.parametrize("line", ["{}", "cd / && A=b exec '{}'"])
def test_hunt_chooses_the_relay_for_a_server(tmp_path, plain_servers, line):
    binary = go.build_go(SERVER, tmp_path / "server")
    workload = ["sh", "-c", "curl -fs http://127.0.0.1:$SNAG_SERVER_PORT/hello"]
    bundle = hunt(tmp_path / "out", workload, "--cases", 2, "--faults", "status", "--server",
                  f"{line.format(binary)} 127.0.0.1:0 {plain_servers.root}")
    assert "using the relay" in bundle.result.stderr and "status=" in bundle.only["words"]
    bundle.replay()


def test_hunt_keeps_the_preload_under_force_and_so_does_its_finding(tmp_path):
    (tmp_path / "launcher.c").write_text(
        "#include <unistd.h>\nint main(int c, char **v) { return execv(v[1], v + 1); }")
    run("gcc", "-static", "-o", tmp_path / "launcher", tmp_path / "launcher.c", check=True)
    command = [tmp_path / "launcher", *script("sys.exit(fails('/prices'))")]
    bundle = hunt(tmp_path / "out", command, "--force", "--cases", 2, "--faults", "status")
    assert "options = --force" in bundle.text(bundle.only["file"])
    assert "relay" not in bundle.result.stderr + bundle.replay().stderr


def test_a_finding_with_unknown_options_is_refused(tmp_path):
    (tmp_path / "f.ini").write_text(
        "command = true\nexpect = hang\noptions = --new\n[a]\npass = yes")
    assert "'--new' is not known" in run_snag("replay", tmp_path / "f.ini", status=2).stderr


@pytest.fixture
def launch(serve, plain_servers):
    """Starts a command under plain `snag run`, and gives a client of that daemon."""
    def launch_one(port, *command, options=()):
        folder = plain_servers.new_folder()
        running = serve("run", *options, "--", *command, cwd=folder,
                        env={"HOME": str(folder), "XDG_CONFIG_HOME": "", "XDG_DATA_HOME": ""})
        wait_for_listener(port, running.process)
        assert "using the relay" in running.log
        return Client(running.socket)
    return launch_one


def test_caddy_as_a_reverse_proxy(launch, plain_servers, port, tmp_path):
    backend = plain_servers.python()
    (tmp_path / "Caddyfile").write_text(
        f"{{\nadmin off\n}}\nhttp://127.0.0.1:{port} {{\nbind 127.0.0.1\n"
        f"reverse_proxy {authority(backend.address)}\n}}\n")
    snag = launch(port, "caddy", "run", "--config", tmp_path / "Caddyfile")
    url = f"http://127.0.0.1:{port}"
    with snag.rule(f"side=client {backend.match} connect=refuse"):
        assert curl(f"{url}/hello").stdout == " 502"
    assert run("curl", "-s", f"{url}/files/1MB", text=False).stdout == FILES["1MB"]
    with snag.rule("side=client process=caddy replace=/host/relay/"):
        assert curl(f"{url}/hello").stdout == "hello from a relay\n 200"
    with snag.rule("side=server cut=reset"):
        assert curl(f"{url}/hello").returncode == 56


def test_etcd_and_its_client(launch, plain_servers, port):
    url, peer_url = f"http://127.0.0.1:{port}", f"http://{authority(plain_servers.new_address())}"
    snag = launch(port, "etcd", "--listen-client-urls", url, "--advertise-client-urls", url,
                  "--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url,
                  "--initial-cluster", f"default={peer_url}", options=["--tls"])

    def etcdctl(*words):
        return run_snag("run", "--attach", "-q", "--socket", snag.socket, "--", "etcdctl",
                        "--endpoints", url, "--command-timeout=20s", *words, status=None,
                        env={"ETCDCTL_API": "3"})

    assert etcdctl("put", "colour", "blue").stdout == "OK\n"
    with snag.rule("process=etcdctl contains=green cut=reset times=1"):
        assert etcdctl("put", "colour", "green").returncode == 1
    # The answer was lost, and not the write.
    wait_until(lambda: etcdctl("get", "colour").stdout == "colour\ngreen\n", "the write")
    with snag.rule("process=etcd path=/etcdserverpb.KV/Put grpc_status=PERMISSION_DENIED body=no"):
        assert "PermissionDenied desc = no" in etcdctl("put", "colour", "red").stderr
    with snag.rule("process=etcd side=server delay=200ms"):
        began = time.monotonic()
        assert etcdctl("get", "colour").returncode == 0
        assert time.monotonic() - began >= 0.2


def test_prometheus_sees_its_target_fail_and_recover(launch, plain_servers, port, tmp_path):
    (plain_servers.root / "metrics").write_text("answer 42\n")
    target = plain_servers.nginx(backend=False)
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "site", "scrape_interval": "200ms",
         "static_configs": [{"targets": [authority(target.address)]}]}]}))
    snag = launch(port, "prometheus", f"--config.file={tmp_path}/prometheus.yml",
                  f"--web.listen-address=127.0.0.1:{port}", "--storage.tsdb.path=data")

    def wait_for_target(text):
        wait_until(lambda: text in curl(f"http://127.0.0.1:{port}/api/v1/targets").stdout, text, 40)

    wait_for_target('"health":"up"')
    with snag.rule("side=client path=/metrics status=503"):
        wait_for_target("server returned HTTP status 503")
    with snag.rule("side=client cut=hang"):
        wait_for_target("context deadline exceeded")
    wait_for_target('"health":"up"')
