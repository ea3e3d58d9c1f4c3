"""How to start each server of the compatibility matrix."""

import struct
from pathlib import Path

from support.build import PYTHON
from support.dialogue import Dialogue
from support.postgres import PROGRAMS, UNPRIVILEGED, unprivileged_folder
from support.processes import run
from support.servers import authority, find_program
from support.waiting import wait_until

HOSTS = Path(__file__).parent / "hosts"
APACHE_MODULES = "/usr/lib/apache2/modules"

APACHE_CONFIGURATION = """
ServerName localhost
Listen {listen}
DefaultRuntimeDir {folder}
PidFile {folder}/apache.pid
ErrorLog {folder}/error.log
LoadModule mpm_{mpm}_module {modules}/mod_mpm_{mpm}.so
LoadModule authz_core_module {modules}/mod_authz_core.so
User nobody
Group nogroup
StartServers 2
DocumentRoot {root}
EnableSendfile On
"""

HAPROXY_CONFIGURATION = """
global
    maxconn 100
    nbthread 2
    {globals}
listen site
    bind {listen}
    {options}
    timeout connect 30s
    timeout client 30s
    timeout server 30s
    server backend {backend}
"""


def configured(servers, name, command, template, prefix, **values):
    """Starts `command` with the path of a configuration file as its last word."""
    address, folder = servers.new_address(), servers.new_folder()
    path = folder / f"{name}.conf"
    path.write_text(template.format(listen=authority(address), folder=folder, **values))
    return servers.launch(name, address, [*command, path], prefix=prefix)


def apache(mpm):
    return lambda servers, prefix: configured(
        servers, "apache", [find_program("apache2"), "-DFOREGROUND", "-f"], APACHE_CONFIGURATION,
        prefix, mpm=mpm, modules=APACHE_MODULES, root=servers.root)


def haproxy(*options):
    """haproxy sets RLIMIT_NPROC to 0, which binds every user but root."""
    settings = ["user nobody"] * bool(UNPRIVILEGED)
    return lambda servers, prefix: configured(
        servers, "haproxy", [find_program("haproxy"), "-db", "-f"], HAPROXY_CONFIGURATION, prefix,
        globals="\n    ".join(settings), options="\n    ".join(options),
        backend=authority(servers.python().address))


def in_site(name, *command):
    """A command that serves its working directory. `{port}` stands for its port."""
    def start(servers, prefix):
        address = servers.new_address()
        words = [str(word).replace("{port}", str(address[1])) for word in command]
        return servers.launch(name, address, words, prefix=prefix, cwd=servers.root)
    return start


def sanitized(servers, prefix):
    program = servers.new_folder() / "site"
    run("gcc", "-fsanitize=address", "-o", program, HOSTS / "site.c", check=True)
    return in_site("asan", program, "{port}")(servers, prefix)


def nginx_with_tls(servers, prefix):
    folder = servers.new_folder()
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", folder / "key.pem", "-out", servers.root / "certificate.pem", check=True)
    return servers.nginx(prefix=prefix, backend=False, listen_options="ssl", extra=f"""
        ssl_certificate {servers.root}/certificate.pem;
        ssl_certificate_key {folder}/key.pem;""")


def postgresql(servers, prefix):
    address, data = servers.new_address(), unprivileged_folder(servers)
    run(PROGRAMS / "initdb", "--no-sync", "--auth=trust", "--username=snag", "--locale=C", data,
        cwd="/", check=True, **UNPRIVILEGED)
    command = [PROGRAMS / "postgres", "-D", data, "-h", address[0], "-p", address[1], "-k", "",
               "-c", "dynamic_shared_memory_type=mmap"]
    server = servers.launch("postgresql", address, command, prefix=prefix, cwd="/", **UNPRIVILEGED)
    wait_until(lambda: "ready" in (data / "postmaster.pid").read_text(), "PostgreSQL to start")
    return server


def postgresql_dialogue(size):
    """Logs in, and selects the numbers from 0, five digits each, as that many bytes of text."""
    def sized(body):
        return struct.pack("!I", len(body) + 4) + body

    count = size // 5
    login = sized(struct.pack("!HH", 3, 0) + b"user\0snag\0database\0postgres\0\0")
    query = (f"SELECT string_agg(lpad(n::text, 5, '0'), '' ORDER BY n) "
             f"FROM generate_series(0, {count - 1}) n")
    return Dialogue(login + b"Q" + sized(query.encode() + b"\0"),
                    b"".join(b"%05d" % number for number in range(count)))


HTTP_SUBJECTS = {
    "nginx": lambda servers, prefix: servers.nginx(prefix=prefix, workers=2, backend=False),
    "apache-event": apache("event"),
    "apache-prefork": apache("prefork"),
    "haproxy-http": haproxy("mode http"),
    "haproxy-splice": haproxy("mode tcp", "option splice-request", "option splice-response"),
    "node": lambda servers, prefix: servers.node(prefix=prefix),
    "gunicorn": in_site("gunicorn", PYTHON, "-m", "gunicorn", "--bind=127.0.0.1:{port}",
                        "--workers=2", "--pythonpath", HOSTS, "wsgi_site:application"),
    "aiohttp": in_site("aiohttp", PYTHON, HOSTS / "aiohttp_site.py", "{port}"),
    "java": in_site("java", "java", "-XX:-UsePerfData", HOSTS / "Site.java", "{port}"),
    "php": in_site("php", "php", "-q", "-S", "127.0.0.1:{port}"),
    "asan": sanitized,
}
SUBJECTS = {
    **HTTP_SUBJECTS,
    "redis": lambda servers, prefix: servers.redis(prefix=prefix),
    "postgresql": postgresql,
}
