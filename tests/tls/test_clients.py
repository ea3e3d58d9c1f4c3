"""Real clients meet a rule inside TLS, and are left alone by one that does not match."""

import shutil

import pytest

from support.build import NODE, PYTHON
from support.go import build_go
from support.processes import run
from tls.harness import HOSTS, ThreadedServer, curl, tunnel

REQUESTS = """
import requests, sys
print(requests.get(sys.argv[1], verify=sys.argv[2] or True).status_code)"""
AIOHTTP = """
import aiohttp, asyncio, ssl, sys
async def main():
    context = ssl.create_default_context(cafile=sys.argv[2] or None)
    async with aiohttp.ClientSession() as session, session.get(sys.argv[1], ssl=context) as reply:
        print(reply.status)
asyncio.run(main())"""
PHP = """
$handle = curl_init($argv[1]);
curl_setopt($handle, CURLOPT_RETURNTRANSFER, true);
if ($argv[2]) curl_setopt($handle, CURLOPT_CAINFO, $argv[2]);
curl_exec($handle);
echo curl_getinfo($handle, CURLINFO_RESPONSE_CODE);"""
NODE_HTTPS = """
const [, url, file] = process.argv;
require("https").get(url, {family: 4, ca: file ? require("fs").readFileSync(file) : undefined},
                     reply => console.log(reply.resume().statusCode));"""
NODE_FETCH = "fetch(process.argv[1]).then(reply => { console.log(reply.status); process.exit(); })"
RUBY = """
uri = URI(ARGV[0])
Net::HTTP.start(uri.host, uri.port, use_ssl: true, ca_file: (ARGV[1] unless ARGV[1].empty?)) {
    |http| puts http.get(uri.path).code }"""


@pytest.fixture(scope="session")
def tools(pki):
    folder = pki.folder / "tools"
    folder.mkdir()
    run("javac", "-d", folder, HOSTS / "Fetch.java", check=True)
    for kind in ("JKS", "PKCS12"):
        run("keytool", "-importcert", "-noprompt", "-storetype", kind, "-storepass", "sesame 1",
            "-file", pki.ca.cert, "-keystore", folder / kind, check=True)
    build_go(HOSTS / "web.go", folder / "web")
    return folder


def java(tools, url, store=None):
    properties = [f"-Djavax.net.ssl.trustStore={tools / store}",
                  "-Djavax.net.ssl.trustStorePassword=sesame 1"] if store else []
    return ["java", "-Xshare:auto", "-XX:TieredStopAtLevel=1", *properties, "-cp", tools, "Fetch",
            url]


# Each gives a command that prints the status. `ca` is a CA file of its own, or empty.
CLIENTS = {
    "curl": lambda url, ca, tools: [
        "curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", *["--cacert", ca] * bool(ca), url],
    "wget": lambda url, ca, tools: [
        "sh", "-c", 'wget -S -t 1 -O /dev/null "$@" 2>&1 | awk "/^  HTTP/ {print \\$2}"', "wget",
        *[f"--ca-certificate={ca}"] * bool(ca), url],
    "requests": lambda url, ca, tools: [PYTHON, "-c", REQUESTS, url, ca],
    "aiohttp": lambda url, ca, tools: [PYTHON, "-c", AIOHTTP, url, ca],
    "php": lambda url, ca, tools: ["php", "-r", PHP, url, ca],
    "node-https": lambda url, ca, tools: [NODE, "-e", NODE_HTTPS, url, ca],
    "node-fetch": lambda url, ca, tools: [NODE, "-e", NODE_FETCH, url],
    "ruby": lambda url, ca, tools: ["ruby", "-rnet/http", "-e", RUBY, url, ca],
    "java": lambda url, ca, tools: java(tools, url, ca and "JKS"),
    "java-pkcs12": lambda url, ca, tools: java(tools, url, ca and "PKCS12"),
    "go": lambda url, ca, tools: [tools / "web", url],
}
# These can be given a CA only through a variable.
VARIABLES = {"node-fetch": "NODE_EXTRA_CA_CERTS", "go": "SSL_CERT_FILE"}


def check_client(snag, site, name, ca, tools, env=None):
    snag.add("host=127.0.0.1 path=/charges status=503")
    statuses = [snag.output(*CLIENTS[name](f"https://127.0.0.1:{site.port}{path}", ca, tools),
                            env=env).strip() for path in ("/charges", "/hello")]
    assert statuses == ["503", "200"]
    assert all(fault["decrypted"] for fault in snag.faults())
    assert not snag.reasons()


