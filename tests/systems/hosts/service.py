"""service.py NAME PORT [deaf]: listens a little late, and notes its start and its end in ./log.

It leaves a process behind in another session, as a server that daemonizes does.
"""

import os
import signal
import socket
import sys
import time

name, port, *habits = sys.argv[1:]


def note(word):
    with open("log", "a") as log:
        print(word, name, os.getpid(), file=log)


def end(*_):
    time.sleep(0.05)
    note("end")
    os._exit(0)


if not os.fork():
    os.setsid()
    if not os.fork():
        note("stray")
        time.sleep(600)
    os._exit(0)
os.wait()
signal.signal(signal.SIGTERM, (lambda *_: note("asked")) if "deaf" in habits else end)
time.sleep(0.1)
note("start")
listener = socket.create_server(("127.0.0.1", int(port)))
while True:
    with listener.accept()[0] as client:
        client.sendall(str(os.getpid()).encode())
