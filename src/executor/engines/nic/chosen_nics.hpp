#pragma once

#include "executor/engines/nic/driver.hpp"

namespace xferlab::executor {

/// Some of a driver's NICs, numbered anew.
class ChosenNics final : public NicDriver {
 public:
  ChosenNics(std::unique_ptr<NicDriver> all, std::vector<std::size_t> chosen)
      : all_(std::move(all)), chosen_(std::move(chosen)) {
    for (const std::size_t nic : chosen_) nics_.push_back(all_->nics()[nic]);
  }

  [[nodiscard]] const std::vector<NicInfo>& nics() const override { return nics_; }
  Region register_memory(std::size_t nic, Address address, Bytes bytes, const std::optional<DmaBuf>& file) override {
    return all_->register_memory(chosen_.at(nic), address, bytes, file);
  }
  std::unique_ptr<QueuePair> open_queue_pair(std::size_t nic, std::size_t depth, const NicOptions& options) override {
    return all_->open_queue_pair(chosen_.at(nic), depth, options);
  }

 private:
  std::unique_ptr<NicDriver> all_;
  std::vector<std::size_t> chosen_;
  std::vector<NicInfo> nics_;
};

}  // namespace xferlab::executor
