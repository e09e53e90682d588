// A name leaves out three things: whether a class by value goes in registers, whether the scope is
// a class, so that `this` comes first, and whether the result is written through a pointer before
// that. The first ends what can be said of the parameters; the code must show the other two.

#include "tools/prototypes/mangled.h"

#include "support/demangle.h"

namespace unkern::prototypes {
namespace {

// Parameters, which commas part where they are in no brackets.
std::vector<std::string_view> split_parameters(std::string_view list) {
  std::vector<std::string_view> types;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '(' || list[i] == '<') ++depth;
    if (list[i] == ')' || list[i] == '>') --depth;
    if (list[i] == ',' && depth == 0) types.push_back(list.substr(start, i - start));
    if (list[i] == ',' && depth == 0) start = std::min(i + 2, list.size());
    i = std::max(i + 1, start) - 1;
  }
  if (!list.empty()) types.push_back(list.substr(start));
  return types;
}

std::optional<Use> use_of_type(std::string_view type) {
  constexpr std::pair<std::string_view, std::uint8_t> kIntegers[] = {
      {"bool", 1},     {"char", 1},     {"signed char", 1}, {"char8_t", 1},
      {"short", 2},    {"char16_t", 2}, {"int", 4},         {"wchar_t", 4},
      {"char32_t", 4}, {"long", 8},     {"long long", 8}};
  if (type == "float") return Use{.is_read = true, .is_float = true, .width = 4};
  if (type == "double") return Use{.is_read = true, .is_float = true, .width = 8};
  const bool is_to_function = !type.ends_with('>') && type.find("(*)") != std::string_view::npos;
  if (type.ends_with('&') || (type.ends_with('*') && !type.ends_with("::*")) || is_to_function)
    return Use{.is_read = true, .width = 8, .pointer = Use::kSure};
  const bool is_signed = type == "char" || type == "signed char" || type == "short";
  if (type.starts_with("unsigned ")) type.remove_prefix(std::string_view("unsigned ").size());
  for (const auto& [name, width] : kIntegers) {
    if (type == name)
      return Use{.is_read = true, .is_signed = is_signed, .width = width, .integer = Use::kSure};
  }
  return {};
}

// The integer registers and stack slots that the code takes.
unsigned integers_taken(const Summary& function, unsigned floats_on_stack) {
  if (function.slots() > floats_on_stack)
    return kIntegerInputs + function.slots() - floats_on_stack;
  unsigned count = kIntegerInputs;
  while (count > 0 && !function.uses[count - 1].is_read) --count;
  return count;
}

void place_types(std::span<const Use> types, unsigned hidden, Summary& function) {
  InputAllocator inputs;
  for (unsigned i = 0; i < hidden; ++i) function.use(inputs.take(false)) = *use_of_type("void*");
  for (const Use& type : types) function.use(inputs.take(type.is_float)) = type;
}

// If each unknown type is an enumeration, as most are, this is where the others go.
void suggest_types(std::span<const std::string_view> names, unsigned input, Summary& function) {
  for (const std::string_view name : names) {
    const Use type = use_of_type(name).value_or(Use());
    if (type.is_float) continue;
    if (input >= kIntegerInputs) return;
    Use& use = function.uses[input++];
    if (type.pointer == Use::kSure) use.pointer = std::min(use.pointer, Use::kLikely);
    if (type.integer == Use::kSure) use.integer = std::min(use.integer, Use::kLikely);
  }
}

}  // namespace

void add_mangled_evidence(std::string_view symbol, Summary& function) {
  if (!symbol.starts_with("_Z")) return;
  const std::string text = demangle(symbol);
  const std::string_view demangled = text;
  const std::size_t end = demangled.rfind(')');
  if (end == std::string_view::npos) return;
  const std::string_view name = without_signature(demangled.substr(0, end + 1));
  const std::size_t begin = name.data() - demangled.data() + name.size() + 1;
  if (begin > end) return;
  std::vector<std::string_view> names = split_parameters(demangled.substr(begin, end - begin));
  if (!names.empty() && names.back() == "...") {
    function.is_variadic = true;
    names.pop_back();
  }
  std::vector<Use> types;
  for (const std::string_view type : names) {
    if (const auto use = use_of_type(type)) types.push_back(*use);
  }
  if (types.size() > kMostSlots / 2) return;

  const unsigned floats = std::ranges::count_if(types, &Use::is_float);
  const unsigned integers = types.size() - floats;
  const bool is_member = end + 1 != demangled.size() || name.find("::~") != std::string_view::npos;
  const bool is_scoped = name.find("::") != std::string_view::npos;
  const unsigned taken = integers_taken(function, floats - std::min(floats, kVectorInputs));
  const unsigned hidden = std::max<unsigned>(is_member, taken - std::min(taken, integers));
  const Value& result = function.results[0].value;
  const bool may_return_in_memory =
      (result.origins & 1) != 0 || function.results[0].evidence == Result::Evidence::kOpaque;
  const unsigned most_hidden = unsigned{is_scoped} + unsigned{may_return_in_memory};

  if (types.size() == names.size() && hidden <= 2 && hidden >= most_hidden) {
    for (Use& use : function.uses) use.is_possible = false;
    function.is_declared = true;
    return place_types(types, hidden, function);
  }
  // Only the numbers are known, and those at least.
  const unsigned others = names.size() - types.size();
  if (!is_scoped || hidden > others)
    suggest_types(names, hidden - std::min(hidden, others), function);
  for_each_input(first_registers(integers + unsigned{is_member}, floats),
                 [&](unsigned input) { function.uses[input].is_read = true; });
  const Inputs allowed = first_registers(integers + 2 * others + most_hidden, floats + 2 * others);
  function.possible &= allowed;
  for_each_input(first_registers(integers + others + most_hidden, 0),
                 [&](unsigned input) { function.uses[input].is_possible = true; });
}

}  // namespace unkern::prototypes
