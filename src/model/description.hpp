#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/node.hpp"
#include "model/settings.hpp"

namespace xferlab {

// Values stay as located nodes until a case binds the `$names` in them, which needs the machine.

struct Assignment {
  std::string key;  // as spelled in the table of keys
  Node value;
};

/// The settings written at one level. A key appears once.
using Layer = std::vector<Assignment>;

struct EachName {
  std::string name;
  Node range;  // a word such as `gpus`, numbers such as "1..n-2", or a list
};

struct Each {
  std::vector<EachName> names;
  bool distinct = false;  // leave out combinations in which two names have one value
};

struct BufferSpec {
  Node name;
  Node at;
  std::optional<Node> chunks;
  std::optional<Node> size;
};

struct TransferSpec {
  std::optional<Node> name;
  std::vector<Node> from;
  std::vector<Node> to;
  std::vector<Node> exchange;
  std::vector<Node> after;
  std::optional<Node> group;
  std::optional<Node> step;
  Each each;
  Layer settings;
  bool keeps_size = false;  // against --set, as a size written in a TransferBench line does
  SourceLocation where;
};

/// Settings for the sizes above the rule before, up to and including `up_to`.
struct SizeRule {
  std::optional<Bytes> up_to;
  Layer settings;
};

/// What a test and each of its variants can both hold.
struct Body {
  Layer settings;
  std::vector<BufferSpec> buffers;
  std::vector<TransferSpec> transfers;
  std::vector<SizeRule> by_size;
};

struct Variant {
  std::string name;
  Body body;
};

struct Requirements {
  std::size_t gpus = 0;
  std::size_t hosts = 0;
  std::size_t nodes = 0;
  EngineKind engine;
  EngineKind without = {};  // the test is for machines that lack this one
};

struct Test {
  std::string name;
  Body body;  // its settings include the description's defaults
  std::vector<Variant> variants;
  std::vector<Variant> replaced;  // inherited ones that it no longer has, whose bounds still count
  std::optional<Node> baseline;
  Each each;
  Requirements requirements;
  std::optional<std::size_t> ranks;        // the only number of them that an imported schedule is for
  std::shared_ptr<const Profile> profile;  // whose copies are its transfers, unless it lists some
  EngineKind profiled_engine;              // the one that makes the same calls as that profile's program
  SourceLocation where;
};

struct Description {
  std::string summary;
  std::string job;  // that a preset is listed under
  Layer defaults;
  std::vector<Test> tests;
  Layer overrides;                  // from the command line; they win over every level
  std::vector<SourceText> sources;  // every file that was read, for embedding in results
  bool from_transferbench = false;
  std::vector<std::string> warnings;
  std::vector<std::string> remarks;  // for the report
};

}  // namespace xferlab
