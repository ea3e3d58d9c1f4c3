"""Real servers, started on loopback with the environment that the caller gives."""

import http.client
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

from support import processes
from support.build import NODE, PYTHON
from support.go import build_go
from support.ports import dial, free_port
from support.site import write_site
from support.waiting import wait_for_listener

HOSTS = Path(__file__).parent / "hosts"
WEB_SERVERS = ["nginx", "node", "python"]
FAMILIES = ["ipv4", "ipv6", "unix"]

NGINX_CONFIGURATION = """
{user}
daemon off;
worker_processes {workers};
pid {folder}/nginx.pid;
error_log stderr warn;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    client_body_temp_path {folder}/body;
    proxy_temp_path {folder}/proxy;
    fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi;
    scgi_temp_path {folder}/scgi;
    client_max_body_size 0;
    sendfile on;
    default_type text/plain;
    add_header X-Served-By nginx always;
    server {{
        listen {listen};
        root {root};
        location = / {{ try_files /hello =404; }}
        location = /json {{ default_type application/json; }}
        # The SSI filter cannot know the length, so nginx sends chunks.
        location = /chunked {{ ssi on; ssi_types text/plain; }}
        location = /gzip {{ gzip on; gzip_types text/plain; }}
        {extra}
    }}
}}
"""

NGINX_BACKEND = """
location ~ ^/(echo$|headers$|status/) {{
    proxy_pass http://unix:{path};
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_hide_header X-Served-By;
}}
"""


def find_program(name):
    """Debian keeps servers in sbin, which is not on an ordinary user's PATH."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"{name} is not installed; run scripts/setup --tests"
    return path


def authority(address):
    """An address as URLs and nginx spell it."""
    if isinstance(address, str):
        return f"unix:{address}"
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass
class Server:
    name: str
    address: tuple | str  # (host, port), or a Unix socket's path
    process: Popen
    root: Path  # the document root

    @property
    def port(self):
        return self.address[1]

    @property
    def match(self):
        """The words of a rule that matches this server's connections."""
        return f"unix={self.address}" if isinstance(self.address, str) else f"port={self.port}"

    def url(self, path="/"):
        return f"http://{authority(self.address)}{path}"

    def http(self):
        """A connected http.client.HTTPConnection, which does not reconnect by itself."""
        connection = http.client.HTTPConnection("localhost")
        connection.auto_open = False
        connection.sock = dial(self.address)
        return connection

    def request(self, path="/", method="GET", body=None, headers=None):
        """One request on a new connection. Returns the response, with its bytes as `body`."""
        connection = self.http()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()


class Servers:
    """Starts servers, and ends them on `close`. `env` is added to their environment.

    Each method takes `family` (one of FAMILIES), `env` to use in place of that, and `prefix`, the
    words to put before the command, such as those of `snag run`.
    """

    def __init__(self, env=None):
        self.env = env or {}
        # Not under pytest's tmp_path, which a worker that runs as nobody cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="snag-servers-"))
        self.folder.chmod(0o755)
        self.root = self.folder / "site"
        write_site(self.root)
        self._processes = []

    def close(self):
        for process in reversed(self._processes):
            processes.stop(process)
        shutil.rmtree(self.folder)

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        return folder

    def new_address(self, family="ipv4"):
        if family == "unix":
            return str(self.new_folder() / "server.sock")
        return ({"ipv4": "127.0.0.1", "ipv6": "::1"}[family], free_port())

    def launch(self, name, address, command, env=None, prefix=(), **options):
        """Starts any command, and waits until it listens at `address`."""
        process = processes.start(*prefix, *command, env=self.env if env is None else env,
                                  **options)
        self._processes.append(process)
        wait_for_listener(address, process)
        return Server(name, address, process, self.root)

    def start(self, name, **options):
        """Starts the server that the method of that name does."""
        return getattr(self, name)(**options)

    def python(self, family="ipv4", **options):
        return self._script("python", [PYTHON, HOSTS / "python_server.py"], family, options)

    def node(self, family="ipv4", **options):
        return self._script("node", [NODE, HOSTS / "node_server.js"], family, options)

    def nginx(self, family="ipv4", workers=1, extra="", listen_options="", backend=True,
              **options):
        """`extra` goes into the server block. Without `backend`, there is no /echo and the like.

        The backend is on a Unix socket, which rules without `unix` leave alone.
        """
        if backend:
            path = self.python("unix", env={}).address
            os.chmod(path, 0o666)
            extra += NGINX_BACKEND.format(path=path)
        address, folder = self.new_address(family), self.new_folder()
        configuration = folder / "nginx.conf"
        configuration.write_text(NGINX_CONFIGURATION.format(
            user="user nobody nogroup;" if os.geteuid() == 0 else "", workers=workers,
            folder=folder, listen=f"{authority(address)} {listen_options}", root=self.root,
            extra=extra))
        command = [find_program("nginx"), "-e", "stderr", "-p", folder, "-c", configuration]
        return self.launch("nginx", address, command, **options)

    def redis(self, family="ipv4", **options):
        address = self.new_address(family)
        where = (["--port", 0, "--unixsocket", address] if family == "unix" else
                 ["--bind", address[0], "--port", address[1]])
        # Only loopback is bound. Protected mode would turn away a client at 127.0.0.2.
        command = ["redis-server", *where, "--protected-mode", "no", "--save", "",
                   "--dir", self.new_folder(), "--loglevel", "warning"]
        return self.launch("redis", address, command, **options)

    def go(self, family="ipv4", busy=False, build=None, **options):
        """A static server of the document root. `build` has more variables for the compiler."""
        address = self.new_address(family)
        binary = build_go(HOSTS / "go_server.go", self.new_folder() / "go-server", **build or {})
        command = [binary, authority(address), self.root, *["busy"] * busy]
        return self.launch("go", address, command, **options)

    def _script(self, name, command, family, options):
        address = self.new_address(family)
        where = [address] if family == "unix" else address
        return self.launch(name, address, [*command, self.root, *where], **options)
