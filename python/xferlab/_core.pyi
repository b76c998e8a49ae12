import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias

from xferlab._rows import Rows

_Array: TypeAlias = Any  # with DLPack or the buffer protocol
_Stream: TypeAlias = Any  # of PyTorch or CuPy, or its handle as an int
_Indices: TypeAlias = Sequence[SupportsIndex] | _Array
_Layers: TypeAlias = int | range | slice | None
_Description: TypeAlias = str | os.PathLike[str] | dict[str, Any]  # a preset, a file, or what a file would hold

__version__: str

class NotAnArray(TypeError, ValueError): ...

def copy(dst: _Array, src: _Array, *, stream: _Stream = None, max_blocks: int | None = None) -> None: ...
def explain(dst: _Array, src: _Array, *, stream: _Stream = None, max_blocks: int | None = None) -> str: ...
def copy_many(
    dsts: Iterable[_Array], srcs: Iterable[_Array], *, stream: _Stream = None, max_blocks: int | None = None
) -> None: ...

class CopyList:
    def __init__(self, dsts: Iterable[_Array], srcs: Iterable[_Array]) -> None: ...
    def copy(self, *, stream: _Stream = None, max_blocks: int | None = None) -> None: ...
    def explain(self, *, max_blocks: int | None = None) -> str: ...

class Pages:
    def __init__(self, dst_layers: Iterable[_Array], src_layers: Iterable[_Array]) -> None: ...
    def copy(
        self,
        dst_indices: _Indices,
        src_indices: _Indices,
        *,
        layers: _Layers = None,
        stream: _Stream = None,
        max_blocks: int | None = None,
    ) -> None: ...
    def explain(
        self,
        dst_indices: _Indices,
        src_indices: _Indices,
        *,
        layers: _Layers = None,
        stream: _Stream = None,
        max_blocks: int | None = None,
    ) -> str: ...
    def check(self, *, stream: _Stream = None) -> None: ...

class BoundPlan:
    def launch(self, stream: _Stream = None, max_blocks: int | None = None) -> None: ...
    @property
    def blocks(self) -> bool: ...
    @property
    def case_id(self) -> str: ...

def bind(
    what: _Description,
    buffers: Mapping[str, _Array | None],
    *,
    set: Mapping[str, object] | None = None,
    only: str | Iterable[str] | None = None,
    case_id: str | None = None,
    max_blocks: int | None = None,
    gpus: Sequence[int] = (),
) -> BoundPlan: ...
def run(
    what: _Description,
    *,
    machine: str | os.PathLike[str] = "local",
    set: Mapping[str, object] | None = None,
    only: str | Iterable[str] | None = None,
) -> Rows: ...
def use_tuning(path: str | os.PathLike[str] | None) -> None: ...
def take_finished() -> list[object]: ...
def retire_if_idle() -> bool: ...
