// The one definition of "the same job", for baselines, `compare`, `tune` and the table of the fastest.

#include "planner/cases/job_key.hpp"

#include <fmt/format.h>

#include "parser/keys.hpp"

namespace xferlab::planner {
namespace {

class JobKey {
 public:
  /// A schedule with a goal does the job of that pattern, so `collective` stands for both keys.
  JobKey(Sameness degree, Pattern collective, Bytes size, std::uint64_t blocks)
      : degree_(degree), text_(fmt::format("{} {} {}\n", name_of(collective), size, blocks)) {}

  [[nodiscard]] bool heeds(const Key* key) const {
    return key != nullptr && key->tells_apart(degree_) && key->name != "pattern" && key->name != "goal";
  }

  /// A default is left out, since results that were saved before a key existed had it.
  void add(const Key* key, std::string_view name, const Value& value) {
    if (!heeds(key)) return;
    if (const std::string text = to_string(value); text != key->default_value)
      text_ += fmt::format("{}={}\n", name, text);
  }
  void add_column(std::string_view name, const Value& value) { add(parser::key_of_column(name), name, value); }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Sameness degree_;
  std::string text_;
};

}  // namespace

std::string job_key(const Case& point, Sameness degree) {
  const Settings& settings = point.settings;
  JobKey job(degree, settings.collective(), settings.size, std::max<std::size_t>(1, blocks_of(settings).count));
  for (const Key& key : parser::all_keys()) {
    if (job.heeds(&key)) job.add(&key, key.name, key.show(settings));
  }
  for (const auto& [name, value] : point.bindings) job.add_column("each_" + name, value);
  if (point.pair) job.add_column("pair", fmt::format("{}-{}", point.pair->from, point.pair->to));
  return job.text();
}

std::string job_key(const CaseInfo& info, Sameness degree) {
  JobKey job(degree, info.traits.pattern, info.size_bytes, info.traits.blocks);
  for (const auto& [name, value] : info.settings.all()) job.add_column(name, value);
  return job.text();
}

}  // namespace xferlab::planner
