#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)

namespace xferlab::api {

/// The program's exit codes.
enum class Outcome : unsigned char {
  fine = 0,
  regression = 1,
  bad_input = 2,
  wrong_data = 3,
  could_not_run = 4,
  interrupted = 130
};

/// Bad input, or a machine or a file that cannot be used. A case that fails is a row with a status, not an error.
class Error : public std::runtime_error {
 public:
  Error(Outcome outcome, const std::string& message) : std::runtime_error(message), outcome_(outcome) {}
  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

/// An index, or a range, that is outside what it counts.
class BadIndex : public Error {
 public:
  explicit BadIndex(const std::string& message) : Error(Outcome::bad_input, message) {}
};

}  // namespace xferlab::api

#pragma GCC visibility pop
