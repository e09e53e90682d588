#include "target/nvidia/listing/kernel_writer.h"

#include <algorithm>

#include "support/digest.h"
#include "support/text.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/listing/attribute_lines.h"
#include "target/nvidia/listing/bank_addresses.h"
#include "target/nvidia/listing/function_labels.h"
#include "target/nvidia/module.h"
#include "text/data_writer.h"

namespace unkern::nvidia {
namespace {

void put_resources(const Kernel& kernel, TextBuffer& out) {
  put(out, ".registers ", kernel.registers, "\n.shared ", kernel.shared, "\n.frame ",
      kernel.frame_size, "\n.stack ");
  kernel.stack_size ? put(out, *kernel.stack_size, "\n") : put(out, "unknown\n");

  std::uint64_t end = 0;
  for (const Parameter& parameter : kernel.parameters) {
    const std::uint32_t offset = parameter.offset;
    const std::uint32_t size = parameter.size;
    put(out, ".param ", size);
    if (offset != usual_offset(end, size)) put(out, ", ", Hex{offset});
    put(out, "\n");
    end = offset + size;
  }
}

/// First gathers every code address, so that the labels can be numbered in order; then prints.
class KernelWriter {
 public:
  KernelWriter(const Module& module, const Kernel& kernel, const ir::KernelStyle& style,
               sass::Printer& printer)
      : parts_(parts_of(module)),
        cubin_(parts_.cubin),
        index_(kernel.number - 1),
        own_(cubin_.kernels[index_]),
        style_(style),
        printer_(printer),
        symbols_(label_functions(kernel.functions, cubin_.extent_of(index_))),
        code_(printer.generation(), kernel.code) {
    code_.symbols = symbols_;
    gather_relocations();
    gather_attributes();
    bank_ = find_bank_addresses(cubin_, index_, printer.table(), code_, addresses_);
    for (const auto& [offset, target] : bank_.targets) targets_.push_back(target);
    for (const auto& [offset, entries] : bank_.linked_tables)
      targets_.insert(targets_.end(), entries.begin(), entries.end());
  }

  // Code addresses move with every edit, so they do not count.
  std::uint64_t digest_inputs(const Kernel& kernel) const {
    Buffer bytes;
    if (own_.own_bank != 0) append(bytes, content(own_.own_bank));
    for (const auto& [offset, target] : bank_.targets)
      write_at(bytes, offset, std::uint32_t{0}, "a code address");
    for (const Parameter& parameter : kernel.parameters)
      append(bytes, bytes_of(std::array{parameter.offset, parameter.size}));
    return digest_of(bytes);
  }

  std::size_t write(TextBuffer& out) {
    sass::Labels labels(code_, addresses_, targets_);
    labels.add_lines(other_lines());
    labels.add_remarks(relocation_remarks(labels));
    const sass::Tally tally = printer_.print_source(code_, labels, style_.hex, out, style_.margin);
    put_attributes(labels, out);
    put_banks(labels, tally.banks, out);
    return tally.raw_words;
  }

 private:
  struct Record {
    Attribute attribute;
    std::optional<std::vector<Cell>> cells;
    bool lists_all_exits;
  };
  struct Site {
    elf::Relocation relocation;
    bool has_addend;
    bool is_label;
  };

  Bytes content(std::size_t section) const { return cubin_.elf.sections[section].content.bytes(); }
  bool is_line(std::uint64_t offset) const { return code_.is_line(offset); }
  sass::Instruction instruction_at(std::uint64_t offset) const {
    return {printer_.table(), code_.word(code_.layout.index(offset)), offset};
  }

  void gather_relocations() {
    std::vector<std::uint64_t> offsets;
    for (const std::size_t section : {own_.rel, own_.rela}) {
      if (section == 0) continue;
      for (const elf::Relocation& relocation : cubin_.elf.sections[section].relocations()) {
        const auto& symbols = cubin_.elf.symbols;
        const bool is_own = relocation.symbol < symbols.size() &&
                            symbols[relocation.symbol].section() == own_.text &&
                            symbols[relocation.symbol].entry.st_value == 0;
        const auto target = static_cast<std::uint64_t>(relocation.addend);
        sites_.push_back(
            {relocation, section == own_.rela, is_own && target != 0 && is_line(target)});
        offsets.push_back(relocation.offset);
        if (sites_.back().is_label) targets_.push_back(target);
        const bool adds_in_place = section == own_.rel && adds_number(relocation.offset);
        if (is_own && (adds_in_place || !is_line(target)))
          doubts_.push_back(
              {relocation.offset, "the relocation here adds to the kernel's address"});
      }
    }
    std::ranges::sort(offsets);
    addresses_ = printer_.find_addresses(code_, offsets);
  }

  bool adds_number(std::uint64_t offset) const {
    const sass::Instruction instruction = instruction_at(offset);
    return std::ranges::any_of(instruction.values(), [&](const auto& value) {
      return !value.is_register() && value.number >= code_.layout.word_size;
    });
  }

  void gather_attributes() {
    for_each_attribute(content(own_.info), cubin_.elf.sections[own_.info].name,
                       [&](const Attribute& attribute) {
                         if (!style_.in_module && describes_parameters(attribute.id)) return;
                         Record& record = records_.emplace_back(
                             Record{attribute, cells_of(attribute, cubin_.extent_of(index_))});
                         if (!record.cells) return doubt_attribute(attribute);
                         record.lists_all_exits =
                             attribute.id == kExitOffsets && !addresses_.exits.empty() &&
                             std::ranges::equal(*record.cells, addresses_.exits, {}, &Cell::value);
                         for (const Cell& cell : *record.cells) {
                           if (cell.is_code_address() && !record.lists_all_exits)
                             targets_.push_back(cell.value);
                         }
                       });
  }

