#include "target/amdgpu/gcn/parts.h"

#include <charconv>

#include "support/text.h"
#include "target/amdgpu/gcn/properties.h"

namespace unkern::gcn {
namespace {

using ir::Index, ir::Input;
using Unit = Lifter::Unit;

// The lifter has no registers for these, so an instruction that names one stays in its place.
constexpr std::string_view kUntracked[] = {"flat_scratch", "xnack_mask",     "tba",     "tma",
                                           "lds_direct",   "src_lds_direct", "src_pops"};

// Only where all operands have 32 bits is a number just what a register would hold.
bool takes_words(std::string_view stem) {
  const std::size_t digits = stem.find("32");
  return digits + 2 == stem.size() && stem.find("16") == std::string_view::npos &&
         stem.find("64") == std::string_view::npos && stem.find("_pk") == std::string_view::npos &&
         stem.find("_mix") == std::string_view::npos &&
         stem.find_first_of("48") == std::string_view::npos;
}

}  // namespace

PartReader::PartReader(const Decoder& decoder, const ir::Function& function, Index index)
    : decoded(decoder.decode(function.instructions[index].encoding.bytes())),
      instruction(function.instructions[index]),
      kind(Lifter::kind_of(instruction)),
      stem(stem_of(kind.mnemonic)),
      computes(kind.properties->value_of("computes").value_or("")),
      decoder_(decoder),
      accesses_(function.accesses_of(instruction)) {}

void PartReader::read(std::span<const Input> address, std::vector<Input>& inputs,
                      std::vector<ir::Register>& results) {
  const auto add = [&](const ir::Access& access) {
    for (unsigned i = 0; i < access.count; ++i) inputs.push_back(Input::of(access.first + i));
  };
  const std::vector<Operand> operands = decoder_.operands(decoded);
  taken.operands.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    Taken::Piece piece{.first = static_cast<unsigned>(inputs.size())};
    for (const ir::Access& access : accesses_) {
      if (access.slot != static_cast<char>('0' + i)) continue;
      piece.text += access.writes ? '=' : '#';
      piece.text += std::to_string(access.count);
      piece.is_result |= access.writes;
      if (!access.writes) add(access);
    }
    if (piece.text.empty()) piece.text = read_other(operand, !address.empty(), inputs);
    if (operand.text.ends_with(".l") || operand.text.ends_with(".h"))
      piece.text += operand.text.back();
    if (operand.negated) piece.text += '-';
    if (operand.absolute) piece.text += '|';
    if (operand.sign_extended) piece.text += 's';
    piece.count = inputs.size() - piece.first;
    taken.operands.push_back(std::move(piece));
  }
  inputs.insert(inputs.end(), address.begin(), address.end());

  std::ranges::copy_if(accesses_, std::back_inserter(taken.written), &ir::Access::writes);
  if (computes == "mode" || (kind.traits & hazards::kHwreg && !taken.written.empty() &&
                             taken.written[0].first >= ids::kHardware))
    taken.written = {{.first = kMode, .writes = true, .is_partial = true}};
  const bool is_vector = kind.unit != Unit::kScalar && kind.unit != Unit::kScalarMemory;
  const bool writes_masks = std::ranges::any_of(
      taken.written, [](const ir::Access& one) { return one.first >= ids::kSgprs; });
  for (const ir::Access& access : accesses_) {
    const bool is_named =
        access.slot >= '0' && access.slot < static_cast<char>('0' + operands.size());
    if (access.writes || is_named) continue;
    const bool is_exec = access.first == ids::kExec && access.slot == 'x';
    if (is_exec && is_vector && (!writes_masks || picks_lane())) continue;
    if (is_exec && !taken.exec) taken.exec = inputs.size();
    add(access);
  }
  for (const ir::Access& access : taken.written) {
    if (access.is_partial) add(access);
    for (unsigned i = 0; i < access.count; ++i) results.push_back(access.first + i);
  }
}

Word PartReader::other_bits() const {
  const Table& table = decoder_.table();
  Word word;
  std::memcpy(word.bytes(), decoded.word.bytes(), decoded.form->size);
  for (const Slot& slot : table.slots(*decoded.form).first(decoded.form->operand_count)) {
    const std::uint32_t lookup =
        slot.notation == Notation::kLookup ? table.choose(slot, decoded.word) : Slot::kAbsent;
    const bool is_told =
        lookup < Slot::kReserved
            ? table.entries(table.lookup(lookup))[slot.bits.get(decoded.word)].quirk !=
                  Entry::kAlias
            : slot.notation != Notation::kLookup && slot.notation != Notation::kSecond;
    // What is opaque may count from the registers that it names.
    if (is_told && (!instruction.is_unknown || slot.notation == Notation::kBranch))
      word = slot.bits.with(word, 0);
  }
  return word;
}

std::string PartReader::read_other(const Operand& operand, bool has_address,
                                   std::vector<Input>& inputs) {
  using enum Operand::Kind;
  if (operand.kind == kName || operand.count != 0) {
    taken.names_untracked |=
        operand.count != 0 || std::ranges::any_of(kUntracked, [&](std::string_view name) {
          return operand.text.starts_with(name);
        });
    return std::string(operand.text);
  }
  const bool is_in_own_field = operand.kind == kInteger && operand.text.empty();
  if ((operand.kind == kLiteral && has_address) ||
      (is_in_own_field && decoded.role == Role::kBranch))
    return "address";
  const bool is_word = takes_words(stem) && !kind.is_sdwa && kind.second_half == 0 &&
                       (kind.unit == Unit::kScalar || kind.unit == Unit::kVector);
  if (operand.kind == kFloat) {
    float value = 0;
    std::from_chars(operand.text.data(), operand.text.data() + operand.text.size(), value);
    if (is_word) inputs.push_back(Input::number(std::bit_cast<std::uint32_t>(value)));
    return is_word ? "#1" : std::string(operand.text);
  }
  const bool is_copy = computes == "copy";
  inputs.push_back(Input::number(
      is_copy && is_in_own_field ? static_cast<std::int16_t>(operand.value) : operand.value));
  if (is_word && (!is_in_own_field || is_copy)) return "#1";
  inputs.push_back(Input::number(static_cast<std::uint64_t>(operand.value) >> 32));
  const bool is_pair = operand.kind == kInteger && !is_in_own_field && stem.ends_with("_b64") &&
                       (is_copy || computes == "and" || computes == "or" || computes == "xor" ||
                        computes == "and-not");
  return is_pair ? "#2"
                 : concat("n", static_cast<unsigned>(operand.kind), unsigned{decoded.literal_size});
}

}  // namespace unkern::gcn
