#include "listing/data_reader.h"

#include <algorithm>

#include "base/spelling.h"
#include "isa/strings.h"
#include "nvidia/attribute_kinds.h"
#include "nvidia/relocation_types.h"

namespace unkern::listing {
namespace {

using base::blame;
using nvidia::Format;

constexpr std::size_t kLongestValue = 0xffff;

std::uint64_t read_value(LineReader& line, unsigned bits, const AddressReader& address) {
  return line.at_number() || !address ? line.number(bits) : address(line);
}

std::uint8_t read_attribute_id(LineReader& line) {
  if (line.at_number()) return line.unsigned_number(0xff);
  const char* at = line.at();
  std::string name(line.token("an attribute's name or number"));
  std::ranges::transform(name, name.begin(), isa::to_upper);
  if (name.starts_with("EIATTR_")) name.erase(0, name.find('_') + 1);
  const auto id = nvidia::attribute_id(name);
  if (!id)
    blame(at, "there is no attribute `", name, "`",
          base::suggestion(name, nvidia::attribute_names()));
  return *id;
}

void read_cells(LineReader& line, const AddressReader& address, AttributeDraft& draft) {
  const auto named = nvidia::named_bits(draft.id);
  std::size_t bit = 0;
  std::size_t count = 0;
  do {
    const nvidia::NamedBits run = count < named.size() ? named[count] : nvidia::NamedBits{"", 32};
    if (!run.name.empty() && line.accept(run.name)) line.expect('=');
    draft.value.resize(base::align_up(bit + run.count, 32) / 8);
    const std::size_t at = bit / 32 * 4;
    if (LineReader ahead = line; run.count == 32 && ahead.accept("symbol") && ahead.accept('(')) {
      line = ahead;
      draft.symbols.emplace_back(at, line.symbol());
      line.expect(')');
    } else {
      const std::uint32_t value = read_value(line, run.count, run.count == 32 ? address : nullptr)
                                  << bit % 32;
      base::write(draft.value, at, base::read<std::uint32_t>(draft.value, at, "value") | value,
                  "value");
    }
    bit += run.count;
    ++count;
  } while (line.accept(','));
  if (count < named.size()) blame(line.at(), "expected `, ", named[count].name, "=`");
}

}  // namespace

bool read_data(LineReader& line, Buffer& out, const AddressReader& address) {
  if (line.accept(".hex")) {
    line.read_hex(out);
  } else if (line.accept(".word")) {
    do {
      base::append(out, base::bytes_of(static_cast<std::uint32_t>(read_value(line, 32, address))));
    } while (line.accept(','));
  } else if (line.accept(".zero")) {
    out.resize(out.size() +
               line.unsigned_number(elf::kLargestImage - std::min(out.size(), elf::kLargestImage)));
  } else if (line.accept(".string")) {
    base::append(out, as_bytes(line.name() + '\0'));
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
    base::append(draft.value,
                 base::bytes_of(static_cast<std::uint16_t>(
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
                                const AddressReader& address) {
  const auto* known = std::ranges::find_if(
      nvidia::kRelocationTypes, [&](const auto& type) { return line.accept(type.name); });
  if (known == std::end(nvidia::kRelocationTypes) && !line.at_number()) {
    blame(line.at(), "expected a type of relocation, such as R_CUDA_ABS32_LO_32, or its number");
  }
  RelocationDraft draft{offset, known != std::end(nvidia::kRelocationTypes)
                                    ? known->number
                                    : line.unsigned_number(~0U)};
  line.expect(',');
  draft.symbol = line.symbol();
  if (line.accept(',')) draft.addend = read_value(line, 64, address);
  return draft;
}

std::uint32_t resolve(const nvidia::EditableCubin& cubin, const SymbolName& symbol) {
  if (const auto* index = std::get_if<std::uint32_t>(&symbol.value)) {
    if (*index >= cubin.elf.symbols.size())
      blame(symbol.at, "there are only ", cubin.elf.symbols.size(), " symbols");
    return *index;
  }
  const auto& name = std::get<std::string>(symbol.value);
  if (const auto index = cubin.find_symbol(name)) return *index;
  std::vector<std::string_view> names;
  names.reserve(cubin.elf.symbols.size());
  for (const elf::Model::Symbol& known : cubin.elf.symbols) names.push_back(known.name);
  blame(symbol.at, "the module does not define `", name, "`", base::suggestion(name, names));
}

elf::Relocation resolve(const nvidia::EditableCubin& cubin, const RelocationDraft& draft) {
  return {draft.offset, draft.type, resolve(cubin, draft.symbol), draft.addend.value_or(0)};
}

void append_resolved(Buffer& records, const nvidia::EditableCubin& cubin,
                     const AttributeDraft& draft) {
  Buffer value = draft.value;
  for (const auto& [offset, symbol] : draft.symbols)
    base::write(value, offset, resolve(cubin, symbol), "value");
  nvidia::append_attribute(records, {draft.format, draft.id, value});
}

}  // namespace unkern::listing
