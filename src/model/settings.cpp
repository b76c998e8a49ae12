#include "model/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace xferlab {

std::string to_string(const PlaceList& list) {
  const auto ranks = list.all();
  if (ranks.size() > 1 && std::ranges::all_of(ranks, [&](const Place& place) { return place == ranks.front(); })) {
    return fmt::format("{}@{}", ranks.size(), to_string(ranks.front()));
  }
  if (const auto range = as_range(ranks)) return *range;
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const auto& place : ranks) names.push_back(to_string(place));
  return fmt::format("[{}]", fmt::join(names, ", "));
}

std::string to_string(const WorkingEnd& working_end) {
  const auto* device = std::get_if<Device>(&working_end);
  return device != nullptr ? to_string(*device) : name_of(std::get<Side>(working_end));
}

std::string to_string(const Value& value) {
  return std::visit(
      []<class Held>(const Held& held) -> std::string {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return {};
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

std::optional<double> as_number(const Value& value) {
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) return static_cast<double>(*whole);
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

Value field_value(const std::vector<Field>& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? Value{} : found->value;
}

}  // namespace xferlab
