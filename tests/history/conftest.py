import pytest

from tests.support.claude import ClaudeSession


@pytest.fixture
def claude(world):
    """Starts a session on a branch."""

    def start(*args, branch="main", **options):
        session = ClaudeSession(world.home, *args, **options)
        session.envelope["gitBranch"] = branch
        return session

    return start
