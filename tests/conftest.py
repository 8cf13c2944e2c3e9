"""Fixtures for tests of the running product. Each such test runs on both set-ups."""

import gc
import logging
import os
from contextlib import ExitStack

import pytest
import structlog

from tests.fakes.providers import Provider
from tests.fakes.slack import Slack
from tests.support import launching
from tests.support.browsing import browser, follow  # noqa: F401 (fixtures)
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries
from tests.support.sites import BUDGET, Company

SET_UPS = ("embedded", "distributed")
# With a model named, workers import its SDK as they start, and not on the first test's deadline.
_WARM_CONFIG = {
    "version": 1,
    "models": {
        "main": {
            "name": "openai-chat:none",
            "base_url": "http://127.0.0.1:1",
            "price": {"input": 0, "output": 0},
        }
    },
    "tenants": {"idle": {"agents": {"idle": {"model": "main", "budget": BUDGET}}}},
}


def pytest_configure():
    launching.may_fork = not os.environ.get("SAYSO_TEST_NO_FORK")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here lives to the end, so the garbage collector need never visit it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SAYSO_TEST_STRICT") and "Not installed" in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"CI may not skip this test. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _logging_is_put_back():
    """A command that runs in this process points the log at a stream that is closed afterwards."""
    handlers = logging.root.handlers[:]
    yield
    structlog.reset_defaults()
    logging.root.handlers[:] = handlers


@pytest.fixture
def real_starts(monkeypatch):
    """From here to the test's end, `sayso` is the installed script, with its own imports and hash seed."""
    monkeypatch.setattr(launching, "may_fork", False)


@pytest.fixture(scope="session")
def postgres():
    if reason := missing_binaries():
        pytest.skip(reason)
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def deployments(request, tmp_path_factory):
    """Starts each set-up on first use. Tests share it, and keep apart by having their own tenants."""
    started = {}
    with ExitStack() as running:

        def get(set_up):
            if set_up not in started:
                servers = ()
                if set_up == "distributed":
                    servers = request.getfixturevalue("postgres"), running.enter_context(Redis())
                folder = tmp_path_factory.mktemp(set_up)
                started[set_up] = running.enter_context(Deployment(folder, *servers, config=_WARM_CONFIG))
            return started[set_up]

        yield get


@pytest.fixture(params=SET_UPS)
def deployment(request, deployments):
    """A test may kill its processes. They are started again for the next."""
    shared = deployments(request.param)
    shared.start()
    return shared


@pytest.fixture
def model():
    with Provider() as provider:
        yield provider
    assert provider.violations == []


@pytest.fixture
def slack():
    with Slack() as workspace:
        yield workspace
    assert workspace.violations == []


@pytest.fixture
def company(deployment, tmp_path, model):
    company = Company(deployment, tmp_path, model)
    yield company
    company.check_and_clear()


@pytest.fixture
def site(company):
    return company.site()
