// What the lines of an NVIDIA function say, besides what ir::Function holds for any vendor.

#pragma once

#include <unkern/kernel.h>

#include "ir/function.h"
#include "target/nvidia/cubin/attributes.h"
#include "target/nvidia/sass/assembler.h"
#include "target/nvidia/sass/code.h"

namespace unkern::nvidia {

struct ListedAttribute {
  const char* at;
  Format format;
  std::uint8_t id;
  Buffer value;
  std::vector<std::pair<std::size_t, ir::SymbolName>>
      symbols;                   // to go at these offsets of the value
  bool lists_all_exits = false;  // and has no value yet
};

/// A jump table in the banks that a linker has made.
struct JumpTable {
  const char* at;
  std::uint32_t offset;
  std::uint64_t digest;  // of the entries that it had
  std::vector<std::uint32_t> entries;
};

/// A function pointer that a variable of the module starts with.
struct ListedPointer {
  ir::SymbolName variable;
  std::uint64_t offset;
  std::uint64_t function;
};

/// A constant bank of the module, which the kernel reads.
struct ExternBank {
  const char* at;
  unsigned bank;
  std::optional<std::uint64_t> digest;  // of the bank that the listing was printed with
};

struct KernelInfo : ir::TargetInfo {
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
  std::vector<std::uint64_t> labelled;  // the addresses of all labels, rising
  std::vector<sass::LabelUse> label_uses;
  std::vector<sass::SymbolUse> symbol_uses;
  std::vector<std::uint64_t> fixed;  // the offsets of the `.fixed` lines
  const char* raw_branch = nullptr;

  std::vector<ListedAttribute> attributes;
  std::optional<Stated<Buffer>> own_bank;
  std::vector<ExternBank> module_banks;
  std::vector<JumpTable> linked_tables;
  std::vector<ListedPointer> pointers;

  sass::Code instructions() const { return {layout, words}; }
};

inline KernelInfo& info_of(const ir::Function& listed) {
  return static_cast<KernelInfo&>(*listed.info);
}

}  // namespace unkern::nvidia
