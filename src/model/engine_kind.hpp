#pragma once

#include <algorithm>
#include <any>
#include <compare>
#include <memory>
#include <string>
#include <vector>

namespace xferlab {

class EngineSpec;

/// A registered engine; or none, for `auto`. They sort in the order of their registration.
class EngineKind {
 public:
  EngineKind() = default;
  EngineKind(const EngineSpec& spec) : spec_(&spec) {}

  explicit operator bool() const { return spec_ != nullptr; }
  const EngineSpec* operator->() const { return spec_; }
  bool operator==(const EngineKind&) const = default;
  std::strong_ordering operator<=>(const EngineKind& other) const;

 private:
  const EngineSpec* spec_ = nullptr;
};

std::string name_of(EngineKind engine);

/// The values of the keys that engines bring, as structs that only those engines know. Copies share them.
class EngineOptions {
 public:
  template <class Options>
  [[nodiscard]] const Options& get() const {
    static const Options kUnset{};
    const auto found = std::ranges::find_if(all_, holds<Options>);
    return found == all_.end() ? kUnset : *std::any_cast<Options>(found->get());
  }

  template <class Options>
  Options& edit() {
    const auto copy = std::make_shared<std::any>(get<Options>());
    std::erase_if(all_, holds<Options>);
    return *std::any_cast<Options>(all_.emplace_back(copy).get());
  }

 private:
  template <class Options>
  static bool holds(const std::shared_ptr<std::any>& one) {
    return one->type() == typeid(Options);
  }

  std::vector<std::shared_ptr<std::any>> all_;
};

}  // namespace xferlab
