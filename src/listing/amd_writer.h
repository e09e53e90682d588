// AMD code objects in the source style.
#pragma once

#include <map>

#include <unkern/disassemble.h>

#include "input/walk.h"
#include "listing/kernel_writer.h"
#include "support/source.h"
#include "target/amdgpu/code_object/references.h"
#include "target/amdgpu/gcn/memo.h"
#include "target/amdgpu/gcn/printer.h"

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

  /// Throws input::Unsupported.
  Entry& of(const Module& module, gcn::Wave wave);

  input::Spill spill = [](TextBuffer& /*text*/) {};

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
void write_descriptor(const amdgpu::CodeObject& object, const amdgpu::FunctionSymbol& function,
                      TextBuffer& out);

/// A metadata block. False, with nothing written, if YAML could not give the same bytes back.
bool write_metadata(const amdgpu::msgpack::Value& map, TextBuffer& out);

}  // namespace unkern::listing
