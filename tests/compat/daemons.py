"""Daemons that drop privileges, sandbox themselves or fork for each connection, and their clients.

`start(servers, prefix)` gives a Server, and `fetch(server)` gets PAYLOAD on a new connection.
"""

import ftplib
import getpass
import io
import os
import socket
import struct
from typing import Callable, NamedTuple

from compat.subjects import UNPRIVILEGED, configured
from support.build import PYTHON
from support.ports import dial
from support.processes import run
from support.servers import find_program
from support.site import FILES

PAYLOAD = FILES["100kB"]
IS_ROOT = bool(UNPRIVILEGED)

CGI_SCRIPT = """#!/bin/sh
printf 'Content-Type: application/octet-stream\\r\\n\\r\\n'
head -c "$CONTENT_LENGTH"
"""

SSHD_CONFIGURATION = """
ListenAddress {listen}
HostKey {keys}/host
AuthorizedKeysFile {keys}/user.pub
PidFile none
StrictModes no
UsePAM no
LogLevel ERROR
"""

# On Debian 12 its own seccomp filter kills it, with or without snag.
VSFTPD_CONFIGURATION = """listen=YES
listen_address=127.0.0.1
listen_port={port}
anonymous_enable=YES
ftp_username=daemon
anon_root={root}
secure_chroot_dir={folder}
seccomp_sandbox=NO
run_as_launching_user={as_launcher}
"""

RSYNC_CONFIGURATION = """
address = 127.0.0.1
port = {port}
log file = /dev/null
reverse lookup = no
use chroot = {chroot}
[site]
path = {root}
"""

LIGHTTPD_CONFIGURATION = """
server.bind = "127.0.0.1"
server.port = {port}
server.document-root = "{root}"
server.modules = ("mod_cgi")
cgi.assign = (".cgi" => "")
{user}
"""

XINETD_CONFIGURATION = """
service cat
{{
    type = UNLISTED
    socket_type = stream
    wait = no
    user = {user}
    bind = 127.0.0.1
    port = {port}
    server = /bin/cat
}}
"""


class Daemon(NamedTuple):
    start: Callable
    fetch: Callable
    skip: str | None = None  # why some of its processes have no faults


def with_port(name, command, template, **values):
    """The command ends with the path of its configuration, which is told the port."""
    def start(servers, prefix):
        address, folder = servers.new_address(), servers.new_folder()
        path = folder / f"{name}.conf"
        path.write_text(
            template.format(port=address[1], folder=folder, root=servers.root, **values))
        words = [find_program(name), *command[:-1], command[-1].format(path)]
        return servers.launch(name, address, words, prefix=prefix)
    return start


def with_arguments(name, *arguments):
    def start(servers, prefix):
        address = servers.new_address()
        words = [find_program(name), *(word.format(port=address[1]) for word in arguments)]
        return servers.launch(name, address, words, prefix=prefix, cwd=servers.root)
    return start


def with_script(start, name):
    def start_with_script(servers, prefix):
        script = servers.root / name
        script.parent.mkdir(exist_ok=True)
        script.write_text(CGI_SCRIPT)
        script.chmod(0o755)
        return start(servers, prefix)
    return start_with_script


def read_to_end(sock):
    with sock.makefile("rb") as stream:
        return stream.read()


def echo(server):
    with dial(server.address) as sock:
        sock.sendall(PAYLOAD)
        sock.shutdown(socket.SHUT_WR)
        return read_to_end(sock)


def post(path):
    def fetch(server):
        with dial(server.address) as sock:
            sock.sendall(b"POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s"
                         % (path, len(PAYLOAD), PAYLOAD))
            head, _, body = read_to_end(sock).partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.0 200 ") and b"Content-Type: application/" in head
        return body
    return fetch


def make_keys(servers):
    for name in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", servers.folder / name, check=True)
    return servers.folder


def sshd(servers, prefix):
    # As root it wants /run/sshd, which it gets in a mount namespace of its own.
    private_run = ["unshare", "--mount", "sh", "-c",
                   'mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"', "sh"]
    return configured(servers, "sshd", [find_program("sshd"), "-D", "-e", "-f"], SSHD_CONFIGURATION,
                      [*private_run * IS_ROOT, *prefix], keys=make_keys(servers))


