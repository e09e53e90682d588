#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/source.h"
#include "target/nvidia/sass/anatomy.h"
#include "target/nvidia/sass/codec.h"

namespace unkern::sass {

class Effects;

/// An instruction that names a label.
struct LabelUse {
  std::size_t index;
  std::uint64_t address;
};

/// Turns the lines of one kernel after another into words. Errors are thrown as Fault.
class Assembler {
 public:
  /// The `reloc(...)` remarks of one instruction.
  struct Remarks {
    std::size_t index;
    std::string_view text;
  };

  explicit Assembler(std::shared_ptr<const isa::Table> table);
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  /// Starts a kernel, with no labels and its first word at `base`.
  /// See legacy_spellings.h for those.
  void begin(std::uint64_t base, bool legacy_spellings = false);

  /// Takes labels, an instruction or a raw word. False if the line is some other directive.
  bool take(std::string_view line);

  /// Fills in the labels, the missing prefixes, and the last bundle.
  /// To `reschedule` is to take all of them as missing.
  void finish(Faults& faults, bool reschedule = false);

  // These hold until the next begin().
  const Layout& layout() const { return layout_; }
  std::span<const std::uint64_t> labelled() const { return labelled_; }
  std::span<const LabelUse> label_uses() const { return label_uses_; }
  std::span<const Word> words() const { return words_; }
  const std::unordered_map<std::string_view, std::uint64_t>& labels() const { return labels_; }
  std::span<const Remarks> remarks() const { return remarks_; }
  /// Where each word's line starts.
  std::span<const char* const> lines() const { return lines_; }
  /// A raw word that may be a branch; null if there is none.
  const char* raw_branch() const { return raw_branch_; }

  /// Blames `name` if there is no such label.
  std::uint64_t address_of(std::string_view name) const;
  /// The first such instruction between the label and the next one. `at` stands for any.
  std::optional<std::uint64_t> address_of(std::string_view mnemonic, std::string_view label);

 private:
  struct Statement {
    std::size_t index;
    Word control;
    std::string_view text;      // between the prefix and the remarks or the semicolon
    std::optional<Word> reuse;  // if the prefix has flags for it
  };

  void define_label(std::string_view name);
  std::string_view begin_word(std::string_view line, std::string_view text);
  Word take_prefix(std::string_view& text, std::optional<Word>& reuse);
  bool take_raw_word(std::string_view line, std::string_view text, std::optional<Word> control);
  void take_instruction(std::string_view line);
  void set_word(std::size_t index, Word word);
  void schedule(Faults& faults);

  void lex_plainly(std::string_view text);
  void lex_with_labels(const Statement& statement);
  bool try_to_encode(const Statement& statement);
  Word with_reuse(const Statement& statement, Word word) const;
  bool try_newer_spellings(const Statement& statement);
  [[noreturn]] void explain_failure(const Statement& statement);

  std::shared_ptr<const isa::Table> owner_;
  const isa::Table& table_;
  const Generation& generation_;
  ControlRules rules_;
  Roles roles_;
  Codec codec_;
  std::shared_ptr<Effects> effects_;  // once a line has needed them

  Layout layout_;
  bool legacy_spellings_ = false;
  std::uint64_t base_ = 0;
  std::vector<Word> words_;
  std::vector<const char*> lines_;
  std::unordered_map<std::string_view, std::uint64_t> labels_;
  std::vector<std::uint64_t> labelled_;  // the addresses that have one, rising
  std::vector<LabelUse> label_uses_;
  std::vector<Remarks> remarks_;
  const char* raw_branch_ = nullptr;
  std::vector<Statement> postponed_;  // until all labels are known
  std::vector<std::size_t> unscheduled_;
  std::vector<isa::Token> tokens_;
  std::vector<isa::Token> plain_tokens_;
};

}  // namespace unkern::sass
