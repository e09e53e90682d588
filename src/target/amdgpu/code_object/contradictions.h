#pragma once

#include "target/amdgpu/code_object/code_object.h"

namespace unkern::amdgpu {

/// Where a kernel's metadata is at odds with its descriptor, each as a sentence.
/// The runtime goes by one for some things and by the other for the rest.
std::vector<std::string> find_contradictions(const FunctionSymbol& kernel, const TargetId& target);

/// The same for what is wrong within the metadata, as in its list of arguments. Hand-written
/// kernels ship with such flaws, since a launch that passes one buffer does not use the list.
std::vector<std::string> find_flaws(const FunctionSymbol& kernel);

/// The most work-items that the metadata lets a workgroup have; 0 if it does not say.
std::uint64_t declared_work_items(const msgpack::Value& entry);

}  // namespace unkern::amdgpu
