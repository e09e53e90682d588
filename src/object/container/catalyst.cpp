// An ELF file whose machine is the GPU. A kernel is three symbols: __OpenCL_NAME_metadata (text),
// _header, and _kernel, which is a 32-bit ELF file of its own. That has an *encoding* for each GPU
// that it serves: a stretch with a segment of CAL notes and the sections .text and .data. Its first
// segment is the table of encodings.

#include "object/container/catalyst.h"

namespace unkern::container::catalyst {
namespace {

using clrx::Argument;
using clrx::Catalyst;

constexpr std::string_view kPrefix = "__OpenCL_";
constexpr std::uint32_t kEncodingsSegment = PT_LOPROC + 2;

// A machine is a family's base, and a device's number in it.
constexpr unsigned kGpuMachines = 1001;
constexpr unsigned kFirstGcnMachine = 0x3fd;
constexpr unsigned kLastGpuMachine = 0x4ff;
constexpr unsigned kCpuMachines = 2001;
constexpr unsigned kLastCpuMachine = 2015;
constexpr unsigned kIlMachines[] = {0x4154, 0x4155};

struct Device {
  std::string_view name;
  std::uint16_t machine;
  std::uint32_t encoding;
};

constexpr Device kDevices[] = {
    {"Tahiti", 1021, 26},  {"Pitcairn", 1022, 27}, {"CapeVerde", 1023, 28}, {"Oland", 1026, 32},
    {"Bonaire", 1027, 33}, {"Spectre", 1028, 34},  {"Spooky", 1029, 35},    {"Kalindi", 1030, 36},
    {"Hainan", 1031, 37},  {"Hawaii", 1032, 39},   {"Iceland", 1033, 41},   {"Tonga", 1034, 42},
    {"Mullins", 1035, 43}, {"Fiji", 1036, 45},     {"Carrizo", 1037, 46},   {"Ellesmere", 1038, 47},
    {"Baffin", 1039, 44},  {"Dummy", 1041, 49},    {"GFX804", 1042, 50}};

struct Encoding {
  std::uint32_t device, type, offset, size, flags;
  bool holds(std::uint64_t start, std::uint64_t length) const {
    return start >= offset && start + length <= std::uint64_t{offset} + size;
  }
};

bool is_for_cpu(unsigned machine) { return machine >= kCpuMachines && machine <= kLastCpuMachine; }

bool recognises(Bytes file) {
  const unsigned machine = elf::peek_machine(file).value_or(0);
  return (machine >= kGpuMachines && machine <= kLastGpuMachine) || is_for_cpu(machine) ||
         std::ranges::count(kIlMachines, machine) != 0;
}

const Device& device_of(const DriverFile& file) {
  const unsigned machine = file.elf.header().e_machine;
  if (is_for_cpu(machine)) fail("it holds only CPU code (x86), and no GPU code");
  if (file.section(".text").empty()) file.refuse_intermediate_code();
  const auto* device = std::ranges::find(kDevices, machine, &Device::machine);
  if (device != std::end(kDevices)) return *device;
  fail("ELF header at 0x0: machine ", Hex{machine},
       machine < kFirstGcnMachine ? " is a GPU from before GCN, which is not read"
                                  : " is no known GPU");
}

/// The ELF file of one kernel.
class Inner {
 public:
  Inner(Bytes bytes, const Device& device) : bytes_(bytes), elf_(bytes) {
    if (elf_.segments.empty() || elf_.segments[0].p_type != kEncodingsSegment)
      fail("it has no table of encodings");
    const Bytes table = content_of(elf_.segments[0]);
    for (std::size_t at = 0; at < table.size(); at += sizeof(Encoding))
      encodings_.push_back(read_at<Encoding>(table, at, "table of encodings"));
    const auto found = std::ranges::find(encodings_, device.encoding, &Encoding::device);
    if (found == encodings_.end()) fail("it has no encoding for ", device.name);
    own_ = *found;
  }

  Bytes section(std::string_view name) const { return elf_.sections[find(name)].content.bytes(); }

