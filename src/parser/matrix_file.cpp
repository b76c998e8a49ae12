#include "parser/matrix_file.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>
#include "model/limits.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

using Labels = std::vector<std::string>;

/// The runs of letters in a text.
Labels words_in(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  Labels words;
  for (const auto word : split(text, ' ')) {
    if (!word.empty()) words.push_back(lower_case(word));
  }
  return words;
}

bool has_word(const Node& cell, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(words_in(cell.text),
                             [wanted](const std::string& word) { return std::ranges::count(wanted, word) != 0; });
}

/// Empty if the cell names none.
std::string unit_in(const Node& cell) {
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB", "KB", "MB", "GB", "TB"}) {
    if (has_word(cell, {lower_case(unit)})) return unit;
  }
  if (has_word(cell, {"kilobytes", "megabytes", "gigabytes"}))
    throw InputError(cell.where, fmt::format("write the unit in '{}' as KiB, MiB or GiB", cell.text));
  return {};
}

bool is_total(const Node& cell) { return has_word(cell, {"total", "totals", "sum", "all", "mean", "average", "avg"}); }

Bytes read_cell(Node cell, const std::string& unit) {
  const std::size_t point = cell.text.find('.');
  const bool bare = cell.text.find_first_not_of("0123456789.") == std::string::npos;
  if (bare && point <= 3 && cell.text.size() == point + 4 && cell.text.front() != '0')
    throw InputError(
        cell.where,
        fmt::format("the point in '{}' may separate thousands; leave it out, or give the number its unit", cell.text));
  if (bare && !cell.text.empty()) cell.text += unit;
  return read_bytes(cell);
}

Labels labels_of(std::span<const Node> cells) {
  Labels labels;
  for (const Node& cell : cells) {
    const auto number = is_number_cell(cell) ? to_double(cell.text) : std::nullopt;
    labels.push_back(number ? fmt::format("{}", *number) : lower_case(cell.text));
    std::erase(labels.back(), ' ');
  }
  return labels;
}

std::string without(std::string text, bool digits) {
  std::erase_if(text, [digits](unsigned char c) { return (std::isdigit(c) != 0) == digits; });
  return text;
}

/// Such as gpu2, gpu0 and gpu1.
bool are_numbered(const Labels& labels) {
  return !labels.empty() && std::ranges::all_of(labels, [&labels](const std::string& one) {
    return without(one, true) != one && without(one, true) == without(labels.front(), true);
  });
}

