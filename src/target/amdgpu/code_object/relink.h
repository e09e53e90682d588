// Writing a code object with new code for some of its functions, and all else following.
#pragma once

#include "target/amdgpu/code_object/code_map.h"

namespace unkern::amdgpu {

// Both say their targets by the addresses that those had before anything moved. `at` leads into a
// listing, if one is to blame.

/// A distance that is put into the code now.
struct Link {
  Field field;
  std::uint64_t target;
  const char* at = nullptr;
  bool is_own = false;  // then the target is an offset in the new code
};

/// One that is left to a linker.
struct Site {
  elf::Relocation relocation;        // its offset is from the start of the function
  std::optional<std::int64_t> bias;  // the part of the addend that is no part of the target
  const char* at = nullptr;
};

struct NewCode {
  Bytes code;
  CodeMap map;
  std::vector<Link> links;
  std::vector<Site> sites;
  std::span<const Extent> data;
  gcn::Wave wave = gcn::Wave::k64;
  bool is_removed = false;         // then it has no code
  const char* fixed = nullptr;     // the line of a doubt that may be about another function or data
  const char* numbered = nullptr;  // one that leads out of the function by a number, in edited code
};

/// `codes` are by the index of their function. Throws Fault for what leads into a listing,
/// and Error for any other address that cannot be accounted for.
Buffer relink(CodeObject object, const gcn::Table& table,
              const std::map<std::size_t, NewCode>& codes);

/// For each function, the offsets within it that other functions or data refer to, in order; and if
/// asked, those that debug information does.
std::vector<std::vector<std::uint64_t>> find_anchors(CodeObject object, const gcn::Table& table,
                                                     bool with_debug_information);

}  // namespace unkern::amdgpu
