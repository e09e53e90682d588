// A cubin as a Module.

#pragma once

#include "ir/module.h"
#include "target/nvidia/cubin/cubin.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

/// All that holds an address in the kernels' code.
struct CubinParts {
  EditableCubin cubin;
  std::vector<std::vector<std::uint64_t>> anchors;
  BankDigests bank_digests;
};

/// Throws Error.
std::shared_ptr<Module::Impl> open_cubin(Module::Impl image);

const Arch& arch_of(const Module& module);
/// They are made on first use, by any thread. Throws Error.
const CubinParts& parts_of(const Module& module);

/// Of the first bytes of a cubin; empty if they are not all there.
std::optional<std::string_view> string_tables_in(std::string_view head);

}  // namespace unkern::nvidia
