#include "reporter/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "analysis/statistics.hpp"
#include "base/text.hpp"
#include "reporter/page.hpp"

namespace xferlab::reporter {
namespace {

constexpr double kWidth = 560;
constexpr double kHeight = 300;
constexpr double kLeft = 56;
constexpr double kTop = 22;
constexpr double kRight = 20;
constexpr double kAxisRoom = 28;
constexpr double kRowHeight = 18;
constexpr double kCharacterWidth = 6.2;

/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
constexpr std::array<std::string_view, 7> kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                   "#e69f00", "#56b4e9", "#333333"};

std::string_view colour(std::size_t index) { return kColours.at(index % kColours.size()); }

struct Stroke {
  std::string_view colour;
  std::string_view dashes = "none";
};

/// Hands out a colour to each family, and dashes to each of its members. A nameless family has one member.
class Palette {
 public:
  Stroke next(const std::string& family) {
    constexpr std::array<std::string_view, 5> kDashes{"none", "6 3", "2 3", "9 3 2 3", "12 6"};
    auto own = family.empty() ? families_.end() : std::ranges::find(families_, family, &Family::name);
    if (own == families_.end()) own = families_.insert(own, {family, 0});
    const auto number = static_cast<std::size_t>(own - families_.begin());
    // Dashes also tell apart the families that must share a colour.
    std::size_t uses = 0;
    for (std::size_t i = number % kColours.size(); i < families_.size(); i += kColours.size())
      uses += families_[i].members;
    ++own->members;
    return {colour(number), kDashes.at(uses % kDashes.size())};
  }

 private:
  struct Family {
    std::string name;
    std::size_t members = 0;
  };

  std::vector<Family> families_;
};

struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

/// Maps values to pixels, with its ends moved out to round ticks.
class Axis {
 public:
  Axis(Range range, bool logarithmic, double first_pixel, double last_pixel)
      : logarithmic_(logarithmic), first_pixel_(first_pixel), last_pixel_(last_pixel) {
    const double span = std::max(scaled(range.high) - scaled(range.low), 1e-9);
    const double power = std::pow(10, std::floor(std::log10(span / 6)));
    step_ = power * 10;
    for (const double multiple : {5, 2, 1}) {
      if (span / (power * multiple) <= 6) step_ = power * multiple;
    }
    if (logarithmic) step_ = std::max(step_, 1.0);
    low_ = std::floor(scaled(range.low) / step_) * step_;
    high_ = std::max(std::ceil(scaled(range.high) / step_) * step_, low_ + step_);
  }

  [[nodiscard]] double pixel(double value) const {
    return first_pixel_ + std::clamp((scaled(value) - low_) / (high_ - low_), 0.0, 1.0) * (last_pixel_ - first_pixel_);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; low_ + i * step_ < high_ + step_ / 2; ++i)
      values.push_back(logarithmic_ ? std::pow(10, low_ + i * step_) : low_ + i * step_);
    return values;
  }

 private:
  [[nodiscard]] double scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double first_pixel_;
  double last_pixel_;
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

class Canvas {
 public:
  Canvas(std::string_view title, double width, double height)
      : title_(html_escaped(title)), width_(width), height_(height) {}

  void raw(const std::string& markup) { body_ += markup; }

  void text(double x, double y, std::string_view anchor, std::string_view words) {
    raw(fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y + 4, anchor,
                    html_escaped(words)));
  }

