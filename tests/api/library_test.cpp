#include "support/testing.hpp"
#include "xferlab/xferlab.hpp"

namespace xferlab::testing {

TEST_CASE("the library loads, plans, runs, saves and reads") {
  auto description =
      api::Description::parse("tests: [{name: a, transfers: [{from: gpu0, to: gpu1}]}, {name: b, pattern: ag}]");
  const api::Description both = description;
  description.only("a").set("size", "[1K, 2K]").set("iterations", "4");
  const api::Plan plan(description, "mi300x");
  CHECK(plan.case_ids() == std::vector<std::string>{"a/size=1KiB", "a/size=2KiB"});
  CHECK(api::Plan(both, "mi300x").case_ids().back() == "b/size=64MiB");
  CHECK_CONTAINS(plan.render(), "copy 2KiB");

  const Scratch folder;
  plan.run().save(folder.path() / "r.json");
  const auto results = api::Results::load(folder.path() / "r.json");
  CHECK(results.outcome() == api::Outcome::fine);
  CHECK_CONTAINS(results.render("csv"), "a/size=2KiB,a,,gpu0,gpu1");
  const api::Row row = results.rows().at(1);
  CHECK(row.ok());
  CHECK(row.number("size_bytes") == 2048);
  CHECK(row.number("iterations") == 4);
  CHECK(row.number("time_us") == row.samples_us().at(2).at(3));
  CHECK_FALSE(row.number("engine"));
  CHECK(row.text("busbw_gb_per_s").empty());
  CHECK(row.text("placement").empty());
  CHECK_CONTAINS(error_of<api::Error>([&] { return row.number("gb_per_sec"); }), "did you mean 'gb_per_s'");
  CHECK_CONTAINS(error_of<api::Error>([&] { return row.text("each_g"); }), "no column 'each_g'");
}

TEST_CASE("the library throws for bad input, and gives a row for a case that cannot run") {
  auto description = api::Description::load("p2p");
  CHECK_CONTAINS(error_of<api::Error>([&] { description.set("sise", "1K"); }), "did you mean 'size'");
  CHECK_CONTAINS(error_of<api::Error>([] { api::Description::parse("tests: [{size: x}]", "mine"); }), "mine:1:16");
  const api::Results results = api::Plan(description.set("engine", "tdm"), "mi300x").run();
  CHECK(results.outcome() == api::Outcome::could_not_run);
  CHECK_FALSE(results.rows().front().number("time_us"));
}

}  // namespace xferlab::testing
