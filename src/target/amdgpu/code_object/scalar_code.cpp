#include "target/amdgpu/code_object/scalar_code.h"

#include "support/strings.h"
#include "target/amdgpu/gcn/properties.h"

namespace unkern::amdgpu {
namespace {

// A long branch may borrow VCC, which is then a pair like any other.
void number_as_sgpr(gcn::Operand& operand) {
  using Kind = gcn::Operand::Kind;
  constexpr std::int64_t kVccCode = 106;
  constexpr std::int64_t kTtmpCode = 108;
  if (operand.kind == Kind::kTtmp) {
    operand = {.kind = Kind::kSgpr, .count = operand.count, .value = kTtmpCode + operand.value};
  } else if (operand.kind == Kind::kName && operand.text.starts_with("vcc")) {
    operand = {.kind = Kind::kSgpr,
               .count = static_cast<std::uint8_t>(operand.text == "vcc" ? 2 : 1),
               .value = kVccCode + (operand.text == "vcc_hi" ? 1 : 0)};
  }
}

void take_properties(ScalarInstruction& instruction, unsigned major) {
  const ir::Properties* properties = gcn::properties_of(instruction.mnemonic);
  if (properties == nullptr) return void(instruction.is_opaque = true);
  const auto value = [&](std::string_view key) { return gcn::value_on(*properties, key, major); };
  instruction.flow = properties->flow;
  if (instruction.flow != ir::Flow::kNext) instruction.is_conditional = bool(value("conditional"));
  instruction.is_opaque = instruction.mnemonic.starts_with("s_") && value("opaque");
  instruction.writes_scc = value("writes").value_or("").find("scc") != std::string_view::npos;
  const bool is_partial = value("partial").has_value();
  std::string_view roles = value("operands").value_or("");
  for (std::uint32_t bit = 1; !roles.empty(); bit <<= 1) {
    const std::string_view role = take_until(roles, ',');
    if (role != "use") instruction.defs |= bit;
    if (role == "def" && !is_partial) instruction.uses &= ~bit;
  }
}

}  // namespace

bool ScalarInstruction::names(std::uint32_t among, unsigned sgpr) const {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::optional<unsigned> first = this->sgpr(i);
    if (first && (among >> i & 1) != 0 && sgpr - *first < operands[i].count) return true;
  }
  return false;
}

ScalarInstruction ScalarCode::at(std::uint64_t offset) const {
  using enum gcn::Role;
  const bool is_data = std::ranges::any_of(
      data, [&](Extent extent) { return offset + 4 > extent.offset && offset < extent.end(); });
  ScalarInstruction instruction{
      is_data ? gcn::Instruction{.size = 4} : decoder.decode(bytes.subspan(offset)), offset};
  if (instruction.form != nullptr) instruction.operands = decoder.operands(instruction);
  if (instruction.form == nullptr ||
      (instruction.operands.empty() && instruction.form->operand_count > 1)) {
    instruction.is_opaque = true;
    return instruction;
  }
  instruction.mnemonic = decoder.mnemonic(instruction);
  for (gcn::Operand& operand : instruction.operands) number_as_sgpr(operand);

  // Compiled code makes its addresses with these alone, and so is printed without the properties.
  const gcn::Role role = instruction.role;
  if (role == kGetPc || role == kExtendSign || role == kAddLow || role == kAddHigh ||
      role == kAdd64) {
    instruction.defs = 1;
    instruction.uses = ~1U;
    instruction.writes_scc = role == kAddLow || role == kAddHigh;
  } else {
    take_properties(instruction, decoder.table().processor().major);
  }
  return instruction;
}

}  // namespace unkern::amdgpu