  void line(double x1, double y1, double x2, double y2, std::string_view stroke, double width = 1) {
    raw(fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}" stroke-width="{}"/>)", x1, y1,
                    x2, y2, stroke, width));
  }

  void dot(double x, double y, std::string_view fill, std::string_view label, double value) {
    mark("circle", fmt::format(R"(cx="{:.2f}" cy="{:.2f}" r="3" fill="{}")", x, y, fill), label, value);
  }

  void box(double x, double y, double width, double height, std::string_view fill, std::string_view label,
           double value) {
    mark("rect",
         fmt::format(R"(x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}")", x, y, width, height, fill),
         label, value);
  }

  void curve(double x1, double y1, double x2, double y2, double sag, std::string_view stroke, std::string_view label,
             double value) {
    mark("path",
         fmt::format(R"(d="M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}" fill="none" stroke="{}" stroke-width="{:.1f}")",
                     x1, y1, (x1 + x2) / 2, (y1 + y2) / 2 + sag, x2, y2, stroke, 1 + 2.5 * std::min(1.0, value)),
         label, value);
  }

  void vertical_grid(const Axis& axis) {
    for (const double tick : axis.ticks()) {
      line(axis.pixel(tick), kTop, axis.pixel(tick), height_ - kAxisRoom, "#e4e4e4");
      text(axis.pixel(tick), height_ - kAxisRoom + 12, "middle", fmt::format("{:g}", tick));
    }
  }

  void horizontal_grid(const Axis& axis, double left) {
    for (const double tick : axis.ticks()) {
      line(left, axis.pixel(tick), width_ - kRight, axis.pixel(tick), "#e4e4e4");
      text(left - 6, axis.pixel(tick), "end", fmt::format("{:g}", tick));
    }
  }

  void polyline(const std::string& points, const Stroke& stroke) {
    raw(fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.6" stroke-dasharray="{}"/>)",
                    points, stroke.colour, stroke.dashes));
  }

  void legend(std::string_view name, const Stroke& stroke) {
    legend_ += fmt::format(
        R"(<span><svg><path d="M0 4H26" stroke="{}" stroke-width="2.5" stroke-dasharray="{}"/></svg>{}</span> )",
        stroke.colour, stroke.dashes, html_escaped(name));
  }

  [[nodiscard]] std::string finish(std::string_view stamp) const {
    return fmt::format(
        R"(<figure style="width:{1}px"><figcaption>{0}</figcaption><svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}">{3})"
        R"(<text class="stamp" x="{4}" y="13" text-anchor="end">{5}</text></svg><div class="legend">{6}</div></figure>)"
        "\n",
        title_, width_, height_, body_, width_ - kRight, html_escaped(stamp), legend_);
  }

 private:
  void mark(std::string_view tag, const std::string& attributes, std::string_view label, double value) {
    raw(fmt::format(R"(<{0} {1} data-value="{2}"><title>{3}: {4}</title></{0}>)", tag, attributes, value,
                    html_escaped(label), figure_text(value)));
  }

  std::string title_;
  double width_;
  double height_;
  std::string body_;
  std::string legend_;
};

/// Room at the left for the longest of some labels.
template <class Items, class Label>
double label_room(const Items& items, Label label) {
  std::size_t longest = 0;
  for (const auto& item : items) longest = std::max(longest, display_width(printable(std::invoke(label, item))));
  return std::min(14 + kCharacterWidth * static_cast<double>(longest), kWidth);
}

double rows_height(std::size_t rows) { return kTop + kRowHeight * static_cast<double>(rows) + kAxisRoom; }
double row_middle(std::size_t row) { return kTop + kRowHeight * (static_cast<double>(row) + 0.5); }

Canvas draw(const LineChart& chart) {
  Range powers;
  Range values;
  if (!chart.logarithmic) values.add(0);
  for (const auto& series : chart.series) {
    for (const auto& [size, value] : series.points) {
      powers.add(std::log2(static_cast<double>(size)));
      values.add(value);
    }
  }
  const double first = std::floor(powers.low);
  const double span = std::max(1.0, std::ceil(powers.high) - first);
  const auto x = [&](Bytes size) {
    return kLeft + (std::log2(static_cast<double>(size)) - first) / span * (kWidth - kLeft - kRight);
  };
  const Axis y(values, chart.logarithmic, kHeight - kAxisRoom, kTop);
  Canvas canvas(chart.title, kWidth, kHeight);
  canvas.horizontal_grid(y, kLeft);
  const auto step = static_cast<unsigned>(std::ceil(span / 8));
  for (auto power = static_cast<unsigned>(first); power <= first + span; power += step) {
    canvas.text(x(Bytes{1} << power), kHeight - kAxisRoom + 14, "middle", format_size(Bytes{1} << power));
  }
  Palette palette;
  for (const Series& series : chart.series) {
    const Stroke stroke = series.is_bound ? Stroke{"#888", "6 3"} : palette.next(series.family);
    std::string points;
    for (const auto& [size, value] : series.points) points += fmt::format("{:.1f},{:.1f} ", x(size), y.pixel(value));
    canvas.polyline(points, stroke);
    for (const auto& [size, value] : series.points)
      canvas.dot(x(size), y.pixel(value), stroke.colour, series.name + " at " + format_size(size), value);
    if (!series.name.empty()) canvas.legend(series.name, stroke);
  }
  return canvas;
}

