#include "reporter/row_notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace xferlab::reporter {
namespace {

std::vector<const Row*> addresses_of(std::span<const Row> rows) {
  std::vector<const Row*> addresses;
  addresses.reserve(rows.size());
  for (const Row& row : rows) addresses.push_back(&row);
  return addresses;
}

/// What a table says in place of the column `mechanism`.
void add_hardware_notes(const CaseResult& result, RowNotes::Texts& texts) {
  const std::string observed = to_string(field_value(result.observations, "observed"));
  // A copy call that a copy engine was seen to carry out is what its name promises.
  if (result.caveats.contains(Caveat::runtime_chosen) && !result.by_copy_engines)
    texts.insert("the hardware that moved the bytes is runtime-chosen" +
                 (observed.empty() ? "" : "; observed: " + observed));
  if (result.caveats.contains(Caveat::assumed_engines))
    texts.emplace("the hardware that moved the bytes is assumed; --verbose says what was submitted");
}

}  // namespace

RowNotes::RowNotes(std::span<const Row> rows, bool verbose)
    : verbose_(verbose), row_count_(rows.size()), of_page_(common_to(addresses_of(rows))) {
  for (const Row& row : rows) {
    for (const std::string& text : texts_of_row(row)) ++uses_[text];
  }
}

RowNotes::Texts RowNotes::texts_of_row(const Row& row) const {
  const CaseResult& result = *row.result;
  Texts texts;
  for (const Note& note : result.info.notes) {
    if (verbose_ || !is_detail(note.kind)) texts.insert(note.text);
  }
  if (!verbose_) add_hardware_notes(result, texts);
  if (result.caveats.contains(Caveat::unconfirmed_pages)) texts.insert("host pages: " + result.pages);
  if (row.summary && row.summary->beats_bound)
    texts.emplace("it beats its bound by taking more routes than that counts, so of_bound stops at 1");
  if (!row.unsteady.empty()) texts.insert("unsteady: " + row.unsteady);
  return texts;
}

RowNotes::Texts RowNotes::common_to(std::span<const Row* const> rows) const {
  const bool any_ran = std::ranges::any_of(rows, [](const Row* row) { return row != nullptr && row->summary; });
  std::optional<Texts> common;
  for (const Row* row : rows) {
    if (row == nullptr || (any_ran && !row->summary)) continue;
    const Texts own = texts_of_row(*row);
    if (!common) common = own;
    std::erase_if(*common, [&own](const std::string& text) { return !own.contains(text); });
    if (common->empty()) break;
  }
  return common.value_or(Texts{});
}

std::string RowNotes::begin_section(std::span<const Row> rows) {
  of_section_ = common_to(addresses_of(rows));
  of_section_.insert(of_page_.begin(), of_page_.end());
  Texts numbered;
  for (const std::string& text : of_section_) {
    const auto has_it = [&](const Row& row) { return texts_of_row(row).contains(text); };
    const std::string line = "Note: " + text;
    if (of_page_.contains(text) && rows.size() != row_count_) {
      if (std::ranges::count(closing_, line) == 0) closing_.push_back(line);
    } else if (std::cmp_equal(std::ranges::count_if(rows, has_it), uses_[text])) {
      lines_.push_back(line);
    } else {
      numbered.insert(text);
    }
  }
  if (std::ranges::any_of(rows, &Row::is_noisy) && !std::exchange(told_of_noise_, true))
    lines_.push_back(fmt::format(
        "Note: a noisy row's time_us may be off by over {:g}%; --set precision=2% runs it longer", 100 * kNoisyMargin));
  return marks(numbered);
}

RowNotes::Texts RowNotes::shared_by(std::span<const Row* const> rows) const {
  Texts texts = common_to(rows);
  std::erase_if(texts, [this](const std::string& text) { return of_section_.contains(text); });
  return texts;
}

std::string RowNotes::marks(const Texts& texts) {
  std::string all;
  for (const std::string& text : texts) all = spaced(all, mark(text));
  return all;
}

std::string RowNotes::marks_of(const Row& row, const Texts& except) {
  Texts texts = shared_by(std::array{&row});
  std::erase_if(texts, [&except](const std::string& text) { return except.contains(text); });
  return marks(texts);
}

std::vector<std::string> RowNotes::take_lines() { return std::exchange(lines_, {}); }

}  // namespace xferlab::reporter
