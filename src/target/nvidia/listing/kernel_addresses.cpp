#include "target/nvidia/listing/kernel_addresses.h"

#include <algorithm>

#include "support/text.h"
#include "target/nvidia/listing/function_labels.h"
#include "target/nvidia/module.h"
#include "text/data_writer.h"

namespace unkern::nvidia {
namespace {

bool adds_number(const isa::Table& table, const sass::Code& code, std::uint64_t offset) {
  const sass::Instruction instruction(table, code.word(code.layout.index(offset)), offset);
  return std::ranges::any_of(instruction.values(), [&](const auto& value) {
    return !value.is_register() && value.number >= code.layout.word_size;
  });
}

}  // namespace

KernelAddresses::KernelAddresses(const Module& module, const Kernel& kernel, sass::Printer& printer,
                                 bool with_parameters)
    : cubin(parts_of(module).cubin),
      index(kernel.number - 1),
      functions(label_functions(kernel.functions, cubin.extent_of(index))),
      code(printer.generation(), kernel.code) {
  code.symbols = functions;
  gather_relocations(printer.table());
  std::vector<std::uint64_t> relocated;
  relocated.reserve(relocations.size());
  for (const Site& site : relocations) relocated.push_back(site.relocation.offset);
  std::ranges::sort(relocated);
  in_code = printer.find_addresses(code, relocated);
  gather_attributes(with_parameters);

  bank = find_bank_addresses(cubin, index, printer.table(), code, in_code);
  for (const auto& [offset, target] : bank.targets) targets.push_back(target);
  for (const auto& [offset, entries] : bank.linked_tables)
    targets.insert(targets.end(), entries.begin(), entries.end());

  pointers = find_function_pointers(cubin, printer.table(), printer.roles(), code, in_code, bank);
  for (const FunctionPointer& pointer : pointers.found) {
    if (pointer.is_certain && pointer.variable == 0) in_code.label(pointer.place, pointer.function);
  }
}

void KernelAddresses::gather_relocations(const isa::Table& table) {
  const KernelSections& own = cubin.kernels[index];
  for (const std::size_t section : {own.rel, own.rela}) {
    if (section == 0) continue;
    for (const elf::Relocation& relocation : cubin.elf.sections[section].relocations()) {
      const auto& symbols = cubin.elf.symbols;
      const bool is_own = relocation.symbol < symbols.size() &&
                          symbols[relocation.symbol].section() == own.text &&
                          symbols[relocation.symbol].entry.st_value == 0;
      const auto target = static_cast<std::uint64_t>(relocation.addend);
      relocations.push_back(
          {relocation, section == own.rela, is_own && target != 0 && code.is_line(target)});
      if (relocations.back().is_label) targets.push_back(target);
      if (is_own && (!code.is_line(target) ||
                     (section == own.rel && adds_number(table, code, relocation.offset))))
        doubts_.push_back({relocation.offset, "the relocation here adds to the kernel's address"});
    }
  }
}

void KernelAddresses::gather_attributes(bool with_parameters) {
  cubin.for_each_attribute_of(index, [&](const Attribute& attribute) {
    if (!with_parameters && describes_parameters(attribute.id)) return;
    Record& record =
        attributes.emplace_back(Record{attribute, cells_of(attribute, cubin.extent_of(index))});
    if (!record.cells) return doubt_attribute(attribute);
    record.lists_all_exits = attribute.id == kExitOffsets && !in_code.exits.empty() &&
                             std::ranges::equal(*record.cells, in_code.exits, {}, &Cell::value);
    for (const Cell& cell : *record.cells) {
      if (cell.is_code_address() && !record.lists_all_exits) targets.push_back(cell.value);
    }
  });
}

void KernelAddresses::doubt_attribute(const Attribute& attribute) {
  const std::string_view name = attribute_name(attribute.id);
  const std::string reason =
      concat("attribute ", Hex{attribute.id}, name.empty() ? "" : concat(" (", name, ")"),
             " may hold code addresses");
  doubts_.push_back({code.end(), reason});
  for (std::size_t at = 0; at + sizeof(std::uint32_t) <= attribute.value.size();
       at += sizeof(std::uint32_t)) {
    const auto word = read_at<std::uint32_t>(attribute.value, at, "value");
    if (word != 0 && code.is_line(word)) doubts_.push_back({word, reason});
  }
}

// Most doubts may be about any place, so they hold the end of the code fast as well.
std::map<std::uint64_t, std::string> KernelAddresses::fixed_places(bool with_doubts_in_code) const {
  std::map<std::uint64_t, std::string> fixed;
  const auto fix = [&](std::uint64_t offset, std::string_view reason) {
    fixed.emplace(code.layout.entry(std::min(code.layout.index(offset), code.size())), reason);
  };
  for (const auto& [offset, reason] : doubts_) fix(offset, reason);
  for (const auto& [offset, reason] : in_code.doubts) {
    if (with_doubts_in_code) fix(offset, reason);
  }
  for (const auto& [offset, reason] : bank.doubts) fix(offset, reason);
  for (const auto& [offset, reason] : cubin.kernels[index].fixed_places) fix(offset, reason);
  if (!fixed.empty())
    fix(code.end(), concat("at ", Hex{fixed.begin()->first}, ", ", fixed.begin()->second));
  for (const std::uint64_t function : pointers.unexplained)
    fix(function, "no pointer to the function here was found");
  return fixed;
}

std::string KernelAddresses::describe(const FunctionPointer& pointer) const {
  return pointer.variable != 0
             ? concat("the word at ", symbol_text(cubin, pointer.variable), "+", Hex{pointer.place})
             : concat("the number that is moved at ", Hex{code.offset(pointer.place)});
}

}  // namespace unkern::nvidia
