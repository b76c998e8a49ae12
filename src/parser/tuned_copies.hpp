#pragma once

#include "model/tuned_copy.hpp"
#include "parser/documents/json.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

/// Of a description that `tune` wrote.
inline constexpr const char* kTunedKey = "x-tuned";

Json tuned_copies_json(const TunedCopies& tuned);
/// Throws InputError if the text is not such a description.
TunedCopies read_tuned_copies(const Source& source);

}  // namespace xferlab::parser