  std::vector<Catalyst::Note> notes() const {
    constexpr char kOwnerWithNul[] = "ATI CAL";
    const std::string_view owner = as_text(bytes_of(kOwnerWithNul));
    std::vector<Catalyst::Note> notes;
    for (const Elf64_Phdr& segment : elf_.segments) {
      if (segment.p_type != PT_NOTE || !own_.holds(segment.p_offset, segment.p_filesz)) continue;
      notes.clear();
      const Bytes bytes = content_of(segment);
      // Unlike ELF's own notes, these are not padded.
      for (std::size_t at = 0; at < bytes.size(); at += notes.back().content.size()) {
        const auto header = read_at<Elf32_Nhdr>(bytes, at, "CAL note");
        if (as_text(slice(bytes, at + sizeof header, header.n_namesz, "CAL note")) != owner)
          fail("the note at ", Hex{segment.p_offset + at}, " is no CAL note");
        at += sizeof header + owner.size();
        notes.push_back({header.n_type, slice(bytes, at, header.n_descsz, "CAL note")});
      }
    }
    return notes;
  }

  /// An encoding starts and ends with a segment, and so follows those.
  Buffer with_code(Bytes code) && {
    const Bytes old = section(".text");
    if (old.size() == code.size()) return with_substitutes(bytes_, {{old, to_buffer(code)}});
    const std::vector<Elf64_Phdr> before = elf_.segments;
    elf_.sections[find(".text")].content = elf::Content(code);
    Buffer bytes = elf::write(std::move(elf_));
    const std::vector<Elf64_Phdr> after = elf::Model(bytes).segments;
    const auto follow = [&](std::uint64_t offset, auto edge_of) {
      const auto segment = std::ranges::find(before, offset, edge_of);
      if (segment == before.end())
        fail("an encoding does not keep to its segments, and cannot move");
      return static_cast<std::uint32_t>(edge_of(after[segment - before.begin()]));
    };
    std::uint64_t at = after[0].p_offset;
    for (Encoding encoding : encodings_) {
      const std::uint32_t end = follow(encoding.offset + encoding.size, [](const Elf64_Phdr& one) {
        return one.p_offset + one.p_filesz;
      });
      encoding.offset = follow(encoding.offset, [](const Elf64_Phdr& one) { return one.p_offset; });
      encoding.size = end - encoding.offset;
      write_at(bytes, std::exchange(at, at + sizeof encoding), encoding, "table of encodings");
    }
    return bytes;
  }

 private:
  Bytes content_of(const Elf64_Phdr& segment) const {
    return slice(bytes_, segment.p_offset, segment.p_filesz, "segment");
  }

  std::size_t find(std::string_view name) const {
    const auto found = std::ranges::find_if(elf_.sections, [&](const elf::Model::Section& one) {
      return one.name == name && own_.holds(one.header.sh_offset, one.header.sh_size);
    });
    return found == elf_.sections.end() ? 0 : found - elf_.sections.begin();
  }

  Bytes bytes_;
  elf::Model elf_;
  std::vector<Encoding> encodings_;
  Encoding own_{};
};

struct Reader {
  explicit Reader(Bytes bytes) : file(bytes), device(device_of(file)) {
    parts.gpu = device.name;
    parts.is_64_bit = file.elf.file_class().is_64_bit();
    read_comment();
    parts.global_data = file.part("__OpenCL_0_global");
    if (parts.global_data.empty()) parts.global_data = file.part("__OpenCL_2_global");

    auto headers = file.parts_by_name(kPrefix, "_header");
    auto binaries = file.parts_by_name(kPrefix, "_kernel");
    for (const DriverFile::Part& metadata : file.parts(kPrefix, "_metadata")) {
      Catalyst::Kernel& kernel = parts.kernels.emplace_back(
          Catalyst::Kernel{metadata.name, headers[metadata.name].bytes, as_text(metadata.bytes)});
      if (inner_files.emplace_back(binaries[kernel.name].bytes).empty()) continue;
      within([&] { return "kernel " + quote_name(kernel.name); },
             [&] {
               const Inner inner(inner_files.back(), device);
               kernel.code = inner.section(".text");
               kernel.data = inner.section(".data");
               kernel.notes = inner.notes();
             });
    }
  }

  void read_comment() {
    const Bytes options = file.part("__OpenCL_compile_options");
    const Bytes comment = file.section(".comment");
    const auto offset = offset_within(comment, options);
    parts.compile_options = as_text(options);
    parts.driver_info = as_text(comment.subspan(offset ? *offset + options.size() : 0));
  }

