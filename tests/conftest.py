"""`--cases N`, for runs that repeat the tests on another Python or under an emulator."""

import collections
import zlib

import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="run at most so many cases of each test function")


@pytest.hookimpl(trylast=True)  # After -k and -m.
def pytest_collection_modifyitems(config, items):
    """A hash of the name spreads the choice over all the parameters, the same way each time."""
    if (most := config.getoption("cases")) is None:
        return
    counts, dropped = collections.Counter(), set()
    for item in sorted(items, key=lambda item: zlib.crc32(item.name.encode())):
        counts[function := item.nodeid.partition("[")[0]] += 1
        if counts[function] > most:
            dropped.add(item)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]
