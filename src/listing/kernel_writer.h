#pragma once

#include <unkern/binary.h>

#include "sass/printer.h"

namespace unkern::listing {

struct KernelStyle {
  bool hex = false;
  bool in_module = false;  // with the attributes that `.param` would otherwise stand for
};

/// A kernel in the source style: its resources, its code, and all that holds an address in its
/// code. Returns the number of raw words.
std::size_t write_kernel(const Module& module, const Kernel& kernel, KernelStyle style,
                         sass::Printer& printer, TextBuffer& out);

}  // namespace unkern::listing
