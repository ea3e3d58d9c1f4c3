"""The tarball, and the steps of docs/deploy's files, with namespaces in place of an engine."""

import json
import os
import shlex
import shutil
import signal
import tempfile
import urllib.request
from pathlib import Path

import pytest
import yaml
from snag import Client

from cli.conftest import go_server  # noqa: F401
from support.build import BUILD, ROOT, SNAG
from support.ports import free_port
from support.processes import run, run_snag
from support.waiting import wait_for_listener, wait_until
from systems.helper import AS_OWNER, IS_ROOT, as_user

DEPLOY = ROOT / "docs/deploy"
TOKEN = "a-token"
SLOW = "[slow-cache]\nnode = cache\ndelay = 50ms\n"


@pytest.fixture(scope="module")
def unpacked():
    with tempfile.TemporaryDirectory(prefix="snag-deploy-") as folder:
        os.chmod(folder, 0o755)
        run(ROOT / "scripts/tarball", f"{folder}/snag.tar.gz", env={"SNAG_BUILD": str(BUILD)},
            check=True)
        run("tar", "-xzf", "snag.tar.gz", cwd=folder, check=True)
        yield Path(folder) / "snag"


class Engine:
    """Runs containers on this machine's files, less the libraries that snag needs. All share the
    test's network, so each of the files' ports is replaced by a free one."""

    def __init__(self, start, unpacked, worker):
        self.start = start
        self.folder = Path(tempfile.mkdtemp(dir=unpacked.parent))
        self.folder.chmod(0o755)
        shutil.copy(worker, self.volume("worker") / "worker")
        self.images = {"snag": {"/opt/snag": unpacked},
                       "your-go-worker": {"/opt/worker": self.volume("worker")}}
        self.ports = {name: free_port() for name in ("snag", "cache", "worker")}
        self.url = f"http://127.0.0.1:{self.ports['snag']}"
        self.client = Client(url=self.url, token=TOKEN)
        self.running = {}

    def volume(self, name, mode=0o755):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name).chmod(mode)
        return self.folder / name

    def run(self, name, image, command, env, mounts, user, groups, capabilities):
        words = [f"127.0.0.1:{self.ports[name]}" if word.startswith("0.0.0.0:") else
                 str(os.getgid()) if word == "7624" and not IS_ROOT else word for word in command]
        words += {"cache": ["--bind", "127.0.0.1", "--port", self.ports["cache"]],
                  "worker": ["/opt/worker"]}.get(name, [])
        steps = ["mount -t tmpfs tmpfs /opt", "mount -t tmpfs tmpfs /run"]
        steps += [f"mount --bind /dev/null {line.split()[2]}"
                  for line in run("ldd", SNAG).stdout.splitlines()
                  if any(library in line for library in ("libevent", "libjansson", "libinih"))]
        steps += [f"mount --mkdir --bind {source} {place}"
                  for place, source in {**self.images.get(image, {}), **mounts}.items()]
        inside = [*as_user(user, groups, capabilities), "env", *map("=".join, env.items()), *words]
        self.running[name] = self.start(
            "unshare", *AS_OWNER, "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec",
            "; ".join([*steps, f"exec {shlex.join(map(str, inside))}"]), cwd="/")
        if name in self.ports:
            wait_for_listener(self.ports[name], self.running[name])
        else:
            assert self.running[name].wait(20) == 0

    def assert_all_have_faults(self):
        assert {node["name"]: node["ports"] for node in self.client.nodes()} == {
            name: [self.ports[name]] for name in ("cache", "worker")}
        assert run("redis-cli", "-p", self.ports["cache"], "ping").stdout == "PONG\n"
        self.client.wait("slow-cache")
        with self.client.rule("node=worker status=503"):
            assert "503" in run("curl", "-si", f"127.0.0.1:{self.ports['worker']}").stdout


@pytest.fixture
def new_engine(start, unpacked, go_server):  # noqa: F811
    return lambda: Engine(start, unpacked, go_server)


