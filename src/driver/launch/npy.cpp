#include "driver/launch/npy.h"

#include "support/fail.h"

namespace unkern::launching {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLengthOffset = kMagic.size() + 2;

/// What stands between two delimiters as the value of `key`, in "{'descr': '<f4', 'shape': (3,)}".
std::optional<std::string_view> value_of(std::string_view header, std::string_view key, char open,
                                         char close) {
  const std::size_t at = header.find(concat("'", key, "':"));
  if (at == std::string_view::npos) fail("its header has no `", key, "`");
  const std::string_view rest = trim(header.substr(at + key.size() + 3));
  const std::size_t end = rest.find(close, 1);
  if (!rest.starts_with(open) || end == std::string_view::npos) return std::nullopt;
  return rest.substr(1, end - 1);
}

std::uint64_t element_size(std::string_view header) {
  constexpr std::string_view kPlainKinds = "biufcSV";
  const auto type = value_of(header, "descr", '\'', '\'');
  if (!type) fail("its elements have fields; save `array.view(numpy.uint8)` instead");
  if (type->starts_with('>'))
    fail("it is big-endian; save `array.astype('<", printable(type->substr(1)), "')` instead");
  const bool is_plain = type->size() > 2 && kPlainKinds.find((*type)[1]) != std::string_view::npos;
  const auto size = is_plain ? parse_number(type->substr(2)) : std::nullopt;
  if (!size) fail("its elements, of the type `", printable(*type), "`, are no plain numbers");
  return *size;
}

std::uint64_t data_size(std::string_view header) {
  std::uint64_t size = element_size(header);
  const auto shape = value_of(header, "shape", '(', ')');
  if (!shape) fail("its shape is no tuple");
  for (const std::string_view text : split(trim(*shape), ',')) {
    const auto extent = parse_number(trim(text));
    if (!extent || __builtin_mul_overflow(size, *extent, &size))
      fail("(", printable(*shape), ") is no shape");
  }
  return size;
}

}  // namespace

Npy read_npy(Bytes file) {
  if (!as_text(file).starts_with(kMagic)) fail("this is no .npy file, as numpy.save writes them");
  const unsigned version = read_at<std::uint8_t>(file, kMagic.size(), "version");
  if (version < 1 || version > 3) fail("version ", version, " of the .npy format is not known");
  const std::size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  const std::size_t length = version == 1 ? read_at<std::uint16_t>(file, kLengthOffset, "header")
                                          : read_at<std::uint32_t>(file, kLengthOffset, "header");
  const std::uint64_t size = data_size(as_text(slice(file, start, length, "header")));
  const Bytes data = file.subspan(start + length);
  if (data.size() != size)
    fail("its header calls for ", counted(size, "byte"), " of data, and it has ", data.size());
  return {std::string(as_text(file.first(start + length))), to_buffer(data)};
}

std::string_view npy_type(const Npy& array) {
  return value_of(array.header, "descr", '\'', '\'').value_or("");
}

std::string npy_header(std::string_view type, std::size_t count) {
  constexpr std::size_t kStart = kLengthOffset + 2;
  constexpr std::size_t kAlignment = 64;
  std::string text =
      concat("{'descr': '", type, "', 'fortran_order': False, 'shape': (", count, ",), }");
  text.resize(align_up(kStart + text.size() + 1, kAlignment) - kStart, ' ');
  text.back() = '\n';
  const std::uint8_t version[] = {1, 0};
  const auto length = static_cast<std::uint16_t>(text.size());
  return concat(kMagic, as_text(version), as_text(bytes_of(length)), text);
}

}  // namespace unkern::launching
