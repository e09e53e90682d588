// An ELF file with a symbol for each kernel's metadata, which is binary. The code is in .text:
//
//   before driver 1912.05   for each kernel a stub, an amd_kernel_code_t (the "setup") and its code
//   from then on            a relocatable code object of version 1, with the data and the samplers
//
// The header's flags number the GPU, but the drivers count differently, and a file does not say
// which wrote it. Its looks tell four of them apart.

#include <map>

#include "object/container/legacy.h"
#include "object/elf/notes.h"

namespace unkern::container::opencl2 {
namespace {

using clrx::Argument;
using clrx::OpenCl2;
using Part = DriverFile::Part;

constexpr std::uint16_t kMachine32 = 0xaf5a;
constexpr std::uint16_t kMachine64 = 0xaf5b;
constexpr std::string_view kIsaPrefix = "__ISA_&__OpenCL_";
constexpr std::string_view kOldSuffix = "_kernel_binary";
constexpr std::string_view kGlobalData = ".hsadata_readonly_agent";
constexpr std::string_view kWritableData = ".hsadata_global_agent";
constexpr std::string_view kBss = ".hsabss_global_agent";
constexpr std::string_view kSamplers = ".hsaimage_samplerinit";
constexpr std::string_view kCode = ".hsatext";

constexpr unsigned kOldDriver = 180005;
constexpr unsigned kCrimson16 = 200406;
constexpr unsigned kFirstPro = 203603;

// All drivers number the GPUs up to 9 alike. From 12 on, each has its own order.
constexpr unsigned kFirstVaryingNumber = 12;
constexpr std::string_view kEarlyGpus =
    "- Spectre Spooky Kalindi Mullins - Bonaire Hawaii Iceland Tonga";

struct Numbering {
  unsigned since;
  std::string_view gpus;
};

constexpr Numbering kNumberings[] = {
    {0, "- - - Carrizo Fiji"},
    {OpenCl2::kFirstNewDriver, "- - - Dummy Carrizo Fiji"},
    {kCrimson16, "Horse Goose - Carrizo Fiji Stoney"},
    {kFirstPro, "- Carrizo Fiji Stoney Baffin Ellesmere"},
    {223600, "Carrizo Fiji Stoney Baffin Ellesmere GFX900 GFX804"},
    {226400, "- Carrizo Fiji Stoney Baffin Ellesmere GFX804 GFX900"},
    {234800, "- - Carrizo Fiji Stoney Baffin Ellesmere GFX804 GFX900 GFX901"},
    {244200, "Carrizo Fiji Stoney Baffin Ellesmere GFX900 GFX804 GFX901"},
    {248200, "Carrizo Fiji Stoney - Baffin - Ellesmere GFX900 GFX804 GFX901"},
    {252700,
     "Carrizo Fiji Stoney - Baffin - Ellesmere - GFX900 GFX804 - GFX901 GFX902 GFX903 GFX904 "
     "GFX905"},
    {258000,
     "Carrizo Fiji Stoney - Baffin - Ellesmere - GFX900 GFX804 - GFX901 GFX902 GFX903 GFX904 "
     "GFX905 GFX906 GFX907"},
};

// Empty if that driver has no such GPU.
std::string_view gpu_numbered(std::uint32_t number, unsigned driver) {
  const bool varies = number >= kFirstVaryingNumber;
  std::string_view names =
      varies ? std::prev(std::ranges::upper_bound(kNumberings, driver, {}, &Numbering::since))->gpus
             : kEarlyGpus;
  for (number -= varies ? kFirstVaryingNumber : 0; number > 0 && !names.empty(); --number)
    take_until(names, ' ');
  return names.starts_with('-') ? "" : names.substr(0, names.find(' '));
}

unsigned first_driver_for(std::string_view gpu) {
  if (gpu == "Ellesmere" || gpu == "Baffin") return kCrimson16;
  const auto* first = std::ranges::find_if(kNumberings, [&](const Numbering& numbering) {
    return numbering.gpus.find(gpu) != std::string_view::npos;
  });
  return first == std::end(kNumberings) ? 0 : first->since;
}

/// A kernel's metadata: a header, two names, perhaps a third, the arguments, and their names.
class Metadata {
 public:
  Metadata(Bytes bytes, bool is_64_bit)
      : bytes_(bytes), layout_(is_64_bit ? kLayout64 : kLayout32), width_(layout_.width) {
    const std::uint64_t header_size = size_at(0);
    const std::uint64_t hint_size = has_hints() ? size_at(layout_.hints + 3 * width_) : 0;
    entries_ = header_size + size_at(layout_.name_sizes) + size_at(layout_.name_sizes + width_) + 2;
    // An empty hint is a NUL, which puts the first entry's size one byte further on.
    has_type_hint = hint_size != 0 || word(entries_) == entry_size() << 8;
    type_hint_ = text(entries_, hint_size);
    entries_ += has_type_hint ? hint_size + 1 : 0;
  }

