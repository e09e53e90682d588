// Adding functions to a cubin, and taking them out.
#pragma once

#include <set>

#include "target/nvidia/cubin/resources.h"

namespace unkern::nvidia {

/// Gives the cubin a function with no code, parameters or resources, and returns its index.
std::size_t add_function(EditableCubin& cubin, FunctionRecords& records, std::string_view name,
                         bool is_entry);

/// The functions of the module that one calls, by the offset of each call's relocation.
std::map<std::uint64_t, std::size_t> calls_of(const EditableCubin& cubin, std::size_t caller);

/// Pairs of a caller and its callee.
using Calls = std::set<std::pair<std::size_t, std::size_t>>;
Calls find_calls(const EditableCubin& cubin);

/// Adds to .nv.callgraph those calls of these callers that it lacks.
void record_calls(EditableCubin& cubin, const std::set<std::size_t>& callers);

/// Takes out all that belongs to the functions or tells of them. Their sections become inactive and
/// the symbols get new indices, so nothing but `cubin.elf` holds afterwards. Throws Error if what
/// stays still calls one of them or points to it.
void remove_functions(EditableCubin& cubin, const std::set<std::size_t>& functions);

}  // namespace unkern::nvidia
