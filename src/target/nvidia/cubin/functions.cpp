#include "target/nvidia/cubin/functions.h"

#include "support/fail.h"
#include "target/nvidia/cubin/blank_cubin.h"
#include "target/nvidia/cubin/parameters.h"

namespace unkern::nvidia {
namespace {

constexpr std::uint32_t kPrototypeSection = SHT_LOPROC + 2;

/// An entry of .nv.callgraph or .nv.prototype. One with no symbol starts a part of the graph.
struct Pair {
  std::uint32_t symbol;
  std::int32_t other;
};

// In the other parts, the second number is that of a prototype.
constexpr std::int32_t kPartOfCalls = -1;
constexpr std::int32_t kPartOfAddresses = -4;  // that a function takes

std::vector<Pair> pairs_in(const elf::Model::Section& section) {
  const Bytes bytes = section.content.bytes();
  std::vector<Pair> pairs;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Pair))
    pairs.push_back(read_at<Pair>(bytes, at, section.name));
  return pairs;
}

class Remover {
 public:
  Remover(EditableCubin& cubin, const std::set<std::size_t>& functions)
      : cubin_(cubin), elf_(cubin.elf), owners_(elf_.sections.size()) {
    for (const std::size_t function : functions) owners_[cubin.kernels[function].text] = function;
    // The second round finds the relocations of a function's own bank.
    for (int round = 0; round < 2; ++round) {
      for (std::size_t i = 1; i < owners_.size(); ++i) {
        const Elf64_Shdr& header = elf_.sections[i].header;
        if (!cubin.kernel_in(i) && header.sh_type != SHT_SYMTAB && header.sh_info < owners_.size())
          owners_[i] = owners_[header.sh_info];
      }
    }
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < elf_.symbols.size(); ++i)
      indices_.push_back(owner_of(i) ? next : next++);
    indices_.push_back(next);
  }

  void run() && {
    const std::size_t symbols = elf_.symbol_section();
    for (std::size_t i = 1; i < owners_.size(); ++i) {
      if (!owners_[i] && elf_.sections[i].header.sh_link == symbols) follow_symbols(i);
    }
    Elf64_Word& locals = elf_.sections[symbols].header.sh_info;
    locals = indices_[std::min<std::size_t>(locals, elf_.symbols.size())];
    std::erase_if(elf_.symbols, [&](const elf::Model::Symbol& symbol) {
      return symbol.section() < owners_.size() && owners_[symbol.section()];
    });
    for (std::size_t i = 1; i < owners_.size(); ++i) {
      if (owners_[i]) elf_.sections[i] = {};
    }
  }

 private:
  std::optional<std::size_t> owner_of(std::uint32_t symbol) const {
    if (symbol >= elf_.symbols.size()) fail("it names symbol ", symbol, ", which it does not have");
    const std::size_t section = elf_.symbols[symbol].section();
    return section < owners_.size() ? owners_[section] : std::nullopt;
  }

  std::uint32_t index_of(std::uint32_t symbol, std::size_t user) const {
    const auto owner = owner_of(symbol);
    if (!owner) return indices_[symbol];
    const auto function = cubin_.kernel_in(user);
    fail(quote_name(cubin_.name_of(*owner)), " cannot be removed, since ",
         function ? quote_name(cubin_.name_of(*function)) + " calls it or takes its address"
                  : printable(elf_.sections[user].name) + " points to it");
  }

  void follow_symbols(std::size_t index) {
    elf::Model::Section& section = elf_.sections[index];
    Elf64_Shdr& header = section.header;
    if (cubin_.kernel_in(index)) {
      const std::uint32_t symbol = header.sh_info & ((1U << kSymbolBits) - 1);
      header.sh_info += index_of(symbol, index) - symbol;
    } else if (section.has_relocations()) {
      follow_relocations(section);
    } else if (header.sh_type == kInfoSection) {
      follow_attributes(index);
    } else if (header.sh_type == kCallGraphSection || header.sh_type == kPrototypeSection) {
      follow_pairs(section);
    } else if (header.sh_type != SHT_SYMTAB_SHNDX && section.size() != 0) {
      fail("no function can be removed, since ", printable(section.name),
           " may name symbols by their numbers");
    }
  }

  // As nvlink does, this leaves the debug information of what is gone with no address, and its
  // entry in .debug_frame with no size.
  void follow_relocations(elf::Model::Section& table) {
    const std::size_t user = table.header.sh_info;
    if (user >= owners_.size()) fail(printable(table.name), " belongs to no section");
    elf::Model::Section& target = elf_.sections[user];
    std::vector<elf::Relocation> kept;
    for (elf::Relocation one : table.relocations()) {
      if (!owner_of(one.symbol) || !is_debug_section(target.name)) {
        one.symbol = index_of(one.symbol, user);
        kept.push_back(one);
      } else if (target.name == ".debug_frame" && address_size(one.type) == 8) {
        write_at(target.content.edit(), one.offset + 8, std::uint64_t{0}, "the size of a function");
      }
    }
    table.set_relocations(kept);
  }

  // A record of the whole module tells of the function that it names first.
  void follow_attributes(std::size_t index) {
    elf::Model::Section& section = elf_.sections[index];
    const std::size_t user = section.header.sh_info != 0 ? section.header.sh_info : index;
    Buffer records;
    for_each_attribute(section.content.bytes(), section.name, [&](const Attribute& attribute) {
      const auto cells = cells_of(attribute, {.size = elf::kLargestImage});
      if (!cells && attribute.format == Format::kSized)
        fail("no function can be removed, since this may name symbols by their numbers");
      Buffer value = to_buffer(attribute.value);
      for (std::size_t i = 0; cells && i < cells->size(); ++i) {
        const Cell& cell = (*cells)[i];
        if (cell.kind != Cell::Kind::kSymbol) continue;
        if (user == index && i == 0 && owner_of(cell.value)) return;
        write_at(value, i * sizeof cell.value, index_of(cell.value, user), "a symbol");
      }
      append_attribute(records, {attribute.format, attribute.id, value});
    });
    // cuobjdump refuses an empty one, and ptxas leaves it out.
    if (records.empty() && user == index) {
      section = {};
    } else {
      section.content = elf::Content(std::move(records));
    }
  }

  // The relocations have the last word on who needs whom.
  void follow_pairs(elf::Model::Section& section) {
    std::vector<Pair> kept;
    std::int32_t part = 0;
    for (Pair pair : pairs_in(section)) {
      if (pair.symbol == 0) part = pair.other;
      const bool has_two = pair.symbol != 0 && (part == kPartOfCalls || part == kPartOfAddresses);
      if (owner_of(pair.symbol) || (has_two && owner_of(pair.other))) continue;
      pair.symbol = indices_[pair.symbol];
      if (has_two) pair.other = static_cast<std::int32_t>(indices_[pair.other]);
      kept.push_back(pair);
    }
    section.content = elf::Content(to_buffer(bytes_of_all(kept)));
  }

  const EditableCubin& cubin_;
  elf::Model& elf_;
  std::vector<std::optional<std::size_t>> owners_;  // of each section that goes
  std::vector<std::uint32_t> indices_;              // the new one of each symbol
};

}  // namespace

