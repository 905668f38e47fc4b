"""The arrays of NumPy, PyTorch and other libraries, as the compiled half takes them: dense, and by DLPack."""

import operator
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core

Array: TypeAlias = Any
"""An array of NumPy or PyTorch, or of any library that has DLPack and the array API."""
Reals: TypeAlias = NDArray[np.float64]
Shape: TypeAlias = tuple[int, ...]

REALS = ("float32", "float64")
_DLPACK_HOST = (1, 3)
_DLPACK_GPU = {"cuda": 2, "hip": 10}


def dtype_of(array: Array) -> str:
    dtype = array.dtype
    return str(dtype.type.__name__) if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def require_dtype(name: str, array: Array, *dtypes: str) -> None:
    if dtype_of(array) not in dtypes:
        raise TypeError(f"{name} has the dtype {dtype_of(array)}, and must have {' or '.join(dtypes)}")


def require_shape(name: str, array: Array, *shapes: Shape) -> None:
    if not any(tuple(array.shape) == shape for shape in shapes):
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"{name} has the shape {tuple(array.shape)}, and must have {wanted}")


def count_of(name: str, value: Any, least: int = 0, most: int = 2**62) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is a {type(value).__name__}, and must be an integer")
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}, and must be from {least} to {most}")
    return operator.index(value)


def host_array(name: str, value: Any) -> NDArray[Any]:
    """OpenMM's quantities are converted to its usual units."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "value_in_unit_system"):
        value = [host_array(name, row) for row in value]
    elif hasattr(value, "value_in_unit_system"):
        value = value.value_in_unit_system(sys.modules["openmm.unit"].md_unit_system)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be made an array on the host: {error}") from error
    if array.dtype.kind not in "iufV":
        raise TypeError(f"{name} must be an array of numbers, and is a {type(value).__name__} of {array.dtype}")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def host_reals(name: str, value: Any, *shapes: Shape) -> Reals:
    array = host_array(name, value).astype(np.float64, copy=False)
    require_shape(name, array, *shapes)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has a value that is not finite, at {np.argwhere(~np.isfinite(array))[0].tolist()}")
    return array


def real_of(name: str, value: Any) -> float:
    return float(host_reals(name, value, ()))


class Library:
    """The library and the device of a call's first array, which its other arrays and its results share.

    As it stands it is NumPy's, and also takes lists, and any library's arrays on the host.
    """

    gpu: int | None = None
    stream: int | None = None  # The call is ordered on it. Without one, the call waits for its results.

    def take(self, name: str, value: Any) -> Array:
        """A dense array. It is a copy only if it has to be."""
        if not isinstance(value, np.ndarray) and (gpu := library_of(name, value).gpu) is not None:
            raise ValueError(f"{name} is on GPU {gpu}, and the other arrays are on the host")
        return host_array(name, value)

    def take_reals(self, name: str, value: Any, like: Array | None = None) -> Array:
        """Lists take the dtype of `like`, or float64. So do NumPy's reals, as a System's parameters are."""
        if isinstance(value, list | tuple) or (like is not None and isinstance(value, np.ndarray)):
            value = host_array(name, value).astype("float64" if like is None else dtype_of(like), copy=False)
        return self.take(name, value)

    def take_box(self, value: Any) -> Array:
        """The host needs a box, so one that is there stays there."""
        if library_of("box", value).gpu is not None:
            return self.take("box", value)
        return host_array("box", value).astype(np.float64, copy=False)

    def empty(self, shape: Shape, like: Array) -> Array:
        return np.empty(shape, like.dtype)

    def export_all(self, arrays: list[Array]) -> list[Any]:
        return [array if array is None or isinstance(array, np.ndarray) else self.export(array) for array in arrays]

    def export(self, array: Array) -> Any:
        return array

    def give(self, array: Array) -> Array:
        return array if array.ndim else array[()]


class Torch(Library):
    def __init__(self, name: str, like: Array) -> None:
        self._torch = torch = sys.modules["torch"]
        self._device = like.device
        if like.is_cpu:
            return
        if not like.is_cuda or _core.backend == "openmp":
            raise ValueError(f"{name} is on the device {like.device}, and this build is for {_core.backend}")
        self.gpu = self._device.index
        # The default stream has one handle for all devices, which means the current one. These two functions are what
        # PyTorch's compiled graphs call; the public ones take as long as a small molecule does.
        if torch._C._cuda_getDevice() == self.gpu:
            self.stream = torch._C._cuda_getCurrentRawStream(self.gpu)
        else:
            torch.cuda.current_stream(self.gpu).synchronize()

    def take(self, name: str, value: Any) -> Array:
        if not isinstance(value, self._torch.Tensor):
            return self._torch.tensor(host_array(name, value), device=self._device)
        if value.device != self._device:
            raise ValueError(f"{name} is on the device {value.device}, and the other arrays are on {self._device}")
        if value.layout != self._torch.strided:
            raise TypeError(f"{name} is not a dense tensor")
        if value.requires_grad and self._torch.is_grad_enabled():
            raise TypeError(f"{name} requires a gradient, which only the functions of adjoin.torch would give")
        return value.resolve_neg().contiguous()

    def empty(self, shape: Shape, like: Array) -> Array:
        return like.new_empty(shape)

    def export(self, array: Array) -> Any:
        return self._torch.to_dlpack(array)

    def give(self, array: Array) -> Array:
        return array


class OnHost(Library):
    """Another library, such as JAX, whose arrays NumPy can view."""

    def __init__(self, like: Array) -> None:
        self._namespace = like.__array_namespace__()

    def give(self, array: Array) -> Array:
        return self._namespace.asarray(array)


class OnGpu(OnHost):
    """Another library on a GPU. Its arrays are ordered with the default stream, and so is the call."""

    def __init__(self, like: Array) -> None:
        super().__init__(like)
        self._place = like.__dlpack_device__()
        self._device = like.device
        self.gpu, self.stream = self._place[1], 0

    def take(self, name: str, value: Any) -> Array:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            return self._namespace.asarray(host_array(name, value), device=self._device)
        if value.__dlpack_device__() != self._place:
            raise ValueError(f"{name} is on another device than the other arrays, which are on GPU {self.gpu}")
        return value

    def empty(self, shape: Shape, like: Array) -> Array:
        return self._namespace.empty(shape, dtype=like.dtype, device=self._device)

    def export(self, array: Array) -> Any:
        return array.__dlpack__(stream=1 if _core.backend == "cuda" else 0)

    def give(self, array: Array) -> Array:
        """The library may read the result on any stream."""
        _core.wait_for_default_stream(self._place[1])
        return array


NUMPY = Library()


def library_of(name: str, value: Any) -> Library:
    if isinstance(value, np.ndarray):
        return NUMPY
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return Torch(name, value)
    if "jax" in sys.modules and isinstance(value, sys.modules["jax"].core.Tracer):
        raise TypeError(f"{name} is being traced by JAX, which only the functions of adjoin.jax allow")
    if not hasattr(value, "__dlpack_device__") or not hasattr(value, "__array_namespace__"):
        return NUMPY
    kind, index = value.__dlpack_device__()
    if kind in _DLPACK_HOST:
        return OnHost(value)
    if kind != _DLPACK_GPU.get(_core.backend):
        raise ValueError(f"{name} is on device {index} of DLPack's type {kind}, and this build is for {_core.backend}")
    return OnGpu(value)
