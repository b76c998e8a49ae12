#pragma once

// Other tools, each in a folder: importers make descriptions of their files, exporters write results in their
// layouts, and drop-ins answer their command lines.

#include "interop/dropin.hpp"
#include "interop/exporters.hpp"
#include "interop/importers.hpp"
