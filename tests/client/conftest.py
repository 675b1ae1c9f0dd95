import pytest

from tests.client.mock_studio import MockStudio
from turn_studio_client import Sender


@pytest.fixture
def mock():
    with MockStudio() as running:
        yield running


@pytest.fixture
def outbox(mock):
    """A client's sender, aimed at the mock."""
    sender = Sender(mock.url, "a-token")
    yield sender
    mock.answering.set()
    assert sender.flush(10)
