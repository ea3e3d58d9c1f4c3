"""A real PostgreSQL, with one user who logs in by SCRAM."""

import os
import shutil
from pathlib import Path

from support.processes import run
from support.waiting import wait_until

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))
PASSWORD = {"PGPASSWORD": "open sesame"}

# PostgreSQL refuses to run as root.
UNPRIVILEGED = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}


def unprivileged_folder(servers):
    folder = servers.new_folder()
    if UNPRIVILEGED:
        shutil.chown(folder, **UNPRIVILEGED)
    return folder


def start_postgres(servers, identity=None):
    """The server, with the `words` to connect with. With an identity, it insists on TLS."""
    address, data = servers.new_address(), unprivileged_folder(servers)
    (servers.folder / "password").write_text(PASSWORD["PGPASSWORD"])
    run(PROGRAMS / "initdb", "--no-sync", "--username=snag", "--locale=C", "--auth=scram-sha-256",
        "--pwfile", servers.folder / "password", data, cwd="/", check=True, **UNPRIVILEGED)
    (data / "pg_hba.conf").write_text(
        f"{'hostssl' if identity else 'host'} all all 127.0.0.1/32 scram-sha-256\n")
    for name, source in zip(["server.crt", "server.key"],
                            [identity.cert, identity.key] if identity else []):
        shutil.copy(source, data / name)
        shutil.chown(data / name, data.owner())
        (data / name).chmod(0o600)
    server = servers.launch("postgresql", address, [
        PROGRAMS / "postgres", "-D", data, "-h", address[0], "-p", address[1], "-k", "", "-F", "-c",
        "dynamic_shared_memory_type=mmap", *["-l"] * bool(identity)], cwd="/", **UNPRIVILEGED)
    wait_until(lambda: "ready" in (data / "postmaster.pid").read_text(), "PostgreSQL to start")
    server.words = f"host=127.0.0.1 port={address[1]} user=snag dbname=postgres"
    return server


def psql(words, *statements):
    return [PROGRAMS / "psql", "-XAt", *(f"-c{statement}" for statement in statements), words]


def ask(words, statement):
    """What psql prints for it, outside snag."""
    return run(*psql(words, statement), env=PASSWORD, check=True).stdout.strip()
