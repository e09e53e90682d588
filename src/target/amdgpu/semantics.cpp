#include "target/amdgpu/semantics.h"

#include "target/amdgpu/listing/names.h"
#include "target/amdgpu/module.h"

namespace unkern::amdgpu {
namespace {

using ir::Input;
namespace ids = gcn::ids;

bool may_hold_addresses(const ir::Function& function) {
  return std::ranges::any_of(function.instructions, [](const ir::Instruction& one) {
    const std::string_view name = one.opcode->mnemonic;
    return (name.starts_with("s_") && name.find("pc") != std::string_view::npos) ||
           (one.flow != ir::Flow::kNext && one.flow != ir::Flow::kExit &&
            one.target == ir::kNowhere);
  });
}

void add_references(gcn::Describer& describer, const ir::Function& function,
                    const CodeObject& object, const FunctionSymbol& symbol,
                    const References& references, gcn::Remarks& remarks, bool& uses_module) {
  for (const auto* list : {&references.list, &references.misfits}) {
    for (const auto& [instruction, field, target] : *list) {
      const ir::Index index = function.index_at(target);
      if (relocation_at(symbol, field.offset) != nullptr ||
          (index != ir::kNowhere && field.kind == Field::Kind::kBranch))
        continue;
      const std::string part =
          concat(static_cast<unsigned>(field.kind), field.is_negated ? "-" : "+");
      const auto place =
          target != function.code.size() ? name_place(object, symbol.address + target) : Place{"."};
      const bool has_name = index == ir::kNowhere && place && !place->name.starts_with('#');
      remarks.addresses[instruction] = {
          index != ir::kNowhere ? Input(Input::Kind::kCodeAddress, index)
          : has_name            ? describer.symbol(concat(place->name, " ", place->addend))
                                : Input(Input::Kind::kUnknown, 0),
          describer.symbol(part)};
      uses_module |= index == ir::kNowhere;
    }
  }
}

// Until it is linked, a literal holds only what is added to the symbol.
void add_relocations(gcn::Describer& describer, const ir::Function& function,
                     const CodeObject& object, const FunctionSymbol& symbol,
                     const References& references, gcn::Remarks& remarks) {
  for (const elf::Relocation& relocation : symbol.relocations) {
    const auto next = std::ranges::upper_bound(function.instructions, relocation.offset, {},
                                               &ir::Instruction::offset);
    if (next == function.instructions.begin()) continue;
    const ir::Instruction& instruction = next[-1];
    const std::string text =
        relocation_text(object, relocation, references.find(relocation.offset));
    const Bytes rest =
        function.code.subspan(std::min<std::size_t>(relocation.offset, function.code.size()));
    remarks.addresses[instruction.offset].push_back(
        text.starts_with('#')
            ? Input(Input::Kind::kUnknown, 0)
            : describer.symbol(concat(relocation.type, " ", relocation.offset - instruction.offset,
                                      " ", text,
                                      as_text(rest.first(std::min<std::size_t>(rest.size(), 4))))));
  }
}

// A code object that unkern did not make may have too few. On CDNA, AGPRs lie behind the VGPRs.
void check_registers(const ir::Function& function, const FunctionSymbol& symbol,
                     const gcn::Processor& processor, ir::Semantics& semantics) {
  const Bytes descriptor = symbol.descriptor;
  if (descriptor.size() != kDescriptorSize) return;
  const bool is_unified = processor.agprs == gcn::Agprs::kUnified;
  const unsigned all = (kVgprBlocks.get(descriptor) + 1) * processor.vgpr_granule(symbol.wave);
  const unsigned vgprs =
      is_unified ? std::min<unsigned>(all, (kAccumBlocks.get(descriptor) + 1) * kAccumGranule)
                 : all;
  const unsigned sgprs = (kSgprBlocks.get(descriptor) + 1) * processor.sgpr_granule();
  ir::RegisterSet beyond;
  const auto exclude = [&](ir::Register first, unsigned count, ir::Register end) {
    if (first + count < end) beyond.insert(first + count, end - first - count);
  };
  exclude(ids::kVgprs, vgprs, ids::kAgprs);
  exclude(ids::kAgprs, is_unified ? all - vgprs : all, ids::kSgprs);
  // Where SGPRs are counted, vcc is the last two of them.
  const auto is_vcc = [](const ir::Access& access) {
    return access.slot != ir::kAssumed && access.first / 2 == ids::kVcc / 2;
  };
  const bool uses_vcc = std::ranges::any_of(function.instructions, [&](const ir::Instruction& one) {
    return std::ranges::any_of(function.accesses_of(one), is_vcc);
  });
  if (sgprs != 0) exclude(ids::kSgprs, sgprs - (uses_vcc ? 2 : 0), ids::kVcc);
  if ((beyond &= function.everything) == ir::RegisterSet()) return;
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    for (const ir::Access& access : function.accesses_of(function.instructions[i])) {
      if (access.slot != ir::kAssumed && beyond.meets(access.first, access.count))
        return semantics.give_up(i, "uses a register that the descriptor does not ask for");
    }
  }
}

void describe_launch(const ir::Function& function, const FunctionSymbol& symbol,
                     const gcn::Processor& processor, ir::Semantics& semantics) {
  const bool is_described = symbol.descriptor.size() == kDescriptorSize;
  semantics.arguments.insert(0, ir::RegisterSet::kSize);
  if (!function.is_entry || (!is_described && !is_old_header(symbol.descriptor))) return;
  semantics.arguments.erase(0, ids::kTtmps);
  semantics.arguments.erase(ids::kScc);
  semantics.arguments |= function.set_at_launch;
  // The user's SGPRs point to what the runtime has written, but for the arguments that are
  // preloaded.
  const std::uint64_t users = user_sgpr_bits(processor).get(symbol.descriptor);
  const std::uint64_t preloaded = is_described ? kPreloadLength.get(symbol.descriptor) : 0;
  semantics.constant_pointers.insert(ids::kSgprs, users - std::min(users, preloaded));
  semantics.has_own_frame = is_described && has_architected_scratch(processor) &&
                            kPrivateSegment.get(symbol.descriptor) != 0 &&
                            kDynamicStack.get(symbol.descriptor) == 0;
}

}  // namespace

