#include "tools/prototypes/shared_object.h"

#include "object/elf/file.h"
#include "support/fail.h"

namespace unkern::prototypes {
namespace {

constexpr std::uint16_t kHiddenVersion = 0x8000;

// Symbols may share their bytes, so without a limit a small file could hold gigabytes of names.
constexpr std::uint64_t kNameBytesPerFileByte = 4;

Elf64_Ehdr read_library_header(Bytes bytes) {
  if (!as_text(bytes).starts_with(ELFMAG)) fail("not a shared library: it has no ELF header");
  const auto machine = elf::peek_machine(bytes);
  const auto header = read_at<Elf64_Ehdr>(bytes, 0, "ELF header");
  if (machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64) {
    fail("it is for another processor (", machine ? concat("ELF machine ", *machine) : "big-endian",
         header.e_ident[EI_CLASS] == ELFCLASS32 ? ", 32-bit" : "", "); only x86-64 is read");
  }
  if (header.e_type != ET_DYN) {
    fail("not a shared library, but ", header.e_type == ET_REL    ? "an object file"
                                       : header.e_type == ET_EXEC ? "a program"
                                                                  : "another kind of ELF file");
  }
  return header;
}

}  // namespace

SharedObject::SharedObject(Bytes bytes) : bytes_(bytes) {
  const Elf64_Ehdr header = read_library_header(bytes);
  const Bytes headers =
      slice_array(bytes, header.e_phoff, header.e_phnum, sizeof(Elf64_Phdr), "program headers");
  std::optional<Elf64_Phdr> dynamic;
  std::optional<Address> unwinding;
  for (std::size_t at = 0; at < headers.size(); at += sizeof(Elf64_Phdr)) {
    const auto segment = read_at<Elf64_Phdr>(headers, at, "program header");
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
    if (segment.p_type == PT_GNU_EH_FRAME) unwinding = segment.p_vaddr;
    if (segment.p_type != PT_LOAD || segment.p_filesz == 0) continue;
    slice(bytes, segment.p_offset, segment.p_filesz, "segment");
    segments_.push_back(segment);
  }
  if (!dynamic) fail("not a shared library: it has no dynamic segment");
  std::ranges::sort(segments_, {}, &Elf64_Phdr::p_vaddr);
  read_dynamic(*dynamic);
  read_versions();
  read_exports();
  read_bindings(DT_RELA, DT_RELASZ);
  read_bindings(DT_JMPREL, DT_PLTRELSZ);
  if (unwinding) read_unwinding(*unwinding);
}

Bytes SharedObject::from(Address address, std::uint32_t permission) const {
  const auto after = std::ranges::upper_bound(segments_, address, {}, &Elf64_Phdr::p_vaddr);
  if (after == segments_.begin()) return {};
  const Elf64_Phdr& segment = after[-1];
  const std::uint64_t offset = address - segment.p_vaddr;
  if (offset >= segment.p_filesz || (segment.p_flags & permission) == 0) return {};
  return bytes_.subspan(segment.p_offset + offset, segment.p_filesz - offset);
}

std::uint64_t SharedObject::code_size() const {
  std::uint64_t size = 0;
  for (const Elf64_Phdr& segment : segments_)
    size += (segment.p_flags & PF_X) != 0 ? segment.p_filesz : 0;
  return std::min<std::uint64_t>(size, bytes_.size());
}

std::uint64_t SharedObject::number(std::int64_t tag) const {
  const auto found = dynamic_.find(tag);
  return found == dynamic_.end() ? 0 : found->second;
}

Bytes SharedObject::table(std::int64_t tag) const {
  return dynamic_.contains(tag) ? data_at(number(tag)) : Bytes();
}

void SharedObject::read_dynamic(const Elf64_Phdr& segment) {
  const Bytes entries = slice(bytes_, segment.p_offset, segment.p_filesz, "dynamic segment");
  for (std::size_t at = 0; at < entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = read_at<Elf64_Dyn>(entries, at, "dynamic entry");
    if (entry.d_tag == DT_NULL) break;
    dynamic_[entry.d_tag] = entry.d_un.d_val;
  }
  if ((number(DT_FLAGS_1) & DF_1_PIE) != 0) fail("not a shared library, but a program");
  if (!dynamic_.contains(DT_SYMTAB)) fail("its dynamic segment names no symbol table");
  if (dynamic_.contains(DT_SONAME))
    soname_ = read_string(table(DT_STRTAB), number(DT_SONAME), "SONAME");
}

// Only the hash tables say how many there are. GNU's ends with the chain of its last bucket.
std::uint64_t SharedObject::count_symbols() const {
  constexpr std::string_view kWhat = "symbol hash table";
  if (dynamic_.contains(DT_HASH)) return read_at<std::uint32_t>(table(DT_HASH), 4, kWhat);
  const Bytes hash = table(DT_GNU_HASH);
  const auto word = [&](std::uint64_t i) -> std::uint64_t {
    return read_at<std::uint32_t>(hash, 4 * i, kWhat);
  };
  const std::uint64_t first_hashed = word(1);
  const std::uint64_t buckets = 4 + 2 * word(2);
  const std::uint64_t chains = buckets + word(0);
  std::uint64_t last = 0;
  for (std::uint64_t i = buckets; i < chains; ++i) last = std::max(last, word(i));
  if (last < first_hashed) return 0;
  while ((word(chains + last - first_hashed) & 1) == 0) ++last;
  return last + 1;
}

void SharedObject::read_versions() {
  constexpr std::string_view kWhat = "version definition";
  const Bytes definitions = table(DT_VERDEF);
  const std::uint64_t count = std::min<std::uint64_t>(number(DT_VERDEFNUM), kHiddenVersion);
  for (std::uint64_t i = 0, at = 0; i < count; ++i) {
    const auto definition = read_at<Elf64_Verdef>(definitions, at, kWhat);
    const auto name = read_at<Elf64_Verdaux>(definitions, at + definition.vd_aux, kWhat).vda_name;
    if ((definition.vd_flags & VER_FLG_BASE) == 0)
      versions_[definition.vd_ndx] = read_string(table(DT_STRTAB), name, "version name");
    if (definition.vd_next == 0) break;
    at += definition.vd_next;
  }
}

Elf64_Sym SharedObject::symbol_entry(std::uint64_t index) const {
  return read_at<Elf64_Sym>(table(DT_SYMTAB), index * sizeof(Elf64_Sym), "dynamic symbol");
}

SharedObject::Symbol SharedObject::symbol(const Elf64_Sym& entry, std::uint64_t index) const {
  const std::uint16_t version =
      dynamic_.contains(DT_VERSYM) ? read_at<std::uint16_t>(table(DT_VERSYM), 2 * index, "versions")
                                   : 0;
  const auto version_name = versions_.find(version & ~kHiddenVersion);
  const Address address = entry.st_shndx == SHN_UNDEF ? 0 : entry.st_value;
  const unsigned type = ELF64_ST_TYPE(entry.st_info);
  // Assembly may leave out the type, but so do the linker's marks, such as `_end`.
  const bool is_function =
      type == STT_FUNC || (type == STT_NOTYPE && (address == 0 || !code_at(address).empty()));
  return {.name = read_string(table(DT_STRTAB), entry.st_name, "symbol name"),
          .version = version_name == versions_.end() ? "" : version_name->second,
          .is_default = (version & kHiddenVersion) == 0,
          .kind = type == STT_GNU_IFUNC ? Symbol::Kind::kResolver
                  : is_function         ? Symbol::Kind::kFunction
                                        : Symbol::Kind::kData,
          .address = address,
          .size = entry.st_size};
}

void SharedObject::read_exports() {
  std::uint64_t name_bytes = 0;
  for (std::uint64_t i = 1, count = count_symbols(); i < count; ++i) {
    const Elf64_Sym entry = symbol_entry(i);
    const unsigned visibility = ELF64_ST_VISIBILITY(entry.st_other);
    if (entry.st_shndx == SHN_UNDEF || ELF64_ST_BIND(entry.st_info) == STB_LOCAL ||
        visibility == STV_HIDDEN || visibility == STV_INTERNAL) {
      continue;
    }
    const Symbol found = symbol(entry, i);
    name_bytes += found.name.size() + found.version.size();
    if (name_bytes > kNameBytesPerFileByte * bytes_.size())
      fail("dynamic symbol ", i, ": the names so far are several times as long as the file");
    const bool names_a_version = entry.st_shndx == SHN_ABS && found.name == found.version;
    if (!names_a_version && !found.name.empty()) exports_.push_back(found);
  }
}

void SharedObject::read_bindings(std::int64_t table_tag, std::int64_t size_tag) {
  const Bytes entries = slice(table(table_tag), 0, number(size_tag), "dynamic relocations");
  std::uint64_t name_bytes = 0;
  for (std::size_t at = 0; at < entries.size(); at += sizeof(Elf64_Rela)) {
    const auto entry = read_at<Elf64_Rela>(entries, at, "dynamic relocation");
    const std::uint64_t type = ELF64_R_TYPE(entry.r_info);
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
    const std::uint64_t index = ELF64_R_SYM(entry.r_info);
    const Symbol& bound = bindings_[entry.r_offset] = symbol(symbol_entry(index), index);
    name_bytes += bound.name.size();
    if (name_bytes > kNameBytesPerFileByte * bytes_.size())
      fail("dynamic symbol ", index, ": the names so far are several times as long as the file");
  }
}

const SharedObject::Symbol* SharedObject::bound_at(Address slot) const {
  const auto found = bindings_.find(slot);
  return found == bindings_.end() ? nullptr : &found->second;
}

// The search table of .eh_frame_hdr. The unwinder, too, uses it only in this encoding; without it,
// functions have no bounds and end where their code does.
void SharedObject::read_unwinding(Address header) {
  constexpr std::string_view kWhat = ".eh_frame_hdr";
  constexpr std::uint32_t kSearchable = 0x3b'03'1b'01;
  const Bytes bytes = data_at(header);
  if (read_at<std::uint32_t>(bytes, 0, kWhat) != kSearchable) return;
  const Bytes entries = slice_array(bytes, 12, read_at<std::uint32_t>(bytes, 8, kWhat), 8, kWhat);
  frames_.reserve(entries.size() / 8);
  for (std::size_t at = 0; at < entries.size(); at += 8) {
    frames_.push_back({header + read_at<std::int32_t>(entries, at, kWhat),
                       header + read_at<std::int32_t>(entries, at + 4, kWhat)});
  }
  if (!std::ranges::is_sorted(frames_, {}, &Frame::start)) fail(kWhat, ": its table is not sorted");
}

std::optional<Range> SharedObject::function_around(Address address) const {
  const auto after = std::ranges::upper_bound(frames_, address, {}, &Frame::start);
  if (after == frames_.begin()) return {};
  const auto [start, description] = after[-1];

  // After a length and a pointer come the start and the size. If the start reads as four bytes that
  // count from their own place, the size has four bytes too.
  const Bytes fields = data_at(description + 8);
  if (fields.size() < 8 || description + 8 + read_at<std::int32_t>(fields, 0, ".eh_frame") != start)
    return {};
  const Address end = start + read_at<std::uint32_t>(fields, 4, ".eh_frame");
  return address < end ? std::optional(Range{start, end, description}) : std::nullopt;
}

}  // namespace unkern::prototypes
