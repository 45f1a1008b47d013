"""Nearly all users have a GPU, and these tests seldom do."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import pytest
import torch
import torchgen
import yaml

from tests.devices import worker
from tests.devices.jobs import JOBS, PAINTINGS
from tests.pictures import psnr, sample, sharpness, style_gap


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def missing_on_apple():
    """The operators that torch's own list gives a kernel for the CPU, and none that an Apple GPU can use."""
    listing = Path(torchgen.__file__).parent / "packaged" / "ATen" / "native" / "native_functions.yaml"
    entries = {entry["func"].split("(")[0]: entry for entry in yaml.load(listing.read_text(), yaml.CSafeLoader)}

    def backends(entry):
        return " ".join(
            [*entry.get("dispatch", ()), *entries.get(entry.get("structured_delegate"), {}).get("dispatch", ())]
        )

    missing = {
        name for name, x in entries.items() if "CPU" in (has := backends(x)) and not re.search(r"\bMPS|Composite", has)
    }
    assert "mkldnn_linear" in missing
    return missing


@pytest.mark.parametrize(
    ("fault", "message"), [("sum", "mixes"), ("index", "mixes"), ("double", "float64"), ("shrink", "too far")]
)
def test_the_pretend_device_refuses_what_real_ones_do(pool, fault, message):
    assert message in pool.submit(worker.commit_fault, fault).result()


# Each job runs in each setup. The setups take turns, so that the first cases cover them all.
CASES = [
    (name, setup)
    for turn in range(len(worker.SETUPS))
    for name, setup in zip(JOBS, islice(cycle(worker.SETUPS), turn, None), strict=False)
]


@pytest.mark.sweep(cases=2 * len(worker.SETUPS))
@pytest.mark.parametrize(("name", "setup"), CASES)
def test_a_job_runs_on_the_device_and_gives_the_cpus_result(pool, missing_on_apple, name, setup):
    result, expected, operators = pool.submit(worker.run_job, name, setup).result()
    assert (len(operators) > 5 or "runs out" in setup) and not operators & missing_on_apple
    if "float16" not in setup:
        assert psnr(result, expected) > 50
    elif name in PAINTINGS or result.ndim == 1:
        assert psnr(result, expected) > 35
    else:
        # Half precision may find another arrangement, but of the same material, and as sharp.
        moments = [torch.stack(torch.std_mean(x.flatten(0, 2), 0)) for x in (result, expected)]
        assert (moments[0] - moments[1]).abs().max() < 0.03
        for made, wanted in zip(result.split(1), expected.split(1), strict=True):
            assert style_gap(made, wanted) < 0.5 * style_gap(sample("shapes", 48), wanted)
            assert 0.85 < sharpness(made) / sharpness(wanted) < 1.15


@pytest.mark.parametrize("name", worker.RENDERINGS)
def test_fitting_reads_from_the_device_a_few_times_and_rendering_never(pool, name):
    fitting, rendering, rendered, painted = pool.submit(worker.fit_and_render, name).result()
    assert 0 < fitting < 40 and rendering == 0 and psnr(rendered, painted) > 80


def test_a_full_device_gets_room_first_then_smaller_tiles_in_one_loop(pool):
    starts, made_room, failures = pool.submit(worker.run_out_for_good).result()
    assert starts == ["pretend", "pretend", "cpu", "cpu", "cpu", "cpu"] and made_room == [1] and failures == len(starts)


@pytest.mark.sweep(cases=0)
def test_nothing_stays_on_the_device_once_results_are_placed_and_weights_unloaded(pool):
    before, after = pool.submit(worker.left_on_the_device).result()
    assert before > 0 and after == 0
