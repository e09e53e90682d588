#pragma once

#include <unkern/binary.h>

#include "target/nvidia/sass/printer.h"

namespace unkern::listing {

struct KernelStyle {
  bool hex = false;
  bool in_module = false;    // with the attributes that `.param` would otherwise stand for
  bool is_compared = false;  // with another kernel's text, and never assembled
  sass::Margin margin;

  /// Such a listing may be put into another image, so it says what it assumes of that.
  bool stands_alone() const { return !in_module && !is_compared; }
};

struct Tally {
  std::uint64_t instructions = 0;
  std::uint64_t raw = 0;
};

/// The `.kernel` and `.origin` lines.
void put_heading(const Kernel& kernel, TextBuffer& out);

/// A digest of the kernel's parameters and of the constants in its own bank, as `.abi` gives it.
std::uint64_t digest_inputs(const Module& module, const Kernel& kernel, sass::Printer& printer);

/// A kernel in the source style: its resources, its code, and all that holds an address in its
/// code. Returns the number of raw words.
std::size_t write_kernel(const Module& module, const Kernel& kernel, const KernelStyle& style,
                         sass::Printer& printer, TextBuffer& out);

}  // namespace unkern::listing
