#pragma once

// Tests cross all the folders, and use their names plainly.

namespace xferlab {

namespace analysis {}
namespace executor {}
namespace interop {}
namespace jobs {}
namespace machine {}
namespace measure {}
namespace parser {}
namespace planner {}
namespace reporter {}

using namespace analysis;
using namespace executor;
using namespace interop;
using namespace jobs;
using namespace machine;
using namespace measure;
using namespace parser;
using namespace planner;
using namespace reporter;

}  // namespace xferlab
