#pragma once

#include <deque>

#include <unkern/assemble.h>

#include "listing/amd_reader.h"
#include "target/nvidia/sass/assembler.h"

namespace unkern::listing {

/// A listing in the source style, or in the bin2asm style and rewritten.
struct Text {
  /// `text` must outlive it. Throws Error.
  Text(std::string_view text, const AssembleOptions& options);

  const bool is_rewritten;
  const std::string rewritten;
  const Source source;
};

/// Whether it is text with some sign of instructions in it.
bool is_listing(std::string_view content);

/// Whether it has the directives of the source style.
bool is_source(std::string_view text);

/// Reads listings. It learns as it goes, so keep one for many.
class Parser {
 public:
  /// One for each listing in the text. Throws Error with all that is wrong in them.
  std::vector<Draft> parse_each(const Source& source, const AssembleOptions& options);

  /// The same as one: a module, or the kernels of any number of listings.
  Draft parse(const Source& source, const AssembleOptions& options);

 private:
  void read_kernels(const Source& source, const AssembleOptions& options,
                    std::span<KernelDraft> kernels, Faults& faults);

  struct Assemblers {
    std::map<std::string, sass::Assembler, std::less<>> nvidia;  // by architecture
    AmdAssemblers amd;
  };
  std::deque<Assemblers> assemblers_;  // by thread
};

}  // namespace unkern::listing
