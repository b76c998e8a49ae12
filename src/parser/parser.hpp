#pragma once

// Our own formats, to values, with located errors: `parse_description`, `read_machine_file`, and saved results, whose
// writer stands beside their reader. `all_keys` is the table of settings, and `hardware` the built-in chips and boards.

#include "parser/description_reader.hpp"
#include "parser/hardware.hpp"
#include "parser/keys.hpp"
#include "parser/machine_file.hpp"
#include "parser/results_file.hpp"
