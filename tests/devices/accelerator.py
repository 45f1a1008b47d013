"""A pretend accelerator. It computes on the CPU, but refuses what CUDA and MPS refuse, and can run out of memory.

Importing this module registers a torch backend for good, so it needs a process of its own.
"""

from collections.abc import Container
from typing import ClassVar

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
PRODUCTS = (aten.convolution, aten.convolution_backward, aten.mm, aten.bmm, aten.addmm, aten.baddbmm)
# These must wait for the device before they can answer.
WAITING = (aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten.is_nonzero)
# How far CUDA's shared memory lets one call shrink.
ANTIALIASING = {aten._upsample_bilinear2d_aa: 94, aten._upsample_bicubic2d_aa: 47}


class DeviceFault(Exception):
    pass


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


backend_registration._setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)
# The autograd engine has no thread for this device.
torch.autograd.set_multithreading_enabled(False)


class Remote(torch.Tensor):
    """Says that it is on the device, and keeps its numbers in `held`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise DeviceFault("float64 on the device")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        remote = torch.Tensor._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=DEVICE, **layout)
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})

    def tolist(self):
        Accelerator.reads += 1
        return self.held.tolist()


class Accelerator(TorchDispatchMode):
    """Inside this mode, tensors can be made on DEVICE or moved to it."""

    operations = reads = 0
    operators: ClassVar[set[str]] = set()
    full_at: Container[int] = ()
    """The numbers of the operations that find no memory."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


def _refuse_mixing(operator, tensors):
    """As on CUDA, only copies, CPU indices and CPU scalars may meet a tensor of the device."""
    local = [x for x in tensors if not isinstance(x, Remote)]
    if operator is aten.copy_.default or len(local) == len(tensors):
        return
    if operator.overloadpacket in INDEXING:
        is_mixed = not isinstance(tensors[0], Remote) or any(x.is_floating_point() and x.ndim for x in local)
    else:
        is_mixed = any(x.ndim for x in local) or (operator._schema.is_mutable and not isinstance(tensors[0], Remote))
    if is_mixed:
        raise DeviceFault(f"{operator} mixes devices")


def _computed(operator, args, kwargs):
    """Products in half precision are summed in float32, as a GPU's are. A CPU's own would take minutes."""
    if operator.overloadpacket not in PRODUCTS or args[0].dtype != torch.float16:
        return operator(*args, **kwargs)
    out = kwargs.pop("out", None)
    result = operator.overloadpacket(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
    return tree_map_only(torch.Tensor, torch.Tensor.half, result) if out is None else out.copy_(result)


def _account_for(operator, args, is_leaving):
    Accelerator.operations += 1
    Accelerator.reads += is_leaving or operator.overloadpacket in WAITING
    Accelerator.operators.add(operator.name().removeprefix("aten::"))
    if Accelerator.operations in Accelerator.full_at:
        raise torch.OutOfMemoryError("Allocation on device ")
    limit = ANTIALIASING.get(operator.overloadpacket)
    if limit and any(side > limit * wanted for side, wanted in zip(args[0].shape[2:], args[1], strict=True)):
        raise DeviceFault("shrunk too far at once")


def _dispatch(operator, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    remotes = [x for x in tensors if isinstance(x, Remote)]
    asked = kwargs.get("device")
    is_asked_for = asked is not None and torch.device(asked).type == DEVICE.type
    # In inference mode, operators such as `to` arrive whole, and must be split into those that a device has.
    is_composite = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), COMPOSITE)
    if is_composite and (remotes or is_asked_for or operator.overloadpacket is aten.to):
        with Accelerator():
            return operator._op_dk(COMPOSITE, *args, **kwargs)
    if not remotes and not is_asked_for:
        return operator(*args, **kwargs)

    is_copied_out = operator is aten.copy_.default and not isinstance(args[0], Remote)
    _account_for(
        operator, args, is_copied_out or (asked is not None and not is_asked_for and operator is aten._to_copy.default)
    )
    _refuse_mixing(operator, tensors)
    local_args, local_kwargs = tree_map_only(Remote, lambda x: x.held, (args, kwargs))
    result = _computed(operator, local_args, local_kwargs | ({"device": torch.device("cpu")} if is_asked_for else {}))
    if operator is aten.copy_.default:
        return args[0]
    if asked is not None and not is_asked_for:
        return result

    def on_device(held):
        if operator._schema.is_mutable:
            return next((x for x in remotes if x.held is held), held)
        # A view is an inference tensor only if its base is one.
        with torch.inference_mode(remotes[0].is_inference() if operator.is_view else torch.is_inference_mode_enabled()):
            return Remote(held)

    return tree_map_only(torch.Tensor, on_device, result)


def _allocate(size, stride, dtype=None, **_):
    return Remote(torch.empty_strided(size, stride, dtype=dtype))


def _upload(source, target, non_blocking=False):
    target.held.copy_(source)
    return target


# Lists that become tensors, as indices do, are uploaded below the reach of a dispatch mode.
_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl("empty_strided", _allocate, "PrivateUse1")
_kernels.impl("_copy_from", _upload, "PrivateUse1")
