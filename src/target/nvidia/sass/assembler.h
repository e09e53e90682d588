#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/function.h"
#include "support/source.h"
#include "target/nvidia/sass/codec.h"
#include "target/nvidia/sass/roles.h"
#include "target/nvidia/sass/symbol_operand.h"

namespace unkern::sass {

/// An instruction that names a label.
struct LabelUse {
  std::size_t index;
  std::uint64_t address;
};

/// Turns the instructions of one function after another into words.
class Assembler {
 public:
  /// The `reloc(...)` remarks of one instruction.
  struct Remarks {
    std::size_t index;
    std::string_view text;
  };

  /// Works out the arithmetic in an instruction. It is asked only of one that is wrong as it
  /// stands.
  using Simplifier = std::function<std::string(std::string_view)>;

  explicit Assembler(std::shared_ptr<const isa::Table> table, Simplifier simplify = {});
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  /// Gives each instruction its encoding and offset; one with no prefix is left open. The
  /// directives that do not bear on that go to `on_directive`, in order.
  void assemble(ir::Function& function, const std::function<void(const ir::Mark&)>& on_directive,
                Faults& faults);

  // These hold until the next function. The words fill the last bundle.
  const Layout& layout() const { return layout_; }
  std::span<const std::uint64_t> labelled() const { return labelled_; }
  std::span<const LabelUse> label_uses() const { return label_uses_; }
  std::span<const SymbolUse> symbol_uses() const { return symbol_uses_; }
  std::span<const Word> words() const { return words_; }
  const std::unordered_map<std::string_view, std::uint64_t>& labels() const { return labels_; }
  std::span<const Remarks> remarks() const { return remarks_; }

  /// A raw word that may be a branch; null if there is none.
  const char* raw_branch() const { return raw_branch_; }

  /// Blames `name` if there is no such label.
  std::uint64_t address_of(std::string_view name) const;
  /// The first such instruction between the label and the next one. `at` stands for any. In a run
  /// of NOPs, one with a prefix goes before those with none.
  std::optional<std::uint64_t> address_of(std::string_view mnemonic, std::string_view label);

 private:
  struct Statement {
    std::size_t index;
    Word control;
    std::string_view text;      // between the prefix and the remarks or the semicolon
    std::optional<Word> reuse;  // if the prefix has flags for it
  };

  void take_mark(const ir::Mark& mark, const std::function<void(const ir::Mark&)>& on_directive);
  void take_instruction(std::size_t index);
  std::string_view take_remarks(std::size_t index, std::string_view text);
  Word read_prefix(std::string_view prefix, std::optional<Word>& reuse) const;
  void take_raw_word(std::size_t index, std::string_view text, std::optional<Word> control);
  void set_word(std::size_t index, Word word);
  void encode_with_labels(const Statement& statement, bool may_simplify = true);
  bool try_simplified(const Statement& statement);
  ir::Instruction& instruction_at(std::size_t index) const {
    return function_->instructions[index];
  }

  using Prober = std::function<std::optional<Word>(std::uint64_t number)>;
  bool encode_with_symbol(const Statement& statement);
  void find_offset_field(const Statement& statement, const Prober& encode, SymbolUse& use);
  void lex_with_number(std::string_view text, std::string_view part, std::uint64_t number);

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
  Simplifier simplify_;

  Layout layout_;
  ir::Function* function_ = nullptr;
  std::uint64_t base_ = 0;
  std::vector<Word> words_;

  std::unordered_map<std::string_view, std::uint64_t> labels_;
  std::vector<std::uint64_t> labelled_;  // the addresses that have one, rising
  std::vector<LabelUse> label_uses_;
  std::vector<SymbolUse> symbol_uses_;
  std::vector<Remarks> remarks_;
  const char* raw_branch_ = nullptr;
  std::vector<Statement> postponed_;  // until all labels are known

  std::vector<isa::Token> tokens_;
  std::vector<isa::Token> plain_tokens_;
};

}  // namespace unkern::sass
