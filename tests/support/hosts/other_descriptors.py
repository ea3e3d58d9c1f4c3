"""Prints the results of writes that no rule may touch."""

import os
import select
import signal
import socket
import tempfile

MESSAGE = b"eight by"

listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
server = listener.accept()[0]
for sock in (client, server):
    print("empty", sock.send(b""), os.write(sock.fileno(), b""), os.writev(sock.fileno(), [b""]),
          sock.sendmsg([b"", b""]))
print("ready", select.select([client, server], [], [], 0.05)[0])

counter = os.eventfd(0)
print("eventfd", os.write(counter, MESSAGE), os.read(counter, 8))

reader, writer = os.pipe()
print("pipe", os.write(writer, MESSAGE), os.read(reader, 100))

with tempfile.TemporaryFile() as file:
    print("file", os.write(file.fileno(), MESSAGE), os.pread(file.fileno(), 100, 0))

datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.bind(("127.0.0.1", 0))
datagrams.connect(datagrams.getsockname())
print("udp", datagrams.send(MESSAGE), datagrams.recv(100))

left, right = socket.socketpair()
print("socketpair", left.send(MESSAGE), right.recv(100))

# Stays, since the rules would act on the FINs of an exit.
print(end="", flush=True)
os.close(1)
signal.pause()
