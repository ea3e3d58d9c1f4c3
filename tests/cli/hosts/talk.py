"""Makes N connections to itself, with one HTTP exchange on each."""

import socket
import sys

listener = socket.create_server(("127.0.0.1", 0))
for _ in range(int(sys.argv[1])):
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as server:
        client.sendall(b"GET / HTTP/1.1\r\nHost: talk\r\n\r\n")
        server.recv(1000)
        server.sendall(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nok")
        client.recv(1000)
print("talked")
