"""Nearly all users have a GPU, and these tests seldom do."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.devices.jobs import JOBS
from tests.devices.worker import commit_fault, run_job


@pytest.fixture(scope="module")
def worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *call: pool.submit(*call).result()


@pytest.mark.parametrize(("fault", "message"), [("sum", "mixes"), ("index", "mixes"), ("double", "float64")])
def test_the_pretend_device_refuses_what_real_ones_do(worker, fault, message):
    assert message in worker(commit_fault, fault)


@pytest.mark.parametrize("inputs_on_device", [False, True], ids=["inputs on the CPU", "inputs on the device"])
@pytest.mark.parametrize("name", JOBS)
def test_a_job_runs_on_the_device_and_gives_the_cpus_result(worker, name, inputs_on_device):
    closeness, operations = worker(run_job, name, inputs_on_device)
    assert closeness > 50 and operations > 10
