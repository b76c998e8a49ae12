#include "interop/nvbandwidth/setup.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/engine_rules.hpp"
#include "parser/assignments.hpp"

namespace xferlab::interop::dropin::nvb {
namespace {

std::string bare_uuid(const std::string& text) {
  std::string digits = lower_case(text);
  if (digits.starts_with("gpu-")) digits.erase(0, 4);
  std::erase(digits, '-');
  return digits;
}

/// Tools write the domain with four digits, with eight or not at all, and may leave out the function.
std::string bare_address(const std::string& text) {
  std::string address = lower_case(text);
  if (address.ends_with(".0")) address.resize(address.size() - 2);
  return address.erase(0, address.find_first_not_of("0:"));
}

std::size_t find_gpu(const std::string& word, const Topology& topology) {
  // A bare number could be meant as an index, so it must not match the GPU in that slot of bus 0.
  const bool is_address = word.find(':') != std::string::npos;
  for (std::size_t index = 0; index < topology.gpus.size() && !bare_uuid(word).empty(); ++index) {
    const GpuInfo& info = topology.gpus[index];
    if (lower_case(word) == to_string(gpu(index)) ||
        (is_address && !info.pci_address.empty() && bare_address(word) == bare_address(info.pci_address)) ||
        bare_uuid(word) == to_string(field_value(info.details, "uuid")))
      return index;
  }
  throw InputError(fmt::format("--pair: no GPU of this machine has the UUID, PCI address or name '{}'", word));
}

/// Callers that turn affinity off have bound the process to the node that they mean.
Device callers_host(const Topology& topology) {
  unsigned node = 0;
  if (topology.simulated || syscall(SYS_getcpu, nullptr, &node, nullptr) != 0) return host(0);
  const auto found = std::ranges::find(topology.hosts, node, &HostInfo::os_index);
  return host(found == topology.hosts.end() ? 0 : static_cast<std::size_t>(found - topology.hosts.begin()));
}

/// A range for `each`.
Node gpu_names(const std::set<std::size_t>& indices) {
  Node names = Node::list();
  for (const std::size_t index : indices) names.items.push_back(Node::scalar(to_string(gpu(index))));
  return names;
}

/// The ends and the device that works are `$names`, which each case binds.
TransferSpec copy_between(const std::string& near, const std::string& far, bool inward, const std::string& by) {
  TransferSpec transfer;
  transfer.from = {Node::scalar(inward ? far : near)};
  transfer.to = {Node::scalar(inward ? near : far)};
  transfer.settings = {{"by", Node::scalar(by)}};
  return transfer;
}

TransferSpec for_others(TransferSpec transfer, const Node& group) {
  transfer.each = {{{"o", group}}, true};
  return transfer;
}

}  // namespace

Setup::Setup(const Arguments& arguments, const Topology& topology) : arguments_(arguments), topology_(&topology) {
  for (const std::string& word : arguments.pair) pair_.insert(find_gpu(word, topology));
  if (pair_.size() == 1) throw InputError("--pair names one GPU twice");
  if (arguments.any_affinity) only_host_ = callers_host(topology);
}

std::set<std::size_t> Setup::peers(const Testcase& testcase, std::size_t subject) const {
  std::set<std::size_t> found;
  for (std::size_t other = 0; other < gpus(); ++other) {
    const bool wanted = pair_.empty() || !testcase.is_square() || pair_ == std::set{subject, other};
    if (wanted && other != subject && topology_->gpus[subject].link_to(gpu(other)) != nullptr) found.insert(other);
  }
  return found;
}

std::string Setup::waiver(const Testcase& testcase) const {
  if (!testcase.lack.empty()) return testcase.lack;
  bool runs = !testcase.needs_peers();
  for (std::size_t subject = 0; subject < gpus(); ++subject) runs = runs || !peers(testcase, subject).empty();
  if (!runs) return "no two GPUs have peer access";
  // Any other engine that is missing is a fault, and must not pass.
  const EngineKind engine = engine_named(testcase.engine());
  const auto has_engine = [engine](const GpuInfo& info) { return info.engines.contains(engine); };
  if (testcase.initiator == Initiator::tma && !std::ranges::all_of(topology_->gpus, has_engine))
    return "not every GPU has bulk copies";
  if (testcase.initiator == Initiator::tma && testcase.needs_peers() && arguments_.by_handles)
    return "--force-le-variant asks for fabric handles, and xferlab's bulk copies use pointers";
  return {};
}

std::vector<Test> Setup::tests(const Testcase& testcase) const {
  std::map<std::set<std::size_t>, std::set<std::size_t>> subjects_by_group;
  for (std::size_t subject = 0; subject < gpus(); ++subject) {
    std::set<std::size_t> group = testcase.needs_peers() ? peers(testcase, subject) : std::set<std::size_t>{};
    if (testcase.needs_peers() && group.empty()) continue;
    if (testcase.needs_peers()) group.insert(subject);
    subjects_by_group[group].insert(subject);
  }
  const auto range = [this](const std::set<std::size_t>& some) {
    return some.empty() || some.size() == gpus() ? Node::scalar("gpus") : gpu_names(some);
  };
  std::vector<Test> tests;
  for (const auto& [group, subjects] : subjects_by_group) {
    Test& test = tests.emplace_back(testcase.is_latency() ? latency_test(testcase, group)
                                                          : copy_test(testcase, range(subjects), range(group)));
    test.name = tests.size() == 1 ? testcase.name : fmt::format("{}-{}", testcase.name, tests.size());
    test.where = {std::make_shared<const SourceText>(SourceText{test.name, {}})};  // for messages
    for (TransferSpec& transfer : test.body.transfers) transfer.where = test.where;
    Layer& settings = test.body.settings;
    settings.push_back(parser::assign(&Method::engine, engine_named(testcase.engine())));
    settings.push_back(parser::assign(&Measurement::rounds, 1));
    std::ranges::sort(settings, {},
                      [](const Assignment& one) { return parser::find_key(one.key); });  // as the manual has them
  }
  return tests;
}

/// As in nvbandwidth, it is one sample, whatever the flags say.
Test Setup::latency_test(const Testcase& testcase, const std::set<std::size_t>& group) const {
  Test test;
  Layer& settings = test.body.settings;
  settings = {parser::assign(&Work::pattern, Pattern::latency), parser::assign(&Work::loads, std::size_t{1'000'000}),
              parser::assign(&Work::size, 2 * kMiB), parser::assign(&Measurement::iterations, 1),
              parser::assign(&Measurement::warmup, 0)};
  if (testcase.shape == Shape::host_latency) {
    test.each.names = {{"g", Node::scalar("gpus")}};
    settings.emplace_back("ranks", Node::list({Node::scalar("$g"), Node::scalar(host_of("g"))}));
    return test;
  }
  std::vector<Place> places;
  places.reserve(group.size());
  for (const std::size_t index : group) places.push_back({gpu(index)});
  settings.push_back(parser::assign(&Work::ranks, {std::nullopt, PlaceList(std::move(places))}));
  return test;
}

Test Setup::copy_test(const Testcase& testcase, const Node& subjects, const Node& group) const {
  const bool is_local_runtime_copy = testcase.shape == Shape::local_copy && testcase.initiator == Initiator::ce;
  const Bytes size = arguments_.buffer_mib.value_or(is_local_runtime_copy ? 4096 : 512) * kMiB;
  // A median of three is not moved by one cold sample, and a sample over the host link is long.
  const bool saves_warmup = (testcase.shape == Shape::host || testcase.shape == Shape::all_hosts) &&
                            arguments_.samples >= 3 && !arguments_.mean;
  // Enough for the background too, over a link that has fallen to 1 GB/s.
  const Bytes seconds = std::min<Bytes>(3600, 10 + 2 * arguments_.loops * (size / kMiB) / 1000);
  Test test;
  test.each.names = {{"g", subjects}};
  test.body.settings = {parser::assign(&Work::times, arguments_.loops),
                        parser::assign(&Work::size, testcase.splits_buffer() ? size / 2 : size),
                        parser::assign(&Measurement::clock, ClockChoice::gpu),
                        parser::assign(&Measurement::iterations, arguments_.samples),
                        parser::assign(&Measurement::warmup, saves_warmup ? 0U : 1U),
                        parser::assign(&Measurement::timeout, std::chrono::duration<Bytes>(seconds))};
  // As nvbandwidth's kernel does. The host's cache then serves the copies, which can be worth a tenth.
  if (testcase.splits_buffer() && arguments_.loops > 1 && std::ranges::none_of(topology_->gpus, &GpuInfo::is_amd))
    test.body.settings.push_back(parser::assign_option("recopy", {true}));
  if (testcase.shape == Shape::pair) {
    test.each.names.push_back({"p", group});
    test.each.distinct = true;
  }
  test.body.transfers = transfers(testcase, group);
  return test;
}

std::vector<TransferSpec> Setup::transfers(const Testcase& testcase, const Node& group) const {
  const bool inward = testcase.inward;
  std::vector<TransferSpec> list;
  // nvbandwidth doubles the buffers of the background. Twice the copies last as long, in half of the memory.
  const auto behind = [this](TransferSpec transfer) {
    transfer.settings =
        parser::overlay({parser::assign(&Work::times, 2 * arguments_.loops), parser::assign(&Work::background, true)},
                        transfer.settings);
    return transfer;
  };
  const auto with_host = [this](const std::string& name, bool uploads) {
    return copy_between("$" + name, host_of(name), uploads, "$" + name);
  };
  switch (testcase.shape) {
    case Shape::host:
    case Shape::all_hosts:
      list.push_back(with_host("g", inward));
      if (testcase.two_way)
        list.push_back(testcase.splits_buffer() ? with_host("g", !inward) : behind(with_host("g", !inward)));
      if (testcase.shape == Shape::host) break;
      list.push_back(for_others(behind(with_host("o", inward)), group));
      if (testcase.two_way) list.push_back(for_others(behind(with_host("o", !inward)), group));
      break;
    case Shape::pair:
      list.push_back(copy_between("$g", "$p", inward, "$g"));
      if (testcase.two_way) list.push_back(behind(copy_between("$p", "$g", inward, "$p")));
      break;
    case Shape::all_to_one:
    case Shape::one_to_all:
      list.push_back(
          for_others(copy_between("$g", "$o", inward, testcase.shape == Shape::all_to_one ? "$o" : "$g"), group));
      break;
    default:
      list.emplace_back();
      if (testcase.shape != Shape::local_write) list.back().from = {Node::scalar("$g")};
      if (testcase.shape != Shape::local_read) list.back().to = {Node::scalar("$g")};
  }
  return list;
}

std::string Setup::host_of(const std::string& name) const {
  return only_host_ ? to_string(*only_host_) : "${" + name + ".host}";
}

}  // namespace xferlab::interop::dropin::nvb
