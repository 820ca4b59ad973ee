"""What keeps any test's outcome apart from the machine's speed, and from the tests before it."""

import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from vedette.bench.waiting import PATIENCE_S
from vedette.runtime.folders import remove_socket_folders
from vedette.services import SERVICES

# On a busy machine, a process may need longer to stop than it is given by default.
os.environ["VEDETTE_STOP_S"] = str(PATIENCE_S)

settings.register_profile(
    "steady",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("steady")
# Hypothesis also draws on the constants in whatever modules earlier tests happened to import.
assert providers._get_local_constants
providers._get_local_constants = providers.Constants


@pytest.fixture(scope="session", autouse=True)
def no_socket_folders_left(tmp_path_factory):
    """A test's folder is often too deep for sockets, which then go to /tmp."""
    yield
    remove_socket_folders(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def compiled():
    """For a test that starts nodes. Or each would compile for itself, against a deadline."""
    for service in SERVICES.values():
        service.load_core().prepare()


@pytest.fixture(scope="module")
def browser():
    """No longer than a module, as playwright keeps an event loop running."""
    from playwright.sync_api import expect

    from tests import needs
    from vedette.bench.console_rig import chromium

    needs.program("chromium")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    """Makes pages that share no storage, and closes them however the test ends."""

    def new_page(**options):
        page = browser.new_page(**options)
        page.set_default_timeout(PATIENCE_S * 1000)
        return page

    yield new_page
    for context in browser.contexts:
        context.close()
