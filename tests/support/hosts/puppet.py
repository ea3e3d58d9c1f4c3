"""A Peer in a process of its own, steered over pipes. See support/link.py."""

import pickle
import sys

from support.peer import Peer
from support.ports import listen


class Puppet:
    def __init__(self):
        self.listener = None
        self.peer = None

    def listen(self, address):
        self.listener = listen(address)

    def accept(self, reading):
        self.peer = Peer.accept(self.listener, reading)

    def dial(self, address, reading):
        self.peer = Peer.dial(address, reading)

    def call(self, name, *arguments):
        return getattr(self.peer, name)(*arguments)

    def get(self, name):
        return getattr(self.peer, name)

    def send_and_exit(self, data):
        self.peer.send(data)
        self.peer.close()
        sys.exit()


def main():
    puppet = Puppet()
    while sys.stdin.buffer.peek():
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            result = getattr(puppet, name)(*arguments)
        except (AssertionError, OSError) as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


main()
