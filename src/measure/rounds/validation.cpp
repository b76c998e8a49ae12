#include "measure/rounds/validation.hpp"

#include <fmt/format.h>

namespace xferlab::measure {
namespace {

template <class Visit>
void for_each_read(const Program& program, const Visit& visit) {
  for (const auto& queue : program.queues) {
    for (const auto& command : queue.commands) {
      if (command.has_checksum()) visit(command);
    }
  }
}

std::string describe_damage(const Program& program, const ExpectedExtent& expected, const Damage& damage) {
  const Extent& extent = expected.extent;
  const Buffer& buffer = program.buffers()[extent.buffer];
  const auto offset = static_cast<std::int64_t>(damage.first) - static_cast<std::int64_t>(kGuardBytes);
  const std::uint8_t wanted = recipe_byte(extent.content.recipe(), damage.first);
  const bool in_guard = offset < 0 || damage.first >= kGuardBytes + buffer.bytes;
  std::string whose = in_guard ? "guard bytes were overwritten" : "bytes that no transfer writes were changed";
  if (expected.writer) {
    const bool untouched =
        damage.count == extent.stripes().bytes() && damage.found == static_cast<std::uint8_t>(~wanted);
    whose = fmt::format("{} {}", describe_transfer(program, *expected.writer),
                        untouched ? "did not deliver its data" : "delivered wrong data");
  }
  return fmt::format("{}: {} wrong in buffer '{}' on {}, the first at offset {} (expected 0x{:02x}, found 0x{:02x})",
                     whose, counted(damage.count, "byte"), buffer.name, to_string(buffer.place), offset, wanted,
                     damage.found);
}

}  // namespace

void prepare_check(const Program& program, const ExpectedData& expected_data, machine::TestBuffers& workspace) {
  workspace.fill(expected_data.before);
  for_each_read(program, [&](const Command& command) {
    workspace.write(command.signal, ~expected_data.checksums.at(command.transfers.front()));
  });
}

void check_run(const Program& program, const ExpectedData& expected_data, machine::TestBuffers& workspace) {
  std::vector<const Extent*> extents;
  extents.reserve(expected_data.after.size());
  for (const auto& expected : expected_data.after) extents.push_back(&expected.extent);
  if (const auto found = workspace.first_damage(extents))
    throw WrongData(describe_damage(program, expected_data.after[found->extent], found->damage));
  std::map<TransferId, std::uint64_t> reported;
  for_each_read(program,
                [&](const Command& command) { reported[command.transfers.front()] = workspace.read(command.signal); });
  for (const auto& [transfer, checksum] : expected_data.checksums) {
    if (reported.contains(transfer) && reported[transfer] == checksum) continue;
    if (program.transfers()[transfer].chase() != nullptr) {
      throw WrongData(fmt::format("the loads left their chain: the lines to its end add up to {}, and theirs to {}",
                                  checksum, reported[transfer]));
    }
    throw WrongData(fmt::format("{} did not read its sources: their checksum is 0x{:08x}, and it reported 0x{:08x}",
                                describe_transfer(program, transfer), checksum, reported[transfer]));
  }
}

}  // namespace xferlab::measure
