import pytest

from tests.support.local import LocalIndex


@pytest.fixture
def index(world):
    local = LocalIndex(world.home, world.state)
    yield local
    local.close()
