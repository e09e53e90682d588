#include "object/container/legacy.h"

#include "support/rope.h"

namespace unkern::container {
namespace {

constexpr std::size_t kFirstCodeSection = 3;

constexpr std::string_view kBrigMagic = "HSA BRIG";

struct Scalar {
  std::string_view name;
  std::uint32_t size;
};
constexpr Scalar kScalars[] = {{"char", 1},  {"uchar", 1}, {"short", 2}, {"ushort", 2},
                               {"int", 4},   {"uint", 4},  {"long", 8},  {"ulong", 8},
                               {"float", 4}, {"double", 8}};
constexpr std::string_view kVectorLengths[] = {"", "2", "3", "4", "8", "16"};

std::string_view kind_of(const clrx::Argument& argument) {
  if (argument.space == clrx::Argument::Space::kLocal) return "dynamic_shared_pointer";
  if (argument.space != clrx::Argument::Space::kNone) return "global_buffer";
  for (const std::string_view kind : {"image", "sampler", "pipe", "queue"}) {
    if (argument.type.starts_with(kind)) return kind;
  }
  return "by_value";
}

}  // namespace

const LegacyFormat* legacy_format_of(Bytes file) {
  for (const LegacyFormat* format : {&kCatalyst, &kOpenCl2, &kGallium}) {
    if (format->recognises(file)) return format;
  }
  return nullptr;
}

std::string_view bare_intermediate_code(Bytes file) {
  if (as_text(file).starts_with(kBrigMagic)) return "HSAIL";
  return as_text(file).starts_with("il_cs_") ? "AMD IL" : "";
}

Bytes DriverFile::bytes_of(const elf::Symbol& symbol) const {
  if (symbol.section >= elf.sections().size())
    fail(printable(symbol.name), ": there is no section ", symbol.section);
  return slice(elf.data(elf.sections()[symbol.section]), symbol.value, symbol.size, symbol.name);
}

std::vector<DriverFile::Part> DriverFile::parts(std::string_view prefix,
                                                std::string_view suffix) const {
  std::vector<Part> found;
  for (std::uint32_t i = 0; i < symbols.size(); ++i) {
    std::string_view name = symbols[i].name;
    if (!name.starts_with(prefix) || !name.substr(prefix.size()).ends_with(suffix)) continue;
    name = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
    found.push_back({name, bytes_of(symbols[i]), i});
  }
  return found;
}

std::unordered_map<std::string_view, DriverFile::Part> DriverFile::parts_by_name(
    std::string_view prefix, std::string_view suffix) const {
  std::unordered_map<std::string_view, Part> found(symbols.size());
  for (const Part& part : parts(prefix, suffix)) found.emplace(part.name, part);
  return found;
}

Bytes DriverFile::part(std::string_view symbol) const {
  const auto found = std::ranges::find(symbols, symbol, &elf::Symbol::name);
  return found == symbols.end() ? Bytes() : bytes_of(*found);
}

Bytes DriverFile::section(std::string_view name) const {
  const elf::Section* found = elf.find(name);
  return found == nullptr ? Bytes() : elf.data(*found);
}

void DriverFile::refuse_intermediate_code() const {
  constexpr std::pair<std::string_view, std::string_view> kLanguages[] = {{".amdil", "AMD IL"},
                                                                          {".brig", "HSAIL"},
                                                                          {".spir", "SPIR"},
                                                                          {".llvmir", "LLVM IR"},
                                                                          {".source", "source"}};
  // The driver writes nothing but HSAIL for a compiled program that has no kernels.
  const std::string_view hsail = as_text(section(".brig"));
  if (hsail.starts_with(kBrigMagic) && hsail.find("&__OpenCL_") == std::string_view::npos) return;
  for (const auto& [name, language] : kLanguages) {
    if (!section(name).empty()) fail(name, ": it holds only IL (", language, "), and no GPU code");
  }
}

CodeSections::CodeSections(Legacy& legacy) : legacy_(legacy) {
  legacy.code.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                        .e_type = ET_REL,
                        .e_machine = EM_AMDGPU,
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shstrndx = 1};
  legacy.code.sections.resize(kFirstCodeSection);
  legacy.code.sections[1] = {".strtab", {.sh_type = SHT_STRTAB}, elf::Content(Buffer(1))};
  legacy.code.sections[2] = {".symtab", {.sh_type = SHT_SYMTAB, .sh_link = 1}};
  legacy.code.symbols.emplace_back();
}

