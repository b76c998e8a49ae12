#pragma once

// Says what a file is, when it was given where it does not belong. A file is looked at only once its reader has
// failed, so none is refused for its looks alone.

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace xferlab::parser {

enum class FileRole : std::uint8_t {
  description,
  results,
  machine,
  log,
  named,    // by a key of a description or of a machine file
  profile,  // which is streamed, and need not be text
  unread,
};

/// If the file is of a known kind whose role is none of `expected`, throws an InputError that says what it is and what
/// to do with it. `head` is the start of its bytes, or all of them.
void reject_other_kind(const std::string& name, std::string_view head, std::initializer_list<FileRole> expected);

/// What `read` gives. If that fails on a file of another kind, the error says so instead.
template <class Read>
auto read_expecting(std::initializer_list<FileRole> expected, const std::string& name, std::string_view head,
                    const Read& read) {
  try {
    return read();
  } catch (const InputError&) {
    reject_other_kind(name, head, expected);
    throw;
  }
}

}  // namespace xferlab::parser
