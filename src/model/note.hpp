#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "base/keywords.hpp"

namespace xferlab {

/// A note has a kind other than `plain` if some code must recognise it.
enum class NoteKind : std::uint8_t {
  plain,
  idle_workers,
  gpu_clock,
  library_routes,
  untimed_control,
  unmodelled_rows,
  unmodelled_read_pointer
};

/// Whether such a note only explains, and changes nothing that a reader should believe. Tables keep it for --verbose.
constexpr bool is_detail(NoteKind kind) {
  return kind == NoteKind::library_routes || kind == NoteKind::untimed_control;
}

/// Whether it says that a simulated time leaves out a cost that may decide which way is the fastest.
constexpr bool is_gap_in_model(NoteKind kind) {
  return kind == NoteKind::unmodelled_rows || kind == NoteKind::unmodelled_read_pointer;
}

/// Saved results hold only these sentences. To reword one, keep the old wording after it as an alias.
constexpr auto keywords(NoteKind /*tag*/) {
  return std::array{
      Keyword{NoteKind::idle_workers, "workers does nothing on a copy engine"},
      Keyword{NoteKind::gpu_clock,
              "timed by the GPU, from the start of its work to the end, so launching it and telling the "
              "host are left out"},
      Keyword{NoteKind::library_routes, "the library chooses its own algorithm and routes, so the row has no bound"},
      Keyword{NoteKind::untimed_control, "with prelaunch, control_us is not part of time_us"},
      Keyword{NoteKind::unmodelled_rows,
              "a simulated machine has no cost for rows, so they take the time of one contiguous copy"},
      Keyword{NoteKind::unmodelled_read_pointer,
              "the model has the read pointer too early: on an MI355X it is slower than a signal"}};
}

/// A sentence that the reader of a case's figures needs. Any text converts to a plain one.
struct Note {
  template <std::convertible_to<std::string_view> Text>
  Note(const Text& sentence) : text(sentence) {}
  Note(NoteKind known) : text(name_of(known)), kind(known) {}

  std::string text;
  NoteKind kind = NoteKind::plain;

  bool operator==(const Note&) const = default;
};

inline std::vector<std::string> texts_of(const std::vector<Note>& notes) {
  std::vector<std::string> texts;
  texts.reserve(notes.size());
  for (const Note& note : notes) texts.push_back(note.text);
  return texts;
}

/// A sentence about a whole run. It converts from and to its text.
struct RunNote {
  /// A line of the user's file that is to be printed before a numbered test.
  struct Echo {
    std::uint64_t test = 0;
    std::string line;

    bool operator==(const Echo&) const = default;
  };
  static constexpr std::string_view kBeforeTest = "before test";

  template <std::convertible_to<std::string_view> Text>
  RunNote(const Text& sentence) : text(sentence) {}
  explicit RunNote(const Echo& of_file)
      : text(std::string(kBeforeTest) + std::to_string(of_file.test) + ": " + of_file.line), echo(of_file) {}
  operator const std::string&() const { return text; }

  std::string text;
  std::optional<Echo> echo;
  bool limits_replay = false;  // it says what of a profile is not replayed; not saved

  bool operator==(const RunNote&) const = default;
};

/// A doubt that `mechanism` or `pages` spells out. A table warns of it, since it may not show those columns.
enum class Caveat : std::uint8_t {
  runtime_chosen,     // the runtime picked the hardware that moved the bytes
  assumed_engines,    // the driver does not say which copy engines it gave
  unconfirmed_pages,  // not all host pages are known to be on the NUMA node that was asked for
};

constexpr auto keywords(Caveat /*tag*/) {
  using enum Caveat;
  return std::array{Keyword{runtime_chosen, "runtime-chosen"}, Keyword{assumed_engines, "assumed-engines"},
                    Keyword{unconfirmed_pages, "unconfirmed-pages"}};
}

}  // namespace xferlab
