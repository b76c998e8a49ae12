#pragma once

#include "base/error.hpp"
#include "xferlab/error.hpp"

namespace xferlab::api {

/// Arguments that a call refuses.
class BadCall : public Error {
 public:
  explicit BadCall(const std::string& cause) : Error(Outcome::bad_input, cause) {}
};

/// The library's users see only its own errors.
template <class Action>
auto with_public_errors(const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const InputError& error) {
    throw Error(Outcome::bad_input, error.what());
  } catch (const std::runtime_error& error) {
    throw Error(Outcome::could_not_run, error.what());
  }
}

}  // namespace xferlab::api
