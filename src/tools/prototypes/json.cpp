
#include "support/json.h"
#include "tools/prototypes/wording.h"

namespace unkern {
namespace {

void put_members(const AbiType& type, JsonWriter& json) {
  json.member("class", prototypes::word_for(type.kind)).member("size", type.size);
  if (type.alignment > 8) json.member("alignment", type.alignment);
  if (type.is_signed) json.member("signed", true);
}

void put_members(const Export& symbol, JsonWriter& json) {
  json.member("name", symbol.name);
  json.member("version", symbol.version.empty() ? std::nullopt : std::optional(symbol.version));
  json.member("default", symbol.is_default).member("size", symbol.size);
}

void put_function(const Prototype& function, JsonWriter& json) {
  put_members(function, json.begin_object());
  if (function.convention == Convention::kMicrosoft) json.member("convention", "ms_abi");
  json.member("confidence", prototypes::word_for(function.confidence))
      .key("doubts")
      .array(function.doubts);
  put_members(function.returns, json.key("returns").begin_object());
  json.key("locations").array(function.return_locations).end_object();
  json.member("variadic", function.is_variadic);
  json.key("params").array(function.parameters, [&](const AbiParameter& parameter) {
    put_members(parameter.type, json.begin_object());
    json.member("name", parameter.name).member("location", parameter.location);
    json.member("spare", parameter.is_spare).end_object();
  });
  json.end_object();
}

}  // namespace

std::string to_json(const Prototypes& prototypes) {
  TextBuffer out;
  JsonWriter json(out);
  json.begin_object().member("library", prototypes.library).line().key("functions");
  json.array(prototypes.functions, [&](const Prototype& function) {
    put_function(function, &function != prototypes.functions.data() ? json.line() : json);
  });
  json.line().key("data").array(prototypes.data, [&](const Export& symbol) {
    put_members(symbol, (&symbol != prototypes.data.data() ? json.line() : json).begin_object());
    json.end_object();
  });
  json.end_document();
  return std::string(out.view());
}

}  // namespace unkern
