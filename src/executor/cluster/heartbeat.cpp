#include "executor/cluster/heartbeat.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace xferlab::executor {
namespace {

using namespace std::chrono_literals;

constexpr Micros kPeriod = 100ms;
/// A node whose own run times out takes up to 3 s more to stop its queues, and is not hung.
constexpr Micros kGrace = 4s;

}  // namespace

Heartbeat::Heartbeat(Team& team) : team_(&team) {
  for (std::size_t node = 0; node < team.size(); ++node) {
    if ((node == 0) != team.leads()) deadlines_[node] = {std::chrono::steady_clock::now(), kStartUpTimeout};
  }
}

bool Heartbeat::beat(Micros within) {
  const Time now = std::chrono::steady_clock::now();
  if (now - sent_ < kPeriod && within <= promised_) return false;
  sent_ = now;
  promised_ = within;
  for (std::size_t node = 0; node < team_->size(); ++node) {
    if ((node == 0) != team_->leads()) team_->messenger().send(node, Topic::beat, std::to_string(within.count()));
  }
  return true;
}

void Heartbeat::require_all_alive() {
  const Time now = std::chrono::steady_clock::now();
  while (const auto message = team_->messenger().receive(Topic::beat)) {
    if (deadlines_.contains(message->from))
      deadlines_[message->from] = {now, Micros(to_double(message->text).value_or(0))};
  }
  for (const auto& [node, heard] : deadlines_) {
    const std::chrono::duration<double> silence = now - heard.first;
    if (silence > heard.second + kGrace)
      throw Stalled(fmt::format("nothing was heard from {} for {:.1f} s", team_->name(node), silence.count()));
  }
}

}  // namespace xferlab::executor
