#include "parser/matrix_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "parser/documents/values.hpp"
#include "parser/documents/words.hpp"

namespace xferlab::parser {
namespace {

using Labels = std::vector<std::string>;

constexpr auto kSenders = "from src source sender";
constexpr auto kReceivers = "to dst dest destination receiver";
constexpr auto kCellUnits = "b byte bytes nbytes kib mib gib tib kb mb gb tb";
constexpr auto kTotals = "total totals sum all mean average avg";
/// Words of a heading that change nothing.
constexpr auto kFillers = "size sizes in of rank ranks gpu id index label labels row unnamed 0 grand";

/// Whether the cell has one of `needed`, and beside those only fillers.
bool says(const Node& cell, std::string_view needed) {
  const Labels words = lower_words(cell.text);
  const auto is_needed = [needed](const std::string& word) { return is_among(word, needed); };
  return std::ranges::any_of(words, is_needed) &&
         std::ranges::all_of(words, [&](const auto& word) { return is_needed(word) || is_among(word, kFillers); });
}

bool is_total(const Node& cell) { return says(cell, kTotals); }

std::string stem_of(std::string label) {
  std::erase_if(label, [](unsigned char c) { return std::isdigit(c) != 0; });
  return label;
}

bool may_be_unit(std::string word) {
  if (is_among(word, "units scale scaled multiply x1000 x1024 1000s 000 000s 1e3 1e6 1e9")) return true;
  word.erase(0, word.find_first_not_of("0123456789"));
  if (word.ends_with('s')) word.pop_back();
  if (word.ends_with("bit") || word.ends_with("octet") || (word.ends_with("byte") && word != "byte")) return true;
  return is_among(
      word,
      "kib mib gib tib kb mb gb tb ki mi gi ko mo meg gig gbp thousand million token element page block chunk float");
}

/// Reads sizes. A heading gives the unit of bare numbers, and other text that may name one puts them in doubt.
class CellReader {
 public:
  void read_heading(const Node& cell) {
    for (const std::string& word : lower_words(cell.text)) {
      if (is_among(word, kCellUnits) && (unit_.empty() || unit_ == word)) {
        unit_ = word == "nbytes" ? "b" : word;
      } else if (!is_among(word, fmt::format("{} {} {}", kSenders, kReceivers, kFillers))) {
        throw InputError(cell.where, fmt::format("the heading '{}' is not understood; leave it empty, or write "
                                                 "'bytes', 'KiB', 'MiB' or 'GiB'",
                                                 cell.text));
      }
    }
  }

  void read_remark(const Node& cell, bool in_header) {
    // A title with a comma may pass for a header, so only a word or a numbered name is a label.
    const bool is_label = in_header && (cell.text.find(' ') == std::string::npos || stem_of(cell.text) != cell.text);
    // A sentence in another script cannot be searched for a unit.
    const auto is_foreign = [](unsigned char lead) { return lead >= 0xD0 && lead != 0xE2; };
    for (const std::string& word : lower_words(cell.text)) {
      if (may_be_unit(word) || (!is_label && (is_among(word, "k m g") || std::ranges::any_of(word, is_foreign))))
        doubts_.emplace_back(cell, word);
    }
  }

  [[nodiscard]] Bytes read(Node cell) const {
    const std::string& text = cell.text;
    if (is_blank_cell(cell)) throw InputError(cell.where, "a size is missing; write 0 where nothing is sent");
    if (text.find_last_of("0123456789.") + 1 != text.size() && !lower_case(text).starts_with("0x"))
      return read_bytes(cell);
    if (const auto point = text.find('.');
        point <= 3 && text.size() == point + 4 && text.front() != '0' && to_unsigned(text.substr(point + 1)))
      throw InputError(cell.where, fmt::format("the point in '{}' may separate thousands; leave it out, or give the "
                                               "number its unit",
                                               text));
    if (read_number(cell) == 0) return 0;
    for (const auto& [remark, word] : doubts_) {
      if (word == unit_ || (!unit_.empty() && !may_be_unit(word))) continue;
      throw InputError(remark.where, fmt::format("'{}' may name the unit of the sizes; put the unit in the header's "
                                                 "top left corner or after each size, and not here",
                                                 remark.text));
    }
    cell.text += unit_;
    return read_bytes(cell);
  }

