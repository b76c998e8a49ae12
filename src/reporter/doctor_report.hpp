#pragma once

#include "analysis/outcome.hpp"
#include "model/diagnosis.hpp"
#include "model/machine_record.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

/// Any fault fails. It is in doubt if nothing could be checked.
analysis::Outcome outcome_of(const Checkup& checkup);
std::string format_checkup(const Checkup& checkup, const MachineRecord& machine, Format format);

}  // namespace xferlab::reporter
