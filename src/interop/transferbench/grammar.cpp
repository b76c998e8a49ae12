#include "interop/transferbench/grammar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "parser/documents/values.hpp"

namespace xferlab::interop::transferbench {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSeparators = " \t()->:";

struct Token {
  std::string_view text;
  SourceLocation where;

  [[noreturn]] void reject(const std::string& cause) const { throw InputError(where, cause); }
};

/// Reads one memory or executor token, letter by letter.
class TermReader {
 public:
  explicit TermReader(Token token) : token_(std::move(token)), rest_(token_.text) {}

  std::vector<MemoryTerm> memories() {
    std::vector<MemoryTerm> terms;
    while (!rest_.empty()) {
      const Selection own_rank = rank();
      const char kind = letter("CPBDKHGFUMSN", "memory");
      if (kind == 'N') break;
      terms.push_back({own_rank, kind, numbers()});
      if (!terms.back().index.given())
        token_.reject(fmt::format("memory {} needs an index in '{}'", kind, token_.text));
    }
    return terms;
  }

  ExecutorTerm executor() {
    ExecutorTerm term{rank(), letter("CGDBTINF", "executor"), numbers(), {}};
    if (term.letter == 'N') term.slot = slots();
    if (take('.')) {
      term.sub_index = numbers();
      if (!term.sub_index.given()) token_.reject(fmt::format("a sub-index must follow the '.' in '{}'", token_.text));
      if (term.letter == 'N') term.sub_slot = slots();
    }
    if (!rest_.empty()) token_.reject(fmt::format("unexpected '{}' in the executor '{}'", rest_, token_.text));
    if (!term.index.given() && term.letter != 'N')
      token_.reject(fmt::format("executor {} needs an index", term.letter));
    if (term.letter == 'I' && !term.sub_index.given())
      token_.reject("executor I needs the other end's NIC, as in I0.2");
    if (term.sub_index.given() && (term.letter == 'B' || term.letter == 'T' || term.letter == 'F'))
      token_.reject(fmt::format("executor {} takes no sub-index", term.letter));
    return term;
  }

 private:
  [[nodiscard]] char next() const {
    return rest_.empty() ? '\0' : static_cast<char>(std::toupper(static_cast<unsigned char>(rest_.front())));
  }

  bool take(char wanted) {
    const bool found = next() == wanted;
    if (found) rest_.remove_prefix(1);
    return found;
  }

  char letter(std::string_view known, std::string_view what) {
    const char found = next();
    if (found == '\0' || known.find(found) == std::string_view::npos) {
      token_.reject(fmt::format("unknown {} letter in '{}'; expected one of {}", what, token_.text, known));
    }
    rest_.remove_prefix(1);
    return found;
  }

  Selection rank() {
    if (!take('R')) return {};
    Selection ranks = numbers();
    if (!ranks.given()) token_.reject(fmt::format("R needs a rank in '{}'", token_.text));
    return ranks;
  }

  std::string_view bracketed() {
    const auto end = rest_.find(']');
    if (end == std::string_view::npos)
      token_.reject(fmt::format("no ']' in '{}'; a range is written [0..3]", token_.text));
    const std::string_view inside = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return inside;
  }

  [[nodiscard]] std::size_t number(std::string_view text) const {
    return parser::read_count(Node::scalar(std::string(text), token_.where), 0, 1'000'000);
  }

  Selection numbers() {
    if (take('*')) return {true, {}};
    if (!take('[')) {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of(kDigits));
      rest_.remove_prefix(digits.size());
      return digits.empty() ? Selection{} : Selection{false, {number(digits)}};
    }
    return listed(&TermReader::number);
  }

  Selection listed(std::size_t (TermReader::*read)(std::string_view) const) {
    std::set<std::size_t> values;
    for (const auto item : split(bracketed(), ',')) {
      const auto dots = item.find("..");
      const std::size_t first = (this->*read)(item.substr(0, dots));
      const std::size_t last = dots == std::string_view::npos ? first : (this->*read)(item.substr(dots + 2));
      if (dots != std::string_view::npos && last <= first) token_.reject(fmt::format("the range {} must ascend", item));
      if (values.size() + last - first > limits::kRanks)
        token_.reject(fmt::format("the list is over the limit of {} values", limits::kRanks));
      for (std::size_t value = first; value <= last; ++value) values.insert(value);
    }
    return {false, {values.begin(), values.end()}};
  }

