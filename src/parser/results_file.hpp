#pragma once

// Results as JSON. What writes each part stands beside what reads it, and a case reads back equal to the one written.

#include <map>
#include <nlohmann/json.hpp>

#include "base/node.hpp"
#include "model/results.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

using Json = nlohmann::ordered_json;

void add_fields(Json& object, const std::vector<Field>& fields);
Json fields_json(const std::vector<Field>& fields);
Json machine_json(const MachineRecord& machine);
Json omissions_json(const std::vector<Omission>& omissions);
Json findings_json(const std::vector<Finding>& findings);
/// The members of a file of results that follow its verdict, with no item in `cases` yet.
Json header_json(const Results& results);
/// One item of `cases`. `columns` are the values of its row.
Json case_json(const CaseResult& result, const std::vector<Field>& columns);

/// Reads results saved as JSON. Statistics are not read: reports work them out from the samples again. All that one
/// reader reads shares its settings, which keeps a fleet's files small in memory.
class ResultsReader {
 public:
  /// Nothing if it is another kind of document, which `other` then gets the place of.
  std::optional<Results> try_read(const Source& source, SourceLocation* other = nullptr);
  Results read(const Source& source);
  Results read_file(const std::string& path);
  /// One item of `cases`.
  CaseResult read_case(const Node& node);

 private:
  PlaceList places(const std::string& names);
  Traits read_traits(MapReader& map, const CaseInfo& info);

  std::map<std::string, PlaceList> places_;
  std::map<std::string, std::pair<SharedFields, Traits>> known_;  // by the text that they were read from
};

}  // namespace xferlab::parser
