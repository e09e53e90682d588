// A bin2asm listing in the source style, so that one parser reads both.
#pragma once

#include <unkern/assemble.h>

#include <map>

#include "compat/bin2asm_reader.h"
#include "target/nvidia/isa/table.h"

namespace unkern::compat {

/// Follows `.target` in such text.
inline constexpr std::string_view kLegacySpellings = "legacy_spellings";

class Bin2asmSource {
 public:
  /// Both must outlive it.
  Bin2asmSource(const Bin2asmKernel& kernel, const isa::Table& table);

  std::size_t size() const { return kernel_.lines.size(); }
  std::size_t line_number(std::size_t index) const { return kernel_.lines[index].number; }
  bool is_branch(std::size_t index) const { return !branches_[index].empty(); }
  bool is_labelled(std::size_t index) const { return !labels_[index].empty(); }

  /// For a branch to an address in the listing: that, and the index of the line there.
  struct Target {
    std::uint64_t address;
    std::size_t line;
  };
  const std::map<std::size_t, Target>& numeric_targets() const { return targets_; }

  /// `.target` and `.kernel`.
  void put_heading(std::string& out) const;
  /// `.shared`, `.frame` and `.stack`, as far as the listing has them.
  void put_resources(std::string& out) const;
  /// For an instruction or the end, each with a blank after it.
  const std::string& labels(std::size_t index) const { return labels_[index]; }
  void put_prefix(std::size_t index, std::string& out) const;
  /// With a label for its target, and no semicolon.
  void put_text(std::size_t index, std::string& out) const;
  /// That, or the very word if the listing shows one that prints so: text alone loses bits.
  void put_exact_text(std::size_t index, std::string& out) const;

 private:
  void find_target(std::size_t index);

  const Bin2asmKernel& kernel_;
  const isa::Table& table_;
  const sass::Layout& layout_;
  std::vector<std::string> labels_;
  std::vector<std::string> branches_;  // their text
  std::map<std::size_t, Target> targets_;
};

/// Each instruction stays on its line, for messages. Throws Error.
std::string bin2asm_as_source(std::string_view text, const AssembleOptions& options);

}  // namespace unkern::compat
