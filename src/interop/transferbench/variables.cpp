#include "interop/transferbench/variables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/engine_rules.hpp"
#include "parser/assignments.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

using transferbench::Treatment;

bool is_concerned(transferbench::Concern concern, const std::vector<Test>& tests, const Topology& topology) {
  using enum transferbench::Concern;
  const auto any_uses = [&tests](std::string_view engine) {
    return std::ranges::any_of(tests, [engine](const Test& test) { return uses_engine(test, engine); });
  };
  switch (concern) {
    case kernel:
      return any_uses("kernel");
    case bulk_copy:
      return any_uses("tdm");
    case nic:
      return any_uses("nic");
    case hidden_host:
      return std::ranges::any_of(topology.hosts, &HostInfo::only_by_name);
    default:
      return true;
  }
}

std::string_view treatment_heading(Treatment treatment) {
  switch (treatment) {
    case Treatment::preset:
      return "These apply to the presets that read them, and get a warning elsewhere:";
    case Treatment::runtime:
      return "The GPU's runtime reads these:";
    case Treatment::harmless:
      return "These have no effect, and get a warning:";
    case Treatment::refused:
      return "These are refused where they would change what is measured:";
    default:
      return "These apply:";
  }
}

}  // namespace

void Variables::give(const std::string& name, const std::string& argument) {
  if (const auto set = parser::variable(name); set && set->text != argument) {
    throw InputError(fmt::format("the argument '{}' stands for {}, which is set to {}; give one of them", argument,
                                 name, set->text));
  }
  given_[name] = parser::given_value("the argument for " + name, argument);
}

std::optional<Node> Variables::take(const std::string& name) {
  if (declined_.contains(name)) return std::nullopt;
  auto value = given_.contains(name) ? given_.at(name) : parser::variable(name);
  if (taken_.insert(name).second && value) applied_.push_back(fmt::format("{}={} was applied", name, value->text));
  return value;
}

std::size_t Variables::count(const std::string& name, std::size_t fallback, std::size_t least, std::size_t most,
                             std::string meaning) {
  const auto value = take(name);
  const std::size_t number = value ? parser::read_count(*value, least, most) : fallback;
  show({name, std::to_string(number), std::move(meaning)});
  return number;
}

bool Variables::flag(const std::string& name, bool fallback, std::string meaning) {
  return count(name, fallback ? 1 : 0, 0, limits::kCount, std::move(meaning)) != 0;
}

std::vector<std::size_t> Variables::counts(const std::string& name, const std::vector<std::size_t>& fallback,
                                           std::size_t most) {
  const auto value = take(name);
  if (!value) return fallback;
  std::vector<std::size_t> numbers;
  for (const Node& item : comma_items(*value)) {
    const std::size_t number = parser::read_count(item, 1, most);
    if (std::ranges::count(numbers, number) == 0) numbers.push_back(number);
  }
  return numbers;
}

void Variables::show_list(std::string name, const std::vector<std::size_t>& values) {
  show({std::move(name), std::to_string(values.size()), fmt::format("{}", fmt::join(values, ","))});
}

void Variables::decline(const std::string& name, std::string_view why) {
  if (!taken_.insert(name).second) return;
  declined_.insert(name);
  if (parser::variable(name)) warn(fmt::format("{} is set, and has no effect {}", name, why));
}

void Variables::settle(const std::vector<Test>& tests, const Topology& topology, const std::string& what) {
  for (const transferbench::Variable& one : transferbench::all_variables()) {
    const auto value = parser::variable(one.name);
    if (!value || !one.is_asked_for() || taken_.contains(one.name)) continue;
    if (one.treatment == Treatment::everywhere || one.treatment == Treatment::runtime) continue;
    if (one.treatment == Treatment::harmless) {
      warn(fmt::format("{} is set, and has no effect: {}", one.name, one.text));
    } else if (one.treatment == Treatment::refused && is_concerned(one.concern, tests, topology)) {
      throw InputError(fmt::format("xferlab cannot measure with {}={}: {}. Unset it{}", one.name, value->text, one.text,
                                   one.usual ? fmt::format(", or set it to {}", *one.usual) : ""));
    } else if (!one.shared) {
      decline(std::string(one.name), "on " + what);
    }
  }
}

void Variables::record(Description& description) const {
  description.warnings.insert(description.warnings.end(), warnings_.begin(), warnings_.end());
  description.remarks.insert(description.remarks.end(), applied_.begin(), applied_.end());
}

std::vector<Node> comma_items(const Node& value) {
  std::vector<Node> items;
  for (const auto item : split(value.text, ',')) items.push_back(Node::scalar(std::string(trim(item)), value.where));
  return items;
}

bool uses_engine(const Test& test, std::string_view engine) {
  return std::ranges::any_of(test.body.transfers, [engine](const TransferSpec& transfer) {
    return parser::value_in(transfer.settings, &Method::engine) == engine_named(engine);
  });
}

std::string variables_text() {
  std::string text;
  std::string_view heading;
  for (const transferbench::Variable& one : transferbench::all_variables()) {
    if (heading != treatment_heading(one.treatment)) {
      heading = treatment_heading(one.treatment);
      text += fmt::format("\n{}\n", heading);
    }
    const bool has_exception = one.treatment == Treatment::refused && one.usual;
    text += fmt::format("  {:<28} - {}{}\n", one.name, one.text,
                        has_exception ? fmt::format("; {} is accepted", one.usual.value_or(0)) : "");
  }
  return text;
}

}  // namespace xferlab::interop::dropin::tb
