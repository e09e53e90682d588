#include "target/nvidia/stack_pointer.h"

#include "ir/target.h"
#include "target/nvidia/cubin/driver_words.h"
#include "text/operands.h"

namespace unkern::nvidia {
namespace {

// Where the driver leaves R1's first value.
std::string top_of_stack(unsigned sm) {
  const auto offset = find_driver_field("stackPointer")->offset(sm);
  return offset ? concat("c[0x0][", Hex{*offset}, "]") : "c[0x1][0x100]";
}

std::string signed_hex(int number) {
  return concat(number < 0 ? "-" : "", Hex{static_cast<std::uint64_t>(std::abs(number))});
}

}  // namespace

bool writes_stack_pointer(const ir::Function& lifted, ir::Index at) {
  return std::ranges::any_of(lifted.accesses_of(lifted.instructions[at]),
                             [](const ir::Access& one) { return one.writes && one.meets({1}); });
}

// Without RZ and PT, it is "MOV R1, c[0x0][0x28]" or "IADD3 R1, R1, -0x10".
StackStep stack_step(unsigned sm, const ir::Function& lifted, ir::Index at) {
  ir::Parts parts = parse_parts(lifted.target->vendor.syntax(), lifted.target->text_of(lifted, at));
  std::vector<ir::Operand>& operands = parts.operands;
  std::erase_if(operands,
                [](const ir::Operand& one) { return one.text == "RZ" || one.text == "PT"; });
  const auto is_among = [&](std::size_t count, std::initializer_list<std::string_view> mnemonics) {
    return !parts.guard && operands.size() == count && operands[0].text == "R1" &&
           std::ranges::count(mnemonics, parts.opcode) != 0;
  };
  if (is_among(2, {"MOV", "LDC", "IMAD"}) && operands[1].text == top_of_stack(sm))
    return {StackStep::Kind::kLoad};
  if (is_among(3, {"IADD3", "VIADD", "IADD", "IADD32I"}) && parts.modifiers.empty() &&
      (operands[1].text == "R1" || operands[1].text == "R1.reuse") &&
      operands[2].kind == OperandKind::kInteger)
    return {StackStep::Kind::kAdd,
            static_cast<std::int32_t>(std::get<std::int64_t>(operands[2].value))};
  return {StackStep::Kind::kOther};
}

std::string load_stack_pointer(unsigned sm) {
  return concat(sm < 100 ? "MOV" : "LDC", " R1, ", top_of_stack(sm), " ;");
}

std::string add_to_stack_pointer(unsigned sm, int bytes) {
  if (sm < 70) return concat("IADD32I R1, R1, ", signed_hex(bytes), " ;");
  return concat("IADD3 R1, ", sm < 100 ? "" : "PT, PT, ", "R1, ", signed_hex(bytes), ", RZ ;");
}

std::string on_stack(int offset) { return concat("[R1+", signed_hex(offset), "]"); }

}  // namespace unkern::nvidia
