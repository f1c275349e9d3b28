import pytest
from starlette.testclient import TestClient

import bayesloom as bl
from bayesloom.workbench.app import create_app
from tests.workbench.driving import BROWSER, Workbench, browsing, serving


@pytest.fixture
def client():
    """The application with fish, called in this process."""
    with TestClient(create_app(bl.example("fish")), base_url="http://localhost") as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if BROWSER is None:
        pytest.skip("needs Chromium on PATH")
    with browsing() as browser:
        yield browser


@pytest.fixture(scope="session")
def address():
    with serving("fish") as address:
        yield address


@pytest.fixture
def context(browser):
    """A browser profile. A script error, or a request to anywhere but loopback, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield context
    assert not faults


@pytest.fixture
def bench(context, address):
    return Workbench(context.new_page(), address)
