// A function runs in its caller's registers, so a kernel must have room for all that it calls.
#pragma once

#include <set>

#include "target/amdgpu/code_object/needs.h"
#include "target/amdgpu/code_object/relink.h"
#include "target/amdgpu/code_object/scalar_code.h"

namespace unkern::amdgpu {

/// Functions go by their index, and each is decoded when it is first asked about.
class CallGraph {
 public:
  /// `codes` stand in for those of the object. All three must outlive it.
  CallGraph(const CodeObject& object, const gcn::Table& table,
            const std::map<std::size_t, NewCode>& codes);

  const Needs& own_needs(std::size_t index);
  /// All that it may call, directly or not. A call by pointer may reach any device function.
  std::set<std::size_t> reached_from(std::size_t index);
  Needs needs_with_callees(std::size_t index);

 private:
  ScalarCode code_of(std::size_t index) const;
  const std::set<std::size_t>& callees_of(std::size_t index);
  std::vector<std::uint64_t> addresses_in(std::size_t index, const References& found) const;

  const CodeObject& object_;
  const gcn::Table& table_;
  const std::map<std::size_t, NewCode>& codes_;
  std::set<std::size_t> device_functions_;
  std::map<std::size_t, Needs> needs_;
  std::map<std::size_t, std::optional<std::set<std::size_t>>> callees_;  // none for any
};

}  // namespace unkern::amdgpu
