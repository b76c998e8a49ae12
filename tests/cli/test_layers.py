import re
import unittest

from program import ROOT

SOURCE = ROOT / "src"
TABLE = (ROOT / "docs/architecture.md").read_text().split("\n## ")[0]
LAYERS = re.findall(r"^\| `([\w/]+)` \| [a-zA-Z]", TABLE, re.M)


def level_of(path):
    return LAYERS.index(max((layer for layer in LAYERS if path.startswith(layer + "/")), key=len))


class Layers(unittest.TestCase):
    def test_a_folder_includes_only_those_above_it_and_only_engines_see_vendors(self):
        for path in SOURCE.rglob("*.*"):
            name, text = str(path.relative_to(SOURCE)), path.read_text()
            for other in re.findall(r'#include "(?!xferlab/)(\w+/.*)"', text):
                self.assertLessEqual(level_of(other), level_of(name), f"{name} includes {other}")
            if not name.startswith("executor/engines/"):
                self.assertNotRegex(text, r"#include <(cuda|hip/|hsakmt|infiniband/|mpi.h)", path)

    def test_only_engines_and_other_tools_formats_name_an_engine(self):
        engines = re.findall(r"(\w+)_spec\(\);", (ROOT / "src/executor/engines/catalog.hpp").read_text())
        self.assertIn("sdma", engines)
        # These are a place, a library, a control group and facts of a machine, which only share an engine's word.
        homonyms = (
            r'number_after\("nic"|\{"nic", "device"|with\("cpu"\)|\{"(kernel|mpi)", |Messenger>\("mpi"|name == "mpi"'
        )
        homonyms += r'|group_folders\(root, "cpu"'
        for path in (ROOT / "src").rglob("*.*"):
            if re.match("executor/engines/|interop/", str(path.relative_to(SOURCE))):
                continue
            text = re.sub(homonyms, "", path.read_text())
            self.assertNotRegex(text, rf'"({"|".join(engines)})"|_spec\(\)|(Sdma|Kernel|Nic)Options', path)

    def test_the_executor_knows_nothing_of_results(self):
        for path in (SOURCE / "executor").rglob("*.*"):
            self.assertNotRegex(path.read_text(), r'#include "model/(results|case_info|columns|verdict)', path)

    def test_the_executor_knows_nothing_of_test_data(self):
        for path in (SOURCE / "executor").rglob("*.*"):
            self.assertNotRegex(path.read_text(), r'"model/(content|recipe)\.hpp|kGuardBytes|guarded_bytes', path)

    def test_no_folder_declares_the_names_of_a_later_one(self):
        folders = {path.name for path in SOURCE.iterdir()}
        for path in SOURCE.rglob("*.*"):
            opened = set(re.findall(r"^namespace (?:xferlab::)?(\w+)[\w:]* \{", path.read_text(), re.M))
            name = path.relative_to(SOURCE)
            for other in opened & folders - {name.parts[0]}:
                self.assertLess(level_of(other + "/"), level_of(str(name)), f"{name} declares names of {other}")

    def test_no_engine_looks_for_another_by_name(self):
        for path in (ROOT / "src/executor/engines").rglob("*.*"):
            self.assertNotRegex(path.read_text(), r"engine_named\(|engine->name [=!]=", path)

    def test_only_readers_go_by_how_a_place_is_spelled(self):
        readers = r"parser/|interop/|planner/cases/"  # the last reads a description's names
        for path in SOURCE.rglob("*.*"):
            if not re.match(readers, name := str(path.relative_to(SOURCE))):
                self.assertIsNone(
                    re.search(r'(starts_with|looks_like)_place|starts_with\("gpu"', path.read_text()), name
                )

    def test_only_readers_of_files_parse_documents_and_tests_are_built_as_values(self):
        readers = r"parser/|interop/(importers\.|topologies/|nccl_tests/report)|api/jobs/supervisor|cli/reference"
        parses = r"\bparse_(yaml|json|document|description)\("
        # A user's variable may have a default, which is then read in its place.
        spells = r"(?<!value_or\()Node::scalar\((std::to_string|format_size|format_duration|name_of)\("
        self.assertRegex((SOURCE / "parser/description_reader.cpp").read_text(), parses)
        self.assertRegex((SOURCE / "parser/setting_values.cpp").read_text(), spells)
        for path in SOURCE.rglob("*.*"):
            name, text = str(path.relative_to(SOURCE)), path.read_text()
            if not re.match(readers, name):
                self.assertIsNone(re.search(parses, text), name)
            if not re.match("parser/|executor/engines/", name):  # which write the values of their keys
                self.assertIsNone(re.search(spells, text), name)


if __name__ == "__main__":
    unittest.main()
