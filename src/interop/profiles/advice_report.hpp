#pragma once

#include "interop/profiles/advice.hpp"
#include "reporter/formats.hpp"

namespace xferlab {

inline constexpr std::array kAdviceFormats{Format::table, Format::csv, Format::json, Format::markdown, Format::html};

/// JSON and CSV have a record for each group.
std::string format_advice(const Advice& advice, Format format);

}  // namespace xferlab