std::size_t add_function(EditableCubin& cubin, FunctionRecords& records, std::string_view name,
                         bool is_entry) {
  elf::Model& elf = cubin.elf;
  const auto symbols = static_cast<Elf64_Word>(elf.symbol_section());
  if (symbols == 0) fail("the cubin has no table of symbols");
  const std::size_t text = elf.add_section(concat(kTextPrefix, name),
                                           {.sh_type = SHT_PROGBITS,
                                            .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                            .sh_link = symbols,
                                            .sh_addralign = kCodeAlignment},
                                           symbols);
  cubin.section_symbol(text);
  const std::uint32_t symbol = cubin.add_symbol(elf.sections[text].name.substr(kTextPrefix.size()),
                                                ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), text);
  elf.symbols[symbol].entry.st_other = is_entry ? kEntrySymbol : 0;
  elf.sections[text].header.sh_info = (cubin.sm < 90 ? 1U << kSymbolBits : 0) | symbol;
  cubin.add_kernel(text);

  const std::size_t index = cubin.kernels.size() - 1;
  KernelSections& own = cubin.kernels[index];
  own.info = cubin.add_section(
      index, ".nv.info.", {.sh_type = kInfoSection, .sh_link = symbols, .sh_addralign = 4}, text);
  elf.sections[own.info].content = elf::Content(usual_attributes(cubin.sm, is_entry));
  records.add_section();
  records.add(symbol, kRegisterCount, 0);
  records.add(symbol, kFrameSize, 0);
  if (!is_entry) return index;

  const bool is_linked = elf.header.e_type != ET_REL;
  if (is_linked) records.add(symbol, kMinStackSize, 0);
  own.parameter_bank = cubin.add_section(index, concat(kBankPrefix, "0."),
                                         {.sh_type = is_linked ? SHT_PROGBITS : kRelocatableBank,
                                          .sh_flags = SHF_ALLOC,
                                          .sh_addralign = 4},
                                         text);
  elf.sections[own.parameter_bank].resize(parameter_base(cubin.sm));
  cubin.section_symbol(own.parameter_bank);
  return index;
}

