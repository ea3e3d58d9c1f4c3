import pytest

from dashboard.page import TOKEN, Page, start_browser
from snag import Daemon
from support import ports
from systems.conftest import puppet  # noqa: F401


@pytest.fixture(scope="package")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def dashboard_address():
    return f"127.0.0.1:{ports.free_port()}"


@pytest.fixture
def daemon_options():
    return []


@pytest.fixture
def snag(dashboard_address, daemon_options):
    with Daemon("--token", TOKEN, "--quiet", *daemon_options, dashboard=dashboard_address,
                seed=7) as daemon:
        yield daemon


@pytest.fixture
def page(request, browser, snag, dashboard_address):
    """The open dashboard. The test fails if the page throws or breaks its security policy."""
    # The banner that no program is attached would go at some later tick, and the page would move
    # under a click.
    for server in {"node", "nginx", "redis", "python_server"} & set(request.fixturenames):
        request.getfixturevalue(server)
    opened = Page(browser, f"http://{dashboard_address}")
    opened.emulate()
    opened.open()
    yield opened
    browser.get("about:blank")
    assert opened.problems() == []