@pytest.mark.parametrize("name", [name for name in CLIENTS if name != "java-pkcs12"])
def test_with_the_default_trust(open_tls, pki, site, tools, name):
    """--tls-ca stands for a public CA. The client is not told of it."""
    check_client(open_tls("--tls-ca", pki.ca.cert), site, name, "", tools)


@pytest.mark.parametrize("name", CLIENTS)
def test_with_a_ca_file_of_its_own(open_tls, pki, site, tools, name):
    # Node reads the file itself, so only its name tells it from any other.
    snag = open_tls(*["--tls-ca", pki.ca.cert] * (name == "node-https"))
    check_client(snag, site, name, pki.ca.cert, tools,
                 {VARIABLES[name]: str(pki.ca.cert)} if name in VARIABLES else None)


@pytest.mark.parametrize("has_own_ca", [False, True])
def test_git(open_tls, pki, plain_servers, tmp_path, has_own_ca):
    work = tmp_path / "work"
    run("git", "init", "-q", work, check=True)
    run("git", "-C", work, "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit",
        "-q", "--allow-empty", "-m", "First", check=True)
    run("git", "-C", work, "update-server-info", check=True)
    shutil.copytree(work / ".git", plain_servers.root / "repo")
    server = plain_servers.nginx(backend=False, listen_options="ssl http2", extra=(
        f"ssl_certificate {pki.server.cert}; ssl_certificate_key {pki.server.key};"))
    snag = open_tls(*["--tls-ca", pki.ca.cert] * (not has_own_ca))
    snag.add("path=/repo/info/refs status=503 times=1")
    clone = ["git", *["-c", f"http.sslCAInfo={pki.ca.cert}"] * has_own_ca, "clone", "-q",
             f"https://127.0.0.1:{server.port}/repo", tmp_path / "clone"]
    assert "503" in snag.run(*clone).stderr
    snag.output(*clone)
    assert run("git", "-C", tmp_path / "clone", "log", "--format=%s").stdout == "First\n"
    assert not snag.reasons()


def test_a_strict_client_takes_the_chain(snag, pki, site):
    snag.add("status=503")
    assert snag.python("""
import http.client, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[2])
context.verify_flags |= ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection("localhost", sys.argv[1], context=context)
connection.request("GET", "/")
print(connection.getresponse().status)""", site.port, pki.ca.cert) == 503


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_behind_a_connect_proxy(snag, pki, site, version):
    snag.add("host=api.example.test status=503")
    with ThreadedServer(tunnel) as proxy:
        statuses = [snag.output(*curl(
            pki, version, "-x", f"127.0.0.1:{proxy.port}", "-o", "/dev/null", "-w",
            "%{http_connect} %{http_code}", f"https://{name}.example.test:{site.port}/"))
            for name in ("api", "other")]
    assert statuses == ["200 503", "200 200"]
    assert proxy.accepted == 2
    assert not snag.reasons()


def test_a_rule_that_names_connect_still_acts_on_the_tunnel(snag, pki, site):
    snag.add("method=CONNECT status=503")
    with ThreadedServer(tunnel) as proxy:
        result = snag.run(*curl(pki, "-x", f"127.0.0.1:{proxy.port}", "-w", "%{http_connect}",
                                site.base))
    assert result.stdout == "503"


def test_a_server_that_cannot_be_verified_passes_through_the_proxy_too(snag, site):
    snag.add("status=503")
    with ThreadedServer(tunnel) as proxy:
        assert snag.output("curl", "-sSk", "-x", f"127.0.0.1:{proxy.port}",
                           site.base) == "hello from a host\n"
    snag.await_reason("--tls-ca", "skipped")


@pytest.mark.parametrize("engine", ["relay"])
def test_a_musl_program_still_starts(snag, tmp_path):
    run("musl-gcc", "-x", "c", "-o", tmp_path / "program", "-", check=True,
        input='#include <stdio.h>\nint main(void) { return puts("here") < 0; }')
    for command in [tmp_path / "program"], ["sh", "-c", tmp_path / "program"]:
        result = snag.run(*command)
        assert (result.stdout, result.stderr) == ("here\n", "")
