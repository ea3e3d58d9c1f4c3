"""Large and endless bodies: what streams, what is held, and what is skipped."""

import pytest

from http_faults.wire import request_bytes
from support.processes import family, memory_bytes, run
from support.site import HELLO

MIB = 1 << 20
GIGABYTE = 10**9


def peak_memory_bytes(server):
    return memory_bytes(family(server.process.pid)[-1])


@pytest.mark.parametrize("words, size, allowance", [
    ("set_header=X-Seen:1", GIGABYTE, 4 * MIB),
    ("replace=/old/newer/", GIGABYTE // 5, 4 * MIB),
    ("path=/huge bandwidth=200MB/s", GIGABYTE, 40 * MIB),
])
def test_a_large_download_takes_constant_memory(snag, servers, words, size, allowance):
    nginx = servers.nginx(backend=False)
    with (nginx.root / "huge").open("wb") as sparse:
        sparse.truncate(size)
    snag.add(words)
    assert nginx.request().body == HELLO
    before = peak_memory_bytes(nginx)
    download = run("curl", "-sS", "-o", "/dev/null", "-w", "%{size_download}", nginx.url("/huge"))
    assert (download.returncode, download.stdout) == (0, str(size))
    assert peak_memory_bytes(nginx) - before < allowance


@pytest.mark.parametrize("excess", [0, 1])
def test_json_is_mutated_up_to_the_limit(snag, servers, skip_reasons, excess):
    nginx = servers.nginx(backend=False)
    document = b"[true" + b" " * (32 * MIB + excess - len("[true]")) + b"]"
    (nginx.root / "big.json").write_bytes(document)
    rule = snag.add("mutate_json=100%")
    body = nginx.request("/big.json").body
    assert body == (document if excess else document.replace(b"true", b"false"))
    assert (rule.stats()["applied"], rule.stats()["skipped"]) == (1 - excess, excess)
    if excess:
        assert "32 MiB" in skip_reasons()[0]


def test_a_long_head_is_matched_and_a_longer_one_passes(snag, python_server, skip_reasons):
    snag.add("header=X-Last status=418")
    for count, status in ((2, 418), (3, 200)):
        headers = {f"X-Pad-{index}": "x" * 60_000 for index in range(count)}
        assert python_server.request(headers={**headers, "X-Last": "1"}).status == status
    assert "128 KiB" in skip_reasons()[0]


@pytest.mark.parametrize("path, words, item", [
    ("/events", "replace=/old/fresh/", b"fresh news"),
    ("/events", "mutate_json=100%", b"old news"),
    ("/events", "mangle=half", b"old news"),
    ("/events", "rechunk=1kB", b"old news"),
    ("/documents", "mutate_json=100%", b'{"count":-999}\n'),
])
def test_an_endless_response_is_not_held(snag, streaming_server, connect, path, words, item):
    snag.add(f"path={path} {words}")
    client = connect(streaming_server.address)
    client.send(request_bytes(path))
    client.wait_for_text(item)
    size = client.size
    streaming_server.request("/next")
    client.wait_for_size(size + len(item))
    assert client.data.count(b"data" if path == "/events" else b"count") == 2


def test_a_body_that_stays_compressed_is_skipped(snag, servers, skip_reasons):
    nginx = servers.nginx(backend=False,
                          extra="location = /hello { add_header Content-Encoding br; }")
    snag.add("replace=/hello/edited/")
    assert nginx.request("/hello").body == HELLO
    assert "compressed" in skip_reasons()[0]
