// Names are no guide to what belongs to a kernel, since they can be empty or repeated. Indices
// are: a .text section's sh_info is its symbol, and its companions' sh_info is that section.

#include "target/nvidia/cubin/cubin.h"

#include "target/nvidia/cubin/parameters.h"

namespace unkern::nvidia {
namespace {

class Reader {
 public:
  explicit Reader(const elf::File& file)
      : file_(file),
        symbols_(file.symbols()),
        cubin_{.target = read_target(file)},
        by_section_(file.sections().size()),
        by_symbol_(symbols_.size()) {}

  Cubin run() && {
    for (std::size_t index = 0; index < by_section_.size(); ++index) {
      if (file_.sections()[index].name.starts_with(kTextPrefix)) read_text_section(index);
    }
    read_inner_functions();
    for (const elf::Section& section : file_.sections()) read_companion(section);
    for (Kernel& kernel : cubin_.kernels) {
      sort_parameters(kernel.parameters);
      std::ranges::stable_sort(kernel.functions, {}, &InnerFunction::offset);
    }
    return std::move(cubin_);
  }

 private:
  /// Looks an index up in one of the two maps; null if it stands for no kernel.
  Kernel* kernel_at(const std::vector<std::size_t>& numbers, std::size_t index) {
    if (index >= numbers.size() || numbers[index] == 0) return nullptr;
    return &cubin_.kernels[numbers[index] - 1];
  }

  void read_text_section(std::size_t index) {
    const elf::Section& section = file_.sections()[index];
    const sass::Layout& layout = cubin_.target.generation().layout;
    if (section.type != SHT_PROGBITS ||
        section.size % layout.for_code(file_.data(section)).granule() != 0) {
      fail(printable(section.name), " at ", Hex{section.offset}, ": ", section.size,
           " bytes of type ", section.type, " are not whole instructions");
    }
    Kernel& kernel = cubin_.kernels.emplace_back();
    kernel.number = by_section_[index] = cubin_.kernels.size();
    kernel.name = kernel.section_name = section.name.substr(kTextPrefix.size());
    kernel.code = file_.data(section);
    kernel.registers = section.info >> kSymbolBits;

    const std::size_t symbol = section.info & ((1U << kSymbolBits) - 1);
    if (symbol >= symbols_.size()) {
      fail(printable(section.name), " at ", Hex{section.offset}, ": its symbol is ", symbol,
           ", of ", symbols_.size());
    }
    if (symbols_[symbol].section != index) return;
    by_symbol_[symbol] = kernel.number;
    kernel.is_entry = (symbols_[symbol].other & kEntrySymbol) != 0;
    if (!symbols_[symbol].name.empty()) kernel.name = symbols_[symbol].name;
  }

  void read_inner_functions() {
    for (std::size_t index = 0; index < symbols_.size(); ++index) {
      const elf::Symbol& symbol = symbols_[index];
      if (symbol.type != STT_FUNC || by_symbol_[index] != 0) continue;
      if (Kernel* kernel = kernel_at(by_section_, symbol.section)) {
        kernel->functions.push_back({symbol.name, symbol.value, symbol.size});
      }
    }
  }

  void read_companion(const elf::Section& section) {
    Kernel* owner = kernel_at(by_section_, section.info);
    if (section.type == kInfoSection) {
      for_each_attribute(file_.data(section), section.name, [&](const Attribute& attribute) {
        read_resource(attribute);
        const auto parameter = read_parameter(attribute);
        if (parameter && owner != nullptr) owner->parameters.push_back(*parameter);
      });
    } else if (owner != nullptr && section.name.starts_with(kSharedPrefix)) {
      owner->shared = section.size;
    }
  }

  void read_resource(const Attribute& attribute) {
    const std::uint8_t id = attribute.id;
    if (id != kRegisterCount && id != kFrameSize && id != kMinStackSize) return;
    const auto [symbol, value] = attribute.as<SymbolValue>();
    Kernel* kernel = kernel_at(by_symbol_, symbol);
    if (kernel == nullptr) return;
    if (id == kRegisterCount) {
      kernel->registers = value;
    } else if (id == kFrameSize) {
      kernel->frame_size = value;
    } else {
      kernel->stack_size = value == kUnboundedStack ? std::nullopt : std::optional(value);
    }
  }

  const elf::File& file_;
  const std::vector<elf::Symbol> symbols_;
  Cubin cubin_;
  std::vector<std::size_t> by_section_;  // a kernel's number, or 0
  std::vector<std::size_t> by_symbol_;
};

}  // namespace

Cubin read_cubin(Bytes bytes) {
  const elf::File file(bytes);
  if (file.header().e_machine != EM_CUDA) {
    fail("ELF header at 0x0: machine ", file.header().e_machine, " is not CUDA");
  }
  if (file.find(".shstrtab") == nullptr) fail("ELF header at 0x0: it leads to no section names");
  return Reader(file).run();
}

bool is_companion(std::string_view section_name) {
  return section_name.starts_with(".nv.capmerc") || section_name.starts_with(".nv.merc");
}

// They come last. One that does not is left as an inactive header, so that nothing is renumbered.
void drop_companions(elf::Model& elf) {
  while (is_companion(elf.sections.back().name) && elf.sections.size() > 1) elf.sections.pop_back();
  for (elf::Model::Section& section : elf.sections) {
    if (is_companion(section.name)) section = {};
  }
}

}  // namespace unkern::nvidia
