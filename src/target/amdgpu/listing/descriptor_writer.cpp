#include "target/amdgpu/listing/keywords.h"
#include "target/amdgpu/listing/writer.h"

namespace unkern::amdgpu {
namespace {

// Each returns the bytes that its block gives.

Buffer put_directives(const CodeObject& object, const FunctionSymbol& function, Bytes wanted,
                      TextBuffer& out) {
  Settings settings(object.target, wanted, function.counts());
  put(out, kDescriptorBlock.begin, " ", quote_name(function.name), "\n");
  for (std::size_t i = 0; i < directives().size(); ++i) {
    if (const auto value = settings[i])
      put(out, "    ", kDirectivePrefix, directives()[i].name, " ", *value, "\n");
  }
  put(out, kDescriptorBlock.end, "\n");
  return settings.build();
}

Buffer put_keys(Bytes wanted, TextBuffer& out) {
  Buffer built(kOldHeaderSize);
  put(out, kOldHeaderBlock.begin, "\n");
  for (const OldKey& key : old_keys()) {
    const std::uint64_t value = key.bits.get(wanted);
    key.bits.set(built, value);
    const bool is_minus_one = key.preset < 0 && value == key.bits.most();
    put(out, "    ", key.name, " = ", is_minus_one ? "-1" : concat(value), "\n");
  }
  put(out, kOldHeaderBlock.end, "\n");
  return built;
}

// A line for each run of bits that differ, so that no line overrides more than it must.
void put_other_bits(Bytes wanted, Bytes built, TextBuffer& out) {
  for (unsigned byte = 0; byte < wanted.size(); byte += 4) {
    const auto word = read_at<std::uint32_t>(wanted, byte, "descriptor");
    for (std::uint64_t rest = word ^ read_at<std::uint32_t>(built, byte, "descriptor");
         rest != 0;) {
      const unsigned start = std::countr_zero(rest);
      const BitField run{8 * byte + start, static_cast<unsigned>(std::countr_one(rest >> start))};
      put(out, ".descriptor bits[");
      if (run.count > 1) put(out, run.first + run.count - 1, ":");
      put(out, run.first, "]=", Hex{run.get(wanted)}, "\n");
      rest &= ~(run.most() << start);
    }
  }
}

}  // namespace

// The entry offset is the assembler's to work out; only what is unusual about it is said.
void write_descriptor(const CodeObject& object, const FunctionSymbol& function, TextBuffer& out) {
  Buffer wanted(function.descriptor.begin(), function.descriptor.end());
  if (is_old_header(wanted)) return put_other_bits(wanted, put_keys(wanted, out), out);
  kEntryOffset.set(wanted, kEntryOffset.get(wanted) - object.entry_offset(function));
  put_other_bits(wanted, put_directives(object, function, wanted, out), out);
}

}  // namespace unkern::amdgpu
