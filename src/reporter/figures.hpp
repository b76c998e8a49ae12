#pragma once

// Charts as data. Only the HTML page draws them.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.hpp"
#include "model/verdict.hpp"

namespace xferlab::reporter {

struct Series {
  std::string name;
  std::vector<std::pair<Bytes, double>> points;  // by size, rising
  bool is_bound = false;
  std::string family = {};  // series of one family share a colour, and differ in their dashes
};

/// Values against size.
struct LineChart {
  std::string title;
  bool logarithmic = false;
  std::vector<Series> series;
};

struct Bar {
  std::string label;
  std::vector<double> parts;
  std::string family = {};  // bars of one part and one family share a colour
};

/// Horizontal bars, stacked if they have several parts.
struct BarChart {
  std::string title;
  std::vector<std::string> part_names;
  std::vector<Bar> bars;
  std::optional<double> bound = {};
};

struct HeatCell {
  std::optional<double> value;
  std::string text;
};

struct HeatMap {
  std::string title;
  std::vector<std::string> sources;
  std::vector<std::string> destinations;
  std::vector<std::vector<HeatCell>> cells;  // by source
  bool holds_times = false;                  // so that more is slower
};

struct RatioMark {
  std::string label;
  double ratio = 1;
  double low = 1;
  double high = 1;
  Verdict verdict{};
};

/// Ratios with their intervals, against the band that counts as no change.
struct RatioChart {
  std::string title;
  double threshold = 0;
  std::vector<RatioMark> marks;
};

struct HistoryLine {
  std::string name;
  std::vector<std::optional<double>> values;  // by run
  bool stands_out = false;
};

/// Values against runs, oldest first.
struct HistoryChart {
  std::string title;
  std::vector<std::string> runs;
  std::vector<HistoryLine> lines;
  std::optional<std::size_t> since;  // the run before which a change is marked
};

struct MapBox {
  std::string name;
  std::size_t row = 0;
  double place = 0;                 // from 0 at the left to 1
  std::optional<double> busy = {};  // its memory's share of the time
};

struct MapLink {
  std::size_t a = 0;
  std::size_t b = 0;
  std::string name;
  std::optional<double> busy = {};  // none if it carries nothing
};

/// The parts of a machine, and how busy each is.
struct MachineMap {
  std::string title;
  std::vector<MapBox> boxes;
  std::vector<MapLink> links;
};

using Figure = std::variant<LineChart, BarChart, HeatMap, RatioChart, HistoryChart, MachineMap>;

}  // namespace xferlab::reporter