  const DriverFile file;
  const Device& device;
  Catalyst parts;
  std::vector<Bytes> inner_files;  // for each kernel
};

std::string processor(Bytes file) { return std::string(device_of(DriverFile(file)).name); }

clrx::Container read_parts(Bytes file, const clrx::Provenance& /*provenance*/) {
  return std::move(Reader(file).parts);
}

LegacyKernel describe(const Catalyst& parts, const Catalyst::Kernel& kernel) {
  using File = RegisterCount::File;
  LegacyKernel result{.name = kernel.name,
                      .scratch = 4 * note_value(kernel, kScratchBuffers),
                      .parameters = parameters_of([&] { return parts.arguments(kernel); })};
  const ProgramInfo info(kernel);
  for (const auto& [file, address] :
       {std::pair(File::kVgprs, kVgprCount), {File::kSgprs, kSgprCount}}) {
    if (const Bytes word = info.find(address); !word.empty()) result.counts.push_back({file, word});
  }
  for (Line& line : lines_of(kernel)) {
    if (line.accept(";memory:hwlocal:")) result.shared = parse_number(line.rest()).value_or(0);
  }
  return result;
}

Legacy open(Bytes file) {
  const Reader reader(file);
  Legacy legacy{.processor = reader.parts.gpu, .elf_files = reader.inner_files};
  legacy.elf_files.push_back(file);
  legacy.texts.push_back(reader.file.section(".comment"));
  CodeSections sections(legacy);
  for (const Catalyst::Kernel& kernel : reader.parts.kernels) {
    sections.add(describe(reader.parts, kernel), kernel.code);
    legacy.texts.push_back(as_bytes(kernel.metadata));
  }
  return legacy;
}

Buffer rebuild(Bytes file, Bytes code) {
  const Reader reader(file);
  const std::vector<Bytes> codes = CodeSections::read(code);
  std::vector<Substitute> substitutes;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (std::ranges::equal(codes[i], reader.parts.kernels.at(i).code)) continue;
    const Bytes inner = reader.inner_files[i];
    substitutes.push_back({inner, Inner(inner, reader.device).with_code(codes[i])});
  }
  return with_substitutes(file, std::move(substitutes));
}

// "i32" and "u8", or "float" and "double".
std::string_view element_type(std::string_view field, const Line& line) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {"8", "uchar"}, {"16", "ushort"}, {"32", "uint"}, {"64", "ulong"}};
  if (field == "float" || field == "double") return field;
  for (const auto& [bits, name] : kTypes) {
    if (field.starts_with('u') && field.substr(1) == bits) return name;
    if (field.starts_with('i') && field.substr(1) == bits) return name.substr(1);
  }
  line.fail("the argument's type is unknown");
}

// Each argument's line ends in, or has in its middle, a constant buffer and an offset there.
std::uint32_t read_offset(Line& line) {
  line.field();
  return line.number();
}

Argument read_value(Line& line) {
  Argument argument{.name = line.field()};
  const std::string_view type = line.field();
  const std::uint32_t count = line.number();
  argument.type = type == "struct" ? "structure" : vector_type(element_type(type, line), count);
  argument.structure_size = type == "struct" ? count : 0;
  argument.size = type == "struct" ? count : size_of_type(argument.type);
  argument.offset = read_offset(line);
  return argument;
}

Argument read_pointer(Line& line, std::uint32_t size) {
  using Space = Argument::Space;
  Argument argument{.name = line.field(), .size = size};
  const std::string_view type = line.field();
  argument.type = type == "struct" || type == "opaque" ? "structure" : "void";
  line.field();
  argument.offset = read_offset(line);
  const std::string_view space = line.field();
  argument.space = space == "uav"                  ? Space::kGlobal
                   : space == "hl"                 ? Space::kLocal
                   : space == "hc" || space == "c" ? Space::kConstant
                                                   : Space::kNone;
  if (argument.space == Space::kNone) line.fail("the pointer's address space is unknown");
  argument.resource = line.number();
  const std::uint32_t alignment = line.number();
  if (type == "struct") argument.structure_size = alignment;
  argument.is_const = line.field() == "RO" && argument.space == Space::kGlobal;
  argument.is_volatile = line.number() == 1;
  argument.is_restrict = line.number() == 1;
  return argument;
}

Argument read_image(Line& line, std::uint32_t size) {
  using Access = Argument::Access;
  Argument argument{.name = line.field(), .size = size};
  const std::string_view shape = line.field();  // "2D", "2DA", "1DB"
  argument.type = concat("image", shape.substr(0, 1), "d", shape.ends_with('A') ? "_array" : "",
                         shape.ends_with('B') ? "_buffer" : "");
  if (!built_in_type(argument.type)) line.fail("the image's type is unknown");
  const std::string_view access = line.field();
  argument.image_access = access == "RO"   ? Access::kRead
                          : access == "WO" ? Access::kWrite
                                           : Access::kReadWrite;
  argument.resource = line.number();
  argument.offset = read_offset(line);
  return argument;
}

