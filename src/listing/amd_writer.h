// AMD code objects in the source style.
#pragma once

#include <map>

#include <unkern/disassemble.h>

#include "amd/references.h"
#include "base/source.h"
#include "gcn/printer.h"
#include "listing/kernel_writer.h"

namespace unkern::listing {

/// One thread's printers.
class AmdPrinters {
 public:
  explicit AmdPrinters(const DecodeOptions& options) : options_(options) {}

  /// Throws model::Unsupported.
  gcn::Printer& of(const Module& module, gcn::Wave wave);

  amd::Recording recording;

 private:
  struct Entry {
    Entry(Table with, gcn::Wave wave) : table(std::move(with)), printer(*table.gcn(), wave) {}
    Table table;
    gcn::Printer printer;
  };

  const DecodeOptions& options_;
  std::map<std::pair<const gcn::Processor*, gcn::Wave>, Entry> entries_;
};

/// All of a code object but the code of its functions.
void write_amd_skeleton(const Module& module, TextBuffer& out);

/// A function's descriptor, its code and, outside a module listing, its metadata.
Tally write_function(const Module& module, const Kernel& kernel, KernelStyle style,
                     AmdPrinters& printers, TextBuffer& out);

/// The block, and a line for any bits that it cannot say.
void write_descriptor(const amd::CodeObject& object, const amd::Function& function,
                      TextBuffer& out);

/// A metadata block. False, with nothing written, if YAML could not give the same bytes back.
bool write_metadata(const amd::msgpack::Value& map, TextBuffer& out);

}  // namespace unkern::listing
