#pragma once

#include "cli/manual.hpp"
#include "reporter/page.hpp"

namespace xferlab::cli {

/// The presets by job: the name and its alias, the job, and the summary.
reporter::Grid preset_grid();

/// Every command, option, key and preset, from the tables that the program itself reads.
reporter::Page reference_page(const ProgramHelp& program);

}  // namespace xferlab::cli
