// Clover's own serialisation, all in 32-bit words and with no magic number:
//
//   a count of kernels; for each its name, its section, its offset and its arguments
//   a count of sections; for each its id, its type, its size three times over, and its bytes
//
// The section of code is a relocatable ELF file from LLVM, with program info in .AMDGPU.config.

#include "object/container/bundle.h"
#include "object/container/legacy.h"

namespace unkern::container::gallium {
namespace {

using clrx::Gallium;

constexpr std::size_t kHeaderSize = 256;
constexpr unsigned kFirstLlvmWithHeaders = 40000;

// Addresses in the program info.
constexpr std::uint32_t kRsrc1 = 0xb848;
constexpr std::uint32_t kRsrc2 = 0xb84c;
constexpr std::uint32_t kScratchRing = 0xb860;

struct SectionHeader {
  std::uint32_t id, type, size, size_with_next_word, size_again;
};
constexpr std::uint32_t kOldText = 0;
constexpr std::uint32_t kExecutable = 2;  // from Mesa 17, which takes 0 for LLVM bitcode

// Either a kernel's name comes first, or a section.
bool recognises(Bytes file) {
  constexpr std::uint32_t kMost = 1 << 16;
  constexpr std::size_t kFirstSection = 8 + sizeof(SectionHeader);
  if (file.size() < kFirstSection) return false;
  const auto count = read_at<std::uint32_t>(file, 0, "count");
  const auto size = read_at<std::uint32_t>(file, 4, "size");
  if (count >= kMost || size >= kMost || size == 0) return false;
  if (count == 0) {
    const Bytes content = file.subspan(kFirstSection);
    return elf::peek_machine(content) || is_bitcode(content) ||
           is_bitcode(file.subspan(kFirstSection - 4));
  }
  const auto is_plain = [](std::uint8_t c) { return c >= ' ' && c != 0x7f; };
  return fits(file, 8, size + 4) && std::ranges::all_of(file.subspan(8, size), is_plain) &&
         read_at<std::uint32_t>(file, 8 + size, "section") < kMost;
}

// An amd_kernel_code_t starts with its version, 1, and has its own size as the entry offset.
bool starts_with_header(Bytes code) {
  return code.size() >= kHeaderSize && read_at<std::uint32_t>(code, 0, "header") == 1 &&
         read_at<std::uint64_t>(code, 16, "header") == kHeaderSize;
}

class Reader {
 public:
  explicit Reader(Bytes bytes) : bytes_(bytes) {
    for (auto count = take<std::uint32_t>("count of kernels"); count > 0; --count) read_kernel();
    read_sections();
    within([&] { return concat("ELF file at ", Hex{offset_in(bytes_, inner)}); },
           [&] { read_inner(); });
  }

  /// Empty unless the kernels' headers say it.
  std::string processor() const {
    if (parts.kernels.empty() || !parts.has_hsa_headers) return {};
    struct Machine {
      std::uint16_t kind, major, minor, stepping;
    };
    const auto [kind, major, minor, stepping] =
        read_at<Machine>(parts.code, parts.kernels[0].offset + 8, "header");
    if (major < 6 || major > 10 || minor > 9 || stepping > 9) return {};
    return major == 8 && minor + stepping == 0 ? "Iceland" : concat("gfx", major, minor, stepping);
  }

  Gallium parts;
  elf::Model elf;
  Bytes inner;
  struct Places {
    std::uint64_t offset;  // of the word that holds the kernel's
    std::uint32_t symbol = 0;
    Bytes program_info;
  };
  std::vector<Places> places;  // for each kernel

 private:
  template <typename T>
  T take(std::string_view what) {
    return read_at<T>(bytes_, std::exchange(at_, at_ + sizeof(T)), what);
  }
  Bytes take_bytes(std::uint64_t size, std::string_view what) {
    return slice(bytes_, std::exchange(at_, at_ + size), size, what);
  }

