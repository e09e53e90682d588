#include "target/nvidia/listing/attribute_lines.h"

#include "support/spelling.h"
#include "support/strings.h"

namespace unkern::nvidia {
namespace {

constexpr std::size_t kLongestValue = 0xffff;

std::uint8_t read_attribute_id(LineReader& line) {
  if (line.at_number()) return line.unsigned_number(0xff);
  const char* at = line.at();
  std::string name(line.token("an attribute's name or number"));
  std::ranges::transform(name, name.begin(), to_upper);
  if (name.starts_with("EIATTR_")) name.erase(0, name.find('_') + 1);
  const auto id = attribute_id(name);
  if (!id) blame(at, "there is no attribute `", name, "`", suggestion(name, attribute_names()));
  return *id;
}

void read_cells(LineReader& line, const AddressReader& address, ListedAttribute& listed) {
  const auto named = named_bits(listed.id);
  std::size_t bit = 0;
  std::size_t count = 0;
  do {
    const NamedBits run = count < named.size() ? named[count] : NamedBits{"", 32};
    if (!run.name.empty() && line.accept(run.name)) line.expect('=');
    listed.value.resize(align_up(bit + run.count, 32) / 8);
    const std::size_t at = bit / 32 * 4;
    if (LineReader ahead = line; run.count == 32 && ahead.accept("symbol") && ahead.accept('(')) {
      line = ahead;
      listed.symbols.emplace_back(at, line.symbol());
      line.expect(')');
    } else {
      const std::uint32_t value = read_value(line, run.count, run.count == 32 ? address : nullptr)
                                  << bit % 32;
      write_at(listed.value, at, read_at<std::uint32_t>(listed.value, at, "value") | value,
               "value");
    }
    bit += run.count;
    ++count;
  } while (line.accept(','));
  if (count < named.size()) blame(line.at(), "expected `, ", named[count].name, "=`");
}

}  // namespace

void put_attribute(std::string_view name, const Attribute& attribute,
                   const std::optional<std::vector<Cell>>& cells,
                   const std::function<std::string(const Cell&)>& text, TextBuffer& out) {
  name.empty() ? put(out, ".attribute ", Hex{attribute.id}) : put(out, ".attribute ", name);
  if (attribute.format != Format::kSized) {
    const auto value = attribute.as<std::uint16_t>();
    const char* format = attribute.format == Format::kByte   ? " byte "
                         : attribute.format == Format::kHalf ? " half "
                                                             : " none ";
    if (value != 0 || attribute.format != Format::kNoValue) put(out, format, value);
  } else if (!cells || cells->empty()) {
    out.append(attribute.value.empty() ? " hex" : " hex ");
    put_digits(attribute.value, out);
  } else {
    std::string_view separator = " ";
    for (const Cell& cell : *cells) {
      put(out, std::exchange(separator, ", "), cell.name, cell.name.empty() ? "" : "=");
      if (cell.kind != Cell::Kind::kNumber) {
        out.append(text(cell));
      } else {
        cell.value <= 1024 ? put(out, cell.value) : put(out, Hex{cell.value});
      }
    }
  }
  out.append("\n");
}

ListedAttribute read_attribute(LineReader& line, const AddressReader& address) {
  ListedAttribute listed{line.at(), Format::kSized, read_attribute_id(line)};
  const auto read_small = [&](Format format) {
    listed.format = format;
    append(listed.value, bytes_of(static_cast<std::uint16_t>(
                             format == Format::kNoValue && line.done() ? 0 : line.number(16))));
  };
  if (line.done() || line.accept("none")) {
    read_small(Format::kNoValue);
  } else if (line.accept("byte")) {
    read_small(Format::kByte);
  } else if (line.accept("half")) {
    read_small(Format::kHalf);
  } else if (line.accept("hex")) {
    line.read_hex(listed.value);
  } else if (listed.id == kExitOffsets && address && line.accept("all")) {
    listed.lists_all_exits = true;
  } else {
    read_cells(line, address, listed);
  }
  line.expect_end();
  if (listed.value.size() > kLongestValue)
    blame(listed.at, "an attribute holds at most ", kLongestValue, " bytes");
  return listed;
}

void append_resolved(Buffer& records, const EditableCubin& cubin, const ListedAttribute& listed) {
  Buffer value = listed.value;
  for (const auto& [offset, symbol] : listed.symbols)
    write_at(value, offset, resolve(cubin, symbol), "value");
  append_attribute(records, {listed.format, listed.id, value});
}

}  // namespace unkern::nvidia