  OpenCl2::Attributes attributes() const {
    OpenCl2::Attributes result{.vector_type_hint = type_hint_};
    for (std::size_t i = 0; i < 3; ++i) {
      result.required_group_size[i] = word(layout_.group_size + i * width_);
      if (has_hints()) result.group_size_hint[i] = word(layout_.hints + i * width_);
    }
    return result;
  }

  std::vector<Argument> arguments() const {
    const std::uint64_t count = word(layout_.count);
    std::uint64_t names =
        entries_ + slice_array(bytes_, entries_, count + 1, entry_size(), "arguments").size();
    const auto next_name = [&](std::uint64_t size) {
      return text(std::exchange(names, names + size + 1), size);
    };
    std::vector<Argument> all;
    for (std::uint64_t at = entries_; all.size() < count; at += entry_size()) {
      if (size_at(at) != entry_size()) fail("metadata at ", Hex{at}, ": this is no argument");
      const auto entry = read_at<Entry>(bytes_, at + 5 * width_, "argument");
      Argument& argument =
          all.emplace_back(Argument{.name = next_name(size_at(at + width_)),
                                    .type_name = next_name(size_at(at + 2 * width_)),
                                    .offset = entry.offset});
      within([&] { return concat("metadata at ", Hex{at}); },
             [&] { entry.use == 0 ? read_value(entry, argument) : read_pointer(entry, argument); });
      argument.size = argument.space == Argument::Space::kNone
                          ? std::max(size_of_type(argument.type), argument.structure_size)
                          : 0;
      if (argument.size == 0) argument.size = width_;
    }
    return all;
  }

  bool has_type_hint;

 private:
  struct Layout {
    std::size_t width, group_size, name_sizes, count, hints;
  };
  static constexpr Layout kLayout32{4, 48, 72, 104, 144};
  static constexpr Layout kLayout64{8, 56, 96, 160, 232};

  // It follows five sizes.
  struct Entry {
    std::uint32_t detail;  // a vector's length, a structure's size or a resource
    std::uint32_t unknown, offset, type, alignment, pointee, space, use;
    std::uint8_t is_volatile, is_restrict, is_pipe, unused;
    std::uint32_t kind, is_const;
  };
  enum Kind : std::uint8_t { kSampler = 1, kImage = 2, kValue = 4, kQueue = 7 };
  enum Type : std::uint8_t { kFirstVector = 6, kPointer = 7, kStructure = 15, kHandle = 18 };

  bool has_hints() const { return size_at(0) >= layout_.hints + 5 * width_; }
  std::size_t entry_size() const { return 6 * width_ + offsetof(Entry, is_const); }
  std::uint32_t word(std::uint64_t at) const {
    return read_at<std::uint32_t>(bytes_, at, "metadata");
  }
  // No size in a sound file has an upper half.
  std::uint64_t size_at(std::uint64_t at) const { return word(at); }
  std::string_view text(std::uint64_t at, std::uint64_t size) const {
    return as_text(slice(bytes_, at, size, "metadata"));
  }

  // Empty if it is none. Types 2 to 5 are the integers again, with no length.
  static std::string_view element_type(std::uint32_t type) {
    constexpr std::string_view kNames[] = {"char", "short", "int", "long", "", "float", "double"};
    return type - kFirstVector < std::size(kNames) ? kNames[type - kFirstVector] : "";
  }

