// Finding the stand-in's functions by their names.
#pragma once

#include <link.h>

#include <string>

namespace unkern::runtime {

/// Null if it exports none of that name.
void* own_function(const std::string& name);

/// The program or shared library that holds an address, or null.
const link_map* object_at(const void* address);
const link_map* own_object();

}  // namespace unkern::runtime
