// The variables and constants of an image, in a form that is the same wherever they lie.
#pragma once

#include <unkern/binary.h>
#include <set>

#include "ir/function.h"

namespace unkern::target {

/// A variable; or, under a section's name, what no symbol of that section covers.
struct Datum {
  std::string name;
  std::uint64_t size = 0;
  Buffer bytes;                       // empty if it starts as zeros
  std::vector<std::string> pointers;  // "0x8: &table+0x10", for what is filled in on loading

  bool operator==(const Datum&) const = default;
};

/// Throws Error.
std::vector<Datum> data_of(const Module& module);

/// Those that a program can ask for by name. The compiler's own come and go with the code.
std::set<std::string_view> variables_of(const Module& module);

/// The symbols of a cubin's variables in global memory.
std::vector<std::string> globals_of(const Module& module);

/// As another module would declare it. One that the compiler has named gets the digest of its data
/// into its name. None if the module only refers to it. Throws Error if it cannot leave the module.
std::optional<ir::Variable> export_variable(const Module& module, std::string_view name);

/// The first lines that differ, each marked with - or +.
std::vector<std::string> describe_change(const Datum& before, const Datum& after);

}  // namespace unkern::target
