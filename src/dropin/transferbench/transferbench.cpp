#include "dropin/transferbench/transferbench.hpp"

#include "analysis/outcome.hpp"
#include "parser/source.hpp"
#include "parser/transferbench/config.hpp"
#include "reporter/formats.hpp"

namespace xferlab::dropin::tb {

Answer answer(const Invocation& invocation) {
  if (invocation.arguments.size() != 1) throw InputError("give one TransferBench file");
  return Errand{transferbench::read_config(read_source(invocation.arguments.front()), invocation.topology()),
                [](const Results& results) {
                  return Reply{results_transferbench(results, false, {}),
                               outcome_of(results).code == ExitCode::fine ? 0 : 1};
                }};
}

}  // namespace xferlab::dropin::tb
