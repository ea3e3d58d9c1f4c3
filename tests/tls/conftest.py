"""Here each test has a daemon with --tls, and runs under both engines."""

import shutil
import tempfile
from pathlib import Path

import pytest

from support.engines import engine  # noqa: F401
from support.pki import Pki
from support.servers import Servers
from tls.harness import Opened, start_site


@pytest.fixture(autouse=True)
def plain_trust(monkeypatch):
    """Whatever the machine's variables say, each client begins with its default trust."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                 "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def pki():
    folder = Path(tempfile.mkdtemp(prefix="snag-pki-"))
    folder.chmod(0o755)
    yield Pki(folder)
    shutil.rmtree(folder)


@pytest.fixture
def open_tls(cleanup, engine, plain_servers):  # noqa: F811
    """`open_tls(*options)` starts a daemon with --tls and those."""
    def start(*options, tls=True):
        return cleanup.enter_context(Opened(engine, plain_servers, *["--tls"] * tls, *options))
    return start


@pytest.fixture
def snag(open_tls):
    return open_tls()


@pytest.fixture(scope="session")
def site(pki):
    """HTTPS with both protocols, on a server that is not under snag."""
    servers = Servers()
    yield start_site(servers, pki.server)
    servers.close()
