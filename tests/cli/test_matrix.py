"""What `tune` and `convert` write for an all-to-all with a matrix."""

import unittest

from program import QUICK, ProgramTest

MACHINE = ("--machine", "h100")


class Matrix(ProgramTest):
    def test_a_size_that_a_matrix_replaced_is_not_written_beside_it(self):
        self.write("m.csv", "0,4096\n1024,0\n")
        test = {"pattern": "all-to-all", "engine": "dma"}
        for description, options in (
            ({"tests": [test | {"size": ["1M", "2M"]}]}, ("--set", "matrix=m.csv")),
            ({"tests": [test | {"variants": {"big": {"size": "2M"}}}]}, ("--set", "matrix=m.csv")),
            ({"defaults": {"size": "1M"}, "tests": [test | {"matrix": "m.csv"}]}, ()),
        ):
            for command in ("tune", "convert"):
                with self.subTest(command=command, description=description):
                    self.xferlab(
                        command, self.write("d.json", description), *MACHINE, *options, *QUICK, "-o", "out.yaml"
                    )
                    rows = self.rows("run", "out.yaml", *MACHINE, *QUICK)
                    self.assertEqual([row["moved_bytes"] for row in rows], ["5120"])

    def test_rules_by_size_go_by_the_most_that_a_rank_sends(self):
        rules = [{"up_to": "4K", "executor": "b2b"}, {"executor": "parallel"}]
        test = {"pattern": "all-to-all", "matrix": [[[9999, 4096], [1, 0]], [[0, 4097], [1, 0]]], "by_size": rules}
        rows = self.rows("run", self.write("d.json", {"tests": [test]}), *MACHINE, *QUICK)
        self.assertEqual([row["executor"] for row in rows], ["b2b", "parallel"])


if __name__ == "__main__":
    unittest.main()
