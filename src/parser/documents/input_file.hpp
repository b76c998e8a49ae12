#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/units.hpp"

struct gzFile_s;

namespace xferlab::parser {

/// A file or a pipe, read once in blocks and unpacked on the way if it is gzipped. Failures are InputErrors.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_compressed() const { return compressed_; }
  /// The first block, until next() has been called twice.
  [[nodiscard]] std::string_view head() const { return block_; }
  /// The next block, starting with the head; empty at the end. It holds until the next call.
  std::string_view next();
  /// All that next() has yet to give.
  std::string rest(Bytes limit);

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  void fill();

  std::string name_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::string block_;
  Bytes unpacked_ = 0;
  bool compressed_ = false;
  bool started_ = false;
};

}  // namespace xferlab::parser