  [[nodiscard]] std::size_t slot_number(std::string_view text) const {
    const std::string word = lower_case(trim(text));
    if (word.size() != 1 || word[0] < 'a' || word[0] > 'z')
      token_.reject(fmt::format("a slot is a letter, not '{}'", text));
    return static_cast<std::size_t>(word[0] - 'a');
  }

  Selection slots() {
    if (take('*')) return {true, {}};
    if (take('[')) return listed(&TermReader::slot_number);
    if (next() < 'A' || next() > 'Z') return {};
    return {false, {slot_number(std::exchange(rest_, rest_.substr(1)).substr(0, 1))}};
  }

  Token token_;
  std::string_view rest_;
};

class LineReader {
 public:
  LineReader(std::string_view text, SourceLocation start) : text_(text), start_(std::move(start)) {}

  Line read() {
    const bool advanced = trim(text_).starts_with('-');
    count_ = parser::read_count(as_node(next("the number of transfers")), 1, limits::kTransfers);
    const std::size_t shared = advanced ? 0 : parser::read_count(as_node(next("the number of sub-executors")), 0);
    Line line;
    while (line.transfers.size() < count_) {
      const std::string which = fmt::format("transfer {}", line.transfers.size() + 1);
      const Token first = next(which);
      TransferTerm term{TermReader(first).memories(),
                        TermReader(next("the executor of " + which)).executor(),
                        TermReader(next("the destination of " + which)).memories(),
                        shared,
                        0,
                        first.where};
      reject_ping_pong();
      if (term.sources.empty() && term.destinations.empty()) first.reject("a transfer needs a source or a destination");
      if (advanced) {
        term.sub_executors = parser::read_count(as_node(next("the sub-executors of " + which)), 0);
        term.bytes = read_transfer_bytes(as_node(next("the size of " + which)));
      }
      line.transfers.push_back(std::move(term));
    }
    const std::string_view rest = text_.substr(0, text_.find('#', at_)).substr(at_);
    if (rest.find_first_not_of(kSeparators) != std::string_view::npos)
      line.surplus = trim(rest.substr(rest.find_first_not_of(" \t)")));
    return line;
  }

 private:
  static Node as_node(const Token& token) { return Node::scalar(std::string(token.text), token.where); }

  [[nodiscard]] SourceLocation at(std::size_t offset) const {
    return {start_.source, start_.line, static_cast<int>(offset) + 1};
  }

  Token next(const std::string& what) {
    const std::size_t begin = text_.find_first_not_of(kSeparators, at_);
    if (begin == std::string_view::npos || text_[begin] == '#') {
      throw InputError(at(std::min(begin, text_.size())),
                       fmt::format("the line announces {}, but {} is missing", counted(count_, "transfer"), what));
    }
    if (at_ != 0 && begin > at_ + 1 && text_[begin - 1] == '-' && kDigits.find(text_[begin]) != std::string_view::npos)
      throw InputError(at(begin - 1), fmt::format("{} cannot be negative", what));
    at_ = std::min({text_.find_first_of(kSeparators, begin), text_.find('#', begin), text_.size()});
    return {text_.substr(begin, at_ - begin), at(begin)};
  }

  void reject_ping_pong() const {
    const std::size_t plus = text_.find_first_not_of(kSeparators, at_);
    if (plus != std::string_view::npos && text_[plus] == '+')
      throw InputError(at(plus), "ping-pong transfers are newer than TransferBench 1.70, and are not supported");
  }

  std::string_view text_;
  SourceLocation start_;
  std::size_t at_ = 0;
  std::size_t count_ = 0;
};

}  // namespace

Bytes read_transfer_bytes(const Node& node) {
  const Bytes bytes = parser::read_bytes(node);
  const std::string suffix =
      lower_case(node.text.substr(std::min(node.text.find_first_not_of(kDigits), node.text.size())));
  if (!suffix.empty() && suffix != "k" && suffix != "m" && suffix != "g") {
    throw InputError(node.where,
                     fmt::format("TransferBench would not read '{}' as {} bytes; write a whole number with K, M or G",
                                 node.text, bytes));
  }
  return bytes;
}

bool is_test_line(std::string_view text) {
  text = trim(text);
  return text.substr(text.starts_with('-') ? 1 : 0).find_first_of(kDigits) == 0;
}

Line parse_line(std::string_view text, const SourceLocation& start) { return LineReader(text, start).read(); }

}  // namespace xferlab::interop::transferbench
