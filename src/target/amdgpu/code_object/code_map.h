#pragma once

#include "target/amdgpu/code_object/references.h"

namespace unkern::amdgpu {

/// Where the offsets of a function's old code are in the new. Labels say so for certain. What
/// comparing the two makes likely is good enough for debug information, and for nothing else.
class CodeMap {
 public:
  /// For code that is unchanged.
  CodeMap() = default;
  CodeMap(std::uint64_t old_size, std::uint64_t new_size);

  void add_label(std::uint64_t old_offset, std::uint64_t new_offset);
  void add_matches(const gcn::Decoder& decoder, Bytes old_code, Bytes new_code);

  std::optional<std::uint64_t> certain(std::uint64_t offset) const;
  std::uint64_t likely(std::uint64_t offset) const;
  bool moves_anything() const;

 private:
  std::map<std::uint64_t, std::uint64_t> labels_;
  std::map<std::uint64_t, std::uint64_t> places_;  // with those
};

}  // namespace unkern::amdgpu
