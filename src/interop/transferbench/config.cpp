#include "interop/transferbench/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "interop/transferbench/expansion.hpp"
#include "interop/transferbench/storage.hpp"
#include "parser/assignments.hpp"
#include "parser/documents/values.hpp"
#include "parser/keys.hpp"

namespace xferlab::interop::transferbench {
namespace {

class ConfigReader {
 public:
  ConfigReader(parser::Source source, const Topology& topology, const std::optional<VariableNames>& taken)
      : source_(std::move(source)),
        topology_(&topology),
        taken_(taken.value_or(VariableNames())),
        for_drop_in_(taken.has_value()) {}

  Description read_variables() {
    read_environment();
    warn_of_idle_search();
    return std::move(result_);
  }

  Description read() {
    result_.sources = {*source_};
    result_.from_transferbench = true;
    read_environment();
    int number = 0;
    for (const auto text : split(source_->text, '\n')) {
      const SourceLocation start{source_, ++number, 1};
      if (is_test_line(text)) {
        add_test(parse_line(text, start), start);
      } else if (text.starts_with("##")) {
        result_.remarks.emplace_back(RunNote::Echo{result_.tests.size() + 1, std::string(text)});
      } else if (!trim(text).empty() && !trim(text).starts_with('#')) {
        warn(start, "this line does not start with a number, so it is skipped");
      }
    }
    if (result_.tests.empty()) throw InputError({source_}, "no line is a test; one looks like: 1 4 (G0->G0->G1)");
    if (!searched_) warn_of_idle_search();
    return std::move(result_);
  }

 private:
  void warn(const SourceLocation& where, const std::string& text) {
    result_.warnings.push_back(fmt::format("{}: warning: {}", to_string(where), text));
  }

  void warn_if_set(std::string_view name) {
    if (parser::variable(name) && !taken_.contains(name))
      result_.warnings.push_back(fmt::format("warning: {} is set, and has no effect in xferlab", name));
  }

  void warn_of_idle_search() {
    for (const auto* name : {"MIN_VAR_SUBEXEC", "MAX_VAR_SUBEXEC"}) warn_if_set(name);
  }

  /// Gives the variable to `apply`, if it is set.
  template <class Apply>
  void take(const char* name, const Apply& apply) {
    const auto value = parser::variable(name);
    if (!value || taken_.contains(name)) return;
    try {
      const std::string remark = fmt::format("{}={} was applied{}", name, value->text, apply(*value));
      if (std::ranges::count(result_.remarks, remark, &RunNote::text) == 0) result_.remarks.push_back(remark);
    } catch (const InputError&) {
      if (for_drop_in_) throw;
      result_.warnings.push_back(fmt::format("warning: {}={} is beyond xferlab, and has no effect", name, value->text));
    }
  }

  std::size_t setting_from(const char* name, std::size_t least, std::size_t fallback) {
    take(name, [&](const Node& value) {
      fallback = parser::read_count(value, least);
      return "";
    });
    return fallback;
  }

  void read_environment() {
    const SourceLocation where{source_};
    Layer& defaults = result_.defaults;
    defaults = {parser::assign(&Work::size, 256 * kMiB, where),
                parser::assign(&Measurement::per_transfer, true, where)};
    const bool timed = timed_iterations().has_value();
    if (timed && !taken_.contains("NUM_ITERATIONS"))
      result_.warnings.emplace_back(
          "warning: NUM_ITERATIONS asks for a timed or endless run, which has no effect here; use --duration");
    defaults.push_back(
        parser::assign(&Measurement::iterations, timed ? 10 : setting_from("NUM_ITERATIONS", 1, 10), where));
    defaults.push_back(parser::assign(&Measurement::warmup, setting_from("NUM_WARMUPS", 0, 3), where));
    const std::size_t offset = setting_from("BYTE_OFFSET", 0, 0);
    defaults.push_back(parser::assign(&Method::from_offset, offset, where));
    defaults.push_back(parser::assign(&Method::to_offset, offset, where));
    for (const auto& [name, key] : {std::pair("GFX_BLOCK_SIZE", "threads"),
                                    {"IB_GID_INDEX", "gid_index"},
                                    {"NIC_CHUNK_BYTES", "max_message"},
                                    {"NIC_SERVICE_LEVEL", "service_level"},
                                    {"NIC_TRAFFIC_CLASS", "traffic_class"}}) {
      take(name, [this, own = parser::find_key(key)](const Node& value) {
        if (value.text == "-1") return " as the default";
        Settings scratch;
        own->read(value, scratch);
        result_.defaults.emplace_back(std::string(own->name), value);
        return "";
      });
    }
    take("GFX_UNROLL", [&defaults, &where](const Node& value) {
      const std::size_t asked = parser::read_count(value, 1);
      const std::size_t unroll = std::bit_floor(std::min<std::size_t>(asked, 8));
      defaults.push_back(parser::assign_option("unroll", {unroll}, where));
      return unroll == asked ? "" : fmt::format(" as unroll {}", unroll);
    });
    for (const Variable& other : all_variables()) {
      if (!for_drop_in_ && other.treatment != Treatment::everywhere && !other.shared) warn_if_set(other.name);
    }
  }

