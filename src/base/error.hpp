#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace xferlab {

struct Profile;

struct SourceText {
  std::string name;
  std::string text;
  std::shared_ptr<const Profile> profile = {};  // if the file is one; `text` then only identifies it
  bool is_preset = false;
};

struct SourceLocation {
  std::shared_ptr<const SourceText> source;
  int line = 0;  // from 1; 0 stands for the whole text
  int column = 0;
};

/// "file:line:column", with as much of it as is known.
std::string to_string(const SourceLocation& where);

/// `errno` in words.
std::string last_error();

/// The user's input is wrong, whatever the machine.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause);
  InputError(const SourceLocation& where, const std::string& cause);
  InputError(const InputError& first, const InputError& second)
      : std::runtime_error(std::string(first.what()) + '\n' + second.what()), brief_(first.brief_) {}

  /// "file:line:column: cause", for a caller that marks errors in its own way.
  [[nodiscard]] const std::string& brief() const { return *brief_; }

 private:
  std::shared_ptr<const std::string> brief_;  // shared, so that a copy cannot throw
};

/// The case is well formed, but this machine or engine cannot run it as written.
class Unsupported : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The machine failed to do something that it should be able to do.
class RunError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Timeout : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class WrongData : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace xferlab
