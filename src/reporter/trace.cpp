// The Trace Event format, which Perfetto and chrome://tracing open. Each case is a process, after the one before.

#include "reporter/formats.hpp"
#include "reporter/json.hpp"

namespace xferlab::reporter {

std::string results_trace(const Results& results) {
  parser::Json events = parser::Json::array();
  const auto name = [&events](const char* what, std::size_t process, std::size_t thread, const std::string& text) {
    events.push_back({{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", text}}}});
  };
  Micros origin(0);
  std::size_t process = 0;
  std::size_t first_thread = 1;  // Perfetto wants them unique over all processes
  for (const auto& result : results.cases) {
    const Trace& trace = result.trace;
    if (trace.spans.empty() || !result.validated) continue;
    process = first_thread;
    name("process_name", process, process, (results.machine.simulated ? "SIMULATED " : "") + result.info.id);
    for (std::size_t track = 0; track < trace.tracks.size(); ++track)
      name("thread_name", process, first_thread + track, trace.tracks[track].name);
    Micros end(0);
    for (const auto& span : trace.spans) {
      events.push_back({{"ph", "X"},
                        {"name", span.name},
                        {"pid", process},
                        {"tid", first_thread + span.track},
                        {"ts", (origin + span.begin).count()},
                        {"dur", (span.end - span.begin).count()}});
      end = std::max(end, span.end);
    }
    for (const auto& [from, to] : trace.arrows) {
      // Each end must lie within its span.
      const auto add_end = [&, id = events.size()](const char* phase, const TraceSpan& span, Micros time) {
        events.push_back({{"ph", phase},
                          {"bp", "e"},
                          {"cat", "dependency"},
                          {"name", "signal"},
                          {"id", id},
                          {"pid", process},
                          {"tid", first_thread + span.track},
                          {"ts", (origin + time).count()}});
      };
      const Micros sent = trace.spans[from].end - (trace.spans[from].end - trace.spans[from].begin) / 100;
      add_end("s", trace.spans[from], sent);
      add_end("f", trace.spans[to], std::clamp(sent, trace.spans[to].begin, trace.spans[to].end));
    }
    origin += end * 1.1;
    first_thread += trace.tracks.size();
  }
  return json_text({{"displayTimeUnit", "ns"},
                    {"otherData", {{"machine", results.machine.name}, {"simulated", results.machine.simulated}}},
                    {"traceEvents", events}});
}

}  // namespace xferlab::reporter
