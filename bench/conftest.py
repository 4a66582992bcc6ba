import pytest

from bench import results

_FOUND = pytest.StashKey[results.Results]()


def pytest_addoption(parser):
    parser.addoption("--huge", action="store_true", help="also run up to a billion rows")
    parser.addoption("--write", action="store_true", help="put the figures in docs/performance.md")


def pytest_configure(config):
    config.stash[_FOUND] = results.Results()


@pytest.fixture
def huge(request):
    if not request.config.getoption("huge"):
        pytest.skip("needs --huge")


@pytest.fixture
def found(request):
    return request.config.stash[_FOUND]


def pytest_terminal_summary(terminalreporter, config):
    found = config.stash[_FOUND]
    for table in found.tables().values():
        terminalreporter.write_line(f"\n{table}")
    if config.getoption("write"):
        found.write()
