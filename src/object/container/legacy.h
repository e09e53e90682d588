// AMD's containers from before code objects: Catalyst, OpenCL 2.0 and Gallium.
//
// Each is one image. For editing, it hands out its code as a relocatable ELF file, which is an
// inner file of its own where it has a suitable one, and takes that back with new code.
#pragma once

#include <unkern/clrx_parts.h>
#include <unkern/image.h>
#include <unkern/kernel.h>

#include "object/elf/file.h"
#include "object/elf/model.h"

namespace unkern::container {

/// Bits, outside the code's ELF file or unknown to code objects, that count a kernel's registers.
struct RegisterCount {
  enum class File : std::uint8_t {
    kVgprs,
    kSgprs,         // those that instructions name by number
    kSgprsAndMore,  // with VCC and flat scratch
  };

  File file;
  Bytes word;
  unsigned first_bit = 0;
  unsigned bits = 32;
  bool in_blocks = false;  // as the hardware's registers count
};

struct LegacyKernel {
  std::string_view name;
  std::uint32_t symbol = 0;
  std::uint64_t header_size = 0;  // of what its symbol covers before the code
  std::vector<RegisterCount> counts;
  std::uint64_t shared = 0;
  std::uint32_t shared_blocks = 0;  // in place of that, as the hardware counts
  std::uint32_t scratch = 0;
  std::vector<Parameter> parameters;
};

struct Legacy {
  std::string processor;  // by any of its names; empty if the file does not say
  elf::Model code;
  std::vector<LegacyKernel> kernels;
  std::vector<Bytes> elf_files;  // the container itself, if it is one, and those within it
  std::vector<Bytes> texts;
};

/// Each function throws Error.
struct LegacyFormat {
  ImageKind kind;
  /// Also for a file that is damaged or holds no GPU code, so that the next can say so.
  bool (*recognises)(Bytes file);
  /// By any of its names, and without reading the kernels. Empty if the file is not sure of it.
  std::string (*processor)(Bytes file);
  clrx::Container (*read_parts)(Bytes file, const clrx::Provenance& provenance);
  Legacy (*open)(Bytes file);
  /// `code` is what became of Legacy::code.
  Buffer (*rebuild)(Bytes file, Bytes code);
};

extern const LegacyFormat kCatalyst;
extern const LegacyFormat kOpenCl2;
extern const LegacyFormat kGallium;

/// Null if it is none of them.
const LegacyFormat* legacy_format_of(Bytes file);

/// The language's name, if the file is AMD IL or HSAIL with no container.
std::string_view bare_intermediate_code(Bytes file);

// What the formats share.

/// An ELF file whose symbols name its parts, as AMD's drivers write it.
class DriverFile {
 public:
  struct Part {
    std::string_view name;  // what its symbol has between a prefix and a suffix
    Bytes bytes;
    std::uint32_t symbol = 0;
  };

  explicit DriverFile(Bytes bytes) : elf(bytes), symbols(elf.symbols()) {}

  /// In the order of the symbols.
  std::vector<Part> parts(std::string_view prefix, std::string_view suffix) const;
  std::unordered_map<std::string_view, Part> parts_by_name(std::string_view prefix,
                                                           std::string_view suffix) const;
  /// Both are empty if there is no such.
  Bytes part(std::string_view symbol) const;
  Bytes section(std::string_view name) const;

  /// For a file with no kernels: throws Error if that is because it is yet to be compiled.
  void refuse_intermediate_code() const;

  const elf::File elf;
  const std::vector<elf::Symbol> symbols;

 private:
  Bytes bytes_of(const elf::Symbol& symbol) const;
};

/// Gives kernels that have no ELF file in common a section each.
class CodeSections {
 public:
  explicit CodeSections(Legacy& legacy);
  void add(LegacyKernel kernel, Bytes bytes);

  /// The kernels' bytes in a file that was made so, in order.
  static std::vector<Bytes> read(Bytes file);

 private:
  Legacy& legacy_;
};

struct Substitute {
  Bytes old;  // within a section
  Buffer bytes;
};

/// An ELF file with other bytes for some stretches. Symbols keep to what they covered.
Buffer with_substitutes(Bytes file, std::vector<Substitute> substitutes);

/// Where a part lies in the whole. None if it is not all within it.
std::optional<std::uint64_t> offset_within(Bytes whole, Bytes part);

/// For a type's name in OpenCL C, Argument::type. None unless the language has it built in.
std::optional<std::string> built_in_type(std::string_view name);
/// Throws Error for a length that no vector has.
std::string vector_type(std::string_view element, std::uint64_t length);
/// Of a scalar or a vector; 0 for any other Argument::type.
std::uint32_t size_of_type(std::string_view type);

/// None if the metadata cannot be read, which keeps no other part from being used.
std::vector<Parameter> parameters_of(const std::function<std::vector<clrx::Argument>()>& read);

}  // namespace unkern::container
