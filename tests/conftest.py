import hashlib
import os
from collections import Counter

import pytest
import torch
from hypothesis import settings

from ot_style.core.image_files import write_image
from ot_style.core.parts.dinov2 import Dinov2
from tests.comfy.browser import chromium, opened
from tests.comfy.server import running
from tests.pictures import panning, sample
from tests.videos import write_video

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--renew", action="store_true", help="write the golden pictures anew")
    parser.addoption("--sweeps", action="store_true", help="run just the cases that are left out by default")


def pytest_configure():
    # Small pictures cannot keep two cores busy, so each worker and each server gets one.
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    seen, chosen = Counter(), []
    for item in items:
        seen[item.function] += 1
        sweep = item.get_closest_marker("sweep")
        if bool(sweep and seen[item.function] > sweep.kwargs.get("cases", 1)) == config.getoption("--sweeps"):
            chosen.append(item)
        # A server, a browser and a pretend device are slow to start, so one worker has each.
        if shared := {"server", "pool"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(shared.pop()))
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


@pytest.fixture
def small_canvas(monkeypatch):
    """For tests that are not about looks: a base size of 128 px, which is a sixteenth of the work."""
    monkeypatch.setattr("ot_style.core.engine.scales.BASE_SIDE", 128)


@pytest.fixture(autouse=True, scope="session")
def remembered_tokens():
    """The tests paint the same few pictures over and over, and recognising one takes longer than painting it."""
    forward, known = Dinov2.forward, {}

    def remembered(network, pixels):
        key = (pixels.shape, hashlib.sha256(pixels.contiguous().numpy()).digest())
        if key not in known:
            known[key] = forward(network, pixels)
        return known[key].clone()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dinov2, "forward", remembered)
        yield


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
