"""Copies between a program's own arrays by xferlab's engines, and runs its descriptions."""

from xferlab._core import CopyList, NotAnArray, Pages, __version__, copy, copy_many, explain

__all__ = ["CopyList", "NotAnArray", "Pages", "__version__", "copy", "copy_many", "explain"]
