import os

import pytest
import torch
from hypothesis import settings

from ot_style.core.image_files import write_image
from tests.comfy.browser import chromium, opened
from tests.comfy.server import running
from tests.pictures import panning, sample
from tests.videos import write_video

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--renew", action="store_true", help="write the golden pictures anew")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("comfy")) as started:
        yield started


@pytest.fixture(scope="session")
def page(server):
    if not chromium() and "CI" not in os.environ:
        pytest.skip("needs Chromium on PATH")
    write_video(server.base / "input" / "your_clip.mp4", panning(6, (96, 128)), rate=25)
    write_image(server.base / "input" / "your_key.png", 1 - panning(6, (96, 128))[:1])
    with opened(server) as page:
        yield page


@pytest.fixture
def photo():
    return sample("astronaut", 128)


@pytest.fixture
def painting():
    return sample("starry_night", 128, 160)


@pytest.fixture
def shapes():
    return sample("shapes", 144)
