#pragma once

// Whether a machine's engines can do what a case asks. Each throws Unsupported with the reason, or RunError where the
// machine should be able to and is broken.

#include <fmt/format.h>
#include "executor/offers.hpp"

namespace xferlab::executor {

/// One transfer against the engine that is to carry it.
class TransferCheck {
 public:
  const Dispatch& dispatch;
  TransferId id = 0;
  const Transfer& transfer;
  const Carrier& carrier;
  const Capabilities& can;
  const Method& method;
  const Topology& topology;
  bool gated = false;

  /// `lack` follows "engine E of D".
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> lack, Args&&... args) const {
    if (!holds) refuse(fmt::format(lack, std::forward<Args>(args)...));
  }
  [[noreturn]] void refuse(const std::string& lack) const;
  void require_plain_copies(const char* with) const;

  void check_shape() const;
  void check_nodes() const;
  void check_carrier() const;
  void check_ends() const;
  void check_reach(const Place& place) const;
};

void require_supported_transfers(const Dispatch& dispatch, Offers& offers);
void require_load(const Program& program, const Settings& settings, const Topology& topology);

}  // namespace xferlab::executor