def ssh_command(server, *command):
    return ["ssh", "-F", "none", "-i", server.root.parent / "user", "-p", server.port,
            "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=no", "-o", "LogLevel=ERROR",
            "-o", "UserKnownHostsFile=/dev/null", "-o", "KexAlgorithms=curve25519-sha256",
            f"{getpass.getuser()}@127.0.0.1", *command]


def output_of(*command, **options):
    result = run(*command, text=False, **options)
    if result.returncode:
        raise ConnectionError(result.stderr)
    return result.stdout


def ssh_echo(server):
    return output_of(*ssh_command(server, "cat"), input=PAYLOAD)[-len(PAYLOAD):]


def ftp_get(server):
    data = io.BytesIO()
    with ftplib.FTP(timeout=20) as client:
        client.connect(*server.address)
        client.login()
        client.retrbinary("RETR files/100kB", data.write)
    return data.getvalue()


def rsync_get(server):
    target = server.root.parent / "copy"
    target.unlink(missing_ok=True)
    output_of("rsync", f"rsync://127.0.0.1:{server.port}/site/files/100kB", target)
    return target.read_bytes()


def memcached_round_trip(server):
    with dial(server.address) as sock:
        sock.sendall(b"set key 0 0 %d\r\n%s\r\nget key\r\nquit\r\n" % (len(PAYLOAD), PAYLOAD))
        return read_to_end(sock).split(b"\r\n", 2)[2].removesuffix(b"\r\nEND\r\n")


def dns_query(server):
    """Its answer is too short to hold the payload, so it is checked here."""
    query = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + b"\4shop\4test\0\0\1\0\1"
    with dial(server.address) as sock:
        sock.sendall(struct.pack("!H", len(query)) + query)
        sock.shutdown(socket.SHUT_WR)
        assert read_to_end(sock).endswith(socket.inet_aton("127.0.0.9"))
    return PAYLOAD


def python_cgi(servers, prefix):
    address = servers.new_address()
    command = [PYTHON, "-m", "http.server", "--cgi", "-b", *address]
    return servers.launch("cgi", address, command, prefix=prefix, cwd=servers.root)


AS_NOBODY = ["-u", "nobody"] * IS_ROOT
OTHER_USER = "cannot reach the daemon's socket" if IS_ROOT else None

DAEMONS = {
    "sshd": Daemon(sshd, ssh_echo, "RLIMIT_NOFILE"),
    "socat": Daemon(with_arguments("socat", "-t9", "TCP-LISTEN:{port},bind=127.0.0.1,fork",
                                   "EXEC:cat"), echo),
    "socat-nofork": Daemon(with_arguments("socat", "TCP-LISTEN:{port},bind=127.0.0.1,fork",
                                          "EXEC:cat,nofork"), echo),
    "python-cgi": Daemon(with_script(python_cgi, "cgi-bin/echo"), post(b"/cgi-bin/echo"),
                         OTHER_USER or "stdio"),
    "lighttpd-cgi": Daemon(
        with_script(with_port("lighttpd", ["-D", "-f", "{}"], LIGHTTPD_CONFIGURATION,
                              user='server.username = "nobody"' * IS_ROOT), "echo.cgi"),
        post(b"/echo.cgi"), "without SNAG_SOCKET"),
    "vsftpd": Daemon(with_port("vsftpd", ["{}"], VSFTPD_CONFIGURATION,
                               as_launcher="NO" if IS_ROOT else "YES"),
                     ftp_get, "RLIMIT_NOFILE" if IS_ROOT else None),
    "rsync": Daemon(with_port("rsync", ["--daemon", "--no-detach", "--config={}"],
                              RSYNC_CONFIGURATION, chroot="yes" if IS_ROOT else "no"), rsync_get),
    "dnsmasq": Daemon(with_arguments(
        "dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--pid-file", "--no-resolv",
        "--no-hosts", "--bind-interfaces", "--listen-address=127.0.0.1", "--port={port}",
        "--address=/shop.test/127.0.0.9", "--log-facility=/dev/null", *AS_NOBODY), dns_query),
    "memcached": Daemon(with_arguments("memcached", "-l", "127.0.0.1", "-p", "{port}", *AS_NOBODY),
                        memcached_round_trip),
    "xinetd": Daemon(with_port("xinetd", ["-dontfork", "-f", "{}"], XINETD_CONFIGURATION,
                               user=os.getuid()), echo),
}