Canvas draw(const HistoryChart& chart) {
  Range values;
  for (const auto& line : chart.lines) {
    for (const auto& value : line.values) {
      if (!value) continue;
      // Some room, or an even history would be drawn as a wild one.
      values.add(*value * 0.98);
      values.add(*value * 1.02);
    }
  }
  const auto x = [&chart](double run) {
    return kLeft + (run + 0.5) / static_cast<double>(chart.runs.size()) * (kWidth - kLeft - kRight);
  };
  const Axis y(values, false, kHeight - kAxisRoom, kTop);
  Canvas canvas(chart.title, kWidth, kHeight);
  canvas.horizontal_grid(y, kLeft);
  canvas.text(kLeft, kHeight - kAxisRoom + 14, "start", chart.runs.front());
  canvas.text(kWidth - kRight, kHeight - kAxisRoom + 14, "end", chart.runs.back());
  if (chart.since) {
    const double at = x(static_cast<double>(*chart.since) - 0.5);
    canvas.line(at, kTop, at, kHeight - kAxisRoom, "#888");
    canvas.text(kLeft, kTop - 12, "start", "since " + chart.runs[*chart.since]);
  }
  std::size_t coloured = 0;
  for (const bool in_front : {false, true}) {
    for (const auto& line : chart.lines) {
      if (line.stands_out != in_front) continue;
      const std::string_view stroke = in_front ? colour(++coloured) : "#c4c4c4";
      std::string points;
      for (std::size_t run = 0; run < line.values.size(); ++run) {
        const auto& value = line.values[run];
        if (!value) continue;
        points += fmt::format("{:.1f},{:.1f} ", x(static_cast<double>(run)), y.pixel(*value));
        if (chart.lines.size() == 1)
          canvas.dot(x(static_cast<double>(run)), y.pixel(*value), stroke, chart.runs[run], *value);
      }
      canvas.polyline(points, {stroke});
      if (in_front && !line.name.empty() && coloured < 8) canvas.legend(line.name, {stroke});
    }
  }
  return canvas;
}

Canvas draw(const BarChart& chart) {
  const double left = label_room(chart.bars, &Bar::label);
  const double width = std::max(kWidth, left + 300);
  Range totals{0, chart.bound.value_or(0)};
  for (const auto& bar : chart.bars) {
    double total = 0;
    for (const double part : bar.parts) total += part;
    totals.add(total * (1 - 1e-9));
  }
  const Axis x(totals, false, left, width - kRight);
  Canvas canvas(chart.title, width, rows_height(chart.bars.size()));
  canvas.vertical_grid(x);
  Palette palette;
  for (std::size_t row = 0; row < chart.bars.size(); ++row) {
    const Bar& bar = chart.bars[row];
    const std::string_view first_fill = bar.family.empty() ? colour(0) : palette.next(bar.family).colour;
    canvas.text(left - 6, row_middle(row), "end", bar.label);
    double start = 0;
    for (std::size_t i = 0; i < bar.parts.size(); start += bar.parts[i++]) {
      const std::string label = chart.part_names.empty() ? bar.label : bar.label + ", " + chart.part_names[i];
      canvas.box(x.pixel(start), row_middle(row) - 7, x.pixel(start + bar.parts[i]) - x.pixel(start), 14,
                 i == 0 ? first_fill : colour(i), label, bar.parts[i]);
    }
  }
  for (std::size_t i = 0; i < chart.part_names.size(); ++i) canvas.legend(chart.part_names[i], {colour(i)});
  if (chart.bound) {
    canvas.box(x.pixel(*chart.bound) - 1, kTop, 2, kRowHeight * static_cast<double>(chart.bars.size()), "#888", "bound",
               *chart.bound);
    canvas.legend("bound", {"#888"});
  }
  return canvas;
}

/// Coloured by distance from the median, on a fixed scale, so that an even machine looks even.
Canvas draw(const HeatMap& map) {
  constexpr double kCellWidth = 58;
  constexpr double kCellHeight = 26;
  constexpr double kFullColourAt = 0.3;
  std::vector<double> values;
  for (const auto& row : map.cells) {
    for (const auto& cell : row) {
      if (cell.value) values.push_back(*cell.value);
    }
  }
  const double typical = values.empty() ? 1 : analysis::median(values);
  const double left = label_room(map.sources, std::identity{});
  const double top = kTop + kRowHeight;
  Canvas canvas(map.title + ", from row to column",
                left + kCellWidth * static_cast<double>(std::max<std::size_t>(5, map.destinations.size())) + kRight,
                top + kCellHeight * static_cast<double>(map.sources.size()) + 4);
  for (std::size_t row = 0; row < map.sources.size(); ++row) {
    const double y = top + kCellHeight * static_cast<double>(row);
    canvas.text(left - 6, y + kCellHeight / 2, "end", map.sources[row]);
    for (std::size_t column = 0; column < map.destinations.size(); ++column) {
      const double x = left + kCellWidth * static_cast<double>(column);
      if (row == 0) canvas.text(x + kCellWidth / 2, top - 10, "middle", map.destinations[column]);
      const HeatCell& cell = map.cells[row][column];
      if (cell.value) {
        const double distance = std::min(1.0, std::abs(*cell.value / typical - 1) / kFullColourAt);
        const std::string fill =
            fmt::format("hsl({} {:.0f}% {:.0f}%)", (*cell.value < typical) != map.holds_times ? 22 : 205,
                        90 * std::sqrt(distance), 93 - 31 * distance);
        canvas.box(x + 1, y + 1, kCellWidth - 2, kCellHeight - 2, fill,
                   map.sources[row] + " -> " + map.destinations[column], *cell.value);
      }
      canvas.text(x + kCellWidth / 2, y + kCellHeight / 2, "middle", cell.text);
    }
  }
  canvas.legend("30% or more slower than the median", {"hsl(22 90% 62%)"});
  canvas.legend("faster", {"hsl(205 90% 62%)"});
  return canvas;
}

