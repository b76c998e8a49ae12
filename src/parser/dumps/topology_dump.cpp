#include "parser/dumps/topology_dump.hpp"

#include <fmt/format.h>

#include "parser/dumps/amd_smi.hpp"
#include "parser/dumps/nccl_xml.hpp"
#include "parser/dumps/smi_matrix.hpp"
#include "parser/xml.hpp"

namespace xferlab {

Topology read_topology_dump(const Source& source) {
  if (source->text.size() > limits::kDumpBytes)
    throw InputError({source}, fmt::format("a topology dump may have at most {}", format_size(limits::kDumpBytes)));
  if (is_xml(*source)) return read_nccl_xml(source);
  if (auto topology = read_amd_smi(source)) return *std::move(topology);
  return read_smi_matrix(source);
}

}  // namespace xferlab
