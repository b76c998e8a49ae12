#include "api/jobs/saved_request.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <tuple>

#include "base/error.hpp"
#include "parser/documents/input_file.hpp"

namespace xferlab::jobs {
namespace {

/// Those that ran or were skipped. A quote within a JSON string is escaped, so only a key can match.
std::set<std::string> tests_in(const std::string& path) {
  constexpr std::string_view kKey = R"("test":)";
  std::set<std::string> tests;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return tests;
  try {
    parser::InputFile file(path);
    std::string text;
    for (auto block = file.next(); !block.empty(); block = file.next()) {
      text += block;
      std::size_t done = text.size() - std::min(text.size(), kKey.size());
      for (auto at = text.find(kKey); at != std::string::npos; at = text.find(kKey, at + 1)) {
        const std::size_t open = text.find('"', at + kKey.size());
        const std::size_t close = open == std::string::npos ? open : text.find('"', open + 1);
        if (close == std::string::npos) {
          if (text.size() - at < kMiB) done = at;  // the next block has the rest
          break;
        }
        tests.insert(text.substr(open + 1, close - open - 1));
      }
      text.erase(0, done);
    }
  } catch (const InputError&) {
    return tests;  // the damage is reported when its cases are read
  }
  return tests;
}

}  // namespace

bool SavedRequest::Key::operator<(const Key& other) const {
  return std::tie(description, overrides, tests) < std::tie(other.description, other.overrides, other.tests);
}

SavedRequest::SavedRequest(const std::string& path, const Results& header) : devices_hash_(header.machine.gpus.size()) {
  if (header.sources.empty()) return;
  key_ = {std::filesystem::path(header.sources.front().name).filename().string(), header.overrides, tests_in(path)};
  std::ranges::sort(key_.overrides);
  text_hash_ = std::hash<std::string>{}(header.sources.front().text);
  for (const auto& nic : header.machine.nics) boost::hash_combine(devices_hash_, to_string(field_value(nic, "rate")));
}

bool SavedRequest::has_description_of(const SavedRequest& other) const {
  if (text_hash_ == other.text_hash_) return true;
  const auto is_shared = [this](const std::string& test) { return key_.tests.contains(test); };
  return key_.description == other.key_.description &&
         (other.key_.tests.empty() || std::ranges::any_of(other.key_.tests, is_shared));
}

bool SavedRequest::repeats(const SavedRequest& earlier) const {
  if (earlier.key_.description.empty()) return true;
  if (!has_description_of(earlier) || key_.overrides != earlier.key_.overrides) return false;
  // An edit can remove a test, and so can the loss of the devices that it is for.
  return text_hash_ != earlier.text_hash_ || devices_hash_ != earlier.devices_hash_ ||
         std::ranges::includes(key_.tests, earlier.key_.tests);
}

}  // namespace xferlab::jobs