std::map<std::uint64_t, std::size_t> calls_of(const EditableCubin& cubin, std::size_t caller) {
  constexpr std::uint32_t kOfJcal = 0x2a;
  std::map<std::uint64_t, std::size_t> callees;
  for (const std::size_t table : {cubin.kernels[caller].rel, cubin.kernels[caller].rela}) {
    for (const elf::Relocation& one : cubin.elf.sections[table].relocations()) {
      if ((!is_call(one.type) && one.type != kOfJcal) || one.symbol >= cubin.elf.symbols.size())
        continue;
      const auto callee = cubin.kernel_in(cubin.elf.symbols[one.symbol].section());
      if (callee && cubin.kernels[*callee].symbol == one.symbol) callees[one.offset] = *callee;
    }
  }
  return callees;
}

Calls find_calls(const EditableCubin& cubin) {
  Calls calls;
  for (std::size_t caller = 0; caller < cubin.kernels.size(); ++caller) {
    for (const auto& [offset, callee] : calls_of(cubin, caller)) calls.emplace(caller, callee);
  }
  return calls;
}

void record_calls(EditableCubin& cubin, const std::set<std::size_t>& callers) {
  const std::size_t graph = cubin.elf.find(".nv.callgraph");
  if (graph == 0) return;
  std::vector<Pair> pairs = pairs_in(cubin.elf.sections[graph]);
  if (pairs.empty() || pairs[0].symbol != 0 || pairs[0].other != kPartOfCalls) return;
  const auto end = std::ranges::find(pairs.begin() + 1, pairs.end(), 0, &Pair::symbol);
  std::set<std::pair<std::uint32_t, std::uint32_t>> known;
  for (const Pair& pair : std::span(pairs.begin() + 1, end)) known.emplace(pair.symbol, pair.other);
  std::vector<Pair> added;
  for (const auto& [caller, callee] : find_calls(cubin)) {
    const std::pair call(cubin.kernels[caller].symbol, cubin.kernels[callee].symbol);
    if (callers.contains(caller) && !known.contains(call))
      added.push_back({static_cast<std::uint32_t>(call.first), static_cast<int>(call.second)});
  }
  pairs.insert(end, added.begin(), added.end());
  cubin.elf.sections[graph].content = elf::Content(to_buffer(bytes_of_all(pairs)));
}

void remove_functions(EditableCubin& cubin, const std::set<std::size_t>& functions) {
  if (!functions.empty()) Remover(cubin, functions).run();
}

}  // namespace unkern::nvidia
