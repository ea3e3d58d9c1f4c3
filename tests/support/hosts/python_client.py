"""Gets one URL and prints its body: (HOST PORT | PATH). Fails if the body is not whole."""

import http.client
import socket
import sys

connection = http.client.HTTPConnection("localhost")
if len(sys.argv) > 2:
    connection.sock = socket.create_connection((sys.argv[1], int(sys.argv[2])))
else:
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(sys.argv[1])
connection.request("GET", "/")
sys.stdout.buffer.write(connection.getresponse().read())
