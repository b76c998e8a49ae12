#pragma once

#include <map>
#include <set>
#include <string>

#include "model/note.hpp"

namespace xferlab::executor {

/// What an engine learns only by running, and a row must say.
struct EngineReport {
  std::map<std::string, std::set<std::string>> columns =
      {};  // `observed` ones of the table of columns, with each word that was seen
  std::set<std::string> notes = {};
  std::string stand_in = {};  // how what ran differs from what the description names
  std::set<Caveat> caveats = {};

  void add(const EngineReport& other) {
    for (const auto& [name, words] : other.columns) columns[name].insert(words.begin(), words.end());
    notes.insert(other.notes.begin(), other.notes.end());
    caveats.insert(other.caveats.begin(), other.caveats.end());
    if (stand_in.empty()) stand_in = other.stand_in;
  }
};

}  // namespace xferlab::executor
