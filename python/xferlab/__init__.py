"""Copies between a program's own arrays by xferlab's engines, and runs its descriptions."""

from xferlab._core import (
    BoundPlan,
    CopyList,
    NotAnArray,
    Pages,
    __version__,
    bind,
    copy,
    copy_many,
    explain,
    run,
    use_tuning,
)
from xferlab._rows import Rows

__all__ = [
    "BoundPlan",
    "CopyList",
    "NotAnArray",
    "Pages",
    "Rows",
    "__version__",
    "bind",
    "copy",
    "copy_many",
    "explain",
    "run",
    "use_tuning",
]
