#pragma once

#include "base/node.hpp"
#include "model/settings.hpp"

namespace xferlab::parser {

/// A list of rows, or a CSV file; null for "none".
std::shared_ptr<const SizeMatrix> read_size_matrix(const Node& node);
/// Its text reads back.
std::string show_matrix(const std::shared_ptr<const SizeMatrix>& matrix);
Node write_size_matrix(const std::shared_ptr<const SizeMatrix>& matrix);

}  // namespace xferlab::parser
