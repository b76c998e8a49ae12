"""The manual's examples, run as it gives them. XFERLAB_RECORD=1 writes its generated page anew."""

import os
import re
import shlex
import sys
import unittest
from pathlib import Path

from program import PROGRAM, ROOT, ProgramTest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON_PAGES = [
    page
    for page in PAGES
    if re.search(r"^\$ python3 \w+\.py", page.read_text(), re.M) and "import xferlab" in page.read_text()
]
GENERATED = ROOT / "docs/reference/program.md"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def pattern_of(shown):
    """A line '...' stands for any lines, and ' ...' for the rest of one."""
    lines = (
        "(?:.*\n)*?"
        if line == "..."
        else re.escape(line.removesuffix(" ...").rstrip()) + (".*\n" if line.endswith(" ...") else " *\n")
        for line in shown.splitlines()
    )
    return r"\A" + "".join(lines) + r"\Z"


class Manual(ProgramTest):
    def follow(self, page):
        """A block that starts with a file's name is saved, and each command of a transcript goes to the shell."""
        tools = self.folder / "bin"
        tools.mkdir()
        (tools / "xferlab").symlink_to(PROGRAM)
        path = shlex.quote(f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}")
        packages = shlex.quote(str(Path(PROGRAM).with_name("python")))
        count = 0
        for language, text in blocks(page):
            if name := re.match(r'# (\S+\.\w+)\n|\{"traceName": "(\S+)"', text):
                self.write(name[1] or name[2], text)
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text * (language == "console"), re.M):
                with self.subTest(page.name, command=command):
                    done = self.call("bash", "-ec", f"PATH={path}; export PYTHONPATH={packages}; {command}", code=None)
                    codes = re.findall(r"\d+", command.partition("# exits")[2]) or ["0"]
                    self.assertIn(str(done.returncode), codes, done.stderr)
                    self.assertRegex(done.stdout, pattern_of(shown))
                    count += 1
        return count

    def test_transcripts(self):
        count = 0
        for page in PAGES:
            self.setUp()  # a page must stand alone
            count += self.follow(page) if page not in PYTHON_PAGES else 0
        self.assertGreater(count, 40)

    @unittest.skipUnless(list(Path(PROGRAM).parent.glob("python/xferlab/_core*.so")), "this build has no Python module")
    def test_transcripts_in_python(self):
        self.assertTrue(PYTHON_PAGES)
        for page in PYTHON_PAGES:
            self.setUp()
            self.follow(page)

    def test_commands_outside_transcripts_exist(self):
        """These need the reader's own files, a scheduler or a cluster, so only their words are checked."""
        for page in PAGES:
            spans = re.findall(r"`([^`\n]+)`", re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S))
            lines = [text for language, text in blocks(page) if language == "sh"]
            for command, rest in re.findall(r"(?:^| )xferlab (?!as )([a-z]+)([^#\n]*)", "\n".join(spans + lines), re.M):
                with self.subTest(page.name, command=command + rest):
                    usage = self.xferlab(command, "--help").stdout
                    for flag in re.findall(r" (--?[a-z][-a-z]*)", rest.partition("|")[0]):
                        self.assertRegex(usage, rf"{flag}\b")
                    if preset := command in ("run", "tune") and re.match(r" ([a-z][-a-z0-9]*)( |$)", rest):
                        self.xferlab("presets", preset[1])

    def test_every_description_and_machine_file_is_accepted(self):
        for page in PAGES:
            for text in (text for language, text in blocks(page) if language == "yaml"):
                with self.subTest(page.name, text=text):
                    if re.search(r"^\{?base: ", text, re.M):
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
                with self.subTest(page.name, target=target):
                    self.assertTrue(path.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings])

    def test_the_generated_page_is_current(self):
        text = self.xferlab("man", "--format", "md").stdout
        if os.environ.get("XFERLAB_RECORD"):
            GENERATED.write_text(text)
        self.assertEqual(GENERATED.read_text(), text)

    def test_every_key_and_column_is_explained(self):
        manual = "".join(page.read_text() for page in PAGES if page != GENERATED)
        lines = re.findall(r"^[a-z].*", self.xferlab("keys").stdout, re.M)
        self.assertEqual([line for line in lines if not re.match(r"\w+  ", line)], [])
        keys = [line.split()[0] for line in lines]
        self.assertIn("register_buffers", keys)
        columns = list(self.rows("run", "--line=1 1 G0 D0 G1", "--machine", "mi300x")[0])
        self.assertEqual([name for name in keys if not re.search(f"`{name}[`:]", manual)], [])
        listed = GENERATED.read_text().partition("Columns of results")[2].partition("\n#")[0].replace("\\", "")
        self.assertEqual([name for name in columns if not re.search(rf"^\| {name}\b", listed, re.M)], [])


if __name__ == "__main__":
    unittest.main()