  void read_kernel() {
    Gallium::Kernel& kernel = parts.kernels.emplace_back();
    kernel.name = as_text(take_bytes(take<std::uint32_t>("kernel"), "kernel's name"));
    take<std::uint32_t>("kernel's section");
    places.push_back({at_});
    kernel.offset = take<std::uint32_t>("kernel's offset");
    for (auto count = take<std::uint32_t>("count of arguments"); count > 0; --count)
      kernel.arguments.push_back(take<Gallium::Argument>("argument"));
  }

  void read_sections() {
    bool has_bitcode = false;
    for (auto count = take<std::uint32_t>("count of sections"); count > 0 && inner.empty();
         --count) {
      const auto header = take<SectionHeader>("section");
      // From Mesa 17, bitcode has no size of its own before it.
      if (is_bitcode(bytes_of(header.size_again))) {
        has_bitcode = true;
        break;
      }
      if (header.size_again != header.size || header.size_with_next_word != header.size + 4)
        fail("section at ", Hex{at_ - sizeof header}, ": its sizes disagree");
      const Bytes content = take_bytes(header.size, "section");
      has_bitcode |= is_bitcode(content);
      if ((header.type == kOldText || header.type == kExecutable) && !is_bitcode(content))
        inner = content;
      parts.is_from_mesa_17 = header.type == kExecutable;
    }
    if (inner.empty())
      fail(has_bitcode ? "it holds only IL (LLVM IR), and no GPU code"
                       : "it has no section of code");
  }

  void read_inner() {
    elf = elf::Model(inner);
    const std::size_t text = elf.find(".text");
    if (text == 0) fail("it has no .text");
    parts.is_64_bit = elf.file_class().is_64_bit();
    parts.code = elf.sections[text].content.bytes();
    parts.global_data = elf.sections[elf.find(".rodata")].content.bytes();

    std::unordered_map<std::string_view, std::uint32_t> symbols;
    for (std::uint32_t i = 0; i < elf.symbols.size(); ++i) {
      if (elf.symbols[i].section() == text) symbols.emplace(elf.symbols[i].name, i);
    }
    parts.has_hsa_headers = !parts.kernels.empty();
    for (std::size_t i = 0; i < parts.kernels.size(); ++i) {
      const Gallium::Kernel& kernel = parts.kernels[i];
      const auto symbol = symbols.find(kernel.name);
      if (symbol == symbols.end() || elf.symbols[symbol->second].entry.st_value != kernel.offset ||
          kernel.offset >= parts.code.size())
        fail("kernel ", quote_name(kernel.name), " has no symbol at .text+", Hex{kernel.offset});
      places[i].symbol = symbol->second;
      parts.has_hsa_headers &= starts_with_header(parts.code.subspan(kernel.offset));
    }
    read_program_info();
    read_relocations();
  }

  void read_program_info() {
    constexpr std::size_t kEntry = sizeof(clrx::InfoEntry);
    const Bytes all = elf.sections[elf.find(".AMDGPU.config")].content.bytes();
    if (parts.kernels.empty()) return;
    const std::size_t size = all.size() / parts.kernels.size();
    if (size % kEntry != 0 || all.size() % parts.kernels.size() != 0)
      fail(".AMDGPU.config: ", all.size(), " bytes do not suit ",
           counted(parts.kernels.size(), "kernel"));
    parts.has_spill_counts = size == 5 * kEntry;
    for (std::size_t i = 0; i < parts.kernels.size(); ++i) {
      const Bytes own = places[i].program_info = all.subspan(i * size, size);
      for (std::size_t at = 0; at < size; at += kEntry)
        parts.kernels[i].program_info.push_back(read_at<clrx::InfoEntry>(own, at, "program info"));
    }
  }

