#include "interop/importers.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"
#include "reporter/conversion.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::string meaning(const Description& description) { return converted_yaml(plan_run(description, paper_topology(4))); }
std::string meaning(const std::string& text) { return meaning(describe(text)); }

std::string problem(const std::string& text) {
  return error_of([&] { meaning(text); });
}

constexpr const char* kClean =
    "tests:\n  - name: a\n    pattern: all-gather\n    size: 1536KiB\n    multi_signal: true\n";

}  // namespace

TEST_CASE("YAML, JSON and the ways in which people save them have one meaning") {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string(kClean)) utf16 += {c, '\0'};
  const std::vector<std::string> spellings{
      R"({"tests": [{"name": "a", "pattern": "all-gather", "size": 1572864, "multi_signal": true}]})",
      "// note\n{\"tests\": [{\"name\": \"a\", /* , */ \"pattern\": \"ag\", \"size\": \"1.5M\", \"multi_signal\": "
      "true,},],}",
      "\xEF\xBB\xBFTests:\r\n\r\n  - Name: a\r\n    PATTERN: All_Gather\r\n    size: 1.5 MiB\r\n    multi-signal: "
      "on\r\n",
      "x-base: &b {pattern: p2p, size: '1536kb'}\ntests: [{<<: *b, name: a, pattern: ag, multi_signal: yes}]\n---\n",
      "defaults: {size: 1536K, multi_signal: true, pattern: ring}\ntests: [{name: a, pattern: ag}]",
      utf16};
  for (const auto& spelling : spellings) CHECK(meaning(spelling) == meaning(kClean));
  CHECK(meaning("tests: [{name: a, pattern: ag, size: 1536KiB}]") != meaning(kClean));
}

TEST_CASE("an error gives the place, the line, a caret and the nearest valid word") {
  CHECK(
      problem("tests:\n  - pattern: ag\n    iteratons: 3\n") ==
      "t.yaml:3:5: error: unknown key 'iteratons' in a test; did you mean 'iterations'?\n      iteratons: 3\n      ^");
  CHECK_CONTAINS(problem("{\"tests\": [\n  {\"pattern\": \"ag\", \"executor\": \"paralel\"}]}"),
                 "t.yaml:2:33: error: unknown executor 'paralel'; did you mean 'parallel'?");
}

TEST_CASE("bad descriptions are refused with their cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"tests: []", "no 'tests'"},
      {"version: 2\ntests: [{pattern: ag}]", "format version 2"},
      {"tests: [{pattern: ag, size: 1K,\n  size: 2K}]", "2:3: error: duplicate key 'size', first given on line 1"},
      {"tests: [{pattern: ag, size: 1K, Size: 2K}]", "duplicate key 'size'"},
      {"tests: [{name: a, pattern: ag}, {name: a, pattern: aa}]", "duplicate test name"},
      {"tests: [{pattern: ag, size: '1,5M'}]", "comma"},
      {"tests: [{pattern: ag, size: 1,5M}]", "decimal comma"},
      {"tests: [{pattern: ag, size: 1QB}]", "unknown unit"},
      {"tests: [{pattern: ag, size: -4}]", "negative"},
      {"tests: [{pattern: ag, size: 0}]", "at least 1 byte"},
      {"tests: [{pattern: ag, size: 99999999999999T}]", "over the limit"},
      {"tests: [{pattern: ag, size: 2M..1M}]", "doubles upwards"},
      {"tests: [{pattern: ag, size: []}]", "is empty"},
      {"tests:\n- pattern: ag\n  size:\n", "3:3: error: the value is missing"},
      {"tests: [{pattern: ag, ranks: 900000}]", "over the limit of 16384"},
      {"tests: [{pattern: ag, ranks: 1}]", "at least 2 ranks"},
      {"tests: [{pattern: ag, timeout: 5}]", "needs a unit"},
      {"tests: [{pattern: ag, prelaunch: ture}]", "did you mean 'true'?"},
      {"tests: [{pattern: ag, variants: {a: {}}, baseline: b}]", "not a variant"},
      {"tests: [{pattern: ag, transfers: [{from: gpu0}]}]", "not both"},
      {"tests: [{size: 1K}]", "needs a 'pattern' or 'transfers'"},
      {"tests: [{transfers: [{from: gpu0, to: hots0}]}]", "did you mean 'host0'?"},
      {"tests: [{transfers: [{from: gpu0, to: 'gpu0:pageable'}]}]", "does not exist on a GPU"},
      {"tests: [{transfers: [{from: gpu0, to: gpu1, size: [1, 2]}]}]", "cannot sweep"},
      {"tests: [{transfers: [{from: gpu0, to: gpu1, rounds: 2}]}]", "whole test"},
      {"tests: [{each: {gg: gpus}, transfers: [{from: $g, to: gpu1}]}]", "did you mean '$gg'?"},
      {"tests: [{buffers: {bounce: host0}, transfers: [{from: bonce, to: gpu1}]}]", "did you mean 'bounce'?"},
      {"tests: [{buffers: {b: host0}, transfers: [{from: b.1, to: gpu1}]}]", "there is no chunk 1"},
      {"tests: [{buffers: {b: host0}, transfers: [{from: b, from_offset: 1, to: gpu1}]}]", "past the end"},
      {"tests: [{transfers: [{name: out, to: gpu0}, {to: gpu1, after: otu}]}]", "did you mean 'out'?"},
      {"tests: [{pattern: ag}]\n---\ntests: []", "second YAML document"},
      {"tests: [{pattern: ag", "invalid YAML"},
      {"tests: &a [*a]", "inside its own anchor"},
      {"tests: " + std::string(100, '[') + std::string(100, ']'), "nesting is over the limit"},
      {"tests: \xE9", "1:8: error: this byte is not text"}};
  for (const auto& [text, cause] : cases) CHECK_CONTAINS(problem(text), cause);
  CHECK_CONTAINS(error_of([] { read_description(make_source("t.json", "{\"tests\":\n [1 2]}")); }),
                 "t.json:2:5: error: invalid JSON");
}

