"""--tls on the command line, in the API, and in a hunt."""

import os
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from hunt.helper import hunt
from snag import ApiError
from support.build import NODE, PYTHON
from support.processes import run, run_snag
from tls.harness import HOSTS, curl
from tls.test_clients import NODE_FETCH

shim_alone = pytest.mark.parametrize("engine", ["shim"])


def run_tls(*arguments, **options):
    return run_snag("run", "--dashboard", "off", *arguments, **options)


def test_run_is_strict_and_leaves_nothing_behind(engine, pki, site, tmp_path):
    result = run_tls(
        "--tls", "--strict", *["--relay"] * (engine == "relay"), "--rule",
        "host=127.0.0.1 path=/v1/charges cut=reset times=1", "--", NODE, "-e", """
        const ask = () => fetch(process.argv[1]).then(got => got.status, error => error.cause.code);
        ask().then(async first => { console.log(first, await ask()); process.exit(); })""",
        f"https://127.0.0.1:{site.port}/v1/charges",
        env={"NODE_EXTRA_CA_CERTS": str(pki.ca.cert), "TMPDIR": str(tmp_path)})
    assert result.stdout == "ECONNRESET 200\n"
    assert not list(tmp_path.iterdir())


def test_run_waits_for_the_bytes_of_a_program_that_has_ended(engine, pki, site):
    run_tls("--tls", *["--relay"] * (engine == "relay"), "--rule", "path=/parting-* stream=up "
            "delay=500ms", "--", PYTHON, "-c", """
import http.client, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[2])
http.client.HTTPSConnection("localhost", sys.argv[1], context=context).request("GET", sys.argv[3])
""", site.port, pki.ca.cert, f"/parting-{engine}")
    assert f"/parting-{engine}" in run(*curl(pki, f"{site.base}/seen")).stdout


@shim_alone
def test_env_takes_the_option_from_the_daemon_and_outlives_it(snag, pki, site):
    env = snag.environment({**os.environ, "NODE_EXTRA_CA_CERTS": str(pki.ca.cert),
                            "PGCHANNELBINDING": "prefer"})
    assert env["PGCHANNELBINDING"] == "prefer" and snag.state()["tls"]
    snag.add("status=503")
    command = [NODE, "-e", NODE_FETCH, f"https://127.0.0.1:{site.port}/"]
    assert run(*command, env=env).stdout == "503\n"
    snag.close()
    assert run(*command, env=env).stdout == "200\n"
    assert Path(env["NODE_EXTRA_CA_CERTS"]).read_text() == pki.ca.cert.read_text()


@shim_alone
def test_a_variable_that_names_a_folder_keeps_its_trust(snag, pki, site, tmp_path):
    shutil.copy(pki.ca.cert, tmp_path)
    run("openssl", "rehash", tmp_path, check=True)
    snag.add("status=503 body=opened")
    assert snag.output(PYTHON, "-c", """
import sys, urllib.error, urllib.request
try:
    urllib.request.urlopen(sys.argv[1])
except urllib.error.HTTPError as error:
    print(error.read().decode())""", site.base, env={"SSL_CERT_DIR": str(tmp_path)}) == "opened\n"


@shim_alone
def test_a_daemon_without_the_option_has_no_ca_and_sets_no_trust(open_tls):
    snag = open_tls(tls=False)
    assert "without --tls" in run_snag("ca", "--socket", snag.socket, status=1).stderr
    assert "SSL_CERT_FILE" not in snag.environment()
    with pytest.raises(ApiError):
        snag.ca()


@shim_alone
def test_files_as_people_save_them(open_tls, pki, site, tmp_path):
    text = pki.ca.cert.read_bytes()
    for name, content in {"crlf": text.replace(b"\n", b"\r\n"), "bom": b"\xef\xbb\xbf" + text,
                          "with notes": b"# ours\n\n" + text.rstrip(), "der": pki.ca.der}.items():
        (tmp_path / name).write_bytes(content)
        snag = open_tls("--tls-ca", tmp_path / name)
        snag.add("status=503 body=opened")
        assert snag.output("curl", "-sS", site.base) == "opened", name


