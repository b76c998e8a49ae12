#include "parser/tuned_copies.hpp"

#include <fmt/format.h>

#include "parser/documents/document.hpp"
#include "parser/documents/values.hpp"
#include "parser/saved_values.hpp"

namespace xferlab::parser {
namespace {

TunedCopy read_tuned_copy(const Node& node) {
  MapReader map(node, "a tuned copy");
  TunedCopy copy{read_place(map.need("from")), read_place(map.need("to")),
                 read_keyword<RunLayout>(map.need("layout"), "layout"),
                 read_count(map.need("run_bytes"), 1, limits::kSize), read_count(map.need("runs"), 1, limits::kSize)};
  if (copy.runs > limits::kSize / copy.run_bytes)
    throw InputError(node.where, "the runs together are over the size limit of " + format_size(limits::kSize));
  const Node& times = map.need("times_us");
  if (!times.is_map()) throw InputError(times.where, "expected a time for each engine");
  for (std::size_t i = 0; i < times.keys.size(); ++i) {
    const double time = read_number(times.items[i]);
    if (time == 0) throw InputError(times.items[i].where, "a time must be above zero");
    copy.times_us[folded(times.keys[i].text)] = time;
  }
  return copy;
}

}  // namespace

Json tuned_copies_json(const TunedCopies& tuned) {
  Json document{
      {"simulated", tuned.simulated}, {"gpus", tuned.gpus}, {"processor", tuned.processor}, {"copies", Json::array()}};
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
  const Node* own = document.is_map() ? MapReader(document, "a description").find(folded(kTunedKey)) : nullptr;
  if (own == nullptr)
    throw InputError({source}, "it has no 'x-tuned', so it is not a description that 'xferlab tune --output' wrote");
  MapReader map(*own, "'x-tuned'");
  TunedCopies tuned{read_bool(map.need("simulated")), saved_text(map, "gpus"), saved_text(map, "processor"), {}};
  const Node& copies = map.need("copies");
  if (copies.items.size() > limits::kCases)
    throw InputError(copies.where, fmt::format("'x-tuned' is over the limit of {} copies", limits::kCases));
  for (const Node& item : read_list(copies)) tuned.copies.push_back(read_tuned_copy(item));
  return tuned;
}

}  // namespace xferlab::parser
