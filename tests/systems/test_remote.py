"""Many machines: --url, --watch and --socket-group."""

import json
import os
import stat
import subprocess

import pytest
from snag import Client, Daemon, SnagError

from support.build import SNAG
from support.ports import free_port
from support.processes import run, run_snag, start, stop
from support.waiting import wait_until
from systems.helper import IS_ROOT, as_user, copy_programs

TOKEN = {"SNAG_TOKEN": "shared-secret"}


@pytest.fixture
def daemons(cleanup, monkeypatch):
    """Two, by their URLs."""
    with monkeypatch.context() as patch:
        patch.setenv(*TOKEN.copy().popitem())
        places = [f"127.0.0.1:{free_port()}", f"[::1]:{free_port()}"]
        return {f"http://{place}": cleanup.enter_context(Daemon(dashboard=place))
                for place in places}


def ids(daemon):
    return [rule["id"] for rule in daemon.rules()]


def test_one_daemon(daemons):
    url, daemon = next(iter(daemons.items()))
    run_snag("add", "a", "delay=1s", "--url", url, "--token", "shared-secret")
    run_snag("add", "b", "delay=1s", "--url", f"{url}/?token=shared-secret")
    run_snag("add", "c", "delay=1s", env={**TOKEN, "SNAG_URL": url[len("http://"):]})
    Client(url=url, token="shared-secret").add("delay=1s", id="d")
    assert ids(daemon) == ["a", "b", "c", "d"]
    shown = run_snag("rules", "--json", "--url", url, env=TOKEN).stdout
    assert json.loads(shown)["rules"] == daemon.rules()
    refused = run_snag("clear", "--url", f"{url}/?token=wrong-secret", status=1).stderr
    assert f"{url} does not take that token" in refused and "wrong-secret" not in refused
    with pytest.raises(SnagError, match="Bearer"):
        Client(url=url, token="wrong").clear()


def test_one_that_is_down_is_named_and_the_others_are_served(daemons, port):
    down = f"http://127.0.0.1:{port}"
    env = {**TOKEN, "SNAG_URL": ", ".join([down, *daemons, *daemons])}
    result = run_snag("load", "-", input="[slow]\ndelay = 1s\n", env=env, status=1)
    assert result.stdout.splitlines() == [f"{down}: failed", *(f"{url}: ok" for url in daemons)]
    assert f"{down}: Connection refused" in result.stderr
    assert [ids(daemon) for daemon in daemons.values()] == [["slow"]] * 2

    reports = json.loads(run_snag("stats", "--json", env=env, status=1).stdout)
    assert "refused" in reports.pop(down)["error"]
    assert {url: list(report["rules"]) for url, report in reports.items()} == {
        url: ["slow"] for url in daemons}
    listed = run_snag("rules", *(f"--url={url}" for url in daemons), env=env).stdout
    assert listed.count("slow") == 2


def test_events_of_several_come_as_they_happen(daemons, start):
    follower = start(SNAG, "events", "--json", "--backlog=9", stdout=subprocess.PIPE,
                     env={**TOKEN, "SNAG_URL": " ".join(daemons)})
    for url, daemon in daemons.items():
        daemon.popen(["true"], env={"SNAG_NAME": "a b", "PATH": os.defpath}).wait()
        event = json.loads(follower.stdout.readline())
        assert (event["type"], event["url"]) == ("notice", url)


@pytest.mark.parametrize("words, complaint", [
    ("--url 127.0.0.1:1", "needs the daemon's token"), ("--url https://localhost:1", "plain http"),
    ("--url http://localhost:1/v1", "not a daemon's URL"), ("--token t", "is for --url"),
    ("--url localhost:99999", "not a daemon's URL"), ("--url localhost --socket s", "does not go")])
def test_a_bad_url(words, complaint):
    assert complaint in run_snag("stats", *words.split(), status=2).stderr


def test_watch_follows_each_way_of_saving_and_survives_a_bad_file(tmp_path):
    file = tmp_path / "rules.ini"
    file.write_text("[first]\ndelay = 1s\n")
    with Daemon("-c", file, "--watch", "--rule", "port=1 cut=reset") as snag:
        def expect(name):
            wait_until(lambda: ids(snag) == [name, "rule-1"], f"the rule {name}")

        file.write_text("[other]\ndelay = 1s\n")  # in place, with the same size
        expect("other")
        (tmp_path / "new").write_bytes(b"\xef\xbb\xbf[renamed]\r\ndelay = 1s\r\n")
        (tmp_path / "new").rename(file)
        expect("renamed")

        for spoil, cause in [(lambda: file.write_text("[bad]\nlatancy = 1s\n"), "rules.ini:2"),
                             (file.unlink, "No such file")]:
            spoil()
            wait_until(lambda: cause in (snag.state()["rules_file_error"] or ""), "the error")
            wait_until(lambda: cause in snag.log(), "its report")
            assert ids(snag) == ["renamed", "rule-1"]
            assert "snag_rules_file_failing 1\n" in snag.request("GET", "/metrics")
        version = snag.state()["rules_version"]
        file.write_text("; the same rules\n[renamed]\ndelay = 1s\n")
        wait_until(lambda: not snag.state()["rules_file_error"], "the file to be good")
        assert snag.state()["rules_version"] == version


@pytest.mark.parametrize("words, complaint", [
    ("--watch", "no -c FILE"), ("--watch -c -", "not a regular file"),
    ("--socket-group 0", "needs --socket"), ("--socket s --socket-group no-such", "no group")])
def test_bad_options(words, complaint, tmp_path):
    assert complaint in run_snag("daemon", *words.split(), status=2, cwd=tmp_path).stderr


def test_the_socket_is_its_groups():
    with Daemon("--socket-group", str(os.getgid())) as snag:
        status = os.stat(snag.socket)
        assert (stat.S_IMODE(status.st_mode), status.st_gid) == (0o660, os.getgid())


def test_members_of_the_group_attach_and_steer_and_others_do_not(plain_servers):
    """Only root can be other users. For anyone else, both are members."""
    folder = plain_servers.new_folder()
    folder.chmod(0o755)
    group, socket = 4242 if IS_ROOT else os.getgid(), folder / "snag.sock"
    copy_programs(folder)
    daemon = start(SNAG, "daemon", "--dashboard=off", "--socket", socket, "--socket-group", group)
    try:
        wait_until(lambda: run_snag("rules", "--socket", socket, status=None).returncode == 0)
        member, other = (
            run(*as_user(65534, groups), folder / "snag", "run", "--attach", "--name", "a", "--",
                folder / "snag", "add", f"of-{len(groups)}", "delay=1s", cwd=folder,
                env={"SNAG_SOCKET": str(socket)})
            for groups in ([group], []))
        assert member.returncode == 0, member.stderr
        assert ("Permission denied" in other.stderr) == IS_ROOT, other.stderr
        assert len(Client(socket).rules()) == 2 - IS_ROOT
    finally:
        stop(daemon)
