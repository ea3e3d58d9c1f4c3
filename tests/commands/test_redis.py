"""`command` and `per=message` on Redis, with snag in the server and in its clients."""

import json
import socket
import subprocess

import pytest
from redis import Redis

from support.build import PYTHON, SNAG
from support.peer import RESET
from support.processes import family, memory_bytes, run
from support.waiting import wait_until


def encoded(*commands):
    return b"".join(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word)
                                                       for word in words)
                    for words in map(bytes.split, commands))


def test_a_fault_lands_on_one_reply_of_a_pipeline(snag, redis, connect):
    snag.add("command='incr n*' cut=reset times=1")
    peer = connect(redis.address)
    peer.send(encoded(b"SET k INCR", b"INCRBY n 5", b"INCR new-secret", b"PING"))
    peer.wait_for_end()
    assert (peer.data, peer.end) == (b"+OK\r\n:5\r\n", RESET)
    assert Redis(port=redis.port).get("new-secret") == b"1"
    event, = snag.events()
    assert (event["command"], event["protocol"]) == ("INCR", "redis")
    assert "secret" not in json.dumps(event)


@pytest.mark.parametrize("is_outstanding", [False, True])
def test_a_reply_from_before_the_rule_is_reported(snag, redis, connect, is_outstanding):
    other = Redis(port=redis.port)
    peer = connect(redis.address)
    peer.send(encoded(b"BLPOP jobs 0"))
    wait_until(lambda: other.info()["blocked_clients"])
    if not is_outstanding:
        other.rpush("jobs", "a")
        peer.wait_for_text(b"a\r\n")
    snag.add("command='INCR *' delay=10ms")
    peer.send(encoded(b"INCR n"))
    other.ping()
    other.rpush("jobs", "a")
    peer.wait_for_text(b":1\r\n")
    assert ("replies were outstanding" in json.dumps(snag.events())) == is_outstanding


def test_with_stream_up_the_command_never_arrives(snag, redis, connect):
    snag.add("command='INCR *' stream=up cut=hang")
    peer = connect(redis.address)
    for byte in encoded(b"SET k 1", b"INCR k", b"PING"):
        peer.send(bytes([byte]))
    peer.wait_for_text(b"+OK\r\n")
    assert peer.stays_quiet(0.1) and Redis(port=redis.port).get("k") == b"1"
    snag.clear()
    peer.wait_for_text(b"+OK\r\n:2\r\n+PONG\r\n")


def test_sizes_count_from_the_start_of_the_reply(snag, redis, connect):
    snag.add("command='GET *' cut=close cut_after=6B")
    peer = connect(redis.address)
    peer.send(encoded(b"SET k value", b"GET k"))
    peer.wait_for_end()
    assert peer.data == b"+OK\r\n$5\r\nva"


def test_each_command_of_a_pool_is_drawn(snag, redis):
    pool = Redis(port=redis.port)
    pool.ping()
    rule = snag.add("per=message probability=20% delay=1ms")
    for _ in range(300):
        pool.incr("n")
    assert rule.stats()["matched"] == 300 and 30 < rule.stats()["applied"] < 95
    assert len(snag.connections()) == 1


def test_skip_counts_the_commands_of_a_pipeline(snag, redis, connect):
    snag.add("per=message skip=3 times=1 cut=reset")
    peer = connect(redis.address)
    peer.send(encoded(*[b"INCR n"] * 6))
    peer.wait_for_end()
    assert peer.data == b":1\r\n:2\r\n:3\r\n"


@pytest.mark.parametrize("version", [b"2", b"3"])
def test_what_is_published_is_no_reply(snag, redis, connect, version):
    snag.add("command=PING cut=hang")
    peer = connect(redis.address)
    peer.send(encoded(b"HELLO " + version, b"SUBSCRIBE a b"))
    peer.wait_for_text(b"b\r\n:2\r\n")
    snag.add("command=PING stream=up cut=hang", id="held")
    peer.send(encoded(b"PING"))
    snag.wait("held")
    Redis(port=redis.port).publish("a", "news")
    peer.wait_for_text(b"news\r\n")
    snag.remove("held")
    assert peer.stays_quiet(0.1)
    snag.clear()
    wait_until(lambda: b"pong" in peer.data.lower())


def test_a_retry_doubles_a_transaction(snag, plain_servers, client):
    snag.add("command=EXEC cut=reset times=1")
    assert client("""
        import redis
        pool = redis.Redis(port=int(sys.argv[1]))
        for attempt in range(2):
            try:
                print(json.dumps([attempt, pool.pipeline().incr("n").get("n").execute()[0]]))
            except redis.ConnectionError:
                continue""", plain_servers.redis().port) == [1, 2]


