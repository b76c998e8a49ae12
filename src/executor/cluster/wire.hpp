#pragma once

// Values as messages. Every node runs the same version, so this is no file format.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "model/place.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace xferlab {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, kind, index, node)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, device, memory, nic)

}  // namespace xferlab

namespace xferlab::executor {

template <class T>
std::string to_wire(const T& value) {
  std::string text;
  nlohmann::json::to_msgpack(nlohmann::json(value), text);
  return text;
}

template <class T>
T from_wire(const std::string& text) {
  return nlohmann::json::from_msgpack(text).get<T>();
}

}  // namespace xferlab::executor
