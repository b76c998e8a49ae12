import unittest

from browser import CHROMIUM, Browser
from program import QUICK, ProgramTest

SIMULATED = ("--machine", "mi300x")
HOSTILE = '</title></svg><script>document.title="hacked"</script><img src=x.png>"\'&amp;'
MARKS = """[...document.querySelectorAll('figure')].map(figure => ({
  title: figure.querySelector('figcaption').textContent,
  marks: [...figure.querySelectorAll('[data-value]')].map(mark => {
    const box = mark.getBoundingClientRect();
    return {value: +mark.dataset.value, x: box.x + box.width / 2, y: box.y + box.height / 2, width: box.width,
            fill: mark.getAttribute('fill'), tip: mark.textContent};
  })}))"""


@unittest.skipUnless(CHROMIUM, "Chromium was not found")
class Html(ProgramTest):
    runs_as_one = True

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def figures(self):
        """Opens the page, which must load nothing else and raise no error."""
        page = self.folder / "page.html"
        self.browser.open(page)
        figures = {figure["title"]: figure["marks"] for figure in self.browser.evaluate(MARKS)}
        requests = [event["request"]["url"] for event in self.browser.seen("Network.requestWillBeSent")]
        self.assertEqual([url for url in requests if not url.startswith("data:")], [page.as_uri()])
        self.assertEqual(self.browser.seen("Log.entryAdded") + self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertIn("SIMULATED", self.browser.evaluate("document.querySelector('h1').innerText"))
        return figures

    def assert_drawn_to_scale(self, marks, coordinate, sign):
        low, high = min(marks, key=lambda mark: mark["value"]), max(marks, key=lambda mark: mark["value"])
        slope = (high[coordinate] - low[coordinate]) / (high["value"] - low["value"])
        self.assertGreater(sign * (high[coordinate] - low[coordinate]), 50)
        for mark in marks:
            self.assertAlmostEqual(
                mark[coordinate], low[coordinate] + slope * (mark["value"] - low["value"]), delta=0.5
            )

    def test_curves_have_the_values_of_the_results(self):
        cases = self.document("run", "ag", *SIMULATED, *QUICK, "-o", "page.html")["cases"]
        figures = self.figures()
        for title, field in (
            ("Bus bandwidth (GB/s)", "busbw_gb_per_s"),
            ("Time (µs)", "time_us"),
            ("Speed-up over the baseline", "speedup"),
        ):
            values = [case[field] for case in cases]
            bounds = {case["size_bytes"]: case[field] / case["of_bound"] for case in cases if "busbw" in field}
            self.assertEqual(len(figures[title]), len(values) + len(bounds))
            self.assertLessEqual(set(values), {mark["value"] for mark in figures[title]})
        self.assert_drawn_to_scale(figures["Bus bandwidth (GB/s)"], "y", -1)

    def test_the_heat_map_shows_a_slow_link_and_the_comparison_its_ratio(self):
        fault = {"from": "gpu6", "to": "gpu1", "kind": "slow", "factor": 0.5}
        faulty = self.write("m.json", {"base": "mi300x", "faults": [fault]})
        self.xferlab("run", "p2p", "--machine", faulty, *QUICK, "-o", "page.html")
        (cells,) = self.figures().values()
        fills = [cell["fill"] for cell in cells]
        self.assertEqual([cell["tip"][:12] for cell in cells if fills.count(cell["fill"]) == 1], ["gpu6 -> gpu1"])
        sides = ("--machine-a", "mi300x", "--machine-b", faulty, "--rounds", "2")
        cases = self.document("compare", "p2p", *sides, *QUICK, "-o", "page.html", code=1)["cases"]
        (marks,) = self.figures().values()
        self.assertEqual([mark["value"] for mark in marks], [case["ratio"] for case in cases])
        self.assert_drawn_to_scale(marks, "x", 1)

    def test_phases_are_stacked(self):
        self.xferlab("run", "phases", *SIMULATED, *QUICK, "-o", "page.html")
        bars = self.figures()["Phases (% of their sum)"]
        self.assertAlmostEqual(sum(bar["value"] for bar in bars), 17 * 100)
        self.assert_drawn_to_scale(bars, "width", 1)

    def test_hostile_labels_are_shown_as_text(self):
        test = {
            "name": HOSTILE,
            "pattern": "ring",
            "size": ["1K", "2K"],
            "variants": {HOSTILE: {}, "b": {"prelaunch": True}},
        }
        path = self.write("d.json", {"tests": [test]})
        for command in (["run", path], ["compare", path, path], ["tune", path]):
            self.xferlab(*command, *SIMULATED, "-o", "page.html")
            self.assertTrue(self.figures())
            self.assertEqual(self.browser.evaluate("document.querySelectorAll('script, img').length"), 0)
            self.assertIn(
                HOSTILE, self.browser.evaluate("[...document.querySelectorAll('h2')].map(h => h.innerText).join()")
            )


if __name__ == "__main__":
    unittest.main()
