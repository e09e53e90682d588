// What the lines of an AMD function say, besides what ir::Function holds for any vendor.

#pragma once

#include "ir/function.h"
#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

/// An operand that names something outside its function, or may. Its bytes are still zero.
struct SymbolReference {
  Field field;
  ir::SymbolName symbol;
  std::uint32_t type = 0;  // of relocation; none for a branch
  std::uint64_t addend = 0;
  std::optional<std::uint64_t> label;  // the offset of one that has the symbol's name
};

struct ListedDescriptor {
  const char* at;
  Buffer bytes;  // with what is to be added to the entry offset in the place of that
  Counts counts;
};

struct FunctionInfo : ir::TargetInfo {
  gcn::Wave wave = gcn::Wave::k64;
  Buffer code;
  std::vector<const char*> lines;  // of each dword
  std::vector<Extent> data;
  std::vector<SymbolReference> references;
  std::optional<ListedDescriptor> descriptor;
  std::optional<Stated<Buffer>> metadata;
  std::optional<Stated<std::uint32_t>> version;
  const char* fixed = nullptr;
};

inline FunctionInfo& info_of(const ir::Function& listed) {
  return static_cast<FunctionInfo&>(*listed.info);
}

}  // namespace unkern::amdgpu
