#include "interop/topologies/topology_dump.hpp"

#include <fmt/format.h>

#include "interop/topologies/amd_smi.hpp"
#include "interop/topologies/nccl_xml.hpp"
#include "interop/topologies/smi_matrix.hpp"
#include "parser/documents/xml.hpp"

namespace xferlab::interop {

Topology read_topology_dump(const parser::Source& source) {
  if (source->text.size() > limits::kDumpBytes)
    throw InputError({source}, fmt::format("a topology dump may have at most {}", format_size(limits::kDumpBytes)));
  if (parser::is_xml(*source)) return read_nccl_xml(source);
  if (auto topology = read_amd_smi(source)) return *std::move(topology);
  return read_smi_matrix(source);
}

}  // namespace xferlab::interop
