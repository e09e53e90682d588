// A code object, or a legacy container, as a Module.

#pragma once

#include "ir/module.h"
#include "target/amdgpu/code_object/code_object.h"
#include "target/amdgpu/gcn/table.h"

namespace unkern::amdgpu {

/// `processor` counts for Gallium alone, and may be empty. Throws Error.
std::shared_ptr<Module::Impl> open_code_object(Module::Impl image, std::string_view processor);

/// Null for bitcode, and for another vendor's image.
const CodeObject* find_object(const Module& module);
/// Throws Unsupported for those.
const CodeObject& object_of(const Module& module);

/// The places in a function that other parts refer to; see code_object/relink.h. They are found on
/// first use, by any thread.
std::span<const std::uint64_t> anchors_of(const Module& module, std::size_t function,
                                          const gcn::Table& table, bool in_module);

}  // namespace unkern::amdgpu
