import pytest
import torch
from hypothesis import settings

from tests.comfy.server import running
from tests.pictures import sample

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("comfy")) as started:
        yield started


@pytest.fixture
def photo():
    return sample("astronaut", 128)


@pytest.fixture
def painting():
    return sample("starry_night", 128, 160)


@pytest.fixture
def shapes():
    return sample("shapes", 144)
