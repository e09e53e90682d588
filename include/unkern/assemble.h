/// @file
/// From listings to bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <unkern/binary.h>
#include <unkern/error.h>
#include <unkern/table.h>

namespace unkern {

/// What happens to the control codes, waits and registers of edited kernels.
struct SchedulingOptions {
  /// Takes edited kernels with hazards, or with resources that do not seem to fit their code.
  bool allow_hazards = false;
  bool reschedule = false;  ///< works out every control code afresh; on AMD, inserts the waits
  bool same = false;        ///< patching refuses a kernel that is not proved to compute what it did
  /// The most general registers that an edited kernel may end up with, or 0 for as many as it can
  /// be launched with. Virtual registers spill beyond it.
  unsigned max_registers = 0;
};

/// What a listing's macros and expressions start from.
struct MacroOptions {
  std::vector<std::string> include_directories;  ///< in which `.include` looks, as with `-I`
  std::map<std::string, std::int64_t> symbols;   ///< as with `--defsym`
};

/// For assemble(), assemble_raw() and load_listing().
struct AssembleOptions {
  std::uint64_t base = 0;        ///< for bare bytes: the address of each kernel's first instruction
  std::string name = "listing";  ///< what messages call the text
  std::string default_arch;      ///< for a listing with no `.target` line
  bool only_default_arch = false;  ///< a `.target` line for another one is an error
  std::optional<Table> table;      ///< replaces the built-in table of its architecture
  unsigned threads = 0;            ///< 0 is all; results do not depend on it
  bool wave64 = false;             ///< for bare AMD code from gfx10 on, which is otherwise wave32
  SchedulingOptions scheduling;
  MacroOptions macros;
};

/// The bytes of an image, or of a whole file.
struct Assembly {
  std::vector<std::uint8_t> bytes;
  std::vector<std::string> notes;  ///< what was changed to fit the code, such as a register count
};

/// A cubin or code object: for a module listing the image that it describes, and for a kernel
/// listing a new one. Throws Error with the line, the column and the cause of each fault.
Assembly assemble(std::string_view text, const AssembleOptions& options = {});

/// Bare instruction bytes. A whole listing gives the code of its kernels, one after another.
std::vector<std::uint8_t> assemble_raw(std::string_view text, const AssembleOptions& options);

/// For an analysis, AMD code may name symbols that its listing lacks. They then lie far away.
enum class Purpose : bool { kPrinting, kAnalysis };

/// The code of a listing in any style, to be printed in another. The vendor's listings must show
/// their words. Throws Error.
Binary load_listing(std::string_view text, const AssembleOptions& options = {},
                    Purpose purpose = Purpose::kPrinting);

}  // namespace unkern
