import pytest

from tests.support.mirrors import Mirror


@pytest.fixture
def dev(estate):
    return Mirror(estate)
