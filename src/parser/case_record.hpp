#pragma once

// The record of a case as JSON. What writes each part stands beside what reads it, and a case reads back equal to the
// one written.

#include <map>

#include "model/results.hpp"
#include "parser/documents/json.hpp"
#include "parser/documents/map_reader.hpp"

namespace xferlab::parser {

/// `columns` are the values of its row.
Json case_json(const CaseResult& result, const std::vector<Field>& columns);

/// All the cases that one reader reads share their settings, which keeps a fleet's files small in memory.
class CaseReader {
 public:
  CaseResult read(const Node& node);

 private:
  PlaceList places(const std::string& names);
  Traits read_traits(MapReader& map, const CaseInfo& info);

  std::map<std::string, PlaceList> places_;
  std::map<std::string, std::pair<SharedFields, Traits>> known_;  // by the text that they were read from
};

}  // namespace xferlab::parser
