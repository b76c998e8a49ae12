#pragma once

#include <memory>
#include <string>

#include "base/error.hpp"

namespace xferlab::executor {

/// The body of a module's one export: an owning pointer, or null and the reason.
template <class Driver>
Driver* open_for_module(std::string& reason) {
  try {
    return std::make_unique<Driver>().release();
  } catch (const RunError& error) {
    reason = error.what();
    return nullptr;
  }
}

}  // namespace xferlab::executor
