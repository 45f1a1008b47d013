import pytest

from tests.pictures import sample


@pytest.fixture
def a():
    return sample("cobbles", 128, wrap=(True, True))


@pytest.fixture
def b():
    return sample("weave", 128, wrap=(True, True))
