import pytest

import fastact


@pytest.fixture
def restored_threads():
    before = fastact.get_num_threads()
    yield
    fastact.set_num_threads(before)