  static void read_value(const Entry& entry, Argument& argument) {
    if (entry.kind == kSampler && entry.type == 0) {
      argument.type = "sampler";
    } else if (entry.kind == kImage && entry.type >= 1 && entry.type <= 3) {
      argument.type = "image";
      argument.image_access = static_cast<Argument::Access>(entry.type);
    } else if (entry.kind == kQueue && entry.type == kHandle) {
      argument.type = "queue";
    } else if (entry.kind != kValue) {
      fail("the argument's type is unknown");
    } else if (entry.type == kStructure) {
      argument.type = "structure";
    } else {
      argument.type = entry.type < kFirstVector
                          ? vector_type(element_type(entry.type + 4), 1)
                          : vector_type(element_type(entry.type), entry.detail);
    }
    argument.type = built_in_type(argument.type_name).value_or(argument.type);
    (argument.type == "structure" ? argument.structure_size : argument.resource) = entry.detail;
  }

  static void read_pointer(const Entry& entry, Argument& argument) {
    using Access = Argument::Access;
    constexpr std::uint32_t kLocal = 3;
    argument.use = static_cast<Access>(std::min(entry.use, 3U));
    // The style counts a pipe as read if it is used at all.
    if (entry.is_pipe != 0) argument.use = entry.use == 3 ? Access::kRead : Access::kNone;
    if (entry.type != kStructure && (entry.type != kPointer || entry.is_pipe != 0)) {
      argument.type = entry.type == kPointer ? "pipe" : "void";
      return;
    }
    if (entry.space - kLocal > 2) fail("the pointer's address space is unknown");
    const std::string_view name = argument.type_name;
    const std::string_view element = element_type(entry.pointee);
    if (name.empty()) {
      argument.type = element.empty() ? "float" : element;
    } else if (name.find('*') != std::string_view::npos) {
      const auto end = std::ranges::find_if(
          name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
      argument.type = built_in_type({name.begin(), end})
                          .value_or(std::string(element.empty() ? "structure" : element));
    } else if (entry.pointee == kHandle) {
      argument.type = "clkevent";
      return;
    } else {
      argument.type = "void";
    }
    argument.space = static_cast<Argument::Space>(entry.space - kLocal + 1);
    if (argument.type == "structure") argument.structure_size = entry.alignment;
    argument.is_const = entry.is_const != 0;
    argument.is_restrict = entry.is_restrict != 0;
    argument.is_volatile = entry.is_volatile != 0;
  }

  Bytes bytes_;
  const Layout& layout_;
  std::size_t width_;
  std::uint64_t entries_;
  std::string_view type_hint_;
};

bool recognises(Bytes file) {
  const unsigned machine = elf::peek_machine(file).value_or(0);
  return machine == kMachine32 || machine == kMachine64;
}

class Reader {
 public:
  explicit Reader(Bytes bytes, bool with_kernels = true)
      : file(bytes), text(file.section(".text")) {
    parts.is_64_bit = file.elf.file_class().is_64_bit();
    parts.compile_options = as_text(file.part("__OpenCL_compiler_options"));
    parts.acl_version = as_text(file.part("acl_version_string"));
    parts.driver_version = kOldDriver;
    if (text.empty()) file.refuse_intermediate_code();

    if (!text.empty() && file.parts(kIsaPrefix, kOldSuffix).empty())
      within([] { return ".text"; }, [&] { read_inner(); });
    if (!with_kernels) return;
    auto binaries = is_new() ? inner_->parts_by_name("&__OpenCL_", "_kernel")
                             : file.parts_by_name(kIsaPrefix, kOldSuffix);
    auto isa_metadata = file.parts_by_name(kIsaPrefix, "_kernel_metadata");
    for (const Part& metadata : file.parts("__OpenCL_&__OpenCL_", "_kernel_metadata")) {
      OpenCl2::Kernel& kernel = parts.kernels.emplace_back(
          OpenCl2::Kernel{metadata.name, metadata.bytes, isa_metadata[metadata.name].bytes});
      within([&] { return "kernel " + quote_name(kernel.name); },
             [&] { read_kernel(kernels.emplace_back(binaries[kernel.name]), kernel); });
    }
  }

