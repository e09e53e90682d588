// The source style, whoever's image it is.
#pragma once

#include "listing/amd_writer.h"
#include "listing/kernel_writer.h"
#include "listing/table_choice.h"

namespace unkern::listing {

/// One for each thread.
class SourceWriter {
 public:
  explicit SourceWriter(const DecodeOptions& options) : nvidia_(options), amd_(options) {}

  /// The `.target` line, and in a module listing the skeleton.
  void begin(const Module& module, const KernelStyle& style, TextBuffer& out);
  Tally write(const Module& module, const Kernel& kernel, const KernelStyle& style,
              TextBuffer& out);
  /// For what is written from now on.
  void set_spill(const input::Spill& spill) { amd_.spill = spill; }

 private:
  Engines<sass::Printer> nvidia_;
  AmdPrinters amd_;
};

}  // namespace unkern::listing
