#include "parser/documents/document.hpp"

#include "base/text.hpp"

namespace xferlab::parser {

Node parse_document(const Source& source, const Diversion& diversion) {
  const std::string_view text = trim(source->text);
  if (text.starts_with("//") || text.starts_with("/*")) return parse_json(source, diversion);
  const bool quoted_key_first = text.starts_with('{') && trim(text.substr(1)).find_first_of("\"/") == 0;
  const bool named_json = is_json_name(source->name);
  if (!quoted_key_first && !(named_json && text.find_first_of("{[") == 0)) return parse_yaml(source);
  try {
    return parse_json(source, diversion);
  } catch (const InputError&) {
    // YAML would read some broken JSON as something else, so it gets a turn only where the name asks for it.
    const std::string name = lower_case(source->name);
    if (name.ends_with(".yaml") || name.ends_with(".yml")) return parse_yaml(source);
    throw;
  }
}

}  // namespace xferlab::parser