  /// A sub-executor count of 0 asks for every count, which becomes a sweep.
  void add_search(const Line& line, Test& test) {
    const auto searches = [](const TransferTerm& term) { return term.sub_executors == 0; };
    if (std::ranges::none_of(line.transfers, searches)) return;
    if (!std::ranges::all_of(line.transfers,
                             [&](const TransferTerm& term) { return searches(term) && term.executor.letter == 'G'; })) {
      throw InputError(test.where,
                       "a sub-executor count of 0 is for lines on which every transfer has it, and executor G");
    }
    searched_ = true;
    std::map<std::optional<WorkingEnd>, std::size_t> on_gpu;
    std::size_t most = 1;
    for (const auto& transfer : test.body.transfers)
      most = std::max(most, ++on_gpu[parser::value_in(transfer.settings, &Method::by)]);
    const std::size_t first = setting_from("MIN_VAR_SUBEXEC", 1, 1);
    std::size_t last = setting_from("MAX_VAR_SUBEXEC", 0, 0);
    if (last == 0) last = topology_->has(gpu(0)) ? topology_->gpu_info(gpu(0)).compute_units / most : 1;
    std::vector<std::size_t> counts;
    for (std::size_t count = first; count <= std::clamp(last, first, first + limits::kCases); ++count)
      counts.push_back(count);
    test.body.settings.push_back(parser::assign_each(&Method::workers, counts, test.where));
  }

  void add_test(const Line& line, const SourceLocation& start) {
    Test test;
    test.name = numbered_test_name(result_.tests.size() + 1);
    test.where = start;
    test.body.settings = result_.defaults;
    const auto is_u = [](const MemoryTerm& memory) { return memory.letter == 'U'; };
    bool has_u = false;
    for (const auto& term : line.transfers) {
      add_transfers(term, *topology_, test);
      has_u = has_u || std::ranges::any_of(term.sources, is_u) || std::ranges::any_of(term.destinations, is_u);
    }
    add_search(line, test);
    add_disks(test, result_);
    from_wildcards_ += test.body.transfers.size() - line.transfers.size();
    if (from_wildcards_ > limits::kWildcardTransfers * topology_->members().size()) {
      throw InputError(start, fmt::format("wildcard expansion is over the limit of {} transfers in a file",
                                          limits::kWildcardTransfers));
    }
    if (has_u)
      warn(start, "U is taken as uncached GPU memory, as since TransferBench 1.66; for pageable host memory write H");
    if (!line.surplus.empty())
      warn(start, fmt::format("'{}' follows the last announced transfer, and is ignored", line.surplus));
    result_.tests.push_back(std::move(test));
  }

  parser::Source source_;
  const Topology* topology_;
  VariableNames taken_;
  bool for_drop_in_;
  Description result_;
  bool searched_ = false;
  std::size_t from_wildcards_ = 0;
};

}  // namespace

std::string numbered_test_name(std::uint64_t number) { return fmt::format("test{}", number); }

std::vector<std::string> preset_warnings() {
  std::vector<std::string> warnings;
  for (const Variable& one : all_variables()) {
    if (one.shared || !parser::variable(one.name)) continue;
    warnings.push_back(
        fmt::format("warning: TransferBench's {} is set, and has no effect on xferlab's presets; use --set", one.name));
  }
  return warnings;
}

bool is_config(const SourceText& source) {
  bool any_test = false;
  for (const auto line : split(source.text, '\n')) {
    const std::string text = lower_case(trim(line));
    if (text.empty() || text.starts_with('#')) continue;
    if (is_test_line(text)) any_test = true;
    // Prose may come before the first test, but YAML and JSON show themselves by then.
    if (any_test || text.find_first_of(":{[") != std::string::npos) break;
  }
  const bool has_description_key =
      lower_case(source.text).find("tests") != std::string::npos || source.text.find("extends") != std::string::npos;
  return any_test || source.name == "--line" || (lower_case(source.name).ends_with(".cfg") && !has_description_key);
}

Description read_config(const parser::Source& source, const Topology& topology) {
  return ConfigReader(source, topology, std::nullopt).read();
}

Description read_config(const parser::Source& source, const Topology& topology, const VariableNames& taken) {
  return ConfigReader(source, topology, taken).read();
}

Description read_variables(const VariableNames& taken) {
  const Topology none;
  return ConfigReader(parser::make_source("TransferBench's variables", ""), none, taken).read_variables();
}

}  // namespace xferlab::interop::transferbench
