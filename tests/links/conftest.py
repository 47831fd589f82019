from contextlib import closing

import pytest

from tests.links.stage import Stage


@pytest.fixture
def stage(world):
    made = Stage(world)
    with closing(made.index):
        yield made
