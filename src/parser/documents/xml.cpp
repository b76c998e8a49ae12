#include "parser/documents/xml.hpp"

#include <expat.h>
#include <memory>
#include <optional>

#include "base/text.hpp"
#include "model/limits.hpp"

namespace xferlab::parser {
namespace {

/// Expat calls back through C, so nothing here throws.
struct XmlBuilder {
  [[nodiscard]] SourceLocation here() const {
    return {source, static_cast<int>(XML_GetCurrentLineNumber(parser)),
            static_cast<int>(XML_GetCurrentColumnNumber(parser)) + 1};
  }

  void refuse(const char* cause) {
    refusal.emplace(here(), cause);
    XML_StopParser(parser, XML_FALSE);
  }

  void open(const char* name, const char** attributes) {
    if (const bool is_deep = path.size() > limits::kNesting; is_deep || ++count > limits::kXmlElements) {
      refuse(is_deep ? "the elements are nested too deeply" : "there are more than 2,000,000 elements");
      return;
    }
    XmlElement& element = path.emplace_back(XmlElement{name, {}, {}});
    element.attributes.kind = Node::Kind::map;
    element.attributes.where = here();
    for (; *attributes != nullptr; attributes += 2) {
      element.attributes.keys.push_back(Node::scalar(attributes[0], element.attributes.where));
      element.attributes.items.push_back(Node::scalar(attributes[1], element.attributes.where));
    }
  }

  void close() {
    if (refusal) return;
    path[path.size() - 2].children.push_back(std::move(path.back()));
    path.pop_back();
  }

  Source source;
  XML_Parser parser;
  std::vector<XmlElement> path{1};  // the document, and the elements that are open
  std::size_t count = 0;
  std::optional<InputError> refusal = {};
};

}  // namespace

bool is_xml(const SourceText& source) {
  const std::size_t first = source.text.find_first_not_of(" \t\n");
  return first != std::string::npos && source.text[first] == '<' && source.text.compare(first, 2, "<<") != 0;
}

XmlElement parse_xml(const Source& source) {
  // A source is UTF-8, whatever its declaration says.
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate("UTF-8"), XML_ParserFree);
  XmlBuilder builder{source, parser.get()};
  XML_SetUserData(parser.get(), &builder);
  XML_SetElementHandler(
      parser.get(),
      [](void* own, const char* name, const char** attributes) {
        static_cast<XmlBuilder*>(own)->open(name, attributes);
      },
      [](void* own, const char* /*name*/) { static_cast<XmlBuilder*>(own)->close(); });
  XML_SetStartDoctypeDeclHandler(
      parser.get(), [](void* own, const char* /*name*/, const char* /*system*/, const char* /*id*/, int /*subset*/) {
        static_cast<XmlBuilder*>(own)->refuse("a DOCTYPE is not accepted");
      });
  if (XML_Parse(parser.get(), source->text.data(), static_cast<int>(source->text.size()), XML_TRUE) != XML_STATUS_OK)
    throw builder.refusal.value_or(InputError(builder.here(), XML_ErrorString(XML_GetErrorCode(parser.get()))));
  return std::move(builder.path.front().children.front());
}

}  // namespace xferlab::parser
