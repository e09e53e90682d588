#include "listing/data_reader.h"

#include <algorithm>

#include "support/spelling.h"
#include "support/strings.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/relocation_types.h"

namespace unkern::listing {
namespace {

using nvidia::Format;

constexpr std::size_t kLongestValue = 0xffff;

std::uint64_t read_value(LineReader& line, unsigned bits, const AddressReader& address) {
  return line.at_number() || !address ? line.number(bits) : address(line);
}

std::uint8_t read_attribute_id(LineReader& line) {
  if (line.at_number()) return line.unsigned_number(0xff);
  const char* at = line.at();
  std::string name(line.token("an attribute's name or number"));
  std::ranges::transform(name, name.begin(), to_upper);
  if (name.starts_with("EIATTR_")) name.erase(0, name.find('_') + 1);
  const auto id = nvidia::attribute_id(name);
  if (!id)
    blame(at, "there is no attribute `", name, "`", suggestion(name, nvidia::attribute_names()));
  return *id;
}

void read_cells(LineReader& line, const AddressReader& address, AttributeDraft& draft) {
  const auto named = nvidia::named_bits(draft.id);
  std::size_t bit = 0;
  std::size_t count = 0;
  do {
    const nvidia::NamedBits run = count < named.size() ? named[count] : nvidia::NamedBits{"", 32};
    if (!run.name.empty() && line.accept(run.name)) line.expect('=');
    draft.value.resize(align_up(bit + run.count, 32) / 8);
    const std::size_t at = bit / 32 * 4;
    if (LineReader ahead = line; run.count == 32 && ahead.accept("symbol") && ahead.accept('(')) {
      line = ahead;
      draft.symbols.emplace_back(at, line.symbol());
      line.expect(')');
    } else {
      const std::uint32_t value = read_value(line, run.count, run.count == 32 ? address : nullptr)
                                  << bit % 32;
      write_at(draft.value, at, read_at<std::uint32_t>(draft.value, at, "value") | value, "value");
    }
    bit += run.count;
    ++count;
  } while (line.accept(','));
  if (count < named.size()) blame(line.at(), "expected `, ", named[count].name, "=`");
}

template <typename Types>
std::uint32_t read_relocation_type(LineReader& line, const Types& types, std::string_view example) {
  for (const auto& type : types) {
    if (line.accept(type.name)) return type.number;
  }
  if (!line.at_number())
    blame(line.at(), "expected a type of relocation, such as ", example, ", or its number");
  return line.unsigned_number(~0U);
}

// ".fill COUNT, SIZE, VALUE"
void read_fill(LineReader& line, Buffer& out, std::uint64_t room) {
  const char* at = line.at();
  const std::uint64_t count = line.unsigned_number(~0U);
  line.expect(',');
  const std::size_t size = line.unsigned_number(4);
  line.expect(',');
  if (size == 0 || count * size > room)
    blame(at, "expected up to ", room, " bytes, in items of 1 to 4");
  const std::uint64_t value = line.number(8 * size);
  const std::size_t start = out.size();
  out.resize(start + count * size);
  for (std::size_t i = start; i < out.size(); i += size) std::memcpy(&out[i], &value, size);
}

}  // namespace

Origin read_origin(LineReader& line) { return {line.unsigned_number(~0U), line.digest()}; }

void check_fixed(LineReader& line, const char* at, std::uint64_t offset, bool& has_moved) {
  const std::uint64_t wanted = line.number();
  const std::string reason = line.accept(',') ? line.name() : "it is fixed";
  if (offset == wanted || std::exchange(has_moved, true)) return;
  throw Fault{
      at,
      concat("the code at ", Hex{wanted}, " would move to ", Hex{offset}, ", but ", reason),
      {"keep it in its place; or, if nothing refers to it, delete the kernel's `.fixed` lines"}};
}

bool read_data(LineReader& line, Buffer& out, std::uint64_t most, const AddressReader& address) {
  const std::uint64_t room = most - std::min(out.size(), most);
  if (line.accept(".hex")) {
    line.read_hex(out);
  } else if (line.accept(".word") || line.accept(".long")) {
    do {
      append(out, bytes_of(static_cast<std::uint32_t>(read_value(line, 32, address))));
    } while (line.accept(','));
  } else if (line.accept(".byte")) {
    do {
      out.push_back(line.number(8));
    } while (line.accept(','));
  } else if (line.accept(".fill")) {
    read_fill(line, out, room);
  } else if (line.accept(".zero")) {
    out.resize(out.size() + line.unsigned_number(room));
  } else if (line.accept(".ascii")) {
    append(out, as_bytes(line.name()));
  } else if (line.accept(".string")) {
    append(out, as_bytes(line.name() + '\0'));
  } else {
    return false;
  }
  line.expect_end();
  return true;
}

AttributeDraft read_attribute(LineReader& line, const AddressReader& address) {
  AttributeDraft draft{line.at(), Format::kSized, read_attribute_id(line)};
  const auto read_small = [&](Format format) {
    draft.format = format;
    append(draft.value, bytes_of(static_cast<std::uint16_t>(
                            format == Format::kNoValue && line.done() ? 0 : line.number(16))));
  };
  if (line.done() || line.accept("none")) {
    read_small(Format::kNoValue);
  } else if (line.accept("byte")) {
    read_small(Format::kByte);
  } else if (line.accept("half")) {
    read_small(Format::kHalf);
  } else if (line.accept("hex")) {
    line.read_hex(draft.value);
  } else if (draft.id == nvidia::kExitOffsets && address && line.accept("all")) {
    draft.lists_all_exits = true;
  } else {
    read_cells(line, address, draft);
  }
  line.expect_end();
  if (draft.value.size() > kLongestValue)
    blame(draft.at, "an attribute holds at most ", kLongestValue, " bytes");
  return draft;
}

RelocationDraft read_relocation(LineReader& line, std::uint64_t offset,
                                const AddressReader& address, unsigned machine) {
  RelocationDraft draft{
      offset, machine == EM_CUDA
                  ? read_relocation_type(line, nvidia::kRelocationTypes, "R_CUDA_ABS32_LO_32")
                  : read_relocation_type(line, amdgpu::kRelocationTypes, "R_AMDGPU_ABS64")};
  line.expect(',');
  draft.symbol = line.symbol();
  if (line.accept(',')) draft.addend = read_value(line, 64, address);
  return draft;
}

std::uint32_t resolve(const Symbols& symbols, const SymbolName& symbol) {
  if (const auto* index = std::get_if<std::uint32_t>(&symbol.value)) {
    if (*index >= symbols.all.size())
      blame(symbol.at, "there are only ", symbols.all.size(), " symbols");
    return *index;
  }
  const auto& name = std::get<std::string>(symbol.value);
  if (const auto index = symbols.find(name)) return *index;
  std::vector<std::string_view> names;
  names.reserve(symbols.all.size());
  for (const elf::Model::Symbol& known : symbols.all) names.push_back(known.name);
  blame(symbol.at, "the module does not define `", name, "`", suggestion(name, names));
}

elf::Relocation resolve(const Symbols& symbols, const RelocationDraft& draft) {
  return {draft.offset, draft.type, resolve(symbols, draft.symbol), draft.addend.value_or(0)};
}

void append_resolved(Buffer& records, const nvidia::EditableCubin& cubin,
                     const AttributeDraft& draft) {
  Buffer value = draft.value;
  for (const auto& [offset, symbol] : draft.symbols)
    write_at(value, offset, resolve(cubin, symbol), "value");
  nvidia::append_attribute(records, {draft.format, draft.id, value});
}

}  // namespace unkern::listing
