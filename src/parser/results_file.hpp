#pragma once

// A file of results as JSON: its header, around the records of its cases. What writes each part stands beside what
// reads it.

#include "parser/case_record.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

Json machine_json(const MachineRecord& machine);
Json omissions_json(const std::vector<Omission>& omissions);
Json findings_json(const std::vector<Finding>& findings);
/// The members of a file of results that follow its verdict, with no item in `cases` yet.
Json header_json(const Results& results);

/// Reads results saved as JSON. Statistics are not read: reports work them out from the samples again. Use one
/// reader for a fleet's files, so that their cases share memory.
class ResultsReader {
 public:
  /// Nothing if it is another kind of document, which `other` then gets the place of.
  std::optional<Results> try_read(const Source& source, SourceLocation* other = nullptr);
  Results read(const Source& source);
  Results read_file(const std::string& path);
  /// One item of `cases`.
  CaseResult read_case(const Node& node) { return cases_.read(node); }

 private:
  CaseReader cases_;
};

}  // namespace xferlab::parser
