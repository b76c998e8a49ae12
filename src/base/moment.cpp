#include "base/moment.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/text.hpp"

namespace xferlab {
namespace {

constexpr const char* kWholeSeconds = "%Y-%m-%dT%H:%M:%S";

}  // namespace

Moment this_moment() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

std::string format_moment(Moment moment) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(moment);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm parts{};
  std::array<char, 32> text{};
  static_cast<void>(std::strftime(text.data(), text.size(), kWholeSeconds, gmtime_r(&seconds, &parts)));
  return fmt::format("{}.{:03}Z", text.data(), (moment - whole).count());
}

std::optional<Moment> to_moment(std::string_view text) {
  std::string upper(trim(text));
  for (char& c : upper) {
    if (c == 't' || c == ' ') c = 'T';
    if (c == 'z') c = 'Z';
  }
  std::tm parts{};
  const char* rest = strptime(upper.c_str(), kWholeSeconds, &parts);
  if (rest == nullptr) return std::nullopt;
  const std::string_view digits = std::string_view(rest).substr(0, std::string_view(rest).find_first_of("Z+-"));
  const auto fraction = digits.empty() || digits.starts_with('.') ? to_double("0" + std::string(digits)) : std::nullopt;
  std::tm zone{};
  rest = strptime(rest + digits.size(), "%z", &zone);
  if (!fraction || rest == nullptr || *rest != '\0') return std::nullopt;
  return Moment(std::chrono::seconds(timegm(&parts) - zone.tm_gmtoff)) +
         std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(*fraction));
}

}  // namespace xferlab
