#include "parser/documents/input_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <utility>

#include "base/error.hpp"
#include "parser/documents/output_guard.hpp"

namespace xferlab::parser {

void InputFile::Close::operator()(gzFile_s* file) const { gzclose(file); }

InputFile::InputFile(const std::filesystem::path& path) : name_(path.string()), file_(gzopen(path.c_str(), "rbe")) {
  if (!file_) throw InputError(fmt::format("cannot read {}: {}", name_, last_error()));
  require_not_output(path);
  gzbuffer(file_.get(), 128 * kKiB);
  fill();
  compressed_ = gzdirect(file_.get()) == 0;
}

void InputFile::fill() {
  block_.resize(kMiB);
  const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
  const std::string cause = count < 0 ? last_error() : "";
  block_.resize(static_cast<std::size_t>(std::max(count, 0)));
  unpacked_ += block_.size();
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw InputError(fmt::format("cannot read {}: {}", name_, cause));
  if (status == Z_OK) return;
  throw InputError(fmt::format("{} is compressed, and {} near byte {}, after {} bytes had been unpacked", name_,
                               status == Z_BUF_ERROR ? "is cut off" : "is corrupt", gzoffset(file_.get()), unpacked_));
}

std::string_view InputFile::next() {
  if (std::exchange(started_, true)) fill();
  return block_;
}

std::string InputFile::rest(Bytes limit) {
  std::string bytes;
  for (std::string_view block = next(); !block.empty(); block = next()) {
    bytes += block;
    if (bytes.size() > limit)
      throw InputError(fmt::format("{} is over the limit of {} on a file", name_, format_size(limit)));
  }
  return bytes;
}

}  // namespace xferlab::parser