  void read_relocations() {
    using Part = clrx::Relocation::Part;
    for (const elf::Relocation& relocation : elf.sections[elf.find(".rel.text")].relocations()) {
      if (relocation.symbol >= elf.symbols.size()) continue;
      const std::string_view name = elf.symbols[relocation.symbol].name;
      if (name == "SCRATCH_RSRC_DWORD0" || name == "SCRATCH_RSRC_DWORD1")
        parts.relocations.push_back({relocation.offset,
                                     name.ends_with('0') ? Part::kLow32 : Part::kHigh32,
                                     ".scratchaddr"});
    }
  }

  Bytes bytes_;
  std::uint64_t at_ = 0;
};

// A header is sure of the generation alone.
std::string processor(Bytes /*file*/) { return {}; }

clrx::Container read_parts(Bytes file, const clrx::Provenance& provenance) {
  Reader reader(file);
  reader.parts.gpu = provenance.gpu.empty() ? reader.processor() : provenance.gpu;
  if (provenance.llvm_version != 0)
    reader.parts.has_hsa_headers = provenance.llvm_version >= kFirstLlvmWithHeaders;
  return std::move(reader.parts);
}

std::vector<Parameter> lay_out(std::span<const Gallium::Argument> arguments) {
  constexpr std::string_view kKinds[] = {
      "by_value", "global_buffer", "global_buffer", "dynamic_shared_pointer", "image", "image",
      "image",    "image",         "sampler"};
  std::vector<Parameter> parameters;
  std::uint32_t end = 0;
  for (const Gallium::Argument& argument : arguments) {
    const std::uint32_t offset = align_up(end, argument.target_alignment);
    const bool is_own = argument.semantic == 0 && argument.type < std::size(kKinds);
    parameters.push_back(
        {offset, argument.target_size, {}, is_own ? kKinds[argument.type] : "hidden_none"});
    end = offset + argument.target_size;
  }
  return parameters;
}

Legacy open(Bytes file) {
  using File = RegisterCount::File;
  Reader reader(file);
  Legacy legacy{
      .processor = reader.processor(), .code = std::move(reader.elf), .elf_files = {reader.inner}};
  for (std::size_t i = 0; i < reader.places.size(); ++i) {
    const Gallium::Kernel& kernel = reader.parts.kernels[i];
    LegacyKernel& own = legacy.kernels.emplace_back(
        LegacyKernel{.name = kernel.name,
                     .symbol = reader.places[i].symbol,
                     .header_size = reader.parts.has_hsa_headers ? kHeaderSize : 0,
                     .parameters = lay_out(kernel.arguments)});
    for (std::size_t n = 0; n < kernel.program_info.size(); ++n) {
      const auto [address, value] = kernel.program_info[n];
      const Bytes word = reader.places[i].program_info.subspan(8 * n + 4, 4);
      if (address == kRsrc1)
        own.counts = {{File::kVgprs, word, 0, 6, true}, {File::kSgprsAndMore, word, 6, 4, true}};
      if (address == kRsrc2) own.shared_blocks = value >> 15 & 0x1ff;
      if (address == kScratchRing) own.scratch = (value >> 12 & 0x1fff) * 16;
    }
  }
  return legacy;
}

Buffer rebuild(Bytes file, Bytes code) {
  const Reader reader(file);
  const elf::Model elf(code);
  Buffer bytes(file.data(), reader.inner.data());
  for (const Reader::Places& places : reader.places) {
    const std::uint32_t offset = elf.symbols.at(places.symbol).entry.st_value;
    write_at(bytes, places.offset, offset, "kernel's offset");
  }
  const std::uint64_t at = bytes.size() - sizeof(SectionHeader);
  auto header = read_at<SectionHeader>(bytes, at, "section");
  header.size = header.size_again = code.size();
  header.size_with_next_word = code.size() + 4;
  write_at(bytes, at, header, "section");
  append(bytes, code);
  append(bytes, {reader.inner.end(), file.end()});
  return bytes;
}

}  // namespace
}  // namespace unkern::container::gallium

const unkern::container::LegacyFormat unkern::container::kGallium{
    ImageKind::kGallium, gallium::recognises, gallium::processor,
    gallium::read_parts, gallium::open,       gallium::rebuild};
