"""sleeper.py PORT WAIT [undumpable]: a host with one thread, which echoes one connection.

It sleeps in WAIT before each read: "elsewhere" is a read of its stdin. At the end it prints how the
connection ended.
"""

import ctypes
import select
import socket
import sys

if "undumpable" in sys.argv:
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
sock = socket.create_server(("127.0.0.1", int(sys.argv[1]))).accept()[0]
epoll = select.epoll()
epoll.register(sock, select.EPOLLIN)
poll = select.poll()
poll.register(sock, select.POLLIN)
wait = {"recv": int, "epoll": epoll.poll, "poll": poll.poll, "elsewhere": sys.stdin.readline,
        "select": lambda: select.select([sock], [], [])}[sys.argv[2]]
try:
    while wait() is not None and (data := sock.recv(100)):
        sock.sendall(data)
    print("end of file")
except OSError as error:
    print(type(error).__name__)
