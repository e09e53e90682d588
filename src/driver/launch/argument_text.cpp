#include "driver/launch/argument_text.h"

#include "support/fail.h"
#include "support/input_file.h"

namespace unkern::launching {

struct ElementType {
  std::string_view name;
  std::string_view in_numpy;
  std::size_t size;
  std::optional<FloatFormat> format = {};
};

namespace {

constexpr std::string_view kNpy = ".npy";

// NumPy has no bfloat16, so such an array is saved as its bits.
constexpr ElementType kTypes[] = {
    {"i8", "|i1", 1},           {"u8", "|u1", 1},
    {"i16", "<i2", 2},          {"u16", "<u2", 2},
    {"i32", "<i4", 4},          {"u32", "<u4", 4},
    {"i64", "<i8", 8},          {"u64", "<u8", 8},
    {"f16", "<f2", 2, kHalf},   {"bf16", "<u2", 2, kBfloat},
    {"f32", "<f4", 4, kSingle}, {"f64", "<f8", 8, kDouble},
};

const ElementType* find_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &ElementType::name);
  return found == std::end(kTypes) ? nullptr : found;
}

std::optional<Integer> parse_integer(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  const auto magnitude = parse_unsigned(text.substr(is_negative ? 1 : 0));
  if (!magnitude) return std::nullopt;
  if (!is_negative) return *magnitude;
  if (*magnitude > std::uint64_t{1} << 63) return std::nullopt;
  return static_cast<std::int64_t>(0 - *magnitude);
}

RawValue parse_element(std::string_view text, const ElementType& type) {
  std::optional<RawValue> value;
  if (!type.format) {
    if (const auto number = parse_integer(text)) value = encode_integer(*number, type.size);
  } else if (const auto single = parse_number<float>(text); single && type.name == "f32") {
    value = RawValue::of(*single);  // by way of a double, it would be rounded twice
  } else if (const auto number = parse_number<double>(text)) {
    value = encode_float(*number, *type.format);
  }
  if (!value) fail("`", printable(text), "` is no ", type.name);
  return *value;
}

void put_element(std::string& text, Bytes bytes, const ElementType& type) {
  if (!type.format) {
    type.name[0] == 'i' ? put(text, decode_signed(bytes)) : put(text, decode_unsigned(bytes));
    return;
  }
  char digits[32];
  const double number = decode_float(bytes, *type.format);
  const auto printed = type.name == "f64"
                           ? std::to_chars(digits, std::end(digits), number)
                           : std::to_chars(digits, std::end(digits), static_cast<float>(number));
  text.append(digits, printed.ptr);
}

RawValue parse_bytes(std::string_view digits) {
  RawValue value;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    const auto byte = parse_number<std::uint8_t>(digits.substr(at, 2), 16);
    if (!byte || digits.size() % 2 != 0) fail("each byte takes two hexadecimal digits");
    value.bytes.push_back(*byte);
  }
  return value;
}

std::optional<Argument> parse_scalar(std::string_view text) {
  if (const auto number = parse_integer(text)) return *number;
  if (const auto number = parse_number<double>(text)) return *number;
  const std::string_view head = take_until(text, ':');
  if (head == "bytes") return parse_bytes(text);
  if (const ElementType* type = find_type(head)) return parse_element(text, *type);
  return std::nullopt;
}

}  // namespace

WrittenArgument::WrittenArgument(std::string_view text) {
  const auto place = [text] { return printable(text); };
  std::string_view rest = text;
  std::string_view head = take_until(rest, ':');
  const std::string_view count = take_until(head, 'x');
  type_ = parse_number(count) ? find_type(head) : nullptr;
  if (type_ != nullptr) {
    const bool has_values = !rest.ends_with(kNpy) || rest.find(':') != std::string_view::npos;
    within(place, [&] { fill(count, has_values ? take_until(rest, ':') : ""); });
    output_ = rest;
  } else if (const std::size_t end = concat(text, ":").find(".npy:"); end != std::string::npos) {
    input_ = text.substr(0, end + kNpy.size());
    output_ = text.substr(std::min(input_.size() + 1, text.size()));
    const InputFile file(input_);
    array_ = within([&] { return file.name(); }, [&] { return read_npy(file.bytes()); });
  } else if (!(scalar_ = within(place, [&] { return parse_scalar(text); }))) {
    fail("`", place(), "` is no argument; write one like 5, f32:2.5, 3xi32:1,2,3, in.npy or ",
         "in.npy:out.npy");
  } else if (const ElementType* named = find_type(text.substr(0, text.find(':')))) {
    scalar_type_ = named->in_numpy;
  }
  if (!output_.empty() && !output_.ends_with(kNpy))
    fail(place(), ": the name of the output must end in ", kNpy);
}

void WrittenArgument::fill(std::string_view count, std::string_view values) {
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 40;
  const std::uint64_t elements = *parse_number(count);
  if (elements > kMostBytes / type_->size) fail("the array is too large");
  Buffer pattern;
  for (const std::string_view value : split(values, ','))
    append(pattern, parse_element(value, *type_).bytes);
  array_ = {npy_header(type_->in_numpy, elements), Buffer(elements * type_->size)};
  if (pattern.size() > array_.data.size()) fail("there are more values than elements");
  for (std::size_t i = 0; i < array_.data.size() && !pattern.empty(); ++i)
    array_.data[i] = pattern[i % pattern.size()];
  original_ = array_.data;
}

Argument WrittenArgument::argument() { return scalar_ ? *scalar_ : Array(array_.data); }

bool WrittenArgument::is_to_be_shown() const {
  return type_ != nullptr && output_.empty() && array_.data != original_;
}

std::string WrittenArgument::show() const {
  const Bytes data = array_.data;
  std::string text = concat(data.size() / type_->size, "x", type_->name);
  for (std::size_t at = 0; at < data.size(); at += type_->size) {
    text += at == 0 ? ':' : ',';
    put_element(text, data.subspan(at, type_->size), *type_);
  }
  return text;
}

Extent parse_extent(std::string_view text) {
  Extent extent;
  std::string_view rest = text;
  for (std::uint32_t* size : {&extent.x, &extent.y, &extent.z}) {
    const auto number = parse_number<std::uint32_t>(take_until(rest, ','));
    if (!number) break;
    *size = *number;
    if (rest.empty() && !text.ends_with(',')) return extent;
  }
  fail("`", printable(text), "` is not X, X,Y or X,Y,Z");
}

}  // namespace unkern::launching
