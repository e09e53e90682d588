// What llvm-mc would write of a source file, which then goes straight to the linker.

#include <numeric>
#include <set>

#include "support/rope.h"
#include "target/amdgpu/code_object/launch.h"
#include "target/amdgpu/code_object/linker.h"
#include "target/amdgpu/listing/reader.h"
#include "target/amdgpu/source/file.h"

namespace unkern::amdgpu::source {
namespace {

class ObjectWriter {
 public:
  ObjectWriter(const File& file, std::span<const ir::Function> functions, File::Product product,
               std::vector<Fault>& notes, Faults& faults)
      : file_(file), functions_(functions), product_(product), notes_(notes), faults_(faults) {
    object_.sections = file.sections;
  }

  Buffer write() && {
    faults_.attempt([&] { lay_out(); });
    if (!faults_.list.empty()) return {};
    add_symbols();
    for (std::size_t i = 0; i < file_.pieces.size(); ++i) relocate(i);
    for (const Descriptor& descriptor : file_.descriptors)
      faults_.attempt([&] { write_descriptor(descriptor); });
    write_metadata();
    Buffer bytes;
    if (faults_.list.empty()) faults_.attempt([&] { bytes = finish(); });
    return bytes;
  }

 private:
  Buffer& bytes_of_section(std::size_t index) { return object_.sections[index].content.edit(); }

  void lay_out() {
    std::uint64_t padding = 0;
    for (const Piece& piece : file_.pieces) {
      elf::Model::Section& section = object_.sections[piece.section];
      if (!section.has_bytes()) {
        starts_.push_back(section.size() + piece.alignment.padding_at(section.size()));
        section.resize(starts_.back() + piece.zeros);
        continue;
      }
      if ((padding += piece.alignment.padding_at(section.size())) > ir::kMostDataInCode)
        blame(piece.alignment.at, "a file has at most ", ir::kMostDataInCode, " bytes of padding");
      Buffer& bytes = section.content.edit();
      piece.alignment.pad(bytes, 0, (section.header.sh_flags & SHF_EXECINSTR) != 0);
      starts_.push_back(bytes.size());
      if (piece.function != kNone && bytes.size() % 4 != 0)
        blame(functions_[piece.function].at, "an instruction must start at a multiple of 4 bytes");
      append(bytes, piece.function != kNone ? functions_[piece.function].code : piece.bytes);
    }
  }

  Anchored locate(const Place& place) const {
    const Piece& piece = file_.pieces[place.piece];
    const std::uint64_t offset = place.label.empty()
                                     ? place.offset
                                     : info_of(functions_[piece.function]).labels.at(place.label);
    return {piece.section, starts_[place.piece] + offset};
  }

  // Symbols. Those of the file keep their indices, but for the null symbol before them.

  void add_symbols() {
    for (const Symbol& symbol : file_.symbols) {
      const bool is_defined = symbol.place.piece != kNone;
      const Anchored place = is_defined ? locate(symbol.place) : Anchored{};
      const bool is_known = is_defined || file_.scope.symbols.find(symbol.name) != nullptr;
      const unsigned binding = symbol.binding.value_or(is_known ? STB_LOCAL : STB_GLOBAL);
      object_.add_symbol(symbol.name,
                         {.st_info = static_cast<std::uint8_t>(ELF64_ST_INFO(binding, symbol.type)),
                          .st_other = static_cast<std::uint8_t>(symbol.visibility),
                          .st_value = place.offset,
                          .st_size = symbol.size},
                         place.anchor);
      first_named_.push_back(symbol.at);
    }
    for (const Symbol& symbol : file_.symbols) {
      if (symbol.size_text.empty()) continue;
      faults_.attempt([&] {
        const Place& here = symbol.size_place;
        const Value size =
            value_of(symbol.size_text, here.piece != kNone ? locate(here) : Anchored{});
        if (!size.is_number()) blame(symbol.size_text.data(), "a size must be a number");
        object_.symbols[index_of(symbol.name, symbol.at)].entry.st_size = size.number;
      });
    }
    for (const SymbolTable::Symbol& symbol : file_.scope.symbols.symbols()) add_assigned(symbol);
  }

