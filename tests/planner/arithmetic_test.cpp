#include "planner/cases/bindings.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::string worked_out(const std::string& text) {
  return substitute(Node::scalar(text), {{{"r", "3"}, {"low", "-2"}, {"g", "gpu1"}}, 8}).text;
}

/// The last name's values, one after another.
std::string values_of_each(const std::string& each) {
  const Description description = describe("tests: [{transfers: [{to: gpu0, " + each + "}]}]");
  std::string text;
  for (const auto& bindings : combinations(description.tests[0].body.transfers[0].each, {{}, 3}, paper_topology(1)))
    text += bindings.names.back().second + " ";
  return text;
}

TEST_CASE("arithmetic has the usual precedence, and no negative remainder") {
  CHECK(worked_out("${1 + r * 2}.${(1 + r) * 2}.${n - r - 1}.${n / 2 / 2}") == "7.8.4.2");
  CHECK(worked_out("${(r - 4) % n} ${-9 % 4} ${-9 / 4} ${9 % -4} ${low * low} ${$r+1}") == "7 3 -3 1 4 4");
  CHECK(worked_out("$g ${g} ${ g } $n ${12}") == "gpu1 gpu1 gpu1 8 12");
}

TEST_CASE("arithmetic that cannot be done says why") {
  const auto cause = [](const std::string& text) { return error_of([&text] { worked_out(text); }); };
  CHECK_CONTAINS(cause("${r % (n - 8)}"), "divides by zero");
  CHECK_CONTAINS(cause("${g + 1}"), "g is 'gpu1', which is not a whole number");
  CHECK_CONTAINS(cause("${q + 1}"), "no 'each' binds $q");
  CHECK_CONTAINS(cause("${(r + 1}"), "expected ')' at its end");
  CHECK_CONTAINS(cause("${r 1}"), "at '1'");
  CHECK_CONTAINS(cause("${1.5 * r}"), "at '.5 * r'");
  CHECK_CONTAINS(cause("${r + 1"), "has no '}'");
  CHECK_CONTAINS(cause("${4000000000 * 4000000000}"), "over the limit of 10^18");
  CHECK_CONTAINS(cause("${99999999999999999999 + 0}"), "over the limit of 10^18");
  CHECK_CONTAINS(cause("${" + std::string(100000, '(') + "}"), "over the limit of 64 levels");
}

TEST_CASE("arithmetic ranges may use earlier names, and may be empty") {
  CHECK(values_of_each("each: {r: ranks, k: r+1..n-1}") == "1 2 2 ");
  CHECK(values_of_each("each: {r: -1..1, k: ['${r * r}']}") == "1 0 1 ");
  CHECK(values_of_each("each: {n: [1], r: ranks, k: n..n}") == "1 1 1 ");
  CHECK(values_of_each("each: {r: [0], k: 0..n}, distinct: true") == "1 2 3 ");
}

}  // namespace
}  // namespace xferlab::testing