void CodeSections::add(LegacyKernel kernel, Bytes bytes) {
  elf::Model& elf = legacy_.code;
  kernel.symbol = elf.symbols.size();
  elf.symbols.push_back({kernel.name, {.st_size = bytes.size()}});
  elf.symbols.back().set_section(elf.sections.size());
  const Elf64_Shdr header{
      .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_size = bytes.size()};
  elf.sections.push_back({".text", header, elf::Content(bytes)});
  legacy_.kernels.push_back(std::move(kernel));
}

std::vector<Bytes> CodeSections::read(Bytes file) {
  const elf::File elf(file);
  std::vector<Bytes> codes;
  for (const elf::Section& section : std::span(elf.sections()).subspan(kFirstCodeSection)) {
    if (section.type != SHT_PROGBITS) fail("this container has no place for relocations");
    codes.push_back(elf.data(section));
  }
  return codes;
}

std::optional<std::uint64_t> offset_within(Bytes whole, Bytes part) {
  const auto offset = reinterpret_cast<std::uintptr_t>(part.data()) -
                      reinterpret_cast<std::uintptr_t>(whole.data());
  return fits(whole, offset, part.size()) ? std::optional(offset) : std::nullopt;
}

Buffer with_substitutes(Bytes file, std::vector<Substitute> substitutes) {
  const auto keeps_size = [](const Substitute& one) { return one.old.size() == one.bytes.size(); };
  if (std::ranges::all_of(substitutes, keeps_size)) {
    Buffer result = to_buffer(file);
    for (const auto& [old, bytes] : substitutes)
      std::ranges::copy(bytes, result.data() + offset_within(file, old).value());
    return result;
  }

  elf::Model elf(file);
  const auto holds_first = [&](const elf::Model::Section& section) {
    return !section.content.bytes().empty() &&
           offset_within(section.content.bytes(), substitutes[0].old);
  };
  const auto section = std::ranges::find_if(elf.sections, holds_first);
  const Bytes content = section == elf.sections.end() ? Bytes() : section->content.bytes();
  Splices splices(content);
  std::ranges::sort(substitutes, {}, [](const Substitute& one) { return one.old.data(); });
  std::uint64_t end = 0;
  for (Substitute& one : substitutes) {
    const auto offset = offset_within(content, one.old);
    if (!offset || *offset < end) fail("its kernels overlap, or lie in several sections");
    end = *offset + one.old.size();
    splices.replace(*offset, one.old.size(), Rope(std::move(one.bytes)));
  }
  const auto move = splices.mover();
  for (elf::Model::Symbol& symbol : elf.symbols) {
    if (symbol.section() != section - elf.sections.begin()) continue;
    const std::uint64_t start = move(symbol.entry.st_value);
    symbol.entry.st_size = move(symbol.entry.st_value + symbol.entry.st_size) - start;
    symbol.entry.st_value = start;
  }
  section->content = elf::Content(splices.apply().flatten());
  return elf::write(std::move(elf));
}

std::uint32_t size_of_type(std::string_view type) {
  for (const auto& [name, size] : kScalars) {
    if (!type.starts_with(name)) continue;
    const std::string_view length = type.substr(name.size());
    if (std::ranges::count(kVectorLengths, length) != 0)
      return size * std::bit_ceil(parse_number(length).value_or(1));
  }
  return 0;
}

std::optional<std::string> built_in_type(std::string_view name) {
  constexpr std::string_view kOthers[] = {
      "void",    "structure",     "counter32",      "pipe",    "image",        "image1d",
      "image2d", "image1d_array", "image1d_buffer", "image3d", "image2d_array"};
  if (size_of_type(name) != 0 || std::ranges::count(kOthers, name) != 0) return std::string(name);
  if (name == "sampler_t") return "sampler";
  if (name == "queue_t") return "queue";
  if (name == "clk_event_t") return "clkevent";
  return {};
}

std::string vector_type(std::string_view element, std::uint64_t length) {
  std::string type = length == 1 ? std::string(element) : concat(element, length);
  if (size_of_type(type) == 0) fail("there is no type ", printable(type));
  return type;
}

std::vector<Parameter> parameters_of(const std::function<std::vector<clrx::Argument>()>& read) {
  std::vector<Parameter> parameters;
  try {
    for (const clrx::Argument& argument : read()) {
      const bool is_hidden = argument.name.starts_with("_.");
      parameters.push_back({argument.offset, argument.size, argument.name,
                            is_hidden ? "hidden_none" : kind_of(argument)});
    }
  } catch (const Error&) {
    return {};
  }
  return parameters;
}

}  // namespace unkern::container
