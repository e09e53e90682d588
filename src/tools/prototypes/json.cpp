#include <algorithm>

#include "support/text.h"
#include "tools/prototypes/wording.h"

namespace unkern::prototypes {
namespace {

std::string_view json_of(bool truth) { return truth ? "true" : "false"; }

template <typename Item, typename Write>
std::string json_list(const std::vector<Item>& items, const Write& write,
                      std::string_view separator = ", ") {
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), write);
  return concat("[", join(texts, separator), "]");
}

std::string fields_of(const AbiType& type) {
  std::string text = concat(R"("class": ")", word_for(type.kind), R"(", "size": )", type.size);
  if (type.alignment > 8) put(text, R"(, "alignment": )", type.alignment);
  if (type.is_signed) put(text, R"(, "signed": true)");
  return text;
}

std::string fields_of(const Export& symbol) {
  return concat(R"("name": )", quote_json(symbol.name), R"(, "version": )",
                symbol.version.empty() ? "null" : quote_json(symbol.version), R"(, "default": )",
                json_of(symbol.is_default), R"(, "size": )", symbol.size);
}

std::string parameter_json(const AbiParameter& parameter) {
  return concat("{", fields_of(parameter.type), R"(, "name": )", quote_json(parameter.name),
                R"(, "location": ")", parameter.location, R"(", "spare": )",
                json_of(parameter.is_spare), "}");
}

std::string function_json(const Prototype& function) {
  const bool is_microsoft = function.convention == Convention::kMicrosoft;
  return concat("{", fields_of(function), is_microsoft ? R"(, "convention": "ms_abi")" : "",
                R"(, "confidence": ")", word_for(function.confidence), R"(", "doubts": )",
                json_list(function.doubts, quote_json), R"(, "returns": {)",
                fields_of(function.returns), R"(, "locations": )",
                json_list(function.return_locations, quote_json), R"(}, "variadic": )",
                json_of(function.is_variadic), R"(, "params": )",
                json_list(function.parameters, parameter_json), "}");
}

std::string data_json(const Export& symbol) { return concat("{", fields_of(symbol), "}"); }

}  // namespace
}  // namespace unkern::prototypes

namespace unkern {

std::string to_json(const Prototypes& prototypes) {
  return concat(R"({"library": )", quote_json(prototypes.library), ",\n", R"("functions": )",
                prototypes::json_list(prototypes.functions, prototypes::function_json, ",\n"),
                ",\n", R"("data": )",
                prototypes::json_list(prototypes.data, prototypes::data_json, ",\n"), "}\n");
}

}  // namespace unkern
