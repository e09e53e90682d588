#include "target/nvidia/install/link_symbols.h"

#include "target/nvidia/cubin/variables.h"
#include "target/nvidia/listing/kernel_info.h"
#include "text/data_reader.h"

namespace unkern::nvidia {
namespace {

void link_symbol(const EditableCubin& cubin, const sass::SymbolUse& use, isa::Word& word) {
  const sass::SymbolOperand& operand = use.operand;
  const char* at = operand.name.data();
  const elf::Model::Symbol& symbol =
      cubin.elf.symbols[resolve(cubin, ir::SymbolName{unquote_name(operand.name), at})];
  const bool is_constant = operand.kind == sass::SymbolOperand::Kind::kConstant;
  if (is_constant && cubin.elf.header.e_type == ET_REL)
    blame(at, "the linker will move this constant; give the instruction a `reloc` for it");
  const unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
  if (symbol.section() == 0 && (type == STT_NOTYPE || (type != STT_FUNC && !is_constant))) return;
  using enum ir::Variable::Space;
  if (space_of(cubin, symbol) != (is_constant ? kConstant : kGlobal))
    blame(at, "`", operand.name, "` is no ", is_constant ? "constant" : "global variable");
  if (!is_constant) return;

  const std::uint64_t offset = symbol.entry.st_value + operand.addend;
  if (offset >= kBankSize) blame(at, "this lies outside the bank");
  if (offset % use.step != 0)
    blame(at, "this lies at ", Hex{offset}, ", and the instruction needs a multiple of ", use.step);
  word = isa::blend(word, use.field, isa::lowest_bit(use.field) * (offset / use.step));
}

}  // namespace

void link_symbols(const EditableCubin& cubin, const ir::Function& listed, Faults& faults) {
  KernelInfo& info = info_of(listed);
  if (info.symbol_uses.empty()) return;
  for (const sass::SymbolUse& use : info.symbol_uses)
    faults.attempt([&] { link_symbol(cubin, use, info.words[use.index]); });
  if (!info.layout.is_wide()) std::ranges::copy(info.layout.pack(info.words), info.packed.begin());
}

}  // namespace unkern::nvidia
