#pragma once

#include <span>

#include "model/results.hpp"

namespace xferlab::analysis {

/// What a report is about, for monitoring. A rerun has the same subject whatever it finds.
struct Subject {
  std::string description;  // its name, as it was given
  std::string request;      // a checksum, which tells apart what that name does not
};

/// Covers the files that were read, --set, the tests that were kept, the machine, and whether there was a baseline.
Subject subject_of(const Results& results);
/// Of a report on other results, which `particulars` tell from further reports on the same ones.
Subject subject_of(std::span<const Subject> parts, const std::string& particulars);

}  // namespace xferlab::analysis
