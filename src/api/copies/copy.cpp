#include "xferlab/copy.hpp"

#include "api/copies/batch.hpp"
#include "api/public_errors.hpp"

namespace xferlab::api {

bool Receipt::done() const {
  return !state_ || with_public_errors([this] { return state_->event->reached(); });
}

void Receipt::wait() const {
  if (state_) with_public_errors([this] { state_->event->wait(); });
}

Receipt::Stream Receipt::stream() const { return state_ ? state_->stream : Stream(); }

Receipt copy(const Array& to, const Array& from, const CopyOptions& options) {
  return with_public_errors([&] { return copies::Batch::of({&to, 1}, {&from, 1}, false).run(options); });
}

std::string explain(const Array& to, const Array& from, const CopyOptions& options) {
  return with_public_errors([&] { return copies::Batch::of({&to, 1}, {&from, 1}, false).explain(options); });
}

struct CopyList::State {
  copies::Batch batch;
};

CopyList::CopyList(const std::vector<Array>& to, const std::vector<Array>& from)
    : state_(
          with_public_errors([&] { return std::make_shared<const State>(State{copies::Batch::of(to, from, true)}); })) {
}

Receipt CopyList::copy(const CopyOptions& options) const {
  return with_public_errors([&] { return state_->batch.run(options); });
}

std::string CopyList::explain(const CopyOptions& options) const {
  return with_public_errors([&] { return state_->batch.explain(options); });
}

Receipt copy_many(const std::vector<Array>& to, const std::vector<Array>& from, const CopyOptions& options) {
  return CopyList(to, from).copy(options);
}

}  // namespace xferlab::api
