#include "interop/profiles/advice_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reporter/csv.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop {
namespace {

RemedyTime time_with(const GroupAdvice& advice, Remedy remedy) {
  return advice.times.contains(remedy) ? advice.times.at(remedy) : RemedyTime{};
}

bool has_end_in(const CopyGroup& group, ProfiledMemory memory) {
  return group.direction.from == memory || group.direction.to == memory;
}

std::string size_range(const CopyGroup& group) {
  const std::string smallest = format_rough_size(group.smallest);
  const std::string largest = format_rough_size(group.largest);
  return smallest == largest ? smallest : smallest + " to " + largest;
}

std::string remedy_words(const GroupAdvice& advice) {
  std::string pin = has_end_in(advice.group, ProfiledMemory::pageable) ? "pin the host memory and " : "";
  switch (advice.best) {
    case Remedy::pinned:
      return "pin the host memory";
    case Remedy::batched:
      return pin + "issue each run as one batch call";
    case Remedy::graph:
      return pin + "launch each run as a graph";
    case Remedy::by_kernel:
      return pin + "copy each run with one kernel, which takes compute units from other work";
    case Remedy::staged:
      return "have threads pass each run through a ring of pinned memory, as engine staged does";
    case Remedy::as_it_is:
      break;
  }
  return {};
}

/// The library's call that does it. With pinning alone there is none to make, but one for memory that stays pageable.
std::string library_call(const GroupAdvice& advice) {
  std::string many = "xferlab.copy_many(dsts, srcs)";
  std::string staged = advice.group.runs < advice.group.recorded.count ? many : "xferlab.copy(dst, src)";
  switch (advice.best) {
    case Remedy::pinned: {
      const auto staged_us = time_with(advice, Remedy::staged).us;
      const double before = time_with(advice, Remedy::as_it_is).us.value_or(0);
      return staged_us && *staged_us < (1 - kRemedyMargin) * before ? staged : "";
    }
    case Remedy::batched:
      return "xferlab.copy_many(dsts, srcs, max_blocks=0)";
    case Remedy::graph:
      return "xferlab.CopyList(dsts, srcs).copy(max_blocks=0)";
    case Remedy::by_kernel:
      return many;
    case Remedy::staged:
      return staged;
    case Remedy::as_it_is:
      break;
  }
  return {};
}

std::string call_sentence(const GroupAdvice& advice) {
  const std::string call = library_call(advice);
  if (call.empty()) return {};
  if (advice.best == Remedy::pinned) {
    const double saving_us =
        time_with(advice, Remedy::as_it_is).us.value_or(0) - time_with(advice, Remedy::staged).us.value_or(0);
    return fmt::format(" If it must stay pageable, {} saves {}.", call, format_rough_time(Micros(saving_us)));
  }
  if (advice.best == Remedy::graph) return fmt::format(" The call to capture is {}.", call);
  return fmt::format(" The call is {}{}.", call,
                     advice.best == Remedy::by_kernel ? ", or xferlab.Pages for the pages of a pool" : "");
}

std::string advice_sentence(const GroupAdvice& advice, double all_us) {
  const CopyGroup& group = advice.group;
  const double before = time_with(advice, Remedy::as_it_is).us.value_or(0);
  const bool reorders = advice.best == Remedy::batched || advice.best == Remedy::by_kernel;
  const bool may_chain =
      is_on_gpu(group.direction.from) && is_on_gpu(group.direction.to) && group.runs < group.recorded.count;
  return fmt::format(
      "For {} {} of {}, {}. Here that saves {} of {} ({:.3g}% of all copy time){}.{}",
      counted_copies(group.recorded.count), to_string(group.direction), size_range(group), remedy_words(advice),
      format_rough_time(Micros(advice.saving_us)), format_rough_time(Micros(before)), 100 * advice.saving_us / all_us,
      reorders && may_chain ? ", if no copy of a run reads what another writes" : "", call_sentence(advice));
}

std::vector<Field> advice_record(const GroupAdvice& advice, bool simulated) {
  const CopyGroup& group = advice.group;
  const bool timed = time_with(advice, Remedy::as_it_is).us.has_value();
  std::vector<Field> record{{"direction", to_string(group.direction)},
                            {"min_bytes", group.smallest},
                            {"max_bytes", group.largest},
                            {"copies", group.recorded.count},
                            {"bytes", group.recorded.bytes},
                            {"runs", group.runs},
                            {"host_waits", group.host_waits},
                            {"simulated", simulated},
                            {"profile_us", group.recorded.time.count()}};
  std::string obstacles;
  for (const Remedy remedy : traces::kRemedies) {
    const RemedyTime time = time_with(advice, remedy);
    if (remedy != Remedy::staged) record.push_back({name_of(remedy) + "_us", or_empty(time.us)});
    if (!time.obstacle.empty())
      obstacles += fmt::format("{}{}: {}", obstacles.empty() ? "" : "; ", name_of(remedy), time.obstacle);
  }
  record.insert(record.end(), {{"advice", timed ? name_of(advice.best) : ""},
                               {"copy_time_saved_us", timed ? Value(advice.saving_us) : Value()},
                               {"reason", obstacles},
                               {"staged_us", or_empty(time_with(advice, Remedy::staged).us)},
                               {"call", library_call(advice)}});
  return record;
}

reporter::Section advice_section(const Advice& advice) {
  reporter::Section section{"What would help", "", {}, {}};
  double all_us = 0;
  for (const GroupAdvice& one : advice.groups) all_us += time_with(one, Remedy::as_it_is).us.value_or(0);
  constexpr double kTrifle = 0.01;  // of all copy time
  std::size_t trifles = 0;
  for (const GroupAdvice& one : advice.groups) {
    if (one.best == Remedy::as_it_is) continue;
    if (one.saving_us < kTrifle * all_us) {
      ++trifles;
    } else {
      section.notes.push_back(fmt::format("{}. {}", section.notes.size() + 1, advice_sentence(one, all_us)));
    }
  }
  if (trifles != 0)
    section.notes.push_back(
        fmt::format("For {}, a change would save under 1% of all copy time; the table has the figures.",
                    counted(trifles, section.notes.empty() ? "group" : "further group")));
  const auto is_timed = [](const GroupAdvice& one) { return time_with(one, Remedy::as_it_is).us.has_value(); };
  if (section.notes.empty()) {
    section.notes.push_back(
        std::ranges::none_of(advice.groups, is_timed)
            ? "No group of copies could be timed here."
            : fmt::format("Nothing that was tried clearly saves {:.0f}% of a group's copy time.", 100 * kRemedyMargin));
  }
  for (const GroupAdvice& one : advice.groups) {
    constexpr double kFarSlower = 1.5;
    constexpr double kMajor = 0.2;
    const double here = time_with(one, Remedy::as_it_is).us.value_or(0);
    if (here <= kMajor * all_us || one.group.recorded.time.count() < kFarSlower * here) continue;
    section.notes.push_back(
        fmt::format("The copies {} of {} took {} in the profile, and take {} here. If the machines are alike, look for "
                    "other traffic on the link or for memory on a far NUMA node.",
                    to_string(one.group.direction), size_range(one.group), format_rough_time(one.group.recorded.time),
                    format_rough_time(Micros(here))));
  }
  return section;
}

reporter::Section groups_section(const Advice& advice) {
  reporter::Section section{"Copy time of each group, in us", "", {}, {}};
  reporter::Grid grid =
      reporter::headed_grid({"direction", ">size", ">copies", ">runs", ">in the profile", ">here as it is", ">pinned",
                             ">batched", ">as a graph", ">by a kernel", ">staged"});
  reporter::Footnotes footnotes(section.notes);
  for (const GroupAdvice& one : advice.groups) {
    const CopyGroup& group = one.group;
    std::vector<std::string> cells{to_string(group.direction), size_range(group), std::to_string(group.recorded.count),
                                   std::to_string(group.runs), reporter::figure_text(group.recorded.time.count())};
    if (has_end_in(group, ProfiledMemory::host))
      cells[0] += " " + footnotes.mark("the profile does not say whether its host memory was pinned; here it is");
    if (group.host_waits != 0) {
      cells[3] += " " + footnotes.mark(
                            "the host waited between some of these copies, which keeps them in separate runs; "
                            "if it need not, make them with non_blocking=True and profile again");
    }
    for (const Remedy remedy : traces::kRemedies) {
      const RemedyTime time = time_with(one, remedy);
      cells.push_back(reporter::figure_text(or_empty(time.us)) +
                      (time.obstacle.empty() ? "" : " " + footnotes.mark(time.obstacle)));
    }
    reporter::add_row(grid, std::move(cells));
  }
  section.grids = {grid};
  return section;
}

constexpr const char* kNotStepTime =
    "These are savings in copy time. A step gains only the part that it was waiting for, which is not measured here.";

reporter::Page advice_page(const Advice& advice) {
  reporter::Page page = reporter::machine_page(advice.machine);
  page.sections = {advice_section(advice), groups_section(advice)};
  page.footer = {
      kNotStepTime,
      "A run is neighbouring copies of one stream, with no kernel, event or wait between them. Only those are joined.",
      "The profile's times are the GPU's alone. Those here include the calls, and a wait for each run.",
      "They are scaled up from one run of each shape. Batches, graphs and kernels use pinned memory too."};
  std::ranges::copy(advice.remarks, std::back_inserter(page.footer));
  if (advice.interrupted) page.footer.emplace_back("Interrupted before the remaining groups.");
  return page;
}

}  // namespace

std::string format_advice(const Advice& advice, reporter::Format format) {
  if (format != reporter::Format::csv && format != reporter::Format::json)
    return reporter::draw_page(advice_page(advice), format);
  std::vector<std::vector<Field>> records;
  records.reserve(advice.groups.size());
  for (const GroupAdvice& one : advice.groups) records.push_back(advice_record(one, advice.machine.simulated));
  if (format == reporter::Format::csv) return reporter::csv_table(records);
  parser::Json document{{"machine", parser::machine_json(advice.machine)},
                        {"advice", advice_section(advice).notes},
                        {"remarks", advice.remarks},
                        {"interrupted", advice.interrupted},
                        {"groups", parser::Json::array()}};
  document["remarks"].push_back(kNotStepTime);
  for (const auto& record : records) document["groups"].push_back(parser::fields_json(record));
  return reporter::json_text(document);
}

}  // namespace xferlab::interop
