#pragma once

#include <deque>

#include <unkern/assemble.h>

#include "ir/function.h"
#include "ir/installer.h"
#include "ir/source_file.h"
#include "target/targets.h"
#include "text/expansion.h"

namespace unkern::listing {

/// A listing in the source style, or in the bin2asm style and rewritten, with its macros expanded.
struct Text {
  /// `text` must outlive it. Throws Error.
  Text(std::string_view text, const AssembleOptions& options);

  const bool is_rewritten;
  const std::string rewritten;
  const Expansion expansion;
  const Source& source = expansion.source();
};

/// What is parsed. Only a Text may be a whole source file, since that needs its symbols.
struct Input {
  Input(const Source& listing) : source(listing) {}  // NOLINT(google-explicit-constructor)
  Input(const Text& text)                            // NOLINT(google-explicit-constructor)
      : source(text.source), symbols(&text.expansion.symbols()) {}

  const Source& source;
  const SymbolTable* symbols = nullptr;
};

/// Whether it is text with some sign of instructions in it.
bool is_listing(std::string_view content);

/// Whether it has the directives of the source style.
bool is_source(std::string_view text);

struct Listing {
  std::optional<ir::Skeleton> skeleton;
  /// They are assembled and scheduled, and keep only their code.
  std::vector<ir::Function> kernels;
  /// The rest of a whole source file, which has no skeleton.
  std::shared_ptr<ir::SourceFile> file;
  /// Those that `.remove` lines name. They have only their headings.
  std::vector<ir::Function> removals;

  bool is_empty() const { return !skeleton && !file && kernels.empty() && removals.empty(); }
};

/// When a kernel with virtual registers is assembled. A module's always are at once.
enum class Allocation : bool { kNow, kLater };

/// Reads listings. It learns as it goes, so keep one for many.
class Parser {
 public:
  /// One for each listing in the text. Throws Error with all that is wrong in them.
  std::vector<Listing> parse_each(Input input, const AssembleOptions& options,
                                  Allocation allocation = Allocation::kNow);

  /// The same as one: a module, or the kernels of any number of listings.
  Listing parse(Input input, const AssembleOptions& options);

 private:
  void read_kernels(const Source& source, const AssembleOptions& options,
                    std::span<ir::Function> kernels, Faults& faults);

  struct Worker {
    void read(ir::Function& kernel, const SchedulingOptions& options, Faults& faults);

    target::Targets targets;
    std::vector<ir::Instruction>
        room;  // fresh memory for each kernel would cost more than encoding
  };

  std::deque<Worker> workers_;
};

}  // namespace unkern::listing
