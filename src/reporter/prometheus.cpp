// The text format that Prometheus scrapes, and that node_exporter's textfile collector reads.

#include <fmt/format.h>

#include <set>

#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

std::string label_value(std::string_view text) {
  std::string escaped;
  for (const auto line : split(text, '\n')) {
    if (line.data() != text.data()) escaped += "\\n";
    for (const char c : printable(line)) escaped += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  }
  return escaped;
}

std::vector<Gauge> outcome_gauges(const Scorecard& card) {
  std::vector<Gauge> gauges{
      {"xferlab_passed", "1 if the verdict is pass.", {{{}, card.outcome.passed() ? 1.0 : 0.0}}},
      {"xferlab_exit_code", "The command's exit code.", {{{}, static_cast<double>(card.outcome.code)}}},
      {"xferlab_findings", "How many findings there are.", {{{}, static_cast<double>(card.findings.size())}}},
      {"xferlab_finding", "1 for each culprit that a finding names."},
      {"xferlab_start_time_seconds", "When the run started, since the Unix epoch."},
      {"xferlab_verdict", "1 for the verdict that the report has."}};
  gauges[5].samples.emplace_back(std::vector<Field>{{"verdict", card.outcome.word()}}, 1);
  std::set<std::string_view> culprits;
  for (const auto& finding : card.findings) {
    if (culprits.insert(finding.culprit).second)
      gauges[3].samples.emplace_back(std::vector<Field>{{"culprit", finding.culprit}}, 1);
  }
  if (card.started)
    gauges[4].samples.emplace_back(SharedFields(),
                                   std::chrono::duration<double>(card.started->time_since_epoch()).count());
  return gauges;
}

void append_gauge(const Gauge& gauge, const Scorecard& card, std::string& text) {
  if (!gauge.samples.empty()) text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", gauge.name, gauge.help);
  const std::string start =
      fmt::format(R"({}{{command="{}",simulated="{}",description="{}",request="{}")", gauge.name, card.command,
                  card.simulated, label_value(card.subject.description), card.subject.request);
  for (const auto& [labels, value] : gauge.samples) {
    text += start;
    for (const auto& label : labels.all())
      text += fmt::format(R"(,{}="{}")", label.name, label_value(to_string(label.value)));
    text += fmt::format("}} {}\n", value);
  }
}

}  // namespace

std::string scorecard_as_prometheus(const Scorecard& card) {
  std::string text = fmt::format("# verdict {}: {}\n", card.outcome.word(), printable(card.outcome.summary));
  for (const auto& gauge : outcome_gauges(card)) append_gauge(gauge, card, text);
  for (const auto& gauge : card.gauges) append_gauge(gauge, card, text);
  return text;
}

}  // namespace xferlab::reporter
