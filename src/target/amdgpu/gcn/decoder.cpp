#include "target/amdgpu/gcn/decoder.h"

namespace unkern::gcn {
namespace {

/// An empty run reads as zero.
std::uint32_t code_at(Run source, std::uint64_t bits) {
  return bits >> source.start & ((1U << source.count) - 1);
}

bool may_have_literal(const Form& form, std::uint64_t bits) {
  bool may = form.fixed_literal_size != 0;
  // Both codes end in these bits. literal_size_of() looks at the whole field.
  for (const Run source : form.sources) may |= (~bits >> source.start & 0xfe) == 0;
  return may;
}

unsigned literal_size_of(const Form& form, std::uint64_t bits) {
  if (form.fixed_literal_size != 0) return form.fixed_literal_size;
  unsigned size = 0;
  for (const Run source : form.sources) {
    if (code_at(source, bits) == kLiteral64Code && form.takes_literal64) return 8;
    if (code_at(source, bits) == kLiteralCode) size = 4;
  }
  return size;
}

bool may_be_escaped(std::uint64_t bits) { return is_escape(bits) | is_escape(bits >> 32); }

[[gnu::always_inline]] inline auto candidates(const Table& table, const Node& node,
                                              std::uint64_t bits) {
  const Bucket& bucket = table.bucket(node, bits);
  return table.indices({bucket.forms, bucket.count})
      .subspan(may_be_escaped(bits) ? 0 : bucket.escaped);
}

/// False if the code ends before the instruction does.
bool take_long(const Form& form, std::size_t room, Instruction& instruction) {
  const Word& word = instruction.word;
  const unsigned literal_size = literal_size_of(form, word.parts[0]);
  if (form.size + literal_size > room) return false;
  instruction.size = form.size + literal_size;
  instruction.literal_size = literal_size;
  if (literal_size != 0) instruction.literal = word.get(8 * form.size, 32);
  if (literal_size == 8)
    instruction.literal |= std::uint64_t{word.get(8 * form.size + 32, 32)} << 32;
  return true;
}

Operand operand_of(const Entry& entry, std::string_view text, std::uint64_t literal) {
  using Kind = Operand::Kind;
  if (entry.quirk >= Entry::kLiteral)
    return {.kind = Kind::kLiteral, .value = static_cast<std::int64_t>(literal)};
  const TokenKind kind = kind_of(entry.key);
  if (is_register(entry.key)) {
    constexpr Kind kFiles[] = {Kind::kSgpr, Kind::kVgpr, Kind::kAgpr, Kind::kTtmp};
    return {.kind = kFiles[static_cast<int>(kind)],
            .count = static_cast<std::uint8_t>(register_count(entry.key)),
            .value = first_register(entry.key),
            .text = text};
  }
  if (kind == TokenKind::kInteger)
    return {.kind = Kind::kInteger, .value = integer_of(entry.key), .text = text};
  return {.kind = kind == TokenKind::kFloat ? Kind::kFloat : Kind::kName, .text = text};
}

/// False if one is reserved.
template <typename Visit>
bool for_each_operand(const Table& table, const Instruction& instruction, const Visit& visit) {
  const Word& word = instruction.word;
  for (const Slot& slot : table.slots(*instruction.form).first(instruction.form->operand_count)) {
    const std::uint32_t code = slot.bits.get(word);
    if (slot.notation == Notation::kSecond) continue;
    if (slot.notation != Notation::kLookup) {
      const bool is_signed = slot.notation == Notation::kSigned ||
                             slot.notation == Notation::kSignedHex ||
                             slot.notation == Notation::kBranch;
      visit({.kind = Operand::Kind::kInteger,
             .value = is_signed ? sign_extended(code, slot.bits.count()) : std::int64_t{code}});
      continue;
    }
    const std::uint32_t lookup = table.choose(slot, word);
    if (lookup == Slot::kAbsent) continue;
    if (lookup == Slot::kReserved) return false;
    const Entry& entry = table.entries(table.lookup(lookup))[code];
    if (entry.quirk == Entry::kReserved) return false;
    Operand operand = operand_of(entry, table.text(entry), instruction.literal);
    operand.negated = word.test(slot.negate);
    operand.absolute = word.test(slot.absolute);
    operand.sign_extended = word.test(slot.sign_extend);
    visit(operand);
  }
  return true;
}

/// Whether a source announces a DPP or SDWA dword, and the form has none.
bool lacks_extension(const Table& table, const Form& form, const Word& word) {
  return may_be_escaped(word.parts[0]) && !is_escaped(form.suffix) &&
         !for_each_operand(table, {word, &form}, [](const Operand&) {});
}

template <typename IsWanted>
[[gnu::always_inline]] inline Instruction decode_among(const Table& table, Wave wave, Bytes code,
                                                       const IsWanted& is_wanted) {
  Instruction instruction{.wave = wave};
  Word& word = instruction.word;
  if (code.size() >= Word::kMostBytes) [[likely]] {
    std::memcpy(word.bytes(), code.data(), Word::kMostBytes);
  } else {
    std::ranges::copy(code, word.bytes());
  }

  const std::uint64_t bits = word.parts[0];
  const Node& node = table.node(bits);
  for (const std::uint32_t index : candidates(table, node, bits)) {
    const Form& form = table.form(index);
    if (!form.matches(word) || !form.is_for(wave) || !is_wanted(form) || form.size > code.size())
      continue;
    // The next instruction waits for this size, and the node has it three loads before the form.
    if (form.size <= node.size && !may_have_literal(form, bits) && !may_be_escaped(bits))
        [[likely]] {
      instruction.size = node.size;
    } else if (lacks_extension(table, form, word)) {
      continue;
    } else if (!take_long(form, code.size(), instruction)) {
      instruction.size = code.size() / 4 * 4;
      return instruction;
    }
    instruction.form = &form;
    instruction.role = form.role;
    return instruction;
  }
  const std::size_t room = code.size() < 4 ? code.size() : code.size() / 4 * 4;
  instruction.size = std::min<std::size_t>(room, size_by_format(table.processor(), word));
  return instruction;
}

}  // namespace

Instruction Decoder::decode(Bytes code) const {
  return decode_among(*table_, wave_, code, [](const Form&) { return true; });
}

Instruction Decoder::decode(Bytes code, Syntax syntax) const {
  return decode_among(*table_, wave_, code, [&](const Form& form) { return form.is_for(syntax); });
}

std::size_t Decoder::skim(Bytes code, std::uint8_t* __restrict sizes) const {
  std::size_t at = 0;
  while (at + Word::kMostBytes <= code.size()) {
    Word word;
    std::memcpy(word.bytes(), &code[at], sizeof(Form::Halves));
    const std::uint64_t bits = word.parts[0];
    const Node& node = table_->node(bits);
    const Form* found = nullptr;
    for (const std::uint32_t index : candidates(*table_, node, bits)) {
      if (const Form& form = table_->form(index); form.matches(word) && form.is_for(wave_)) {
        found = &form;
        break;
      }
    }
    if (found == nullptr || deals_in_addresses(found->role)) break;
    unsigned size = node.size;
    if (found->size > size || may_have_literal(*found, bits) || may_be_escaped(bits)) [[unlikely]] {
      size = found->size + literal_size_of(*found, bits);
      if (size > Word::kMostBytes || lacks_extension(*table_, *found, word)) break;
    }
    sizes[at / 4] = size;
    at += size;
  }
  return at;
}

std::string_view Decoder::mnemonic(const Instruction& instruction) const {
  return table_->mnemonic(*instruction.form);
}

std::vector<Operand> Decoder::operands(const Instruction& instruction) const {
  std::vector<Operand> operands;
  operands.reserve(instruction.form->operand_count);
  const auto note = [&](const Operand& operand) { operands.push_back(operand); };
  if (!for_each_operand(*table_, instruction, note)) operands.clear();
  return operands;
}

Operand Decoder::longest_address(const Instruction& instruction) const {
  if (!mnemonic(instruction).starts_with("image_") || table_->processor().major >= 10) return {};
  constexpr std::pair<std::string_view, unsigned> kParts[] = {
      {"load", 4},    {"store", 4},    {"atomic", 4},   {"resinfo", 1}, {"sample", 3}, {"lod", 3},
      {"gather4", 3}, {"gather4h", 3}, {"gather8h", 3}, {"o", 1},       {"b", 1},      {"c", 1},
      {"l", 1},       {"cl", 1},       {"d", 6},        {"cd", 6}};
  const std::vector<Operand> all = operands(instruction);
  if (all.size() < 2) return {};
  unsigned count = 0;
  for (const std::string_view word : split(mnemonic(instruction), '_')) {
    for (const auto& [part, size] : kParts) count += word == part ? size : 0;
  }
  Operand address = all[1];
  address.count = std::min<unsigned>(count, 256 - address.value);
  return address;
}

void Decoder::count_registers(const Instruction& instruction, RegisterCounts& counts) const {
  const Operand address = longest_address(instruction);
  counts.vgprs = std::max<unsigned>(counts.vgprs, address.value + address.count);
  for_each_operand(*table_, instruction, [&](const Operand& operand) {
    using enum Operand::Kind;
    if (operand.kind == kName) {
      counts.names_vcc |= operand.text.starts_with("vcc");
      counts.names_flat_scratch |= operand.text.starts_with("flat_scratch");
    } else if (operand.kind == kSgpr || operand.kind == kVgpr || operand.kind == kAgpr) {
      unsigned& count = operand.kind == kSgpr   ? counts.sgprs
                        : operand.kind == kVgpr ? counts.vgprs
                                                : counts.agprs;
      count = std::max<unsigned>(count, operand.value + operand.count);
    }
  });
}

}  // namespace unkern::gcn