  // One with no value is left out, as if it had only stood for its text.
  void add_assigned(const SymbolTable::Symbol& assigned) {
    const SymbolTable::Definition& last = assigned.last();
    if (last.value && is_temporary(assigned.name)) return;
    const std::optional<Value> value =
        last.value ? Value{*last.value}
                   : file_.scope.value(last.text, [&](auto name) { return find_label(name); });
    if (!value || value->subtracted) return;
    const bool is_declared = file_.find_symbol(assigned.name) != nullptr;
    elf::Model::Symbol& symbol = object_.symbols[index_of(assigned.name, file_.at)];
    Elf64_Sym& entry = symbol.entry;
    if (!is_declared) entry.st_info = 0;
    entry.st_value = value->number;
    entry.st_shndx = SHN_ABS;
    if (value->symbol.empty()) return;
    const elf::Model::Symbol& original = object_.symbols[index_of(value->symbol, nullptr)];
    symbol.set_section(original.section());
    if (ELF64_ST_TYPE(entry.st_info) == STT_NOTYPE)
      entry.st_info |= ELF64_ST_TYPE(original.entry.st_info);
    if (entry.st_size == 0) entry.st_size = original.entry.st_size;
  }

  // A name that is new to the file is that of an undefined symbol.
  std::uint32_t index_of(std::string_view name, const char* at) {
    const Symbol* own = file_.find_symbol(name);
    const std::uint32_t index =
        own != nullptr ? own - file_.symbols.data() + 1
                       : others_.try_emplace(name, object_.symbols.size()).first->second;
    if (index == object_.symbols.size()) {
      object_.add_symbol(name, {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)}, 0);
      first_named_.push_back(at);
    }
    if (at != nullptr && at != file_.at) first_named_[index] = std::min(first_named_[index], at);
    return index;
  }

  std::optional<Anchored> find_label(std::string_view name) const {
    const Symbol* symbol = file_.find_symbol(name);
    if (symbol == nullptr || symbol->place.piece == kNone) return {};
    return locate(symbol->place);
  }

  // Each undefined symbol is an anchor of its own, behind those of the sections.
  Value value_of(std::string_view text, Anchored here) {
    const auto value =
        file_.scope.value(text, [&](std::string_view name) -> std::optional<Anchored> {
          if (name == ".") return here.anchor != 0 ? std::optional(here) : std::nullopt;
          const auto label = find_label(name);
          if (!label && (is_temporary(name) || name.starts_with(".amdgcn.")))
            blame(text.data(), "`", name, "` has no value here");
          return label.value_or(Anchored{object_.sections.size() + index_of(name, text.data()), 0});
        });
    if (!value)
      blame(text.data(), "expected a number, a difference of labels, or a symbol and an offset");
    return *value;
  }

  // Relocations.

  void add_relocation(Anchored place, std::uint32_t type, std::string_view symbol,
                      std::int64_t addend, const char* at) {
    const std::uint32_t index = index_of(symbol, at);
    if (object_.symbols[index].entry.st_shndx == SHN_UNDEF) {
      if (is_temporary(symbol)) blame(at, "there is no label `", symbol, "`");
      if (product_ == File::Product::kImageToBeRead && is_distance(type) && type != kRel16)
        add_stand_in(object_.symbols[index]);
    }
    object_.relocations.push_back({{place.offset, type, index, addend}, place.anchor, at});
  }

