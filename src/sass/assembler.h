#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <unkern/table.h>

#include "base/source.h"
#include "sass/codec.h"

namespace unkern::sass {

/// Turns the lines of one kernel after another into words. Errors blame a place in the source.
class Assembler {
 public:
  explicit Assembler(Table table);
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  /// Starts a kernel, with no labels and its first word at `base`.
  void begin(const base::Source& source, std::uint64_t base);

  /// Takes labels, an instruction or a raw word. False if the line is some other directive.
  bool take(std::string_view line);

  /// The kernel's words, which last until the next begin().
  std::span<const Word> finish();

 private:
  struct Statement {
    std::size_t index;
    std::optional<Control> control;
    const char* start;
    std::string_view text;  // between the prefix and the semicolon
  };

  void define_label(std::string_view name);
  void take_raw_word(std::string_view operand);
  void take_instruction(std::string_view line);

  void lex_plainly(std::string_view text);
  void lex_with_labels(std::string_view text);
  bool try_to_encode(const Statement& statement);
  [[noreturn]] void explain_failure(const Statement& statement) const;

  Table owner_;
  const isa::Table& table_;
  ControlRules rules_;
  Codec codec_;

  const base::Source* source_ = nullptr;
  std::uint64_t base_ = 0;
  std::vector<Word> words_;
  std::unordered_map<std::string_view, std::uint64_t> labels_;
  std::vector<Statement> postponed_;  // until all labels are known
  std::vector<std::size_t> unscheduled_;
  std::vector<isa::Token> tokens_;
  isa::EncodeFailure failure_;
};

}  // namespace unkern::sass
