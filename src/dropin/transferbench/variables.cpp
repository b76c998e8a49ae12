#include "dropin/transferbench/variables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.hpp"
#include "parser/values.hpp"

namespace xferlab::dropin::tb {

std::optional<Node> Variables::take(const std::string& name) {
  if (declined_.contains(name)) return std::nullopt;
  auto value = transferbench::variable(name);
  if (taken_.insert(name).second && value) applied_.push_back(fmt::format("{}={} was applied", name, value->text));
  return value;
}

std::size_t Variables::count(const std::string& name, std::size_t fallback, std::size_t least, std::size_t most,
                             std::string meaning) {
  const auto value = take(name);
  const std::size_t number = value ? read_count(*value, least, most) : fallback;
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
  for (const auto item : split(value->text, ',')) {
    const std::size_t number = read_count(Node::scalar(std::string(trim(item)), value->where), 1, most);
    if (std::ranges::count(numbers, number) == 0) numbers.push_back(number);
  }
  return numbers;
}

void Variables::decline(const std::string& name, std::string_view why) {
  if (!taken_.insert(name).second) return;
  declined_.insert(name);
  if (transferbench::variable(name)) warn(fmt::format("{} is set, and has no effect {}", name, why));
}

void Variables::record(Description& description) const {
  description.warnings.insert(description.warnings.end(), warnings_.begin(), warnings_.end());
  description.remarks.insert(description.remarks.end(), applied_.begin(), applied_.end());
}

}  // namespace xferlab::dropin::tb