  void doubt_attribute(const Attribute& attribute) {
    const std::string_view name = attribute_name(attribute.id);
    const std::string reason =
        concat("attribute ", Hex{attribute.id}, name.empty() ? "" : concat(" (", name, ")"),
               " may hold code addresses");
    doubts_.push_back({code_.end(), reason});
    for (std::size_t at = 0; at + sizeof(std::uint32_t) <= attribute.value.size();
         at += sizeof(std::uint32_t)) {
      const auto word = read_at<std::uint32_t>(attribute.value, at, "value");
      if (word != 0 && is_line(word)) doubts_.push_back({word, reason});
    }
  }

  // What cannot be accounted for holds its own place fast, and the end of the code.
  std::vector<sass::Remark> other_lines() {
    std::vector<sass::Remark> lines;
    for (const std::uint64_t anchor : parts_.anchors[index_])
      lines.push_back({anchor, concat(".D", lines.size(), ":")});
    doubts_.insert(doubts_.end(), addresses_.doubts.begin(), addresses_.doubts.end());
    doubts_.insert(doubts_.end(), bank_.doubts.begin(), bank_.doubts.end());
    for (const FixedPlace& place : own_.fixed_places)
      doubts_.push_back({place.offset, place.reason});
    if (doubts_.empty()) return lines;

    std::map<std::uint64_t, std::string> fixed;
    for (const auto& [offset, reason] : doubts_)
      fixed.emplace(code_.layout.entry(std::min(code_.layout.index(offset), code_.size())), reason);
    fixed.emplace(code_.end(),
                  concat("at ", Hex{fixed.begin()->first}, ", ", fixed.begin()->second));
    for (const auto& [offset, reason] : fixed)
      lines.push_back({offset, concat(".fixed ", Hex{offset}, ", ", quote_name(reason))});
    return lines;
  }

  std::vector<sass::Remark> relocation_remarks(const sass::Labels& labels) const {
    std::vector<sass::Remark> remarks;
    for (const auto& [relocation, has_addend, is_label] : sites_) {
      std::string text = concat("reloc(", relocation_type_text(relocation.type, kRelocations), ", ",
                                symbol_text(cubin_, relocation.symbol));
      if (has_addend)
        put(text, ", ", is_label ? labels.name(relocation.addend) : signed_hex(relocation.addend));
      remarks.push_back({relocation.offset, text + ")"});
    }
    return remarks;
  }

  void put_attributes(const sass::Labels& labels, TextBuffer& out) const {
    const auto text = [&](const Cell& cell) {
      if (cell.kind == Cell::Kind::kSymbol)
        return concat("symbol(", symbol_text(cubin_, cell.value), ")");
      if (cell.kind == Cell::Kind::kTarget) return labels.name(cell.value);
      const std::size_t index = code_.layout.index(cell.value);
      const std::string_view mnemonic = instruction_at(cell.value).mnemonic();
      return mnemonic.empty() || cell.value != code_.offset(index)
                 ? labels.name(cell.value)
                 : concat(mnemonic, "(", labels.name(code_.layout.entry(index)), ")");
    };
    for (const auto& [attribute, cells, lists_all_exits] : records_) {
      const std::string_view name = attribute_name(attribute.id);
      lists_all_exits ? put(out, ".attribute ", name, " all\n")
                      : put_attribute(name, attribute, cells, text, out);
    }
  }

  void put_banks(const sass::Labels& labels, std::uint32_t banks_read, TextBuffer& out) const {
    if (own_.own_bank != 0) {
      put(out, ".constant ", kOwnBank, "\n");
      put_words(content(own_.own_bank), out, [&](std::size_t offset) {
        const auto target = bank_.targets.find(offset);
        return target != bank_.targets.end() ? labels.name(target->second) : "";
      });
    }
    for (const auto& [offset, entries] : bank_.linked_tables) {
      put(out, ".table ", Hex{offset}, " ", digest_text(bytes_of_all(entries)));
      for (const std::uint32_t target : entries) put(out, ", ", labels.name(target));
      out.append("\n");
    }
    for (unsigned bank = 1; bank < 32; ++bank) {
      if ((banks_read >> bank & 1) == 0 || !cubin_.has_bank(bank)) continue;
      put(out, ".extern ", kBankPrefix, bank);
      if (style_.stands_alone() && bank > kOwnBank)
        put(out, " ", digest_text(parts_.bank_digests[bank]));
      out.append("\n");
    }
  }

  const CubinParts& parts_;
  const EditableCubin& cubin_;
  std::size_t index_;
  const KernelSections& own_;
  const ir::KernelStyle& style_;
  sass::Printer& printer_;
  std::vector<sass::Symbol> symbols_;
  sass::Code code_;

  sass::CodeAddresses addresses_;
  std::vector<Site> sites_;
  std::vector<Record> records_;
  BankAddresses bank_;
  std::vector<std::uint64_t> targets_;
  std::vector<sass::Remark> doubts_;
};

}  // namespace

std::uint64_t digest_inputs(const Module& module, const Kernel& kernel, sass::Printer& printer) {
  return KernelWriter(module, kernel, {}, printer).digest_inputs(kernel);
}

std::size_t write_kernel(const Module& module, const Kernel& kernel, const ir::KernelStyle& style,
                         sass::Printer& printer, TextBuffer& out) {
  KernelWriter writer(module, kernel, style, printer);
  put_heading(kernel, out);
  if (style.stands_alone()) {
    put(out, ".abi ", Hex{parameter_base(arch_of(module).sm)}, " ",
        digest_text(writer.digest_inputs(kernel)), "\n");
  }
  put_resources(kernel, out);
  return writer.write(out);
}

}  // namespace unkern::nvidia
