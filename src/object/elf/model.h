// An ELF file that can be edited. Left alone, it is written back byte for byte.
//
// Headers keep the offsets and sizes that they were read with. Those say where each part *was*; the
// writer keeps everything there until a part changes its size, and packs what follows afresh.
//
// A 32-bit file has the 64-bit structs here too, also in the content of its relocation sections.
// The header's EI_CLASS says what is written.
#pragma once

#include <deque>
#include <unordered_map>
#include <variant>

#include "object/elf/file_class.h"

namespace unkern::elf {

/// Bytes that are copied only when they are changed.
class Content {
 public:
  Content() = default;
  explicit Content(Bytes view) : bytes_(view) {}
  explicit Content(Buffer bytes) : bytes_(std::move(bytes)) {}

  Bytes bytes() const {
    return std::visit([](const auto& bytes) { return Bytes(bytes); }, bytes_);
  }
  Buffer& edit();

 private:
  std::variant<Bytes, Buffer> bytes_;
};

struct RelocationType {
  std::uint32_t number;
  std::string_view name;
  std::string_view specifier;  // after a symbol, in an operand
};

/// Those of one machine.
struct RelocationTypes {
  std::span<const RelocationType> all;
  std::string_view example;
};

struct Relocation {
  std::uint64_t offset = 0;
  std::uint32_t type = 0;
  std::uint32_t symbol = 0;
  std::int64_t addend = 0;
  bool operator==(const Relocation&) const = default;
};

/// Where each string of a string table starts; the first, if there are several alike.
class StringIndex {
 public:
  explicit StringIndex(Bytes table);
  /// 0 if the table lacks it.
  std::uint32_t find(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, std::uint32_t> starts_;
};

struct Model {
  struct Section {
    std::string_view name;
    Elf64_Shdr header{};
    Content content;
    std::uint64_t reserved = 0;  // the size of one that has no bytes in the file

    /// False for SHT_NOBITS, and for the types that a relocatable cubin has in its place.
    bool has_bytes() const;
    std::uint64_t size() const { return has_bytes() ? content.bytes().size() : reserved; }
    void resize(std::uint64_t size);

    bool has_relocations() const { return header.sh_type == SHT_REL || header.sh_type == SHT_RELA; }
    std::vector<Relocation> relocations() const;
    void set_relocations(std::span<const Relocation> relocations);
    /// Does nothing to a section of another type.
    void convert_relocations(FileClass from, FileClass to);
  };

  struct Symbol {
    std::string_view name;
    Elf64_Sym entry{};
    std::uint32_t large_section = 0;  // counts if the entry says SHN_XINDEX

    /// 0 if it is in none.
    std::uint32_t section() const;
    void set_section(std::size_t index);
  };

  /// Bytes between the parts, other than the zeros that align them.
  struct Gap {
    std::uint64_t offset;
    Content content;
  };

  Model() = default;
  /// Points into `bytes`. Throws Error.
  explicit Model(Bytes bytes);
  Model(Model&&) = default;
  Model& operator=(Model&&) = default;

  FileClass file_class() const { return FileClass(header); }

  /// Indices of sections; 0 if there is none.
  std::size_t find(std::string_view name) const;
  std::size_t names_section() const;
  std::size_t symbol_section() const;
  std::size_t large_index_section() const;

  /// Those of a table that is not the one in `symbols`, such as the dynamic one. Throws Error.
  std::vector<Symbol> symbols_in(const Section& table) const;

  /// Adds a section that will lie right after `neighbour`, and returns its index. One for
  /// relocations gets the entry size and alignment of the file's class.
  std::size_t add_section(std::string name, const Elf64_Shdr& like, std::size_t neighbour);

  /// A name that lives as long as the model.
  std::string_view keep(std::string name) { return names_.emplace_back(std::move(name)); }

  Elf64_Ehdr header{};
  std::vector<Section> sections;  // the symbol table's content is made from `symbols`
  std::vector<Symbol> symbols;
  std::vector<Elf64_Phdr> segments;
  std::vector<Gap> gaps;

 private:
  std::deque<std::string> names_;
};

/// A stretch of the file as it was read.
struct Part {
  enum class Kind { kSection, kGap, kSectionTable, kSegmentTable };
  Kind kind;
  std::size_t index;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t alignment;
};

/// In file order.
std::vector<Part> parts_of(const Model& model);

/// What becomes of the parts behind one that has changed its size.
enum class Spacing {
  kPacked,
  kPaged,  // those that are loaded move by whole pages, in the file and in memory alike
};

/// Names that the string tables lack are added to them. Throws Error.
Buffer write(Model model, Spacing spacing = Spacing::kPacked);

/// How far each section will move with Spacing::kPaged. Throws Error.
std::vector<std::uint64_t> paged_shifts(const Model& model);

/// No image that unkern builds is larger.
inline constexpr std::uint64_t kLargestImage = std::uint64_t{2} << 30;

}  // namespace unkern::elf
