"""What the tests ask of the process that owns the pretend accelerator."""

import torch

from ot_style.core import runtime
from tests.devices.jobs import JOBS, inputs
from tests.pictures import psnr


def run_job(name, inputs_on_device):
    """How close the result is to the CPU's, in dB, and how many operations the device ran."""
    from tests.devices.accelerator import DEVICE, Accelerator

    # The same precision on both sides leaves the device as the only difference.
    runtime.fastest_dtype = lambda device: torch.float32
    expected = JOBS[name](inputs("cpu"), {})
    with Accelerator(), torch.inference_mode():
        given = inputs(DEVICE if inputs_on_device else "cpu")
        before = Accelerator.operations
        result = JOBS[name](given, {} if inputs_on_device else {"device": DEVICE})
        operations = Accelerator.operations - before
        assert inputs_on_device or result.is_cpu
        return psnr(result.cpu(), expected), operations


def commit_fault(name):
    from tests.devices.accelerator import DEVICE, Accelerator, DeviceFault

    with Accelerator():
        there, here = torch.ones(3, device=DEVICE), torch.ones(3)
        faults = {"sum": lambda: there + here, "index": lambda: here[there.long()], "double": there.double}
        try:
            faults[name]()
        except DeviceFault as fault:
            return str(fault)
    return "allowed"
