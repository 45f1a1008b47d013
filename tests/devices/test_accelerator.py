"""Nearly all users have a GPU, and these tests seldom do."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch
import torchgen
import yaml

from tests.devices import worker
from tests.devices.jobs import JOBS, PAINTINGS
from tests.pictures import psnr


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,)) as pool:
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
    assert "_adaptive_avg_pool3d" in missing
    return missing


@pytest.mark.parametrize(
    ("fault", "message"), [("sum", "mixes"), ("index", "mixes"), ("double", "float64"), ("shrink", "too far")]
)
def test_the_pretend_device_refuses_what_real_ones_do(pool, fault, message):
    assert message in pool.submit(worker.commit_fault, fault).result()


@pytest.mark.parametrize("name", JOBS)
def test_a_job_runs_on_the_device_and_gives_the_cpus_result(pool, missing_on_apple, name):
    runs = {setup: pool.submit(worker.run_job, name, setup) for setup in worker.SETUPS}
    for setup, run in runs.items():
        result, expected, operators = run.result()
        assert (len(operators) > 5 or "runs out" in setup) and not operators & missing_on_apple, setup
        if "float16" not in setup:
            assert psnr(result, expected) > 50, setup
        elif name in PAINTINGS:
            assert psnr(result, expected) > 35, setup
        else:
            moments = [
                torch.stack(torch.std_mean(x.reshape(-1, x.shape[-1] if x.ndim > 1 else 1), 0))
                for x in (result, expected)
            ]
            assert (moments[0] - moments[1]).abs().max() < 0.03, setup


def test_a_full_device_gets_room_first_then_smaller_tiles_in_one_loop(pool):
    starts, made_room, failures = pool.submit(worker.run_out_for_good).result()
    assert starts == ["pretend", "pretend", "cpu", "cpu", "cpu", "cpu"] and made_room == [1] and failures == len(starts)


def test_nothing_stays_on_the_device_once_results_are_placed_and_weights_unloaded(pool):
    before, after = pool.submit(worker.left_on_the_device).result()
    assert before > 0 and after == 0