  bool is_new() const { return inner_.has_value(); }

  /// The relocations, which editing leaves to the inner file.
  void add_relocations() {
    if (!is_new()) return;
    const elf::Model elf(text);
    add_sampler_places(elf);
    std::vector<elf::Relocation> all = relocations_for(elf, kCode);
    std::ranges::stable_sort(all, {}, &elf::Relocation::offset);
    std::map<std::uint64_t, OpenCl2::Kernel*> by_end;
    for (OpenCl2::Kernel& kernel : parts.kernels)
      by_end[kernel.offset + kernel.setup.size() + kernel.code.size()] = &kernel;
    for (const elf::Relocation& entry : all) {
      clrx::Relocation relocation = describe(elf, entry);
      const auto next = by_end.upper_bound(entry.offset);
      const bool is_within =
          next != by_end.end() && next->first - entry.offset <= next->second->code.size();
      if (is_within) relocation.offset -= next->first - next->second->code.size();
      (is_within ? next->second->relocations : parts.relocations).push_back(std::move(relocation));
    }
  }

  /// The number in the header counts, unless the inner file's note has another generation.
  void name_gpu(unsigned driver) {
    const std::uint32_t number = file.elf.header().e_flags;
    parts.gpu = gpu_numbered(number, driver != 0 ? driver : parts.driver_version);
    const bool is_gfx8 = number >= 8 && !parts.gpu.starts_with("GFX9");
    if (major_ != 0 && (parts.gpu.empty() || (is_gfx8 && major_ == 9))) {
      parts.gpu =
          major_ == 7 ? "Bonaire"
          : major_ == 8
              ? "Iceland"
              : concat("GFX90", parts.minor == 0 && parts.stepping < 8 ? parts.stepping : 0);
    }
    if (parts.gpu.empty())
      fail("ELF header at 0x0: the GPU's number, ", number, ", is unknown; give --driverVersion");
    const bool is_given = driver != 0 && parts.driver_version >= OpenCl2::kFirstNewDriver;
    if (parts.driver_version >= OpenCl2::kFirstNewDriver)
      parts.driver_version =
          is_given ? driver : std::max(parts.driver_version, first_driver_for(parts.gpu));
  }

  /// Where the number depends on the driver, the note is the better witness.
  std::string processor() {
    if (major_ == 0 || file.elf.header().e_flags < kFirstVaryingNumber) {
      name_gpu(0);
      return parts.gpu;
    }
    if (major_ == 8 && parts.minor == 0 && parts.stepping == 0) return "Iceland";
    return concat("gfx", major_, parts.minor, parts.stepping);
  }

  const DriverFile file;
  const Bytes text;
  OpenCl2 parts;
  std::vector<Part> kernels;  // stub, setup and code

 private:
  void read_inner() {
    const DriverFile& inner = inner_.emplace(text);
    parts.code = inner.section(kCode);
    parts.global_data = inner.section(kGlobalData);
    parts.writable_data = inner.section(kWritableData);
    parts.samplers = inner.section(kSamplers);
    if (const elf::Section* bss = inner.elf.find(kBss)) parts.bss_size = bss->size;

    const elf::Model elf(text);
    parts.bss_alignment = elf.sections[elf.find(kBss)].header.sh_addralign;
    if (const auto version = elf::find_isa_version(elf)) {
      major_ = version->major;
      parts.minor = version->minor;
      parts.stepping = version->stepping;
      if (major_ < 7 || major_ > 9) fail(".note: there is no such driver for gfx", major_);
    }
    // The first new driver left out the null symbol, and the first of AMDGPU-PRO has longer notes.
    const Bytes notes = inner.section(".note");
    parts.driver_version = notes.size() == 200 && notes[197] != 0 ? kFirstPro
                           : !inner.symbols.empty() && inner.symbols[0].name.empty()
                               ? kCrimson16
                               : OpenCl2::kFirstNewDriver;
  }