def test_only_the_named_command_is_late(snag, plain_servers, client):
    snag.add("command='GET slow*' delay=400ms")
    quick_s, slow_s = client("""
        import redis
        pool = redis.Redis(port=int(sys.argv[1]))
        def timed(key):
            began = time.monotonic()
            pool.get(key)
            return time.monotonic() - began
        slow = timed("slow")
        print(json.dumps([min(timed("quick") for _ in range(5)), slow]))""",
                             plain_servers.redis().port)
    assert quick_s < 0.4 <= slow_s


@pytest.mark.parametrize("options", [[], ["-3"]])
def test_redis_cli(snag, plain_servers, preload, options):
    command = ["redis-cli", "-p", plain_servers.redis().port, *options]
    snag.add("command='INCR *' cut=reset times=1")
    assert run(*command, "SET", "n", 1, env=preload).stdout == "OK\n"
    assert "reset by peer" in run(*command, "INCR", "n", env=preload).stderr
    assert run(*command, "INCR", "n", env=preload).stdout == "3\n"


def test_a_long_pipeline_of_faulted_commands(snag, plain_servers, preload):
    rule = snag.add("per=message delay=1ms")
    result = run("redis-cli", "-p", plain_servers.redis().port, "--pipe", env=preload,
                 input=encoded(*[b"INCR n"] * 50_000), text=False)
    assert b"errors: 0, replies: 50000" in result.stdout
    assert rule.stats()["applied"] == 50_001  # with its closing ECHO


def test_values_stream_in_constant_memory(snag, plain_servers, preload, start):
    snag.add("command='GET *' stream=both delay=1ns skip=1")
    host = start(PYTHON, "-Sc", """if True:
        import socket, sys
        sock = socket.create_connection(("127.0.0.1", sys.argv[1]))
        piece, count = bytes(1 << 20), 128
        sock.sendall(b"*3\\r\\n$3\\r\\nSET\\r\\n$1\\r\\nk\\r\\n$%d\\r\\n" % (count << 20))
        for _ in range(count):
            sock.sendall(piece)
        sock.sendall(b"\\r\\nGET k\\r\\nQUIT\\r\\n")
        print(sum(map(len, iter(lambda: sock.recv(1 << 20), b""))) >> 20, flush=True)
        input()""", plain_servers.redis().port, env=preload, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE)
    assert host.stdout.readline() == b"128\n"
    for pid in family(host.pid):
        assert memory_bytes(pid) < 48_000 * 1024
    assert [rule["matched"] for rule in snag.stats()["rules"].values()] == [1]


def test_what_cannot_be_framed_passes_and_is_reported(snag, client):
    rule = snag.add("side=client command=* cut=reset")
    assert client("""
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        sock = socket.create_connection(server.getsockname())
        sock.sendall(b"get key\\r\\n")
        print(json.dumps(server.accept()[0].recv(99).decode()))""") == "get key\r\n"
    assert rule.stats()["skipped"] == 1
    assert "neither Redis nor PostgreSQL" in snag.events()[0]["reason"]


def test_a_message_of_another_protocol_is_a_change_of_speaker(snag, servers):
    address = servers.new_address()
    servers.launch("memcached", address, ["memcached", "-u", "nobody", "-l", address[0], "-p",
                                          address[1]])
    snag.add("per=message skip=3 times=1 cut=reset")
    with socket.create_connection(address, 20) as sock:
        for _ in range(3):
            sock.sendall(b"get k\r\n")
            assert sock.recv(99) == b"END\r\n"
        sock.sendall(b"get k\r\n")
        with pytest.raises(ConnectionResetError):
            sock.recv(99)


def test_rules_for_one_protocol_spare_the_other(plain_servers, engine):
    """Case 45."""
    script = f"""if True:
        import redis, http.client
        redis.Redis(port={plain_servers.redis().port}).ping()
        web = http.client.HTTPConnection("127.0.0.1", {plain_servers.python().port})
        web.request("POST", "/charge")
        assert web.getresponse().status == 503"""
    result = run(SNAG, "run", "--strict", "--dashboard", "off", *["--relay"] * (engine == "relay"),
                 "--rule", "side=client path=/charge status=503",
                 "--rule", "command=PING delay=1ms",
                 "--", PYTHON, "-c", script)
    assert result.returncode == 0, result.stderr