Argument read_counter(Line& line, std::uint32_t size) {
  Argument argument{.name = line.field(), .type = "counter32", .size = size};
  if (line.number() != 32) line.fail("a counter has 32 bits");
  argument.resource = line.number();
  argument.offset = read_offset(line);
  return argument;
}

// A pointer's own line has no vectors, so its type comes from the source's name for it.
void take_type_name(std::string_view name, Argument& argument) {
  argument.type_name = name;
  if (argument.space == Argument::Space::kNone || argument.type != "void") return;
  argument.type = built_in_type(name.substr(0, name.size() - 1))
                      .value_or(name.starts_with("enum ") ? "uint" : "void");
}

}  // namespace

bool Line::accept(std::string_view fields) {
  if (!rest_.starts_with(fields)) return false;
  rest_.remove_prefix(fields.size());
  return true;
}

std::string_view Line::field() {
  if (rest_.empty()) fail("it ends too soon");
  return take_until(rest_, ':');
}

std::uint32_t Line::number() {
  const auto value = parse_number<std::uint32_t>(field());
  if (!value) fail("expected a number");
  return *value;
}

void Line::fail(std::string_view problem) const {
  unkern::fail("metadata, line ", number_, ": ", problem);
}

std::vector<Line> lines_of(const Catalyst::Kernel& kernel) {
  std::vector<Line> lines;
  for (std::string_view rest = kernel.metadata; !rest.empty();)
    lines.emplace_back(take_until(rest, '\n'), lines.size() + 1);
  return lines;
}

std::optional<std::uint32_t> find_number(std::span<const Line> lines, std::string_view fields) {
  std::optional<std::uint32_t> value;
  for (Line line : lines) {
    if (line.accept(fields)) value = line.number();
  }
  return value;
}

ProgramInfo::ProgramInfo(const Catalyst::Kernel& kernel) {
  for (const auto& [type, content] : kernel.notes) {
    for (std::size_t at = 0; type == kProgramInfo && fits(content, at, 8); at += 8)
      entries_.emplace_back(read_at<std::uint32_t>(content, at, "program info"), &content[at + 4]);
  }
  std::ranges::sort(entries_);
}

Bytes ProgramInfo::find(std::uint32_t address) const {
  const auto after = std::ranges::partition_point(
      entries_, [&](const auto& entry) { return entry.first <= address; });
  if (after == entries_.begin() || std::prev(after)->first != address) return {};
  return {std::prev(after)->second, sizeof address};
}

std::uint32_t note_value(const Catalyst::Kernel& kernel, NoteType type) {
  std::uint32_t value = 0;
  for (const Catalyst::Note& note : kernel.notes) {
    if (note.type == type && note.content.size() >= sizeof value)
      value = read_at<std::uint32_t>(note.content, 0, "CAL note");
  }
  return value;
}

}  // namespace unkern::container::catalyst

namespace unkern {

const container::LegacyFormat container::kCatalyst{ImageKind::kCatalyst, catalyst::recognises,
                                                   catalyst::processor,  catalyst::read_parts,
                                                   catalyst::open,       catalyst::rebuild};

std::vector<clrx::Argument> clrx::Catalyst::arguments(const Kernel& kernel) const {
  using namespace container::catalyst;  // NOLINT(google-build-using-namespace): this file's own
  const std::uint32_t pointer_size = is_64_bit ? 8 : 4;
  std::vector<Argument> all;
  std::unordered_map<std::string_view, std::size_t> by_name;
  for (Line& line : lines_of(kernel)) {
    const auto numbered = [&]() -> Argument& {
      const std::uint32_t index = line.number();
      if (index >= all.size()) line.fail("there is no such argument");
      return all[index];
    };
    if (line.accept(";value:")) {
      all.push_back(read_value(line));
    } else if (line.accept(";pointer:")) {
      all.push_back(read_pointer(line, pointer_size));
    } else if (line.accept(";image:")) {
      all.push_back(read_image(line, pointer_size));
    } else if (line.accept(";counter:")) {
      all.push_back(read_counter(line, pointer_size));
    } else if (line.accept(";constarg:")) {
      numbered().is_const = true;
    } else if (line.accept(";reflection:")) {
      Argument& argument = numbered();
      take_type_name(line.rest(), argument);
    } else if (line.accept(";sampler:") && !line.accept(kConstantSampler)) {
      if (const auto found = by_name.find(line.field()); found != by_name.end())
        all[found->second].type = "sampler";
    }
    if (!all.empty()) by_name[all.back().name] = all.size() - 1;
  }
  return all;
}

}  // namespace unkern
