#pragma once

#include <string>
#include <vector>

namespace xferlab {

/// Something in a machine's state that may slow its transfers.
struct Diagnosis {
  std::string check;                 // a fixed word for its kind, such as pcie-width
  std::vector<std::string> devices;  // whose transfers it bears on, as in gpu3 or nic0; none if on all
  std::string finding;
  std::string cost;
  std::string advice;
  bool is_fault = true;  // and not a setting or a passing state that may be meant

  [[nodiscard]] std::string text() const { return finding + ". " + cost + ". " + advice; }
};

/// What `doctor` found, and what it could not look at.
struct Checkup {
  std::vector<Diagnosis> diagnoses;
  std::vector<std::string> checked;
  std::vector<std::string> unchecked;  // each with the reason
};

}  // namespace xferlab
