"""Seeded arrays in every kind of memory that this machine has, each with a NumPy twin that says what it should hold."""

import importlib
import math
import os
import random
import shutil
import sys
import unittest
from pathlib import Path

from program import PROGRAM

PACKAGES = Path(PROGRAM).parent / "python"
sys.path.insert(0, str(PACKAGES))
SEED = int(os.environ.get("XFERLAB_SEED", 1))


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


np = optional("numpy")
xferlab = optional("xferlab") if list(PACKAGES.glob(f"xferlab/_core.{sys.implementation.cache_tag}*")) else None
has_gpu = bool(shutil.which("nvidia-smi") or shutil.which("rocm-smi"))
torch = optional("torch") if has_gpu else None
cupy = optional("cupy") if has_gpu else None

needs_module = unittest.skipUnless(np and xferlab, "this build has no module for this Python, or it has no NumPy")
needs_gpu = unittest.skipUnless(
    xferlab and torch and cupy and torch.cuda.is_available(), "it needs PyTorch, CuPy and a GPU"
)

ON_HOST = ("numpy",)
ANYWHERE = ("numpy", "pinned numpy", "torch", "pinned torch", "gpu torch", "gpu torch", "cupy", "cupy")
TYPES = ("uint8", "uint8", "int16", "float16", "float32", "int64", "complex128")


def between(draw, low, high):
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def random_shape(draw, elements):
    shape = []
    for _ in range(draw.choice((0, 1, 1, 1, 2, 2, 3, 7))):
        shape.append(between(draw, 1, max(1, elements) ** draw.choice((0.25, 0.6))))
        elements //= shape[-1]
    last = max(1, elements)
    return (*shape, draw.choice((last, 1 << last.bit_length() - 1)))


class Memory:
    """Random bytes of one kind of memory, and a strided view of them."""

    def __init__(self, draw, kind, shape, dtype, repeats=False):
        self.kind, self.shape, self.dtype = kind, shape, np.dtype(dtype)
        order = list(reversed(range(len(shape))))
        if draw.random() < 0.2:
            draw.shuffle(order)
        self.strides, span = [0] * len(shape), draw.choice((1, 1, 1, 1, 1, 2, 3))
        self.offset = draw.choice((0, 0, 64, draw.randrange(200)))
        for axis in order:
            if repeats and draw.random() < 0.1:
                continue
            self.strides[axis] = span
            if "torch" not in kind and draw.random() < 0.1:
                self.strides[axis], self.offset = -span, self.offset + span * (shape[axis] - 1)
            span *= shape[axis] + (draw.choice((0, 0, 1, 3, shape[axis])) if span < 1 << 22 and len(shape) < 5 else 0)
        last = self.offset + sum(
            (count - 1) * max(0, stride) for count, stride in zip(shape, self.strides, strict=True)
        )
        size = (last + 1 + draw.choice((0, 70))) * self.dtype.itemsize
        self.twin = np.frombuffer(np.random.default_rng(draw.getrandbits(32)).bytes(size), np.uint8).copy()
        self.bytes = self._place()

    def _place(self):
        if self.kind == "numpy":
            return self.twin.copy()
        if self.kind == "cupy":
            return cupy.asarray(self.twin)
        own = torch.from_numpy(self.twin.copy())
        own = own.cuda() if "gpu" in self.kind else own.pin_memory() if "pinned" in self.kind else own
        return own.numpy() if "numpy" in self.kind else own

    def _in_bytes(self):
        return self.offset * self.dtype.itemsize, tuple(stride * self.dtype.itemsize for stride in self.strides)

    @property
    def expected(self):
        """As raw elements, so that a NaN keeps its bits."""
        return np.ndarray(self.shape, f"V{self.dtype.itemsize}", self.twin, *self._in_bytes())

    @property
    def view(self):
        offset, strides = self._in_bytes()
        if "numpy" in self.kind:
            return np.ndarray(self.shape, self.dtype, self.bytes, offset, strides)
        if self.kind == "cupy":
            return cupy.ndarray(self.shape, self.dtype, self.bytes.data + offset, strides)
        return self.bytes.view(getattr(torch, self.dtype.name)).as_strided(self.shape, self.strides, self.offset)

    def is_right(self):
        """Every byte, those around the view too."""
        if self.kind != "numpy":
            torch.cuda.synchronize()
        found = self.bytes.get() if self.kind == "cupy" else self.bytes
        return np.array_equal(found.cpu().numpy() if "torch" in self.kind else found, self.twin)

    def __repr__(self):
        return f"{self.kind} {self.dtype} {self.shape} by {self.strides} from {self.offset}"


def random_pair(draw, kinds, most_bytes):
    dtype = draw.choice(TYPES)
    shape = random_shape(draw, between(draw, 1, most_bytes) // np.dtype(dtype).itemsize)
    return Memory(draw, kinds[0], shape, dtype), Memory(draw, kinds[1], shape, dtype, repeats=True)


def draws(count):
    for trial in range(count):
        yield random.Random(f"{SEED}.{trial}")
