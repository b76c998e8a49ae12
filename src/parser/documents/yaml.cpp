#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "model/limits.hpp"
#include "parser/documents/document.hpp"
#include "parser/documents/tree_builder.hpp"

namespace xferlab::parser {
namespace {

/// Applies `<<`: the map's own keys win, then earlier maps over later ones.
void merge_keys(Node& map) {
  const auto marker = std::ranges::find_if(map.keys, [](const Node& key) { return key.text == "<<" && !key.quoted; });
  if (marker == map.keys.end()) return;
  const auto value = map.items.begin() + (marker - map.keys.begin());
  const std::vector<Node> donors = value->is_list() ? value->items : std::vector{*value};
  map.keys.erase(marker);
  map.items.erase(value);
  for (const auto& donor : donors) {
    if (!donor.is_map()) throw InputError(donor.where, "'<<' merges a map, or a list of maps");
    for (std::size_t i = 0; i < donor.keys.size(); ++i) {
      const std::string word = folded(donor.keys[i].text);
      if (std::ranges::any_of(map.keys, [&](const Node& key) { return folded(key.text) == word; })) continue;
      map.keys.push_back(donor.keys[i]);
      map.items.push_back(donor.items[i]);
    }
  }
}

class YamlEvents final : public YAML::EventHandler {
 public:
  explicit YamlEvents(Source source) : source_(std::move(source)) {}

  [[nodiscard]] SourceLocation locate(const YAML::Mark& mark) const {
    return {source_, mark.line + 1, mark.column + 1};
  }
  Node finish() { return tree_.finish(); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Node node;
    node.where = locate(mark);
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError(locate(mark), "an alias cannot stand inside its own anchor");
    charge(found->second, tree_.depth(), locate(mark));
    tree_.add(found->second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = Node::scalar(value, locate(mark));
    node.quoted = tag == "!";
    add(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    tree_.open(kind, locate(mark));
    open_anchors_.push_back(anchor);
  }

  void close() {
    Node node = tree_.close();
    merge_keys(node);
    add(std::move(node), open_anchors_.back());
    open_anchors_.pop_back();
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(node, 0, node.where);
      anchors_[anchor] = node;
    }
    tree_.add(std::move(node));
  }

  /// Counts a copy of `node` against the limits, before it is made.
  void charge(const Node& node, std::size_t depth, const SourceLocation& where) {
    copied_ += 1 + node.text.size() / sizeof(Node);
    if (copied_ > limits::kAliasedNodes || depth > limits::kNesting) {
      throw InputError(where, fmt::format("alias expansion is over the limit of {} values or {} levels",
                                          limits::kAliasedNodes, limits::kNesting));
    }
    for (const auto& key : node.keys) charge(key, depth + 1, where);
    for (const auto& item : node.items) charge(item, depth + 1, where);
  }

  Source source_;
  TreeBuilder tree_;
  std::vector<YAML::anchor_t> open_anchors_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t copied_ = 0;
};

}  // namespace

Node parse_yaml(const Source& source) {
  std::istringstream stream(source->text);
  YamlEvents events(source);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(events);
    Node root = events.finish();
    // A closing "---" starts an empty document, which loses nothing.
    if (parser.HandleNextDocument(events)) {
      const Node extra = events.finish();
      if (!extra.is_null() || parser) throw InputError(extra.where, "a second YAML document starts here; give one");
    }
    if (!root.where.source) root.where = {source, 1, 1};
    return root;
  } catch (const YAML::Exception& error) {
    const bool tabs = source->text.find("\n\t") != std::string::npos;
    throw InputError(events.locate(error.mark),
                     fmt::format("invalid YAML: {}{}", error.msg, tabs ? "; indent with spaces, not tabs" : ""));
  }
}

}  // namespace xferlab::parser