ir::Semantics semantics_of(gcn::Describer& describer, const ir::Function& function,
                           std::optional<ir::Placed> placed) {
  if (!placed) return describer.describe(function, {});
  const CodeObject& object = object_of(placed->module);
  const FunctionSymbol& symbol = object.functions[placed->kernel.number - 1];
  gcn::Remarks remarks;
  bool uses_module = !symbol.relocations.empty();
  std::string doubt;
  References references;
  if (may_hold_addresses(function)) {
    references = find_references(describer.decoder(), symbol.code, symbol.data);
    add_references(describer, function, object, symbol, references, remarks, uses_module);
    if (references.doubt) {
      doubt = references.doubt->reason;
      remarks.doubtful_address = symbol.address;
    }
  }
  add_relocations(describer, function, object, symbol, references, remarks);

  ir::Semantics semantics = describer.describe(function, remarks);
  semantics.uses_module = uses_module || !doubt.empty();
  semantics.doubt = std::move(doubt);
  describe_launch(function, symbol, object.processor(), semantics);
  check_registers(function, symbol, object.processor(), semantics);
  return semantics;
}

// The numbers of registers and the size of the frame may differ.
ir::Contract contract_of(const FunctionSymbol& function, const gcn::Processor& processor) {
  constexpr BitField kModes{kRsrc1 + 10, 22};
  constexpr BitField kSetAtLaunch{kRsrc2 + 1, 31};
  constexpr BitField kSplit{kRsrc3 + 16, 1};
  const Bytes descriptor = function.descriptor;
  ir::Contract contract{{"size of a wave", static_cast<unsigned>(function.wave)}};
  if (descriptor.size() != kDescriptorSize && !is_old_header(descriptor)) return contract;
  contract["descriptor's modes"] = kModes.get(descriptor);
  contract["descriptor's choice of registers that a launch sets"] =
      kSetAtLaunch.get(descriptor) << 32 | BitField{kProperties, 32}.get(descriptor) << 1 |
      (has_architected_scratch(processor) ? 0 : kPrivateSegment.get(descriptor));
  if (descriptor.size() == kDescriptorSize && processor.major == 9)
    contract["descriptor's tg_split"] = kSplit.get(descriptor);
  return contract;
}

}  // namespace unkern::amdgpu
