// What a listing says, before it meets an image. Code addresses are numbers by now; symbols are
// still names. The pointers lead into the listing's Source, for messages.
#pragma once

#include <map>
#include <optional>

#include <unkern/kernel.h>
#include <unkern/table.h>

#include "object/elf/model.h"
#include "support/source.h"
#include "target/amdgpu/code_object/references.h"
#include "target/nvidia/cubin/attributes.h"
#include "target/nvidia/sass/assembler.h"
#include "target/nvidia/sass/code.h"

namespace unkern::listing {

template <typename T>
struct Stated {
  T value;
  const char* at;
};

/// Blames `at` if the slot is taken.
template <typename T>
void state(std::optional<Stated<T>>& slot, const char* at, T value) {
  if (slot) blame(at, "this kernel has said that already");
  slot = {std::move(value), at};
}

/// By name, or else by index.
using SymbolName = Stated<std::variant<std::string, std::uint32_t>>;

struct AttributeDraft {
  const char* at;
  nvidia::Format format;
  std::uint8_t id;
  Buffer value;
  std::vector<std::pair<std::size_t, SymbolName>> symbols;  // to go at these offsets of the value
  bool lists_all_exits = false;                             // and has no value yet
};

struct RelocationDraft {
  std::uint64_t offset;
  std::uint32_t type;
  SymbolName symbol;
  std::optional<std::int64_t> addend;
};

/// A jump table in the banks that a linker has made.
struct TableDraft {
  const char* at;
  std::uint32_t offset;
  std::uint64_t digest;  // of the entries that it had
  std::vector<std::uint32_t> entries;
};

/// A constant bank of the module, which the kernel reads.
struct ExternDraft {
  const char* at;
  unsigned bank;
  std::optional<std::uint64_t> digest;  // of the bank that the listing was printed with
};

struct Origin {
  std::size_t image;
  std::uint64_t digest;
};

/// An operand that names something outside its function, or may. Its bytes are still zero.
struct ReferenceDraft {
  amdgpu::Field field;
  SymbolName symbol;
  std::uint32_t type = 0;  // of relocation; none for a branch
  std::uint64_t addend = 0;
  std::optional<std::uint64_t> label;  // the offset of one that has the symbol's name
};

struct DescriptorDraft {
  const char* at;
  Buffer bytes;  // with what is to be added to the entry offset in the place of that
  amdgpu::Counts counts;
};

/// What only AMD's listings have.
struct FunctionDraft {
  gcn::Wave wave;
  Buffer code;
  std::vector<amdgpu::Extent> data;
  std::vector<ReferenceDraft> references;
  std::optional<DescriptorDraft> descriptor;
  std::optional<Stated<Buffer>> metadata;
  std::optional<Stated<std::uint32_t>> version;
  const char* fixed;
  bool ends_unreachably = false;  // control never gets to its end, though no instruction says so
};

struct KernelDraft {
  const char* at;
  std::string_view text;            // its lines, after the `.kernel` line
  std::optional<std::string> name;  // none for lines that come before any `.kernel`
  std::string target;
  std::optional<Table> table;
  unsigned listing_version = 0;  // 0 if the listing names none
  bool may_be_cut = false;       // it is the last of a listing that no `.end` closes
  bool legacy_spellings = false;
  bool reschedule = false;
  std::optional<Origin> origin;
  std::optional<FunctionDraft>
      function;  // if so, of the rest it has only lines, labels and relocations

  std::optional<Stated<std::uint32_t>> abi;  // where the code expects its parameters
  std::optional<std::uint64_t> inputs;  // what digest_inputs gave for the kernel that was printed
  std::optional<Stated<std::uint32_t>> registers;
  std::optional<Stated<std::uint32_t>> shared;
  std::optional<Stated<std::uint32_t>> frame;
  std::optional<Stated<std::uint32_t>> stack;
  std::optional<Stated<std::vector<Parameter>>> parameters;

  sass::Layout layout;
  std::vector<isa::Word> words;
  Buffer packed;                   // the same as they lie in memory, unless they are 128 bits wide
  std::vector<const char*> lines;  // of each word
  std::map<std::string_view, std::uint64_t> functions;  // the labels that do not start with a dot
  std::map<std::uint64_t, std::uint64_t> anchors;       // the offset of each `.Dn`, by n
  std::vector<std::uint64_t> labelled;                  // the addresses of all labels, rising
  std::vector<sass::LabelUse> label_uses;
  std::vector<std::uint64_t> fixed;  // the offsets of the `.fixed` lines
  const char* raw_branch = nullptr;

  std::vector<RelocationDraft> relocations;
  std::vector<AttributeDraft> attributes;
  std::optional<Stated<Buffer>> own_bank;
  std::vector<ExternDraft> module_banks;
  std::vector<TableDraft> linked_tables;
  std::vector<Fault> notes;

  Bytes code() const {
    if (function) return function->code;
    return layout.is_wide() ? bytes_of_all(words) : packed;
  }
  sass::Code instructions() const { return {layout, words}; }
};

/// An image without its kernels.
struct Skeleton {
  const char* at;
  std::uint64_t digest;  // of the image that it was printed from
  elf::Model elf;
  std::optional<Buffer> container;  // one of AMD's legacy ones, in place of that
};

struct Draft {
  std::optional<Skeleton> skeleton;
  std::vector<KernelDraft> kernels;
};

}  // namespace unkern::listing
