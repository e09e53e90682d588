/// @file
/// The clrx style: what CLRadeonExtender's clrxdisasm prints for a whole container.
#pragma once

#include <iosfwd>

#include <unkern/clrx_parts.h>

namespace unkern::clrx {

/// As they stand, they are clrxdisasm's defaults.
struct Options {
  bool code = true;
  bool metadata = false;
  bool data = false;
  bool cal_notes = false;
  bool setup = false;
  bool config = false;      ///< metadata, notes and setup as directives, in place of their bytes
  bool hsa_config = false;  ///< for OpenCL 2.0, the setup in the directives of a code object
  bool hsa_layout = false;  ///< for OpenCL 2.0, all code in one section
  CodeOptions lines{.positions = true};

  /// Turns on what `--all` does.
  Options& all() {
    metadata = data = cal_notes = setup = lines.floats = lines.hex_code = true;
    return *this;
  }
};

/// Streams the listing. Throws Error if the GPU is unknown, or a part that it needs is damaged.
void print(const Container& container, const Options& options, const TextSink& sink);
void print(const Container& container, const Options& options, std::ostream& out);

/// Bare code, as `.rawcode`.
void print(const Fragment& fragment, std::string_view gpu, const Options& options,
           const TextSink& sink);

/// A container in memory, to a stream.
inline void disassemble(Data file, std::ostream& out, const Options& options = {},
                        const Provenance& provenance = {}) {
  print(read(file, provenance), options, out);
}

}  // namespace unkern::clrx