/// By their numbers if they have them, and else as they come.
Labels in_rank_order(Labels labels) {
  if (are_numbered(labels))
    std::ranges::sort(labels, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return labels;
}

/// 0 to n - 1 or 1 to n, in any order.
bool counts_ranks(const Labels& labels) {
  const Labels sorted = in_rank_order(labels);
  const std::size_t first = sorted.empty() || sorted.front() == "0" ? 0 : 1;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (sorted[i] != std::to_string(first + i)) return false;
  }
  return sorted.size() > 1;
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

void require_rank_count(std::size_t count, const SourceLocation& where) {
  if (count < 2 || count > limits::kRanks)
    throw InputError(where, fmt::format("the matrix has {}; it needs 2, and the limit is {}", counted(count, "row"),
                                        limits::kRanks));
}

/// The columns of a list.
struct ListColumns {
  std::size_t from = 0;
  std::size_t to = 1;
  std::size_t size = 2;
};

std::optional<ListColumns> list_columns(const Cells& header) {
  const auto column = [&header](std::initializer_list<std::string_view> words) {
    return static_cast<std::size_t>(
        std::ranges::find_if(header, [words](const Node& cell) { return has_word(cell, words); }) - header.begin());
  };
  const ListColumns found{column({"from", "src", "source", "sender"}),
                          column({"to", "dst", "dest", "destination", "receiver"}),
                          column({"bytes", "size", "kib", "mib", "gib", "kb", "mb", "gb"})};
  const std::set distinct{found.from, found.to, found.size, header.size()};
  return distinct.size() == 4 ? std::optional(found) : std::nullopt;
}

SizeMatrix read_pairs(std::span<const Cells> rows, ListColumns columns, const std::string& unit,
                      const SourceLocation& where) {
  std::map<std::pair<std::string, std::string>, Bytes> sizes;
  Labels order;
  for (const Cells& row : rows) {
    if (row.size() <= std::max({columns.from, columns.to, columns.size}))
      throw InputError(row.front().where, "expected a sender, a receiver and a size");
    if (is_total(row[columns.from]) || is_total(row[columns.to])) continue;
    const Labels ends = labels_of(std::array{row[columns.from], row[columns.to]});
    if (std::ranges::count(ends, "") != 0)
      throw InputError(row.front().where, "expected a sender, a receiver and a size");
    // Such as a spreadsheet's error, which would become one more rank.
    const auto is_numeral = [](const std::string& end) { return to_unsigned(end).has_value(); };
    const bool numbered = is_numeral(order.empty() ? ends[0] : order.front());
    if (is_numeral(ends[0]) != numbered || is_numeral(ends[1]) != numbered)
      throw InputError(row.front().where,
                       fmt::format("{} -> {}: ranks must be all numbers or all names", ends[0], ends[1]));
    if (!sizes.try_emplace({ends[0], ends[1]}, read_cell(row[columns.size], unit)).second)
      throw InputError(row.front().where, fmt::format("{} -> {} is given twice", ends[0], ends[1]));
    std::ranges::copy_if(ends, std::back_inserter(order),
                         [&order](const std::string& end) { return position_of(end, order) == order.size(); });
    if (order.size() > limits::kRanks) require_rank_count(order.size(), where);
  }
  order = in_rank_order(order);
  // A rank that a list of numbers leaves out only has nothing to send.
  if (const auto last = order.empty() ? std::nullopt : to_unsigned(order.back());
      last && are_numbered(order) && !counts_ranks(order)) {
    require_rank_count(std::min(*last, limits::kRanks) + 1, where);
    for (order.clear(); order.size() <= *last;) order.push_back(std::to_string(order.size()));
  }
  require_rank_count(order.size(), where);
  SizeMatrix matrix{{order.size(), std::vector<Bytes>(order.size())}, {}, places_named(order)};
  for (const auto& [ends, bytes] : sizes) {
    const std::size_t from = position_of(ends.first, order);
    const std::size_t to = position_of(ends.second, order);
    if (std::max(from, to) == order.size()) throw InputError(where, "write the numbers of ranks without leading zeros");
    matrix.rows[from][to] = bytes;
  }
  return matrix;
}

/// A square of sizes, and the labels along its top and its side.
class LabelledSquare {
 public:
  explicit LabelledSquare(std::vector<Cells> rows, std::optional<Cells> header) : rows_(std::move(rows)) {
    bring_labels_forward(header);
    if (!header && starts_with_numbers()) {
      header = rows_.front();
      rows_.erase(rows_.begin());
    }
    Cells firsts;
    for (const Cells& row : rows_) firsts.push_back(row.front());
    const auto is_wider = [this](const Cells& row) { return filled(row) > rows_.size(); };
    if (std::ranges::any_of(firsts, is_label_cell) ||
        (header && is_blank_cell(header->front()) && filled(*header) > rows_.size()) ||
        (std::ranges::any_of(rows_, is_wider) && counts_ranks(labels_of(firsts)))) {
      side_ = firsts;
      for (Cells& row : rows_) row.erase(row.begin());
    }
    if (header) take_header(*header);
  }

  SizeMatrix read(const SourceLocation& where) {
    drop_totals();
    for (Cells& row : rows_) row.resize(std::max(filled(row), std::min(row.size(), rows_.size())));
    // The last row's own cell is often left out.
    if (!rows_.empty() && rows_.back().size() + 1 == rows_.size() && side_.empty() &&
        is_blank_cell(rows_.front().front()))
      rows_.back().emplace_back();
    require_rank_count(rows_.size(), where);
    if (!top_.empty() && top_.size() != rows_.size())
      throw InputError(top_.front().where, fmt::format("the header has {}, and the matrix has {} rows",
                                                       counted(top_.size(), "label"), rows_.size()));
    const Labels order = in_rank_order(labels_of(top_.empty() ? side_ : top_));
    place(order);
    SizeMatrix matrix{read_square(rows_, unit_, where), {}, places_named(order)};
    reject_unnamed_total(matrix);
    return matrix;
  }

 private:
  static std::size_t filled(const Cells& row) {
    return row.size() -
           static_cast<std::size_t>(std::find_if_not(row.rbegin(), row.rend(), is_blank_cell) - row.rbegin());
  }

  /// The labels of the rows need not be the first column.
  void bring_labels_forward(std::optional<Cells>& header) {
    const auto at = std::ranges::find_if(rows_.front(), is_label_cell) - rows_.front().begin();
    const auto has_label = [at](const Cells& row) { return at < std::ssize(row) && is_label_cell(row.begin()[at]); };
    if (at == 0 || !std::ranges::all_of(rows_, has_label)) return;
    const auto bring = [at](Cells& row) { std::rotate(row.begin(), row.begin() + at, row.begin() + at + 1); };
    std::ranges::for_each(rows_, bring);
    if (header && at < std::ssize(*header)) bring(*header);
  }

  /// Whether the first row is pandas' header, and not the sizes that rank 0 sends.
  [[nodiscard]] bool starts_with_numbers() const {
    if (rows_.size() < 3) return false;
    const std::span first = std::span(rows_.front()).first(filled(rows_.front()));
    if (is_number_cell(first.front())) return first.size() + 1 == rows_.size() && counts_ranks(labels_of(first));
    Cells side;
    for (const Cells& row : std::span(rows_).subspan(1)) side.push_back(row.front());
    const Labels top = labels_of(first.subspan(1));
    if (is_label_cell(first.front()))
      return first.size() == rows_.size() && (counts_ranks(top) || std::ranges::all_of(side, is_number_cell));
    const bool has_diagonal = rows_[1].size() > 1 && !is_blank_cell(rows_[1][1]);
    return first.size() == rows_.size() &&
           (counts_ranks(top) || (has_diagonal && std::ranges::is_permutation(top, labels_of(side))));
  }

  void take_header(Cells header) {
    header.resize(filled(header));
    std::size_t width = 0;
    for (const Cells& row : rows_) width = std::max(width, filled(row));
    const bool has_corner =
        is_blank_cell(header.front()) ||
        (header.size() > width && header.size() > rows_.size() - (std::ranges::any_of(side_, is_total) ? 1 : 0));
    for (const Node& cell : header) {
      if (unit_.empty()) unit_ = unit_in(cell);
    }
    top_.assign(header.begin() + (has_corner ? 1 : 0), header.end());
  }

  void drop_totals() {
    for (std::size_t i = side_.size(); i-- > 0;) {
      if (!is_total(side_[i])) continue;
      side_.erase(side_.begin() + static_cast<std::ptrdiff_t>(i));
      rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(i));
    }
    for (std::size_t i = top_.size(); i-- > 0;) {
      if (!is_total(top_[i])) continue;
      top_.erase(top_.begin() + static_cast<std::ptrdiff_t>(i));
      for (Cells& row : rows_) {
        if (i < row.size()) row.erase(row.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
  }

  /// The rank of each label. Sides that share no name, as src0 and dst0, go by their own numbers or order.
  static std::vector<std::size_t> ranks_of(const Cells& cells, const Labels& order) {
    const Labels own = labels_of(cells);
    const bool shares_names = std::ranges::find_first_of(own, order) != own.end();
    std::vector<std::size_t> ranks;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const std::size_t rank = position_of(own[i], shares_names ? order : in_rank_order(own));
      if (rank == order.size())
        throw InputError(cells[i].where, fmt::format("no column is labelled '{}'", cells[i].text));
      if (std::ranges::count(ranks, rank) != 0)
        throw InputError(cells[i].where, fmt::format("the label '{}' is repeated", cells[i].text));
      ranks.push_back(rank);
    }
    return ranks;
  }

  /// With labels on one side only, the other is in the same order.
  void place(const Labels& order) {
    if (order.empty() || std::ranges::any_of(rows_, [this](const Cells& row) { return row.size() != rows_.size(); }))
      return;
    const auto columns = ranks_of(top_.empty() ? side_ : top_, order);
    const auto senders = side_.empty() ? columns : ranks_of(side_, order);
    const std::vector<Cells> written = rows_;
    for (std::size_t i = 0; i < written.size(); ++i) {
      for (std::size_t j = 0; j < written.size(); ++j) rows_[senders[i]][columns[j]] = written[i][j];
    }
  }

  /// In a language that is_total does not know.
  void reject_unnamed_total(const SizeMatrix& matrix) const {
    const auto ends_in_sum = [](const std::vector<Bytes>& row) {
      return std::accumulate(row.begin(), row.end() - 1, Bytes{0}) == row.back();
    };
    std::vector<Bytes> last_column;
    last_column.reserve(matrix.rows.size());
    for (const auto& row : matrix.rows) last_column.push_back(row.back());
    if (last_column.size() > 2 && last_column.back() != 0 && ends_in_sum(last_column) &&
        std::ranges::all_of(matrix.rows, ends_in_sum))
      throw InputError(rows_.back().back().where,
                       "the last row and column are the totals of the others; remove them, or label them 'total'");
  }

  std::vector<Cells> rows_;
  Cells top_;
  Cells side_;
  std::string unit_;
};

}  // namespace

std::vector<std::vector<Bytes>> read_square(const std::vector<Cells>& rows, const std::string& unit,
                                            const SourceLocation& where) {
  require_rank_count(rows.size(), where);
  std::vector<std::vector<Bytes>> square;
  for (const Cells& cells : rows) {
    if (cells.size() != rows.size()) {
      throw InputError(
          cells.empty() ? where : cells.front().where,
          fmt::format("this row has {}, and the matrix has {} rows", counted(cells.size(), "size"), rows.size()));
    }
    auto& row = square.emplace_back();
    for (const Node& cell : cells)
      row.push_back(row.size() + 1 == square.size() && is_blank_cell(cell) ? 0 : read_cell(cell, unit));
  }
  return square;
}

SizeMatrix read_matrix_file(const Source& source) {
  std::vector<Cells> rows = read_sheet(source);
  const SourceLocation where{source};
  const auto is_list_row = [](const Cells& row) {
    return row.size() == 3 && is_label_cell(row[0]) && is_label_cell(row[1]) && is_number_cell(row[2]);
  };
  if (!rows.empty() && std::ranges::all_of(rows, is_list_row)) return read_pairs(rows, {}, "", where);

  const auto is_text = [](const Cells& row) {
    return std::ranges::none_of(row, is_number_cell) || std::ranges::count_if(row, is_label_cell) > 1;
  };
  const auto data = std::ranges::find_if_not(rows, is_text);
  for (auto row = rows.begin(); row != data; ++row) {
    const auto columns = list_columns(*row);
    if (columns && row + 1 != rows.end() && row->size() <= row[1].size() && !list_columns(row[1]))
      return read_pairs({row + 1, rows.end()}, *columns, unit_in((*row)[columns->size]), where);
  }
  if (data == rows.end()) throw InputError(where, "no line is a row of sizes, which has numbers and at most one label");
  // The line above the sizes is their header if it has a label for each column. Other text is a title.
  const auto labels = data == rows.begin() ? 0 : std::ranges::count_if(data[-1], is_label_cell);
  const bool has_header = labels > 1 && std::ranges::none_of(data[-1], is_number_cell) &&
                          data[-1].size() + 1 >= data->size() && data[-1].size() <= data->size() + 1 &&
                          labels + 1 >= rows.end() - data;
  for (const Cells& title : std::span(rows.begin(), has_header ? data - 1 : data)) {
    for (const Node& cell : title) {
      if (!unit_in(cell).empty())
        throw InputError(
            cell.where,
            fmt::format("this title names the unit {}; put it in the top left corner of a header, or after each size",
                        unit_in(cell)));
    }
  }
  return LabelledSquare({data, rows.end()}, has_header ? std::optional(data[-1]) : std::nullopt).read(where);
}

}  // namespace xferlab
