from collections.abc import Iterable
from typing import Any


class Rows(list[dict[str, Any]]):
    """What `run` gives: a dict of columns for each case, and the verdict on them all.

    A run can fail although every row is ok, as when a GPU is missing.
    """

    def __init__(self, rows: Iterable[dict[str, Any]], exit_code: int, summary: str) -> None:
        super().__init__(rows)
        self.exit_code = exit_code
        self.summary = summary

    @property
    def passed(self) -> bool:
        """Whether the program would exit with 0 after this run."""
        return self.exit_code == 0
