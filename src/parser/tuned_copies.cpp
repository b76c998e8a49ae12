#include "parser/tuned_copies.hpp"

#include <algorithm>

#include "parser/documents/document.hpp"
#include "parser/documents/map_reader.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::parser {
namespace {

TunedCopy read_tuned_copy(const Node& node) {
  MapReader map(node, "a tuned copy");
  TunedCopy copy{read_place(map.need("from")), read_place(map.need("to")),
                 read_keyword<RunLayout>(map.need("layout"), "layout"),
                 read_count(map.need("run_bytes"), 1, limits::kSize), read_count(map.need("runs"), 1, limits::kSize)};
  const Node& times = map.need("times_us");
  if (!times.is_map()) throw InputError(times.where, "expected a time for each engine");
  for (std::size_t i = 0; i < times.keys.size(); ++i) copy.times_us[times.keys[i].text] = read_number(times.items[i]);
  return copy;
}

}  // namespace

Json tuned_copies_json(const TunedCopies& tuned) {
  Json document{{"simulated", tuned.simulated},
                {"hostname", tuned.hostname},
                {"processor", tuned.processor},
                {"copies", Json::array()}};
  for (const TunedCopy& copy : tuned.copies) {
    document["copies"].push_back({{"from", to_string(copy.from)},
                                  {"to", to_string(copy.to)},
                                  {"layout", name_of(copy.layout)},
                                  {"run_bytes", copy.run_bytes},
                                  {"runs", copy.runs},
                                  {"times_us", copy.times_us}});
  }
  return document;
}

TunedCopies read_tuned_copies(const Source& source) {
  const Node document = parse_document(source);
  const auto key = std::ranges::find(document.keys, kTunedKey, &Node::text);
  if (key == document.keys.end())
    throw InputError({source}, "it has no 'x-tuned', so it is not a description that 'xferlab tune --output' wrote");
  MapReader map(document.items[static_cast<std::size_t>(key - document.keys.begin())], "'x-tuned'");
  TunedCopies tuned{read_bool(map.need("simulated")), map.need("hostname").text, map.need("processor").text, {}};
  for (const Node& item : read_list(map.need("copies"))) tuned.copies.push_back(read_tuned_copy(item));
  return tuned;
}

}  // namespace xferlab::parser
