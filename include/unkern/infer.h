/// @file
/// Learning without a disassembler at hand: from its listings, and from probes that someone else
/// puts through it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace unkern {

/// For infer_table().
struct InferOptions {
  std::string arch;
  /// Text of `cuobjdump -sass`, `nvdisasm -hex` or `bin2asm -hex`.
  std::vector<std::filesystem::path> listings;
  /// A table to add to.
  std::filesystem::path start;
  /// Leave out the lines that it was learned from. It is then smaller, and its forms are final.
  bool drop_evidence = false;
};

/// What the new table knows, and what it still lacks.
struct InferReport {
  std::size_t lines = 0;
  std::size_t mnemonics = 0;
  std::size_t forms = 0;
  std::size_t opcodes = 0;         ///< all values that the opcode bits can have
  std::size_t unseen_opcodes = 0;  ///< those of which the table knows no word
  std::size_t unread_words = 0;    ///< distinct compiled words of the listings that stay raw
  /// The mnemonics with a register that is known only by the numbers that it was seen with.
  std::vector<std::string> seldom_seen;
};

/// Writes a table that reads as much as the listings prove. Throws Error, with both lines, if they
/// contradict each other or the start; `output` is then left as it was.
InferReport infer_table(const InferOptions& options, const std::filesystem::path& output);

/// Instructions to put through a disassembler.
struct Probes {
  std::vector<std::uint8_t> bytes;
  std::size_t count = 0;
};

/// Bare words, or a cubin around them.
enum class ProbeFormat { kWords, kCubin };

/// At most `most` instructions whose listing would teach the table most. With no table, those to
/// start from nothing.
Probes make_probes(const std::string& arch, const std::filesystem::path& table, ProbeFormat format,
                   std::size_t most = 100'000);

}  // namespace unkern