 private:
  std::string unit_;
  std::vector<std::pair<Node, std::string>> doubts_;
};

/// "gpu4" for other spellings of that GPU, such as PyTorch's "cuda:4".
std::string with_gpu_as_place(const std::string& label) {
  const std::size_t digits = label.find_last_not_of("0123456789") + 1;
  const auto number = to_unsigned(label.substr(digits));
  std::string stem = label.substr(0, digits);
  stem.erase(stem.find_last_not_of(":_-#") + 1);
  return number && is_among(stem, "gpu cuda hip rocm") ? fmt::format("gpu{}", *number) : label;
}

Labels labels_of(std::span<const Node> cells) {
  Labels labels;
  for (const Node& cell : cells) {
    const auto number = to_double(cell.text);
    std::string label = number ? fmt::format("{}", *number) : lower_case(cell.text);
    std::erase(label, ' ');
    labels.push_back(with_gpu_as_place(label));
  }
  return labels;
}

/// By their numbers if they differ only in those, and else as they come.
Labels in_rank_order(Labels labels) {
  if (std::ranges::all_of(labels, [&](const auto& one) { return stem_of(one) == stem_of(labels.front()); }))
    std::ranges::sort(labels, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return labels;
}

/// 0 to n - 1, or 1 to n.
bool counts_up(const Labels& labels) {
  std::size_t next = !labels.empty() && labels.front() == "1" ? 1 : 0;
  return labels.size() > 1 && std::ranges::all_of(labels, [&](auto& one) { return one == std::to_string(next++); });
}

/// A slip must not become a rank. In a list, where nothing else shows one, numbered names have one stem.
void require_alike(const Node& cell, const std::string& label, const std::string& first, bool in_list) {
  const auto kind = [in_list](const std::string& one) {
    if (looks_like_place(one) || to_unsigned(one)) return std::string(to_unsigned(one) ? "0" : "gpu0");
    return in_list && stem_of(one) != one ? stem_of(one) : "";
  };
  if (is_blank_cell(cell)) throw InputError(cell.where, "the label of a rank is missing");
  if (kind(label) != kind(first) || (is_number_cell(cell) && !to_unsigned(label)))
    throw InputError(cell.where, fmt::format("'{}' is not a rank like '{}'", cell.text, first));
}

void require_rank_count(std::size_t count, const SourceLocation& where) {
  static_assert(limits::kMatrixRanks * (limits::kMatrixRanks + 1) > limits::kTransfers, "a larger one could be run");
  if (count < 2) throw InputError(where, fmt::format("the matrix has {}; it needs 2", counted(count, "row")));
  if (count > limits::kMatrixRanks)
    throw InputError(where, fmt::format("the matrix has too many ranks; the limit is {}", limits::kMatrixRanks));
}

/// Nothing unless they are places, and others than the first GPUs.
PlaceList places_named(const Labels& order) {
  std::vector<Place> places;
  bool usual = true;
  for (const auto& label : order) {
    if (!looks_like_place(label)) return {};
    usual = usual && label == to_string(gpu(places.size()));
    places.push_back(read_place(Node::scalar(label)));
  }
  return usual ? PlaceList() : PlaceList(std::move(places));
}

std::size_t position_of(const std::string& label, const Labels& order) {
  return static_cast<std::size_t>(std::ranges::find(order, label) - order.begin());
}

SizeMatrix read_pairs(const Cells& header, std::span<const Cells> rows, CellReader& reader) {
  Cells from, to, bytes;  // NOLINT(readability-isolate-declaration)
  for (std::size_t i = 0; i < filled(header); ++i) {
    if (i == 0 && (is_blank_cell(header[i]) || says(header[i], "index unnamed"))) continue;
    Cells& other = says(header[i], kReceivers) ? to : bytes;
    Cells& column = says(header[i], kSenders) ? from : other;
    if (!column.empty() || (&column == &bytes && !says(header[i], fmt::format("size {}", kCellUnits))))
      throw InputError(header[i].where, fmt::format("the column '{}' is not understood; a list has 'from', 'to', "
                                                    "and 'bytes' or a unit such as 'MiB'",
                                                    header[i].text));
    reader.read_heading(header[i]);
    column = column_of(rows, i);
  }
  if (bytes.empty()) throw InputError(header[0].where, "this list has no column 'bytes', or no row under it");
  std::map<Labels, Bytes> sizes;
  Labels order;
  std::set<std::string> known;
  for (std::size_t i = 0; i < rows.size() && order.size() <= limits::kMatrixRanks; ++i) {
    if (filled(rows[i]) > filled(header)) throw InputError(rows[i][filled(header)].where, "this cell has no heading");
    if (is_total(from[i]) || is_total(to[i])) continue;
    const Labels ends = labels_of(std::array{from[i], to[i]});
    for (const auto& [cell, label] : {std::tie(from[i], ends[0]), std::tie(to[i], ends[1])}) {
      if (known.insert(label).second) order.push_back(label);
      require_alike(cell, label, order.front(), true);
    }
    if (!sizes.try_emplace(ends, reader.read(bytes[i])).second)
      throw InputError(from[i].where, fmt::format("{} -> {} is given twice", ends[0], ends[1]));
  }
  require_rank_count(order.size(), header[0].where);
  order = in_rank_order(order);
  if (order.front() == "1")
    throw InputError(from[0].where,
                     "the lowest rank is 1, so the list may count from 1, or leave rank 0 idle; number "
                     "the ranks from 0, add a row in which rank 0 sends 0 bytes, or name GPUs such as gpu1");
  // A rank that a list of numbers leaves out only has nothing to send.
  if (const auto last = to_unsigned(order.back()); last && !counts_up(order)) {
    require_rank_count(std::min(*last, limits::kMatrixRanks) + 1, header[0].where);
    for (order.clear(); order.size() <= *last;) order.push_back(std::to_string(order.size()));
  }
  SizeMatrix matrix{{order.size(), std::vector<Bytes>(order.size())}, {}, places_named(order)};
  for (const auto& [ends, size] : sizes) matrix.rows[position_of(ends[0], order)][position_of(ends[1], order)] = size;
  return matrix;
}

std::vector<std::size_t> ranks_of(const Cells& cells, const Labels& order) {
  const Labels labels = labels_of(cells);
  std::vector<std::size_t> ranks;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::size_t rank = position_of(labels[i], order);
    if (rank == order.size()) throw InputError(cells[i].where, "no column is labelled '" + cells[i].text + "'");
    if (std::ranges::count(ranks, rank) != 0) throw InputError(cells[i].where, "'" + cells[i].text + "' is repeated");
    require_alike(cells[i], labels[i], labels.front(), false);
    ranks.push_back(rank);
  }
  return ranks;
}

SizeMatrix read_square(const std::vector<Cells>& rows, Cells top, Cells side, const CellReader& reader,
                       const SourceLocation& where) {
  const std::size_t count = rows.size();
  require_rank_count(count, where);
  if (!top.empty() && top.size() != count)
    throw InputError(top[0].where,
                     fmt::format("the header has {}, and the matrix has {} rows", counted(top.size(), "label"), count));
  // Labels on one side serve both. Beside names in their order, the numbers of pandas' own index add nothing.
  const auto yields = [](const Labels& own, const Labels& other) {
    return own.empty() || (counts_up(own) && !other.empty() && !to_unsigned(other[0]) && other == in_rank_order(other));
  };
  if (yields(labels_of(top), labels_of(side))) top = side;
  if (yields(labels_of(side), labels_of(top))) side = top;
  const Labels order = in_rank_order(labels_of(top));
  const auto to = ranks_of(top, order);
  const auto from = ranks_of(side, order);
  SizeMatrix matrix{{}, {}, places_named(order)};
  matrix.rows.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (rows[i].size() < count || filled(rows[i]) > count)
      throw InputError(
          rows[i].empty() ? where : rows[i][0].where,
          fmt::format("this row has {}, and the matrix has {} rows", counted(filled(rows[i]), "size"), count));
    const std::size_t sender = order.empty() ? i : from[i];
    matrix.rows[sender].resize(count);
    for (std::size_t j = 0; j < count; ++j) {
      const std::size_t receiver = order.empty() ? j : to[j];
      if (sender != receiver || !is_blank_cell(rows[i][j])) matrix.rows[sender][receiver] = reader.read(rows[i][j]);
    }
  }
  return matrix;
}

/// Whether a first row of numbers labels the columns, as pandas writes it, and is not what rank 0 sends.
bool has_numbered_header(std::span<const Cells> rows) {
  const std::span first = std::span(rows[0]).first(filled(rows[0]));
  if (rows.size() < 3) return false;
  if (is_number_cell(first[0])) return first.size() + 1 == rows.size() && counts_up(labels_of(first));
  if (is_label_cell(first[0])) return first.size() <= rows.size() || is_total(first.back());
  const Labels top = in_rank_order(labels_of(first.subspan(1)));
  if (counts_up(top) || is_total(first.back()) || !is_blank_cell(column_of(rows, 1)[1])) return true;
  if (top == in_rank_order(labels_of(column_of(rows.subspan(1), 0))) && to_unsigned(top.back()).value_or(1024) < 1024)
    throw InputError(first[0].where, "these numbers may be ranks or sizes; put 0 in the cells of the diagonal");
  return false;
}

/// With a row or a column lost, the numbers that pandas writes as labels would fill its place in the square.
void reject_labels_as_sizes(std::span<const Cells> rows) {
  const auto reject = [&rows](std::string_view line) {
    throw InputError(rows[0][0].where,
                     fmt::format("the first {0} counts up, so it may be labels, with a {0} of sizes missing; restore "
                                 "that {0}, or give these sizes their unit, as in 1B",
                                 line));
  };
  if (counts_up(labels_of(std::span(rows[0]).first(rows.size())))) reject("row");
  if (rows.size() > 2 && counts_up(labels_of(column_of(rows, 0)))) reject("column");
}

SizeMatrix read_labelled_square(Cells top, std::vector<Cells> rows, CellReader& reader, const SourceLocation& where) {
  std::erase_if(rows, [](const Cells& row) { return is_total(row[0]); });
  require_rank_count(rows.size(), where);
  top.resize(filled(top));
  Cells side = column_of(rows, 0);
  const bool has_corner = !top.empty() && (is_blank_cell(top[0]) ||
                                           std::ssize(top) - std::ranges::count_if(top, is_total) > std::ssize(rows));
  const auto is_pair = [](const Cells& row) {
    return filled(row) == 3 &&
           std::max(to_unsigned(row[0].text).value_or(64), to_unsigned(row[1].text).value_or(64)) < 64;
  };
  if (!has_corner && std::ranges::all_of(rows, is_pair) && to_double(rows.back()[2].text) != 0)
    throw InputError(
        side[0].where,
        "this may be a list of pairs, or a square; head a list 'from,to,bytes', and label a square's rows");
  // Two rows such as 0,1,500 and 1,500,0 more likely have commas between thousands.
  const bool has_index = filled(rows[0]) > rows.size() && counts_up(labels_of(side)) &&
                         (rows.size() > 2 || to_double(rows[0][1].text).value_or(0) == 0);
  if (has_corner) {
    if (const Labels words = lower_words(top[0].text); !words.empty() && is_among(words[0], kReceivers))
      throw InputError(top[0].where,
                       fmt::format("'{}' says that the rows receive; each must be a sender", top[0].text));
    reader.read_heading(top[0]);
    top.erase(top.begin());
  } else if (std::ranges::none_of(side, is_label_cell) && !has_index) {
    side.clear();
  }
  for (Cells& row : rows) {
    if (!side.empty()) row.erase(row.begin());
    for (std::size_t i = std::min(top.size(), row.size()); i-- > 0;) {
      if (is_total(top[i])) row.erase(row.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  std::erase_if(top, is_total);
  if (const auto unit = take_common_bracket(top)) reader.read_heading(*unit);
  for (const Cells* labels : {&top, &side}) {
    for (const Node& label : *labels) reader.read_remark(label, true);
  }
  SizeMatrix matrix = read_square(rows, top, side, reader, where);
  if (top.empty() && side.empty()) reject_labels_as_sizes(rows);
  const auto ends_in_sum = [](const auto& row) { return std::reduce(row.begin(), row.end() - 1) == row.back(); };
  if (rows.size() > 2 && matrix.rows.back().back() != 0 && std::ranges::all_of(matrix.rows, ends_in_sum))
    throw InputError(rows.back().back().where,
                     "the last row and column are the totals of the others; remove them, or label them 'total'");
  return matrix;
}

}  // namespace

SizeMatrix read_matrix_rows(const std::vector<Cells>& rows, const SourceLocation& where) {
  return read_square(rows, {}, {}, {}, where);
}

SizeMatrix read_matrix_file(const Source& source) {
  const Sheet sheet = read_sheet(source);
  CellReader reader;
  for (const Node& comment : sheet.comments) reader.read_remark(comment, false);
  for (std::span rows(sheet.rows); !rows.empty(); rows = rows.subspan(1)) {
    const Cells& row = rows[0];
    const auto has = [&row](auto words) {
      return std::ranges::any_of(row, [=](auto& cell) { return says(cell, words); });
    };
    const auto is_text = [](const Cells& one) {
      return filled(one) < 2 || std::ranges::none_of(one, is_number_cell) ||
             (is_label_cell(one[0]) && is_label_cell(one[1]));
    };
    if (has(kSenders) && has(kReceivers)) return read_pairs(row, rows.subspan(1), reader);
    const bool is_header =
        is_text(row) ? rows.size() > 1 && !is_text(rows[1]) && filled(row) > 1 : has_numbered_header(rows);
    if (is_header) return read_labelled_square(row, {rows.begin() + 1, rows.end()}, reader, {source});
    if (!is_text(row)) return read_labelled_square({}, {rows.begin(), rows.end()}, reader, {source});
    for (const Node& cell : row) reader.read_remark(cell, false);
  }
  throw InputError(
      {source},
      "no line is a row of sizes, which has numbers and at most one label, or the header of a list, 'from,to,bytes'");
}

}  // namespace xferlab::parser
