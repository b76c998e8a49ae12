#pragma once

#include <map>
#include "model/node.hpp"
#include "model/results.hpp"
#include "parser/source.hpp"

namespace xferlab {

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
  std::map<std::string, std::pair<SharedFields, Traits>> known_;  // by the text that they were read from
};

}  // namespace xferlab