  void add_stand_in(elf::Model::Symbol& symbol) {
    symbol.set_section(object_.add_section(".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE, 8));
    object_.sections.back().resize(8);
  }

  void relocate(std::size_t index) {
    const Piece& piece = file_.pieces[index];
    const Anchored start{piece.section, starts_[index]};
    const FunctionInfo* info =
        piece.function != kNone ? &info_of(functions_[piece.function]) : nullptr;
    for (const Postponed& item : info != nullptr ? info->postponed : piece.postponed)
      faults_.attempt([&] { fill_in(item, start); });
    if (info == nullptr) return;
    for (const SymbolReference& reference : info->references)
      faults_.attempt([&] { add_reference(reference, start); });
    if (!info->locations.empty()) faults_.attempt([&] { write_lines(*info, start); });
  }

  void write_lines(const FunctionInfo& info, Anchored start) {
    if (lines_ == 0) lines_ = object_.add_section(".debug_line", SHT_PROGBITS, 0, 1);
    const std::uint64_t offset =
        file_.line_table.write(info.locations, info.code.size(), bytes_of_section(lines_));
    const std::uint32_t symbol = object_.add_symbol(".L", {.st_value = start.offset}, start.anchor);
    first_named_.push_back(file_.at);
    object_.relocations.push_back({{offset, kAbs64, symbol}, lines_});
  }

  void add_reference(const SymbolReference& reference, Anchored start) {
    const auto& [field, symbol, type, offset, label] = reference;
    const auto* name = std::get_if<std::string>(&symbol.value);
    if (name == nullptr || field.is_negated)
      blame(symbol.at, "a linker takes a symbol by its name, and cannot subtract its distance");
    const bool is_branch = field.kind == Field::Kind::kBranch;
    const std::uint64_t addend = offset + (is_relative(type) ? field.offset - field.from : 0);
    if (const auto number = file_.scope.number(*name); number && !is_branch && !is_relative(type)) {
      const Postponed literal{{}, start.offset + field.offset, literal_size(type), 0, true};
      return literal.write(
          bytes_of_section(start.anchor),
          static_cast<std::int64_t>((*number + addend) >> (type == kAbs32High ? 32 : 0)));
    }
    add_relocation({start.anchor, start.offset + field.offset}, is_branch ? kRel16 : type, *name,
                   static_cast<std::int64_t>(addend), symbol.at);
  }

  // In an instruction, a bare label stands for its distance from the literal.
  void fill_in(Postponed item, Anchored start) {
    item.offset += start.offset;
    const Anchored here{start.anchor, start.offset + item.here};
    const char* at = item.text.data();
    const Value value = value_of(item.text, here);
    if (value.is_number()) return item.write(bytes_of_section(start.anchor), value.number);

    const bool is_distance = value.subtracted || item.is_relative();
    if (value.symbol.empty() || value.symbol == "." || item.size < 4 ||
        value.subtracted.value_or(start.anchor) != start.anchor)
      blame(at, "no relocation can fill this in");
    const std::uint64_t addend = value.number -
                                 find_label(value.symbol).value_or(Anchored{}).offset +
                                 (value.subtracted ? item.offset : 0);
    const std::uint32_t type =
        item.size == 8 ? (is_distance ? kRel64 : kAbs64) : (is_distance ? kRel32 : kAbs32);
    add_relocation({start.anchor, item.offset}, type, value.symbol,
                   static_cast<std::int64_t>(addend), at);
  }

  // Descriptors and metadata.

  // With those of the functions that it names, and may call.
  gcn::RegisterCounts count_registers(std::size_t kernel) {
    Needs all;
    std::set<std::size_t> seen{kernel};
    for (std::vector<std::size_t> open{kernel}; !open.empty();) {
      const ir::Function& function = functions_[open.back()];
      const auto [known, is_new] = needs_.try_emplace(open.back());
      open.pop_back();
      if (is_new) known->second = needs_of(function);
      all.add(known->second);
      if (!known->second.makes_calls) continue;
      for (const SymbolReference& reference : info_of(function).references) {
        const Symbol* symbol = file_.find_symbol(std::get<std::string>(reference.symbol.value));
        if (symbol == nullptr || symbol->place.piece == kNone) continue;
        const std::size_t callee = file_.pieces[symbol->place.piece].function;
        if (callee != kNone && !functions_[callee].is_entry && seen.insert(callee).second)
          open.push_back(callee);
      }
    }
    return all.registers;
  }

  // The counts stay as they are written, unless the kernel would not run with them or has had
  // its registers allocated.
  Buffer fit_registers(std::size_t index) try {
    const ir::Function& kernel = functions_[index];
    const FunctionInfo& info = info_of(kernel);
    const Buffer& written = info.descriptor.value().bytes;
    Launch launch(file_.target, written, info.metadata ? info.metadata->value : Buffer());
    const gcn::RegisterCounts needs = count_registers(index);
    if (kernel.rewrites) {
      launch.raise(needs, /*all=*/true);
    } else if (!Launch(file_.target, written, {}).raise(needs, /*all=*/true).empty()) {
      notes_.push_back(
          {kernel.at, concat(quote_name(kernel.name.value()),
                             " needs more registers: ", launch.raise(needs, /*all=*/true))});
    }
    entries_[index] = to_buffer(launch.metadata());
    return to_buffer(launch.descriptor());
  } catch (const Error& error) {
    blame(functions_[index].at, error.what());
  }

  void write_descriptor(const Descriptor& descriptor) {
    if (!faults_.list.empty()) return;
    const char* at = descriptor.lines.at;
    const Anchored place = locate(descriptor.place);
    const auto entry = find_label(descriptor.kernel);
    if (!entry) blame(at, "this file has no label `", descriptor.kernel, "`");
    const auto no_code = [&]() -> gcn::RegisterCounts {
      blame(at, "this kernel has no code to count");
    };
    const Buffer bytes =
        descriptor.function != kNone
            ? fit_registers(descriptor.function)
            : read_descriptor(descriptor.lines, file_.target, no_code, faults_).bytes;
    std::ranges::copy(bytes, bytes_of_section(place.anchor).data() + place.offset);
    add_relocation({place.anchor, place.offset + kEntryOffsetAt}, kRel64, descriptor.kernel,
                   kEntryOffsetAt, at);
    check_alignment(*entry, kEntryAlignment, at, "the kernel's label");
    check_alignment(place, kDescriptorSize, at, "this block");
  }

  // LLVM says nothing of it, and the kernel then starts at a wrong address.
  void check_alignment(Anchored place, std::uint64_t size, const char* at, std::string_view what) {
    if (place.offset % size != 0 || object_.sections[place.anchor].header.sh_addralign < size)
      notes_.push_back({at, concat(what, " needs a `.p2align ", std::countr_zero(size),
                                   "` before it, or the kernel may not run")});
  }

  void write_metadata() {
    for (const auto& [document, entries] : file_.metadata) {
      Splices splices(document);
      for (const auto& [function, extent] : entries)
        splices.replace(extent.offset, extent.size, Rope(Bytes(entries_[function])));
      append(bytes_of_section(object_.add_section(".note", SHT_NOTE, SHF_ALLOC, 4)),
             make_note(kMetadataNote, splices.apply().flatten()));
    }
  }

  // The order of the symbols decides that of the global offset table.
  void sort_symbols() {
    std::vector<std::uint32_t> order(object_.symbols.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::uint32_t i) { return first_named_[i]; });
    std::vector<std::uint32_t> indices(order.size());
    std::vector<elf::Model::Symbol> sorted;
    for (const std::uint32_t i : order) {
      indices[i] = sorted.size();
      sorted.push_back(object_.symbols[i]);
    }
    object_.symbols = std::move(sorted);
    for (Unlinked::Relocation& one : object_.relocations) one.symbol = indices[one.symbol];
  }

  void check_bare_code() const {
    const auto is_code = [&](std::size_t section) {
      return output_name(object_.sections[section].name) == ".text";
    };
    for (const Unlinked::Relocation& one : object_.relocations) {
      if (is_code(one.section) &&
          (!is_distance(one.type) || !is_code(object_.symbols[one.symbol].section())))
        blame(one.at, "bare code has no data, so this would lead nowhere; leave out --raw");
    }
  }

  Buffer finish() {
    const bool is_bare = product_ == File::Product::kBareCode;
    if (is_bare) check_bare_code();
    if (file_.debug_information != nullptr && product_ == File::Product::kImage)
      notes_.push_back(
          {file_.debug_information, "debug information is left out, except for source lines"});
    sort_symbols();
    elf::Model image = link(std::move(object_), file_.target, file_.version, Linking::kAsLld);
    if (is_bare) return to_buffer(image.sections[image.find(".text")].content.bytes());
    return elf::write(std::move(image), elf::Spacing::kPaged);
  }

  const File& file_;
  std::span<const ir::Function> functions_;
  File::Product product_;
  std::vector<Fault>& notes_;
  Faults& faults_;

  Unlinked object_;
  std::size_t lines_ = 0;                                       // the section of the line table
  std::vector<std::uint64_t> starts_;                           // of the pieces
  std::vector<const char*> first_named_{nullptr};               // by symbol
  std::unordered_map<std::string_view, std::uint32_t> others_;  // that no directive or label names
  std::map<std::size_t, Needs> needs_;                          // by function
  std::map<std::size_t, Buffer> entries_;                       // of metadata, likewise
};

}  // namespace

Buffer File::link(std::span<const ir::Function> functions, Product product,
                  std::vector<Fault>& notes, Faults& faults) const {
  return ObjectWriter(*this, functions, product, notes, faults).write();
}

}  // namespace unkern::amdgpu::source