Canvas draw(const MachineMap& map) {
  constexpr double kMapWidth = 2 * kWidth;
  constexpr double kRowStep = 64;
  constexpr double kBoxWidth = 54;
  const auto shade = [](const std::optional<double>& busy, const char* idle) {
    return busy ? fmt::format("hsl({:.0f} 80% 62%)", 205 - 183 * std::min(1.0, *busy)) : idle;
  };
  const auto x = [](const MapBox& box) { return box.place * kMapWidth; };
  const auto y = [](const MapBox& box) { return 3 * kTop + kRowStep * static_cast<double>(box.row); };
  Canvas canvas(map.title, kMapWidth, y(std::ranges::max(map.boxes, {}, &MapBox::row)) + 2 * kRowStep);
  for (const MapLink& link : map.links) {
    const MapBox& a = map.boxes[link.a];
    const MapBox& b = map.boxes[link.b];
    const double sag = a.row != b.row ? 0 : std::abs(x(a) - x(b)) * (a.row == 0 ? -0.1 : 0.22) + (a.row == 0 ? 0 : 24);
    canvas.curve(x(a), y(a), x(b), y(b), sag, shade(link.busy, "#d8d8d8"), link.name, link.busy.value_or(0));
  }
  for (const MapBox& box : map.boxes) {
    canvas.box(x(box) - kBoxWidth / 2, y(box) - 11, kBoxWidth, 22, shade(box.busy, "#ececec"), box.name,
               box.busy.value_or(0));
    canvas.text(x(box), y(box), "middle", box.name);
  }
  canvas.legend("unused, or of unknown rate", {"#d8d8d8"});
  for (const auto& [busy, name] : {std::pair(0.0, "barely busy"), {0.5, "half of the time"}, {1.0, "all of the time"}})
    canvas.legend(name, {shade(busy, "")});
  return canvas;
}

Canvas draw(const RatioChart& chart) {
  const double left = label_room(chart.marks, &RatioMark::label);
  const double width = left + kWidth;
  Range ratios{1 / (1 + 2 * chart.threshold), 1 + 2 * chart.threshold};
  for (const auto& mark : chart.marks) {
    // One very wide interval must not flatten the others; it runs off the edge.
    ratios.add(std::max(mark.low, mark.ratio / 1.5));
    ratios.add(std::min(mark.high, mark.ratio * 1.5));
  }
  const Axis x(ratios, ratios.high > 20 * ratios.low, left, width - kRight);
  const double height = rows_height(chart.marks.size());
  Canvas canvas(chart.title, width, height);
  const double band_left = x.pixel(1 / (1 + chart.threshold));
  canvas.raw(fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{:.1f}" fill="#eef3ee"/>)", band_left, kTop,
                         x.pixel(1 + chart.threshold) - band_left, height - kTop - kAxisRoom));
  canvas.vertical_grid(x);
  canvas.line(x.pixel(1), kTop, x.pixel(1), height - kAxisRoom, "#888");
  const std::array<std::pair<Verdict, std::string_view>, 4> colours{{{Verdict::better, colour(0)},
                                                                     {Verdict::worse, colour(1)},
                                                                     {Verdict::same, colour(2)},
                                                                     {Verdict::inconclusive, "#888"}}};
  for (std::size_t row = 0; row < chart.marks.size(); ++row) {
    const RatioMark& mark = chart.marks[row];
    const auto* own = std::ranges::find_if(colours, [&mark](const auto& entry) { return entry.first == mark.verdict; });
    canvas.text(left - 6, row_middle(row), "end", mark.label);
    canvas.line(x.pixel(mark.low), row_middle(row), x.pixel(mark.high), row_middle(row), own->second, 2);
    canvas.dot(x.pixel(mark.ratio), row_middle(row), own->second, mark.label + ", " + name_of(mark.verdict),
               mark.ratio);
  }
  for (const auto& [verdict, fill] : colours) canvas.legend(name_of(verdict), {fill});
  return canvas;
}

}  // namespace

std::string html_escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    result += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return result;
}

std::string figure_html(const Figure& figure, std::string_view stamp) {
  return std::visit([stamp](const auto& chart) { return draw(chart).finish(stamp); }, figure);
}

}  // namespace xferlab::reporter
