import pytest

from tests.desk.rooms import Room


@pytest.fixture
def room(world):
    made = Room(world)
    yield made
    made.close()
