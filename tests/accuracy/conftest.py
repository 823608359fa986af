import pytest

import fastact


@pytest.fixture
def with_each_thread_count():
    """Return a function that gives the results of a job on one, two and five threads."""

    def run(job):
        results = []
        for count in (1, 2, 5):
            fastact.set_num_threads(count)
            results.append(job())
        return results

    before = fastact.get_num_threads()
    yield run
    fastact.set_num_threads(before)
