"""The manual's examples, run as it gives them."""

import re
import shlex
import unittest

from program import ROOT, ProgramTest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


class Manual(ProgramTest):
    def test_transcripts(self):
        """A YAML block that starts with a file's name is saved. In a transcript, '...' stands for any lines."""
        count = 0
        for page in PAGES:
            for language, text in blocks(page):
                if name := language == "yaml" and re.match(r"# (\S+\.yaml)\n", text):
                    self.write(name[1], text)
                if name := language == "json" and re.search(r'"traceName": "(\S+)"', text):
                    self.write(name[1], text)
                if language != "console":
                    continue
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                    with self.subTest(page.name, command=command):
                        code = int(found[1]) if (found := re.search(r"# exits (\d+)", command)) else 0
                        done = self.xferlab(*shlex.split(command, comments=True)[1:], code=code)
                        lines = (
                            "(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines()
                        )
                        self.assertRegex(done.stdout, r"\A" + "".join(lines) + r"\Z")
                        count += 1
        self.assertGreater(count, 8)

    def test_every_description_and_machine_file_is_accepted(self):
        for page in PAGES:
            for text in (text for language, text in blocks(page) if language == "yaml"):
                with self.subTest(page.name, text=text):
                    if re.search("^base: mi", text, re.M):
                        self.xferlab("topology", "--machine", self.write("m.yaml", text))
                        continue
                    if not re.search("^tests:", text, re.M):
                        settings = re.sub("^", "    ", text, flags=re.M)
                        text = "tests:\n  - transfers: [{from: gpu0, to: gpu1}]\n" + settings
                    machine = self.write("m.yaml", f"base: mi300x\nnodes: {2 if 'node1' in text else 1}\n")
                    self.xferlab("plan", self.write("d.yaml", text), "--machine", machine)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                path = page.parent / target if target else page
                self.assertTrue(path.exists(), f"{page.name}: {target}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                    self.assertIn(
                        anchor, [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], page.name
                    )

    def test_every_key_and_column_is_in_it(self):
        manual = "".join(page.read_text() for page in PAGES)
        keys = re.findall(r"^([a-z_]+)  ", self.xferlab("keys").stdout, re.M)
        columns = list(self.rows("run", "--line=1 1 G0 D0 G1", "--machine", "mi300x")[0])
        self.assertEqual([name for name in keys + columns if f"`{name}`" not in manual], [])


if __name__ == "__main__":
    unittest.main()
