#include "target/amdgpu/code_object/needs.h"

#include "target/amdgpu/code_object/banks.h"
#include "target/amdgpu/gcn/printer.h"
#include "target/amdgpu/gcn/properties.h"

namespace unkern::amdgpu {
namespace {

using gcn::Role;

// Unlike llvm-objdump, this keeps a setting across branches, so as never to count too few.
unsigned count_banked_vgprs(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  const gcn::Printer printer(decoder.table(), decoder.wave());
  Banks banks;
  TextBuffer text;
  const auto take = [&](std::uint64_t /*at*/, const gcn::Instruction& instruction) {
    text.clear();
    if (banks.are_set() && printer.print_llvm(instruction, text)) banks.annotate(text.view());
    if (instruction.role != Role::kBranch) banks.pass(decoder, instruction);
  };
  for_each_instruction(decoder, code, data, take, [](Extent /*data*/) {});
  return banks.count();
}

}  // namespace

void Needs::add(const Needs& other) {
  const gcn::RegisterCounts& more = other.registers;
  registers = {std::max(registers.sgprs, more.sgprs), std::max(registers.vgprs, more.vgprs),
               std::max(registers.agprs, more.agprs), registers.names_vcc || more.names_vcc,
               registers.names_flat_scratch || more.names_flat_scratch};
}

bool Needs::covers(const Needs& other) const {
  const gcn::RegisterCounts& more = other.registers;
  return registers.sgprs >= more.sgprs && registers.vgprs >= more.vgprs &&
         registers.agprs >= more.agprs && registers.names_vcc >= more.names_vcc &&
         registers.names_flat_scratch >= more.names_flat_scratch;
}

Needs needs_of(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data) {
  Needs needs;
  const auto take = [&](std::uint64_t at, const gcn::Instruction& instruction) {
    if (instruction.form == nullptr) return;
    decoder.count_registers(instruction, needs.registers);
    // A jump through registers may be a tail call.
    const std::string_view mnemonic = decoder.mnemonic(instruction);
    const ir::Flow flow = mnemonic.starts_with("s_") ? gcn::flow_of(mnemonic) : ir::Flow::kNext;
    needs.makes_calls |=
        flow == ir::Flow::kCall || flow == ir::Flow::kReturn ||
        (instruction.role == Role::kBranch && at + instruction.branch_offset() > code.size());
  };
  for_each_instruction(decoder, code, data, take, [](Extent /*data*/) {});
  if (Banks::exist_on(decoder.table().processor()))
    needs.registers.vgprs =
        std::max(needs.registers.vgprs, count_banked_vgprs(decoder, code, data));
  return needs;
}

}  // namespace unkern::amdgpu
