#pragma once

#include "interop/profiles/advice.hpp"
#include "reporter/formats.hpp"

namespace xferlab::interop {

inline constexpr std::array kAdviceFormats{reporter::Format::table, reporter::Format::csv, reporter::Format::json,
                                           reporter::Format::markdown, reporter::Format::html};

/// JSON and CSV have a record for each group.
std::string format_advice(const Advice& advice, reporter::Format format);

}  // namespace xferlab::interop