TEST_CASE("an alias explosion is stopped") {
  std::string text = "x-0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 20; ++i)
    text += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  CHECK_CONTAINS(problem(text), "alias expansion is over the limit");
}

TEST_CASE("sizes are binary in every spelling") {
  for (const auto* text : {"2048", "2K", "2KB", "2 KiB", "2k", "0x800", "2_048", "2.048e3"})
    CHECK(read_bytes(Node::scalar(text)) == 2048);
  CHECK(read_bytes(Node::scalar("1.5G")) == 1610612736);
  CHECK(read_duration(Node::scalar("1.5ms")) == Micros(1500));
}

TEST_CASE("every key's default reads back from what it shows") {
  for (const auto& key : all_keys()) {
    Settings settings;
    key.read(Node::scalar(to_string(key.show(default_settings()))), settings);
    CHECK(key.show(settings) == key.show(default_settings()));
  }
}

TEST_CASE("settings are inherited from defaults to transfer, and --set wins over all") {
  const std::string text =
      "defaults: {workers: 1, engine: kernel}\n"
      "tests: [{workers: 2, variants: {a: , b: {workers: 3}}, transfers: [{to: gpu0}, {to: gpu1, workers: 4}]}]";
  const auto workers = [](const Description& description) {
    std::string all;
    for (const auto& planned : plan_run(description, paper_topology(2)).cases) {
      for (TransferId id = 0; id < planned.dispatch().transfers().size(); ++id)
        all += std::to_string(planned.dispatch().carrier(id).workers.value_or(0));
    }
    return all;
  };
  CHECK(workers(describe(text)) == "2434");
  CHECK(workers(describe(text, {"workers=[7, 8]"})) == "77887788");
  CHECK_CONTAINS(error_of([&] { describe(text, {"wrokers=1"}); }), "did you mean 'workers'?");
  CHECK_CONTAINS(error_of([&] { describe(text, {"workers"}); }), "key=value");
}

TEST_CASE("a description extends a preset, or a file beside it") {
  CHECK(meaning("extends: ag\ndefaults: {size: 1M}") == meaning(describe("base: all-gather", {"size=1M"})));
  Scratch scratch;
  scratch.write("lib/base.yaml", "defaults: {warmup: 1}\ntests: [{name: a, pattern: ring, size: 1K}]");
  const Description child = describe_file(
      scratch.write("child.yaml", "extends: lib/base.yaml\ntests: [{name: a, size: 2K}, {name: b, pattern: p2p}]"));
  CHECK(child.sources.size() == 2);
  CHECK(meaning(child) ==
        meaning("defaults: {warmup: 1}\ntests: [{name: a, pattern: ring, size: 2K}, {name: b, pattern: p2p}]"));
  scratch.write("x.yaml", "extends: y.yaml");
  CHECK_CONTAINS(error_of([&] { describe_file(scratch.write("y.yaml", "extends: x.yaml")); }), "inheritance cycle");
}

}  // namespace xferlab::testing
