/// @file
/// Learning tables by questioning a disassembler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <unkern/binary.h>

namespace unkern {

/// How far learn_table() has come.
struct LearnProgress {
  std::size_t opcodes_done = 0;
  std::size_t opcodes = 0;
  std::uint64_t words_asked = 0;
};

/// For learn_table().
struct LearnOptions {
  std::string arch;
  /// A path, or a name on the PATH. Empty is nvdisasm, or for AMD llvm-objdump-22.
  std::string oracle;
  /// Compiled code, which shows what belongs in the bits that the oracle does not print.
  std::vector<Binary> samples;
  /// A table to start from, usually a neighbouring architecture's. What still holds is kept.
  std::filesystem::path start;
  /// Write only what differs from `start`, which must then stay where it is.
  bool extend = false;
  unsigned threads = 0;  ///< how many oracles run at once; 0 is one a processor
  std::function<void(const LearnProgress&)> progress;
};

/// What the new table knows, and what it took.
struct LearnReport {
  std::size_t mnemonics = 0;
  std::size_t forms = 0;
  std::size_t compiled_forms = 0;  ///< those that samples were seen to use
  std::size_t resumed_opcodes = 0;
  std::uint64_t words_asked = 0;
  bool has_register_uses = false;    ///< the oracle said what instructions read and write
  bool needs_register_uses = false;  ///< as NVIDIA's tables do, whose text hides widths
  /// The sets of words, as "bits=value", that no form could explain. They print as raw words.
  std::vector<std::string> unexplained;
};

/// Learns a table by questioning the oracle and writes it to `output`. The same options and oracle
/// give the same file. Finished opcodes are saved in `output`.partial, from which a run that was
/// interrupted goes on.
LearnReport learn_table(const LearnOptions& options, const std::filesystem::path& output);

/// The text of a file for tables/latencies: the least distances that the compiler has left in the
/// files' code for that architecture. Throws Error.
std::string learn_latencies(const std::string& arch, std::span<const std::filesystem::path> files);

/// The source of a program that assembles instruction lines as `asm --raw` does: one C++20 file,
/// which needs only the standard library. Throws Error.
std::string emit_assembler(const std::string& arch, const std::filesystem::path& table);

}  // namespace unkern
