"""usage: calls.py serve PORT [CERT KEY], or calls.py call PORT METHOD... [--ca FILE]

A gRPC service whose messages are plain bytes. The client makes its calls at once, on one
connection, and prints [status, details or replies, seconds] for each.
"""

import json
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

SERVICE = "shop.Till"


def fail(request, context):
    context.set_trailing_metadata([("x-why", "broke")])
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


def serve(port, cert=None, key=None):
    server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler(SERVICE, {
        "Pay": grpc.unary_unary_rpc_method_handler(lambda request, _: b"paid " + request),
        "Look": grpc.unary_unary_rpc_method_handler(lambda request, _: b"seen " + request),
        "Fail": grpc.unary_unary_rpc_method_handler(fail),
        "List": grpc.unary_stream_rpc_method_handler(lambda *_: iter([b"item1", b"item2"])),
        "Chat": grpc.stream_stream_rpc_method_handler(
            lambda requests, _: (request.upper() for request in requests)),
    })])
    if cert:
        server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials(
            [(Path(key).read_bytes(), Path(cert).read_bytes())]))
    else:
        server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


def chat(method):
    """Says each thing only once the last has been answered."""
    words = queue.Queue()
    replies = method(iter(words.get, None), timeout=20)
    for word in (b"one", b"two"):
        words.put(word)
        yield next(replies)
    words.put(None)
    yield from replies


def call(channel, name):
    path, began = f"/{SERVICE}/{name}", time.monotonic()
    try:
        replies = (chat(channel.stream_stream(path)) if name == "Chat" else
                   channel.unary_stream(path)(b"it", timeout=20))
        outcome = ["OK", [reply.decode() for reply in replies]]
    except grpc.RpcError as error:
        outcome = [error.code().name, error.details()]
    return [*outcome, time.monotonic() - began]


def main(role, port, *rest):
    if role == "serve":
        return serve(port, *rest)
    target = f"127.0.0.1:{port}"
    if "--ca" in rest:
        *rest, _, ca = rest
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(
            Path(ca).read_bytes() if ca else None))
    else:
        channel = grpc.insecure_channel(target)
    with channel:
        print(json.dumps(list(ThreadPoolExecutor(16).map(lambda name: call(channel, name), rest))))


main(*sys.argv[1:])