  void read_kernel(const Part& binary, OpenCl2::Kernel& kernel) {
    if (binary.bytes.empty()) fail("it has metadata and no code");
    if (is_new()) {
      const auto offset = offset_within(parts.code, binary.bytes);
      if (!offset) fail("its code is not in ", kCode);
      kernel.offset = *offset;
    } else {
      kernel.stub = slice(binary.bytes, 0, read_at<std::uint32_t>(binary.bytes, 0, "stub"), "stub");
    }
    // The setup says how far it reaches.
    constexpr std::size_t kEntryOffset = 16;
    const Bytes rest = binary.bytes.subspan(kernel.stub.size());
    kernel.setup = slice(rest, 0, read_at<std::uint32_t>(rest, kEntryOffset, "setup"), "setup");
    kernel.code = rest.subspan(kernel.setup.size());
    if (is_new() && has_type_hint(kernel))
      parts.driver_version = std::max(parts.driver_version, kCrimson16);
  }

  // Damage is reported to whoever asks what the metadata says.
  bool has_type_hint(const OpenCl2::Kernel& kernel) const {
    try {
      return Metadata(kernel.metadata, parts.is_64_bit).has_type_hint;
    } catch (const Error&) {
      return false;
    }
  }

  static std::vector<elf::Relocation> relocations_for(const elf::Model& elf,
                                                      std::string_view name) {
    const elf::Model::Section& table = elf.sections[elf.find(concat(".rela", name))];
    std::vector<elf::Relocation> all = table.relocations();
    for (const elf::Relocation& relocation : all) {
      if (relocation.symbol >= elf.symbols.size() ||
          elf.symbols[relocation.symbol].section() >= elf.sections.size())
        fail(table.name, ": the relocation for ", Hex{relocation.offset}, " has no such symbol");
    }
    return all;
  }

  void add_sampler_places(const elf::Model& elf) {
    constexpr std::size_t kSamplerSize = 8;
    for (const elf::Relocation& relocation : relocations_for(elf, kGlobalData)) {
      const elf::Model::Symbol& symbol = elf.symbols[relocation.symbol];
      if (elf.sections[symbol.section()].name != kSamplers ||
          symbol.entry.st_value % kSamplerSize != 0)
        fail(kGlobalData, " at ", Hex{relocation.offset}, ": the relocation is for no sampler");
      parts.sampler_places.push_back({relocation.offset, symbol.entry.st_value / kSamplerSize});
    }
  }

  static clrx::Relocation describe(const elf::Model& elf, const elf::Relocation& relocation) {
    using Half = clrx::Relocation::Part;
    const elf::Model::Symbol& symbol = elf.symbols[relocation.symbol];
    const std::string_view section = elf.sections[symbol.section()].name;
    const std::string_view label = section == kGlobalData     ? ".gdata"
                                   : section == kWritableData ? ".ddata"
                                   : section == kBss          ? ".bdata"
                                                              : "";
    if (label.empty() || (relocation.type != 1 && relocation.type != 2))
      fail(kCode, " at ", Hex{relocation.offset},
           ": the relocation is no half of an address of data");
    return {relocation.offset, relocation.type == 1 ? Half::kLow32 : Half::kHigh32,
            std::string(label),
            static_cast<std::int64_t>(relocation.addend + symbol.entry.st_value)};
  }