def test_the_compose_file(new_engine, unpacked):
    engine = new_engine()
    sources = {"./snag": unpacked, "./rules": engine.volume("rules"),
               "socket": engine.volume("socket")}
    (sources["./rules"] / "rules.ini").write_text(SLOW)
    for name, spec in yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].items():
        assert spec["cap_drop"] == ["ALL"]
        engine.run(name, spec["image"], spec.get("entrypoint", []) + spec["command"],
                   {key: TOKEN if value.startswith("${SNAG_TOKEN") else value
                    for key, value in spec["environment"].items()},
                   {volume.split(":")[1]: sources[volume.split(":")[0]]
                    for volume in spec["volumes"]},
                   spec.get("user", 0), spec["group_add"], spec.get("cap_add", []))
    engine.assert_all_have_faults()
    run_snag("partition", "worker", "cache", env={"SNAG_URL": engine.url, "SNAG_TOKEN": TOKEN})
    assert engine.client.service("worker", "restart")["state"] == "running"
    os.killpg(engine.running["cache"].pid, signal.SIGKILL)
    wait_until(lambda: [each["node"] for each in engine.client.stats()["processes"]] == ["worker"])


def write_config_map(folder, data):
    """As a kubelet does: the files are links through `..data`, which is swapped."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    version.chmod(0o755)
    for name, text in data.items():
        (version / name).write_text(text)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")


def start_pod(engine, documents):
    pod = documents["Deployment"]["spec"]["template"]["spec"]
    volumes = {volume["name"]: engine.volume(volume["name"], 0o777) for volume in pod["volumes"]}
    write_config_map(volumes["rules"], documents["ConfigMap"]["data"])
    for spec in pod["initContainers"] + pod["containers"]:
        context = {**pod["securityContext"], **spec["securityContext"]}
        engine.run(spec["name"], spec["image"], spec["command"],
                   {each["name"]: each.get("value", TOKEN) for each in spec.get("env", [])},
                   {mount["mountPath"]: volumes[mount["name"]] for mount in spec["volumeMounts"]},
                   context["runAsUser"], context["supplementalGroups"],
                   context["capabilities"].get("add", []))
    return engine


def test_the_manifest_with_prometheus(new_engine, start, port, tmp_path):
    documents = {document["kind"]: document
                 for document in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}
    pods = [start_pod(new_engine(), documents)
            for _ in range(documents["Deployment"]["spec"]["replicas"])]
    settings = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    [job] = settings["scrape_configs"]
    del job["dns_sd_configs"]
    (tmp_path / "token").write_text(TOKEN)
    job.update(static_configs=[{"targets": [pod.url[len("http://"):] for pod in pods]}],
               authorization={"credentials_file": str(tmp_path / "token")}, scrape_interval="200ms")
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    prometheus = start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                       f"--web.listen-address=127.0.0.1:{port}", cwd=tmp_path)

    for pod in pods:
        pod.assert_all_have_faults()
        write_config_map(pod.folder / "rules", {"rules.ini": "[outage]\ncut = reset\n"})
    for pod in pods:
        wait_until(lambda: pod.client.rules()[0]["id"] == "outage", "the new ConfigMap")
        assert run("redis-cli", "-p", pod.ports["cache"], "ping").returncode == 1
    write_config_map(pods[0].folder / "rules", {"rules.ini": "[broken"})

    def gathered(query):
        url = f"http://127.0.0.1:{port}/api/v1/query?query={query}"
        with urllib.request.urlopen(url) as answer:
            return [result["value"][1] for result in json.load(answer)["data"]["result"]]

    wait_for_listener(port, prometheus)
    wait_until(lambda: "200" in run("curl", "-si", f"127.0.0.1:{port}/-/ready").stdout[:15])
    wait_until(lambda: gathered("sum(snag_rule_applied_total)") == ["2"], "the counters", 60)
    wait_until(lambda: gathered("sum(snag_rules_file_failing)") == ["1"], "the bad file")
