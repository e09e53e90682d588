#include "text/data_reader.h"

#include <algorithm>

#include "support/spelling.h"
#include "support/strings.h"

namespace unkern {
namespace {

std::uint32_t read_relocation_type(LineReader& line, const elf::RelocationTypes& types) {
  for (const elf::RelocationType& type : types.all) {
    if (line.accept(type.name)) return type.number;
  }
  if (!line.at_number())
    blame(line.at(), "expected a type of relocation, such as ", types.example, ", or its number");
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

std::uint64_t read_value(LineReader& line, unsigned bits, const AddressReader& address) {
  return line.at_number() || !address ? line.number(bits) : address(line);
}

ir::Origin read_origin(LineReader& line) { return {line.unsigned_number(~0U), line.digest()}; }

void check_fixed(LineReader& line, const char* at, std::uint64_t offset, bool& has_moved) {
  const std::uint64_t wanted = line.number();
  const std::string reason = line.accept(',') ? line.name() : "it is fixed";
  if (offset == wanted || std::exchange(has_moved, true)) return;
  throw Fault{at,
              concat("the code at ", Hex{wanted}, " would move to ", Hex{offset}, ", but ", reason),
              {"edits that move no code work, such as replacing instructions one for one"}};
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

ir::Relocation read_relocation(LineReader& line, std::uint64_t offset,
                               const elf::RelocationTypes& types, const AddressReader& address) {
  ir::Relocation relocation{offset, read_relocation_type(line, types)};
  line.expect(',');
  relocation.symbol = line.symbol();
  if (line.accept(',')) relocation.addend = read_value(line, 64, address);
  return relocation;
}

std::uint32_t resolve(const Symbols& symbols, const ir::SymbolName& symbol) {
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

elf::Relocation resolve(const Symbols& symbols, const ir::Relocation& relocation) {
  return {relocation.offset, relocation.type, resolve(symbols, relocation.symbol),
          relocation.addend.value_or(0)};
}

}  // namespace unkern
