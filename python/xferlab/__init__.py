"""Copies between a program's own arrays by xferlab's engines, and runs its descriptions."""

from xferlab._core import BoundPlan, CopyList, NotAnArray, Pages, __version__, bind, copy, copy_many, explain

__all__ = ["BoundPlan", "CopyList", "NotAnArray", "Pages", "__version__", "bind", "copy", "copy_many", "explain"]
