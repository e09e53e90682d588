#include "driver/launch/parameters.h"

#include "driver/launch/numbers.h"
#include "support/demangle.h"
#include "support/fail.h"

namespace unkern::launching {
namespace {

/// "int" and "pair<int, int>*" out of "void f<8>(int, pair<int, int>*)".
std::vector<std::string_view> parameter_types(std::string_view demangled) {
  const std::string_view name = without_signature(demangled);
  const std::string_view list = demangled.substr(name.data() + name.size() - demangled.data());
  std::vector<std::string_view> types;
  int depth = 0;
  for (std::size_t at = 0, start = 1; at < list.size(); ++at) {
    if (list[at] == '(' || list[at] == '<') ++depth;
    if (list[at] == ')' || list[at] == '>') --depth;
    if (depth == 0 || (depth == 1 && list[at] == ',')) {
      types.push_back(trim(list.substr(start, at - start)));
      start = at + 1;
    }
  }
  return types;
}

/// As NumPy spells it, such as "f4". Integers with and without a sign are one type here.
std::string_view element_of(std::string_view type) {
  constexpr std::pair<std::string_view, std::string_view> kElements[] = {
      {"__half", "f2"}, {"float", "f4"}, {"double", "f8"},   {"short", "i2"},
      {"int", "i4"},    {"long", "i8"},  {"long long", "i8"}};
  for (const std::string_view end : {"*", " const", " volatile"}) {
    if (type.ends_with(end)) type.remove_suffix(end.size());
  }
  if (type.starts_with("unsigned ")) take_until(type, ' ');
  const auto* found = std::ranges::find(kElements, type, [](auto row) { return row.first; });
  return found == std::end(kElements) ? "" : found->second;
}

/// One parameter, and what it takes.
class Slot {
 public:
  /// `type` is empty if it is not known.
  Slot(std::size_t size, std::string_view type) : size_(size), type_(type) {}

  std::string describe() const {
    if (type_.empty()) return counted(size_, "byte");
    return concat(printable(type_), ", ", counted(size_, "byte"));
  }

  Argument operator()(Integer number) const {
    const auto as_signed = static_cast<std::int64_t>(number.bits);
    if (const auto format = declared_format()) {
      return encode_float(
          number.is_negative ? static_cast<double>(as_signed) : static_cast<double>(number.bits),
          *format);
    }
    if (auto value = encode_integer(number, size_)) return std::move(*value);
    refuse(number.is_negative ? concat(as_signed) : concat(number.bits));
  }

  Argument operator()(double number) const {
    if (const auto format = declared_format()) return encode_float(number, *format);
    for (const FloatFormat format : {kHalf, kSingle, kDouble}) {
      if (format.size() == size_ && !is_integer_or_pointer()) return encode_float(number, format);
    }
    refuse("a float");
  }

  Argument operator()(const RawValue& value) const {
    if (value.bytes.size() != size_) refuse("a value of " + counted(value.bytes.size(), "byte"));
    return value;
  }

  Argument operator()(const Array& array) const {
    if (!takes_pointer()) refuse("an array");
    return array;
  }

  Argument operator()(const Tensor& tensor) const {
    if (!takes_pointer() && size_ != kTensorMapSize) refuse("a tensor map");
    return tensor;
  }

 private:
  std::optional<FloatFormat> declared_format() const {
    constexpr std::pair<std::string_view, FloatFormat> kFloats[] = {
        {"__half", kHalf}, {"__nv_bfloat16", kBfloat}, {"float", kSingle}, {"double", kDouble}};
    for (const auto& [name, format] : kFloats) {
      if (name == type_ && format.size() == size_) return format;
    }
    return std::nullopt;
  }

  bool is_integer_or_pointer() const {
    const std::string_view last_word = type_.substr(type_.rfind(' ') + 1);
    return last_word.ends_with('*') || last_word == "short" || last_word == "int" ||
           last_word == "long";
  }

  bool takes_pointer() const { return size_ == kPointerSize && !declared_format(); }

  [[noreturn]] void refuse(std::string_view what) const {
    fail(what, " does not fit its parameter (", describe(), ")");
  }

  std::size_t size_;
  std::string_view type_;
};

}  // namespace

std::vector<Argument> fit_arguments(const Kernel& kernel, std::span<const Argument> arguments) {
  const std::size_t count = kernel.parameters.size();
  const std::string demangled = kernel.demangled();
  std::vector<std::string_view> types = parameter_types(demangled);
  if (types.size() != count) types.assign(count, {});

  if (arguments.size() != count) {
    std::vector<std::string> sizes;
    for (const Parameter& parameter : kernel.parameters) sizes.push_back(concat(parameter.size));
    fail("it takes ", counted(count, "argument"),
         count == 0 ? "" : concat(" (of ", join(sizes, ", "), " bytes)"), ", and was given ",
         arguments.size());
  }
  std::vector<Argument> fitted;
  for (std::size_t i = 0; i < count; ++i) {
    const Slot slot(kernel.parameters[i].size, types[i]);
    fitted.push_back(within([&] { return concat("argument ", i + 1); },
                            [&] { return std::visit(slot, arguments[i]); }));
  }
  return fitted;
}

std::vector<std::string> doubts_about_types(const Kernel& kernel,
                                            std::span<const std::string> types) {
  const std::string demangled = kernel.demangled();
  const std::vector<std::string_view> declared = parameter_types(demangled);
  std::vector<std::string> notes;
  for (std::size_t i = 0; i < types.size() && types.size() == declared.size(); ++i) {
    // Single bytes, which start with "|", may stand for anything.
    if (types[i].size() != 3 || types[i][0] != '<') continue;
    const char kind = types[i][1] == 'u' ? 'i' : types[i][1];
    const std::string_view wanted = element_of(declared[i]);
    if ((kind != 'i' && kind != 'f') || wanted.empty() || wanted == std::string{kind, types[i][2]})
      continue;
    notes.push_back(concat("argument ", i + 1, " has ", 8 * (types[i][2] - '0'), "-bit ",
                           kind == 'f' ? "floats" : "integers", ", and its parameter is `",
                           printable(declared[i]), "`; the bits are passed as they are"));
  }
  return notes;
}

}  // namespace unkern::launching