@shim_alone
@pytest.mark.parametrize("options, message", [
    ("--tls-ca {ca}", "--tls-ca needs --tls"),
    ("--tls --tls-ca {folder}/none", "No such file"),
    ("--tls --tls-ca {folder}", "Is a directory"),
    ("--tls --tls-ca /dev/zero", "File too large"),
    ("--tls --tls-ca {key}", "holds no certificate in PEM or DER, only a key"),
    ("--tls --tls-ca {folder}/utf16", "holds no certificate"),
    ("--tls --tls-cert {cert}", "go together"),
    ("--tls --tls-cert {ca} --tls-key {key}", "is not the key"),
    ("--tls --tls-cert {cert} --tls-key {cert}", "holds no private key"),
    ("--tls --tls-cert {cert} --tls-key {folder}/locked", "has a password"),
    ("--tls --tls-hosts https://example.test/", "no URL"),
    ("--tls --tls-except example.test:443", "no port"),
    ("--tls --tls-hosts ,", "needs a name"),
    ("--attach --tls", "does not go with --attach"),
])
def test_bad_options_are_refused(engine, pki, tmp_path, options, message):
    (tmp_path / "utf16").write_text(pki.ca.cert.read_text(), "utf-16")
    (tmp_path / "locked").write_bytes(pki.server.private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"word")))
    words = options.format(ca=pki.ca.cert, cert=pki.server.cert, key=pki.server.key,
                           folder=tmp_path).split()
    assert message in run_snag("run", *words, "--", "true", status=2).stderr


@shim_alone
@pytest.mark.parametrize("words, message", [
    ("sni=a connect=refuse", "before the ClientHello"),
    ("tls=alert then connect_delay=1s", "before the ClientHello"),
    ("path=/ tls=expired", "acts on a whole connection"),
    ("unix=/a tls=stall", "TCP only"),
    ("tls=alert stream=up", "means nothing"),
    ("grpc_status=17", "expected OK, CANCELLED"),
    ("grpc_status=14 status=503", "answers with the status 200"),
    ("grpc_status=14 truncate=1B", "a head alone"),
    ("cut=goaway then connect=refuse", "before anything is sent"),
])
def test_rules_that_cannot_act_are_refused(snag, words, message):
    with pytest.raises(ApiError, match=message):
        snag.add(words)


@shim_alone
def test_a_grpc_status_is_kept_by_its_name(snag):
    for value in (14, "14", "unavailable"):
        snag.add(grpc_status=value, id="rule")
        assert snag.rules()[0]["steps"] == [{"grpc_status": "UNAVAILABLE"}]


def test_hunt_finds_a_route_inside_tls(engine, pki, site, plain_servers, tmp_path):
    script = '"$@" "$0/health"; "$@" --fail "$0/v1/charges?token=hush-hush"'
    bundle = hunt(tmp_path / "out", ["sh", "-c", script, site.base, "curl", "-s"], "--tls",
                  "--tls-ca", pki.ca.cert, *["--relay"] * (engine == "relay"), "--faults", "status",
                  "--cases", 4, "--secret", "hush-hush", env={"TMPDIR": str(plain_servers.folder)})
    assert not list(plain_servers.folder.glob("snag-*"))
    assert "path=/v1/charges" in bundle.only["words"] and "status=" in bundle.only["words"]
    assert "--tls --tls-ca " in bundle.text(bundle.only["file"])
    assert not any("hush" in path.read_text() for path in bundle.files)
    bundle.replay("--secret", "hush-hush")


def test_hunt_finds_a_grpc_method(engine, pki, plain_servers, tmp_path):
    address = plain_servers.new_address()
    program = [PYTHON, HOSTS / "calls.py"]
    plain_servers.launch("grpc", address,
                         [*program, "serve", address[1], pki.server.cert, pki.server.key])
    command = ["sh", "-c", '"$@" | grep -q "paid it"', "sh", *program, "call", address[1], "Look",
               "Pay", "--ca", pki.ca.cert]
    bundle = hunt(tmp_path / "out", command, "--tls", "--tls-ca", pki.ca.cert,
                  *["--relay"] * (engine == "relay"), "--faults", "grpc_status", "--cases", 2)
    assert "path=/shop.Till/Pay" in bundle.only["words"]
    assert "grpc_status=UNAVAILABLE" in bundle.only["words"]
    bundle.replay()