  std::optional<DriverFile> inner_;
  unsigned major_ = 0;
};

std::string processor(Bytes file) { return Reader(file, /*with_kernels=*/false).processor(); }

clrx::Container read_parts(Bytes file, const clrx::Provenance& provenance) {
  Reader reader(file);
  reader.name_gpu(provenance.driver_version);
  reader.add_relocations();
  return std::move(reader.parts);
}

// A stub repeats some of the setup, at its start and in a record near its end.
constexpr std::size_t kStubSize = 0xa60;
constexpr std::size_t kStubRecord = 0x9a0;

std::vector<RegisterCount> counts_of(const OpenCl2::Kernel& kernel) {
  using File = RegisterCount::File;
  std::vector<RegisterCount> counts;
  // With no registers reserved, the first reserved one is the number of those in use.
  for (const auto& [file, at] : {std::pair(File::kVgprs, 88), {File::kSgprs, 92}}) {
    if (fits(kernel.setup, at, 4) && read_at<std::uint16_t>(kernel.setup, at + 2, "setup") == 0)
      counts.push_back({file, kernel.setup.subspan(at, 4), 0, 16});
  }
  if (kernel.stub.size() != kStubSize) return counts;
  constexpr std::pair<File, std::size_t> kInStub[] = {{File::kVgprs, 8},
                                                      {File::kSgprsAndMore, 0x3c},
                                                      {File::kVgprs, kStubRecord + 0x38},
                                                      {File::kSgprsAndMore, kStubRecord + 0x3c},
                                                      {File::kVgprs, kStubRecord + 0x48},
                                                      {File::kSgprs, kStubRecord + 0x4c}};
  for (const auto& [file, at] : kInStub) counts.push_back({file, kernel.stub.subspan(at, 4)});
  return counts;
}

Legacy open(Bytes file) {
  Reader reader(file);
  Legacy legacy{.processor = reader.processor(), .elf_files = {file}};
  legacy.texts.push_back(reader.file.section(".comment"));
  std::optional<CodeSections> sections;
  if (reader.is_new()) {
    legacy.code = elf::Model(legacy.elf_files.emplace_back(reader.text));
  } else {
    sections.emplace(legacy);
  }
  for (std::size_t i = 0; i < reader.kernels.size(); ++i) {
    const OpenCl2::Kernel& kernel = reader.parts.kernels[i];
    LegacyKernel own{.name = kernel.name,
                     .symbol = reader.kernels[i].symbol,
                     .header_size = kernel.setup.size(),
                     .counts = counts_of(kernel),
                     .parameters = parameters_of([&] { return reader.parts.arguments(kernel); })};
    sections ? sections->add(std::move(own), reader.kernels[i].bytes.subspan(kernel.stub.size()))
             : legacy.kernels.push_back(std::move(own));
  }
  return legacy;
}

Buffer with_stub(const OpenCl2::Kernel& kernel, Bytes setup_and_code) {
  const std::uint32_t old_size = kernel.setup.size() + kernel.code.size();
  Buffer bytes(kernel.stub.begin(), kernel.stub.end());
  constexpr std::pair<std::size_t, std::uint32_t> kSizes[] = {
      {kStubRecord + 0xc, 0}, {kStubRecord + 0x20, kStubSize}, {kStubRecord + 0x30, kStubSize}};
  for (const auto& [at, more] : kSizes) {
    if (setup_and_code.size() == old_size) break;
    if (bytes.size() != kStubSize || read_at<std::uint32_t>(bytes, at, "stub") != old_size + more)
      fail("kernel ", quote_name(kernel.name),
           ": its stub is of an unknown kind, so its size cannot change");
    write_at(bytes, at, static_cast<std::uint32_t>(setup_and_code.size() + more), "stub");
  }
  append(bytes, setup_and_code);
  return bytes;
}

Buffer rebuild(Bytes file, Bytes code) {
  const Reader reader(file);
  if (reader.is_new()) return with_substitutes(file, {{reader.text, to_buffer(code)}});
  const std::vector<Bytes> codes = CodeSections::read(code);
  std::vector<Substitute> substitutes;
  substitutes.reserve(codes.size());
  for (std::size_t i = 0; i < codes.size(); ++i)
    substitutes.push_back(
        {reader.kernels.at(i).bytes, with_stub(reader.parts.kernels[i], codes[i])});
  return with_substitutes(file, std::move(substitutes));
}

}  // namespace
}  // namespace unkern::container::opencl2

namespace unkern {

const container::LegacyFormat container::kOpenCl2{ImageKind::kOpenCl2, opencl2::recognises,
                                                  opencl2::processor,  opencl2::read_parts,
                                                  opencl2::open,       opencl2::rebuild};

std::vector<clrx::Argument> clrx::OpenCl2::arguments(const Kernel& kernel) const {
  return container::opencl2::Metadata(kernel.metadata, is_64_bit).arguments();
}

clrx::OpenCl2::Attributes clrx::OpenCl2::attributes(const Kernel& kernel) const {
  return container::opencl2::Metadata(kernel.metadata, is_64_bit).attributes();
}

}  // namespace unkern
