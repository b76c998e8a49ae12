#include "interop/nvbandwidth/testcases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"

namespace xferlab::interop::dropin::nvb {
namespace {

struct InitiatorWords {
  const char* suffix;
  const char* heading;
  const char* engine;
};

InitiatorWords words_of(Initiator initiator) {
  constexpr std::array<InitiatorWords, 3> kWords{{{"ce", "CE", "dma"}, {"sm", "SM", "kernel"}, {"tma", "TMA", "tdm"}}};
  return kWords.at(static_cast<std::size_t>(initiator));
}

/// Without their suffixes. Those of CE and those of SM come in this same order.
std::vector<Testcase> link_testcases() {
  using enum Shape;
  return {
      {"host_to_device_memcpy", host, {}, true, false, "One GPU at a time copies from its nearest host memory"},
      {"device_to_host_memcpy", host, {}, false, false, "One GPU at a time copies to its nearest host memory"},
      {"host_to_device_bidirectional_memcpy", host, {}, true, true, "A GPU's upload, while it also downloads"},
      {"device_to_host_bidirectional_memcpy", host, {}, false, true, "A GPU's download, while it also uploads"},
      {"device_to_device_memcpy_read", pair, {}, true, false, "The row's GPU pulls from the column's"},
      {"device_to_device_memcpy_write", pair, {}, false, false, "The row's GPU pushes to the column's"},
      {"device_to_device_bidirectional_memcpy_read", pair, {}, true, true, "Two GPUs pull from each other at once"},
      {"device_to_device_bidirectional_memcpy_write", pair, {}, false, true, "Two GPUs push to each other at once"},
      {"all_to_host_memcpy", all_hosts, {}, false, false, "A GPU's download, while all the others download"},
      {"all_to_host_bidirectional_memcpy", all_hosts, {}, false, true, "A GPU's download, while all copy both ways"},
      {"host_to_all_memcpy", all_hosts, {}, true, false, "A GPU's upload, while all the others upload"},
      {"host_to_all_bidirectional_memcpy", all_hosts, {}, true, true, "A GPU's upload, while all copy both ways"},
      {"all_to_one_write", all_to_one, {}, true, false, "The total while all of a GPU's peers push to it"},
      {"all_to_one_read", all_to_one, {}, false, false, "The total while all of a GPU's peers pull from it"},
      {"one_to_all_write", one_to_all, {}, false, false, "The total while a GPU pushes to all of its peers"},
      {"one_to_all_read", one_to_all, {}, true, false, "The total while a GPU pulls from all of its peers"}};
}

std::vector<Testcase> make_testcases() {
  using enum Shape;
  using enum Initiator;
  std::vector<Testcase> all;
  const auto add_links = [&all](Initiator initiator) {
    for (Testcase& one : link_testcases()) {
      if (initiator == tma && one.shape != pair) continue;
      one.initiator = initiator;
      one.name += fmt::format("_{}", words_of(initiator).suffix);
      all.push_back(std::move(one));
    }
  };
  const auto add = [&all](const char* name, Shape shape, Initiator initiator, const char* meaning,
                          const char* lack = "") {
    all.push_back({name, shape, initiator, false, false, meaning, lack});
  };
  add_links(ce);
  add_links(sm);
  add("host_device_latency_sm", host_latency, sm, "A GPU's dependent load from its nearest host memory");
  add("device_to_device_latency_sm", peer_latency, sm, "A dependent load by the row's GPU from the column's");
  add_links(tma);
  add("device_local_copy", local_copy, ce, "A copy within one GPU");
  add("device_local_copy_sm", local_copy, sm, "A copy within one GPU");
  add("device_local_read_sm", local_read, sm, "A GPU reads its own memory");
  add("device_local_write_sm", local_write, sm, "A GPU fills its own memory");
  add("device_to_device_latency_tma", peer_latency, tma, "A dependent bulk load from a peer",
      "xferlab has no dependent bulk loads");
  add("device_local_copy_tma", local_copy, tma, "A copy within one GPU");
  add("device_to_device_latency_counted", peer_latency, tma, "A counted bulk write to a peer",
      "xferlab has no counted writes");
  return all;
}

bool spans_nodes(const std::string& name) {
  const auto made = [&name](std::string_view stem, std::initializer_list<std::string_view> endings) {
    return name.starts_with(stem) && std::ranges::count(endings, std::string_view(name).substr(stem.size())) != 0;
  };
  const auto is_its_pair = [&name](const Testcase& one) {
    return one.shape == Shape::pair && name == "multinode_" + one.name;
  };
  return std::ranges::any_of(all_testcases(), is_its_pair) ||
         made("multinode_device_to_device_",
              {"all_to_one_write_sm", "all_from_one_read_sm", "broadcast_one_to_all_sm", "broadcast_all_to_all_sm"}) ||
         made("multinode_",
              {"bisect_write_ce", "multicast_fabric_put_sm", "multicast_fabric_put_tma", "multicast_reduce"});
}

}  // namespace

std::string Testcase::engine() const { return words_of(initiator).engine; }

// Parsers take the names of their metrics from these lines, so even the arrows that point against the data are kept.
std::string Testcase::title(const std::string& part) const {
  const char* heading = words_of(initiator).heading;
  const auto between = [&](const char* row, bool rightward) {
    const char* one_way = rightward ? "->" : "<-";
    return fmt::format("memcpy {} {}(row) {} GPU(column) {}bandwidth (GB/s)", heading, row, two_way ? "<->" : one_way,
                       part.empty() ? "" : part + " ");
  };
  const auto within = [heading](const char* kind) {
    return fmt::format("memcpy {} local GPU(column) {}bandwidth (GB/s)", heading, kind);
  };
  switch (shape) {
    case Shape::host:
    case Shape::all_hosts:
      return between("CPU", inward);
    case Shape::pair:
      return between("GPU", inward);
    case Shape::all_to_one:
    case Shape::one_to_all:
      return between("GPU", !inward);
    case Shape::local_copy:
      return within("");
    case Shape::local_read:
      return within("read-only ");
    case Shape::local_write:
      return within("write-only ");
    case Shape::host_latency:
      return "memory latency SM CPU(row) <-> GPU(column) (ns)";
    default:
      return fmt::format("Device to Device Latency {} GPU(row) <-> GPU(column) (ns)", heading);
  }
}

std::span<const Testcase> all_testcases() {
  static const std::vector<Testcase> kAll = make_testcases();
  return kAll;
}

std::optional<Testcase> find_testcase(const std::string& word) {
  const auto all = all_testcases();
  if (const auto index = to_unsigned(word); index && *index < all.size()) return all[*index];
  if (const auto found = std::ranges::find(all, word, &Testcase::name); found != all.end()) return *found;
  if (!spans_nodes(word)) return std::nullopt;
  return Testcase{.name = word, .lack = "xferlab has no NVLink copies or multicast between nodes"};
}

}  // namespace xferlab::interop::dropin::nvb
