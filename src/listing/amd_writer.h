// AMD code objects in the source style.
#pragma once

#include <map>

#include <unkern/disassemble.h>

#include "amd/references.h"
#include "base/source.h"
#include "gcn/memo.h"
#include "gcn/printer.h"
#include "listing/kernel_writer.h"
#include "model/walk.h"

namespace unkern::listing {

/// So many bytes of code are printed between two offers to spill their text.
inline constexpr std::uint64_t kSpillStep = 8 << 10;

/// One thread's printers, for the source style or LLVM's.
class AmdPrinters {
 public:
  struct Entry {
    Entry(Table with, gcn::Wave wave, Style style);
    Entry(const Entry&) = delete;

    Table table;
    gcn::Printer printer;
    gcn::Memo memo;  // of whole lines, but for the comment in LLVM's
  };

  explicit AmdPrinters(const DecodeOptions& options, Style style = Style::kSource)
      : options_(options), style_(style) {}

  /// Throws model::Unsupported.
  Entry& of(const Module& module, gcn::Wave wave);

  model::Spill spill = [](TextBuffer& /*text*/) {};

 private:
  const DecodeOptions& options_;
  Style style_;
  std::map<std::pair<const gcn::Processor*, gcn::Wave>, Entry> entries_;
};

/// All of a code object but the code of its functions.
void write_amd_skeleton(const Module& module, TextBuffer& out);

/// A function's descriptor, its code and, outside a module listing, its metadata.
Tally write_function(const Module& module, const Kernel& kernel, const KernelStyle& style,
                     AmdPrinters& printers, TextBuffer& out);

/// The block, and a line for any bits that it cannot say.
void write_descriptor(const amd::CodeObject& object, const amd::Function& function,
                      TextBuffer& out);

/// A metadata block. False, with nothing written, if YAML could not give the same bytes back.
bool write_metadata(const amd::msgpack::Value& map, TextBuffer& out);

}  // namespace unkern::listing
