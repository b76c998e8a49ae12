#include "parser/profile_keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/profile.hpp"
#include "model/program.hpp"
#include "parser/documents/values.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::parser {
namespace {

ProfileWindow read_window(const Node& node) {
  const std::string_view text = read_text(node, "a window such as 2s..2.5s");
  if (folded(text) == "all") return {};
  const auto dots = text.find("..");
  if (dots == std::string_view::npos)
    throw InputError(node.where,
                     "a window is two times from the start of the profile, as in 2s..2.5s, 2s.. or ..500ms");
  const auto time = [&node](std::string_view part) -> std::optional<Micros> {
    part = trim(part);
    if (part.empty()) return std::nullopt;
    return read_moment(Node::scalar(std::string(part), node.where));
  };
  const ProfileWindow window{time(text.substr(0, dots)).value_or(Micros(0)), time(text.substr(dots + 2))};
  if (window.to && *window.to <= window.from) throw InputError(node.where, "the window must end after it starts");
  return window;
}

Value show_window(const ProfileWindow& window) {
  if (window.from == Micros(0) && !window.to) return std::string("all");
  return format_duration(window.from) + ".." + (window.to ? format_duration(*window.to) : "");
}

std::vector<StreamChoice> read_streams(const Node& node) {
  const std::string text = lower_case(read_text(node, "a stream such as 7"));
  std::vector<StreamChoice> choices;
  if (text == "all") return choices;
  for (const std::string_view word : split(text, '+')) {
    const auto number = [&](std::string_view digits) {
      if (const auto value = to_unsigned(trim(digits))) return value;
      throw InputError(node.where,
                       fmt::format("'{}' is not a stream; write 7, gpu1/7, gpu1, or several as 7+20", word));
    };
    const auto parts = split(trim(word), '/');
    StreamChoice& choice = choices.emplace_back();
    const bool has_gpu = trim(word).starts_with("gpu") && parts.size() <= 2;
    if (has_gpu) choice.gpu = number(parts.front().substr(3));
    if (!has_gpu || parts.size() == 2) choice.stream = number(has_gpu ? parts.back() : word);
  }
  return choices;
}

Value show_streams(const std::vector<StreamChoice>& choices) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const StreamChoice& choice : choices) words.push_back(to_string(choice));
  return words.empty() ? "all" : fmt::format("{}", fmt::join(words, "+"));
}

}  // namespace

std::vector<Key> profile_keys() {
  using enum KeyScope;
  return {make_key({kWindowKey, test, "all", "of a profile: what starts in this stretch of it, as in 2s..2.5s"},
                   KeyType::word, &Work::window, read_window, show_window)
              .with(&Key::telling),
          make_key({kStreamKey, test, "all",
                    "of a profile: only these streams, by its own numbers: 7, 7+20, gpu1/7 or gpu1"},
                   KeyType::word, &Work::streams, read_streams, show_streams)
              .with(&Key::telling),
          keyword_key({kPaceKey, test, "back-to-back", "of a profile: recorded holds each copy back until its time"},
                      &Work::pace)
              .with(&Key::telling)
              .needing("the copies of a profile", [](const Program& program, const Settings& /*settings*/) {
                return program.schedule->replayed;
              })};
}

}  // namespace xferlab::parser
