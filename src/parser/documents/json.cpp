#include "parser/documents/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "parser/documents/document.hpp"
#include "parser/documents/tree_builder.hpp"

namespace xferlab::parser {
namespace {

std::size_t end_of_string(std::string_view text, std::size_t quote) {
  std::size_t i = quote + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2U : 1U;
  return std::min(i + 1, text.size());
}

/// The length of Python's Infinity or NaN, if one is the whole of a value at `at`.
std::size_t non_finite_at(std::string_view text, std::size_t at) {
  if ((text[at] != 'I' && text[at] != 'N') || at == 0) return 0;
  const std::string_view word = text.substr(at, std::min(text.substr(at, 9).find_first_of(" \t\n,]}"), std::size_t{9}));
  const bool starts_value = std::string_view(" \t\n,:[-").find(text[at - 1]) != std::string_view::npos;
  return starts_value && (word == "Infinity" || word == "NaN") ? word.size() : 0;
}

/// Overwrites comments and trailing commas with spaces, and Infinity and NaN with digits, which keeps every offset.
std::string strict_json(std::string text) {
  constexpr auto kNone = std::string::npos;
  std::size_t comma = kNone;
  for (std::size_t i = 0; i < text.size();) {
    const std::string_view rest = std::string_view(text).substr(i);
    std::size_t comment = 0;
    if (rest.starts_with("//")) comment = std::min(rest.find('\n'), rest.size());
    if (rest.starts_with("/*")) {
      const std::size_t end = rest.find("*/", 2);
      if (end == kNone) break;
      comment = end + 2;
    }
    if (comment != 0) {
      text.replace(i, comment, comment, ' ');
      i += comment;
      continue;
    }
    if (const std::size_t length = non_finite_at(text, i)) text.replace(i, length, length, '1');
    const char c = text[i];
    if ((c == '}' || c == ']') && comma != kNone) text[comma] = ' ';
    if (c != ' ' && c != '\t' && c != '\n') comma = c == ',' ? i : kNone;
    i = c == '"' ? end_of_string(text, i) : i + 1;
  }
  return text;
}

/// The library reports no positions, so each event steps a cursor over the token that caused it.
class JsonEvents final : public nlohmann::json_sax<Json> {
 public:
  JsonEvents(const Source& source, std::string_view text, const Diversion& diversion)
      : locator_(source), written_(source->text), text_(text), diversion_(&diversion) {}

  Node finish() { return tree_.finish(); }

  bool null() override {
    Node node;
    node.where = next_token().where;
    tree_.add(std::move(node));
    return true;
  }
  bool boolean(bool /*value*/) override { return add_as_written(); }
  bool number_integer(number_integer_t /*value*/) override { return add_as_written(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return add_as_written(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return add_as_written(); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(string_t& value) override { return string(value); }
  bool string(string_t& value) override {
    Node node = Node::scalar(std::move(value), next_token().where);
    node.quoted = true;
    tree_.add(std::move(node));
    return true;
  }
  bool start_object(std::size_t /*count*/) override { return open(Node::Kind::map); }
  bool start_array(std::size_t /*count*/) override { return open(Node::Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
    constexpr std::size_t kLongestCause = 200;
    const std::string_view message = error.what();
    const auto dash = message.find(" - ");
    const auto cause = message.substr(dash == std::string_view::npos ? message.find(' ') + 1 : dash + 3, kLongestCause);
    throw InputError(locator_.at(position == 0 ? 0 : position - 1), "invalid JSON: " + std::string(cause));
  }

 private:
  struct Token {
    std::string_view text;
    SourceLocation where;
  };

  Token next_token() {
    const std::size_t start = text_.find_first_not_of(" \t\n,:", cursor_);
    if (text_[start] == '"') {
      cursor_ = end_of_string(text_, start);
    } else {
      cursor_ = std::clamp(text_.find_first_of(" \t\n,:[]{}\"", start), start + 1, text_.size());
    }
    return {written_.substr(start, cursor_ - start), locator_.at(start)};
  }

  bool add_as_written() {
    Token token = next_token();
    tree_.add(Node::scalar(std::string(token.text), std::move(token.where)));
    return true;
  }

  bool open(Node::Kind kind) {
    tree_.open(kind, next_token().where);
    return true;
  }

  bool close() {
    next_token();
    Node node = tree_.close();
    if (diversion_->take && tree_.is_in_list(diversion_->key)) {
      diversion_->take(node);
    } else {
      tree_.add(std::move(node));
    }
    return true;
  }

  Locator locator_;
  std::string_view written_;
  std::string_view text_;  // as the library reads it
  const Diversion* diversion_;
  std::size_t cursor_ = 0;
  TreeBuilder tree_;
};

}  // namespace

std::string one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

bool is_json(std::string_view text) { return Json::accept(text, /*ignore_comments=*/true); }

Node parse_json(const Source& source, const Diversion& diversion) {
  const std::string text = strict_json(source->text);
  JsonEvents events(source, text, diversion);
  Json::sax_parse(std::string_view(text), &events);
  return events.finish();
}

}  // namespace xferlab::parser
