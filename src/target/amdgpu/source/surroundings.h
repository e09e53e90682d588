#pragma once

#include "target/amdgpu/gcn/decoder.h"
#include "target/amdgpu/source/data.h"

namespace unkern::amdgpu::source {

/// What a source file says of one of its functions, outside that function's own lines.
struct Surroundings : ir::TargetInfo {
  explicit Surroundings(const Scope& of_file) : scope(of_file) {}

  /// Whether the file has dealt with a mark, which is then none of the function's business.
  bool has_taken(const ir::Mark& mark, const ir::Function& function) const {
    const char* at = mark.text.data();
    return at >= function.lines.begin() && at < function.lines.end() &&
           !std::ranges::binary_search(marks, at);
  }

  const Scope& scope;
  /// Where its own labels and directives start.
  std::vector<const char*> marks;
  std::optional<Stated<std::string_view>> descriptor;
  std::optional<Stated<Buffer>> metadata;
  std::uint64_t start = 0;  // in its section
  /// What `.amdgcn.next_free_vgpr` and its twin would be without this function.
  gcn::RegisterCounts counted;
};

/// Null for a function of a listing.
inline const Surroundings* surroundings_of(const ir::Function& function) {
  return static_cast<const Surroundings*>(function.surroundings.get());
}

}  // namespace unkern::amdgpu::source
