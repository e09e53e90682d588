#include "target/nvidia/sass/assembler.h"

#include <algorithm>

#include "support/spelling.h"
#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/hidden_bits.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/legacy_spellings.h"
#include "target/tables/forms.h"
#include "text/lines.h"

namespace unkern::sass {
namespace {

using isa::Token;
using isa::TokenKind;

// The longest instruction has a tenth of this.
constexpr std::size_t kMostTokens = 1000;

// Until it is scheduled, a line with no prefix has one that allows `.reuse`.
constexpr Control kUnscheduled{.stall = 1, .yield = false};

constexpr std::string_view kStart = ".start";
constexpr std::string_view kRemark = "RELOC(";

std::vector<std::string> syntax_lines(const isa::Table& table,
                                      std::span<const isa::Form* const> forms) {
  constexpr std::size_t kMostForms = 8;
  constexpr std::size_t kLongest = 200;
  std::vector<std::string> lines;
  for (const isa::Form* form : forms) {
    std::string line = syntax_of(table, *form);
    if (line.starts_with("{@")) line.erase(0, line.find('}') + 1);
    if (line.size() > kLongest) line.replace(kLongest, line.size(), "...");
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
    if (lines.size() < kMostForms) continue;
    lines.emplace_back("and more: see `unkern forms`");
    break;
  }
  if (!lines.empty()) lines.insert(lines.begin(), "these forms would fit up to there:");
  return lines;
}

std::string_view before_semicolon(std::string_view text) {
  return text.ends_with(';') ? trim(text.substr(0, text.size() - 1)) : text;
}

bool starts_operand(std::string_view text, const char* at) {
  return at != text.data() && (is_blank(at[-1]) || at[-1] == ',');
}

// CuAssembler once began its prefix with four flags for reuse: `[R-R-:B------:R-:W-:Y:S04]`.
constexpr std::size_t kReuseFlagsSize = 5;
constexpr Word kReuseFlags = isa::bit_range(122, 4);

std::optional<Word> read_reuse_flags(std::string_view prefix) {
  if (prefix.find_first_not_of("Rr-", 1) != kReuseFlagsSize || prefix[kReuseFlagsSize] != ':')
    return {};
  Word flags = 0;
  for (unsigned i = 0; i + 1 < kReuseFlagsSize; ++i)
    flags |= prefix[1 + i] != '-' ? isa::lowest_bit(kReuseFlags) << i : 0;
  return flags;
}

// What the printer's labels look like.
bool looks_like_label(std::string_view text, const Token& token) {
  const char first = token.text[0];
  return (first == '.' || first == '$' || first == '_' || first == '"') &&
         starts_operand(text, token.text.data());
}

// The vendor writes [R2+-0x10]; people write [R2-0x10] and [R2 - 0x10].
void add_plus_before_offsets(std::vector<Token>& tokens) {
  const auto plus_for = [](const Token& minus) {
    return Token{minus.text.substr(0, 1), isa::text_key("+"), 0, nullptr, TokenKind::kPunctuation};
  };
  for (auto close = tokens.begin(); close != tokens.end(); ++close) {
    if (!close->is(']') || close - tokens.begin() < 3 || close[-1].kind != TokenKind::kInteger)
      continue;
    Token& offset = close[-1];
    if (close[-2].is('-') && !offset.negative && !close[-3].is('+') && !close[-3].is('[')) {
      offset.negative = true;
      close[-2] = plus_for(close[-2]);
    } else if (offset.negative && close[-2].kind != TokenKind::kPunctuation) {
      close = tokens.insert(close - 1, plus_for(offset)) + 2;
    }
  }
}

}  // namespace

Assembler::Assembler(std::shared_ptr<const isa::Table> table, Simplifier simplify)
    : owner_(std::move(table)),
      table_(*owner_),
      generation_(generation_of(table_.arch())),
      rules_(table_),
      roles_(table_),
      codec_(table_),
      simplify_(std::move(simplify)) {}

void Assembler::assemble(ir::Function& function,
                         const std::function<void(const ir::Mark&)>& on_directive, Faults& faults) {
  function_ = &function;
  layout_ = generation_.layout;
  base_ = function.base;
  words_.assign(function.instructions.size(), 0);
  labels_ = {{kStart, base_}};
  labelled_.clear();
  label_uses_.clear();
  symbol_uses_.clear();
  remarks_.clear();
  raw_branch_ = nullptr;
  postponed_.clear();

  function.for_each_line(
      [&](const ir::Mark& mark) { faults.attempt([&] { take_mark(mark, on_directive); }); },
      [&](ir::Index index) { faults.attempt([&] { take_instruction(index); }); });
  for (const Statement& statement : postponed_)
    faults.attempt([&] { encode_with_labels(statement); });
  words_.resize(align_up(words_.size(), layout_.bundle), layout_.padding);
}

void Assembler::take_mark(const ir::Mark& mark,
                          const std::function<void(const ir::Mark&)>& on_directive) {
  const std::string_view text = mark.text;
  if (mark.is_label) {
    lex_plainly(text);
    if (isa::is_value(tokens_[0].kind))
      blame(text.data(), "`", text, "` would read as a register or a number");
    labelled_.push_back(base_ + layout_.entry(mark.before));
    if (!labels_.emplace(text, labelled_.back()).second)
      blame(text.data(), "the label `", text, "` is defined twice");
  } else if (equal_ignoring_case(text, kNoControlWords)) {
    if (layout_.marker.mask == 0 || mark.before != 0)
      blame(text.data(), "only Kepler code can say this, and before its first instruction");
    layout_ = layout_.without_control_words();
  } else {
    on_directive(mark);
  }
}

void Assembler::take_instruction(std::size_t index) {
  ir::Instruction& instruction = instruction_at(index);
  instruction.offset = layout_.address(index);
  const bool is_new = instruction.encoding.size == 0;
  if (!is_new && !instruction.depends_on_layout) return set_word(index, word_of(instruction));

  const bool has_prefix = !instruction.prefix.empty();
  Word control = layout_.scheduling == Scheduling::kScoreboards ? kUnscheduled.bits() : 0;
  std::optional<Word> reuse;
  if (has_prefix) control = read_prefix(instruction.prefix, reuse);

  const std::string_view text = take_remarks(index, trim(instruction.text));
  const bool is_raw = text.starts_with('.') && is_raw_word(text);
  const bool has_control = is_raw ? layout_.bundle != 0 : layout_.scheduling != Scheduling::kNone;
  instruction.is_open |= is_new && !has_prefix && has_control;
  instruction.depends_on_layout = is_raw || instruction.is_relocated;
  if (is_raw)
    return take_raw_word(index, text,
                         has_prefix ? std::optional(control | reuse.value_or(0)) : std::nullopt);

  const Statement statement{index, control, text, reuse};
  lex_plainly(text);
  if (try_to_encode(statement)) return;
  instruction.depends_on_layout = true;
  if (!encode_with_symbol(statement)) postponed_.push_back(statement);
}

// Returns the text without them, and without its semicolon.
std::string_view Assembler::take_remarks(std::size_t index, std::string_view text) {
  text = before_semicolon(text);
  if (!text.ends_with(')')) return text;
  const auto matches = [](char c, char capital) { return to_upper(c) == capital; };
  const auto remarks =
      std::search(text.begin(), text.end(), kRemark.begin(), kRemark.end(), matches) - text.begin();
  instruction_at(index).is_relocated = remarks != std::ssize(text);
  if (instruction_at(index).is_relocated) remarks_.push_back({index, text.substr(remarks)});
  return trim(text.substr(0, remarks));
}

void Assembler::take_raw_word(std::size_t index, std::string_view text,
                              std::optional<Word> control) {
  if (control && layout_.is_wide())
    blame(instruction_at(index).line(), "a raw word holds its own control code");
  const std::string_view name = text.substr(0, name_size(text));
  const std::string_view operands = trim(text.substr(name.size()));
  const std::string_view digits = operands.substr(0, name_size(operands));
  const auto word = isa::parse_hex(digits);
  lex_plainly(operands.substr(digits.size()));
  std::span<const Token> rest = tokens_;
  isa::Pattern bits{isa::bit_range(0, 8 * layout_.word_size), word.value_or(0)};
  if (!word || *word > bits.mask || take_hidden_bits(rest, bits) || !rest.empty())
    blame(operands.data(), "expected one word, as 0x and up to ", 2 * layout_.word_size, " digits");

  set_word(index, bits.value | control.value_or(0));
  if (equal_ignoring_case(name, ".inst") && raw_branch_ == nullptr && roles_.may_branch(*word))
    raw_branch_ = instruction_at(index).line();
}

Word Assembler::read_prefix(std::string_view prefix, std::optional<Word>& reuse) const {
  if (layout_.scheduling == Scheduling::kNone)
    blame(prefix.data(), "this code has no control codes");
  if (layout_.scheduling == Scheduling::kByte) {
    if (const auto bits = kepler::parse_prefix(prefix)) return *bits;
    blame(prefix.data(), "expected a prefix like [0x28]");
  }
  auto control = Control::parse(prefix);
  if (!control && (reuse = read_reuse_flags(prefix)))
    control = Control::parse(concat("[", prefix.substr(kReuseFlagsSize + 1)));
  if (!control)
    blame(prefix.data(), "expected a prefix like [B0-2---:R1:W-:Y:S04], with a stall to 15");
  return control->bits();
}

// An instruction that is encoded once more keeps the control code that it has been given since.
void Assembler::set_word(std::size_t index, Word word) {
  ir::Instruction& instruction = instruction_at(index);
  if (instruction.encoding.size != 0)
    word = isa::blend(word, kControlBits | generation_.reuse_bits, word_of(instruction));
  // Most words have nothing between the instruction and its control bits.
  const bool is_odd = !layout_.is_wide() && (isa::high_half(word & ~kControlBits) != 0);
  if (const Word extra = is_odd ? word & ~layout_.bits_at(index) : 0; extra != 0)
    blame(instruction.line(), "an instruction in this place has no bits ", isa::format_bits(extra));
  sass::set_word(instruction, words_[index] = word);
}

void Assembler::lex_plainly(std::string_view text) {
  tokens_.clear();
  isa::lex(text, table_.registers(), isa::Spaces::kDrop, tokens_);
}

// The first name is the mnemonic, even if a label is called the same.
void Assembler::lex_with_labels(const Statement& statement) {
  const std::string_view text = statement.text;
  lex_plainly(text);
  std::swap(tokens_, plain_tokens_);
  tokens_.clear();
  std::string_view mnemonic;
  const char* label_end = text.data();
  for (const Token& token : plain_tokens_) {
    const char* at = token.text.data();
    if (at < label_end) continue;
    tokens_.push_back(token);
    if (mnemonic.empty() || !starts_operand(text, at)) {
      if (mnemonic.empty() && token.kind == TokenKind::kName) mnemonic = token.text;
      continue;
    }
    const std::string_view rest(at, text.data() + text.size());
    std::string_view name = rest.substr(0, name_size(rest));
    std::optional<std::uint64_t> address;
    if (const std::size_t close = rest.find(')'); token.kind == TokenKind::kName &&
                                                  rest.substr(name.size()).starts_with('(') &&
                                                  close != std::string_view::npos) {
      address = address_of(name, trim(rest.substr(name.size() + 1, close - name.size() - 1)));
      if (!address) blame(at, "no ", name, " follows that label any more");
      name = rest.substr(0, close + 1);
    } else if (const auto label = labels_.find(name); label != labels_.end()) {
      address = label->second;
    }
    if (!address) continue;
    label_uses_.push_back({statement.index, *address});
    // Unlike other branches, these print their distance from the next instruction.
    if (equal_ignoring_case(mnemonic.substr(0, 3), "BRX"))
      *address -= base_ + layout_.entry(statement.index + 1);
    const bool negative = static_cast<std::int64_t>(*address) < 0;
    tokens_.back() = {.text = name,
                      .key = isa::kNumberKey,
                      .magnitude = negative ? -*address : *address,
                      .kind = TokenKind::kInteger,
                      .negative = negative};
    label_end = at + name.size();
  }
}

std::uint64_t Assembler::address_of(std::string_view name) const {
  if (const auto label = labels_.find(name); label != labels_.end()) return label->second;
  std::vector<std::string_view> names;
  names.reserve(labels_.size());
  for (const auto& [known, address] : labels_) names.push_back(known);
  blame(name.data(), "there is no label `", name, "`", suggestion(name, names));
}

std::optional<std::uint64_t> Assembler::address_of(std::string_view mnemonic,
                                                   std::string_view label) {
  const std::uint64_t start = address_of(label);
  const auto next = std::ranges::upper_bound(labelled_, start);
  const std::size_t end = next != labelled_.end() ? layout_.index(*next - base_) : words_.size();
  std::size_t index = layout_.index(start - base_);
  if (equal_ignoring_case(mnemonic, kOwnWord)) return base_ + layout_.address(index);
  std::optional<std::uint64_t> first;
  for (; index != end; ++index) {
    if (equal_ignoring_case(Instruction(table_, words_[index]).mnemonic(), mnemonic)) {
      // The compiler marks some collective operations by a NOP. A new one does not take its place.
      if (!equal_ignoring_case(mnemonic, "NOP") || !instruction_at(index).prefix.empty())
        return base_ + layout_.address(index);
      if (!first) first = base_ + layout_.address(index);
    } else if (first) {
      break;
    }
  }
  return first;
}

bool Assembler::try_to_encode(const Statement& statement) {
  if (tokens_.size() > kMostTokens)
    blame(instruction_at(statement.index).line(), "too long for an instruction");
  const auto encoding = codec_.encode(tokens_, base_ + layout_.address(statement.index),
                                      Control::of(statement.control).yield);
  if (!encoding) return false;
  Word word = isa::blend(encoding->word, kControlBits, statement.control);
  if (statement.reuse) word = with_reuse(statement, word);
  if (const char* objection = rules_.objection(word, encoding->form->traits))
    blame(instruction_at(statement.index).line(), objection);
  instruction_at(statement.index).depends_on_layout |= encoding->form->has_code_address;
  set_word(statement.index, word);
  return true;
}

// CuAssembler went by the flags alone, and now goes by `.reuse` alone, so the two must not
// disagree.
Word Assembler::with_reuse(const Statement& statement, Word word) const {
  const Word flags = statement.reuse.value();
  if ((word & kReuseFlags) != 0 && (word & kReuseFlags) != flags)
    blame(instruction_at(statement.index).line(),
          "the reuse flags of the prefix disagree with the operands");
  if (!isa::vendor_text(table_, word | flags, 0))
    blame(instruction_at(statement.index).line(), "this instruction cannot have these reuse flags");
  return word | flags;
}

// If none will do, the tokens are left as they were.
bool Assembler::try_newer_spellings(const Statement& statement) {
  if (!function_->legacy_spellings) return false;
  const std::vector<Token> tokens = tokens_;
  for (const std::string& text : newer_spellings(table_, statement.text)) {
    lex_plainly(text);
    add_plus_before_offsets(tokens_);
    if (try_to_encode(statement)) return true;
  }
  tokens_ = tokens;
  return false;
}

void Assembler::explain_failure(const Statement& statement) {
  const isa::EncodeFailure failure = codec_.explain(
      tokens_, base_ + layout_.address(statement.index), Control::of(statement.control).yield);
  const std::string_view text = statement.text;
  Fault fault{text.data() + text.size(), failure.message, syntax_lines(table_, failure.nearest)};
  if (failure.token < tokens_.size()) {
    const Token& token = tokens_[failure.token];
    const std::string_view rest(fault.at = token.text.data(), text.data() + text.size());
    const std::string_view name = rest.substr(0, name_size(rest));
    const bool is_mnemonic = &token == &*std::ranges::find(tokens_, TokenKind::kName, &Token::kind);
    const auto takes_label = [](const isa::Form* form) { return form->has_code_address; };
    if (is_mnemonic && table_.find_mnemonic(token.key) == nullptr) {
      fault.problem += suggestion(token.text, mnemonics_of(table_));
    } else if (!isa::is_value(token.kind) && !name.empty() && starts_operand(text, fault.at) &&
               (looks_like_label(text, token) ||
                std::ranges::any_of(failure.nearest, takes_label))) {
      address_of(name);
    }
    const auto is_small = [](char c) { return c != to_upper(c); };
    if (!is_mnemonic && token.kind == TokenKind::kName && std::ranges::any_of(name, is_small))
      fault.hints.push_back(concat("if `", name, "` is a symbol, it has no value at this line"));
    if (token.is(';')) blame(fault.at, "one instruction a line");
  }
  throw fault;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

bool Assembler::try_simplified(const Statement& statement) {
  const std::string text = simplify_ ? simplify_(statement.text) : std::string(statement.text);
  if (text == statement.text) return false;
  try {
    encode_with_labels({statement.index, statement.control, text, statement.reuse}, false);
  } catch (Fault& fault) {
    if (fault.at >= text.data() && fault.at <= text.data() + text.size()) {
      const auto same = std::ranges::mismatch(text, statement.text).in1 - text.begin();
      fault.at = statement.text.data() + std::min(fault.at - text.data(), same);
    }
    fault.hints.insert(fault.hints.begin(), "which comes to: " + text);
    throw;
  }
  return true;
}

void Assembler::encode_with_labels(const Statement& statement, bool may_simplify) {
  lex_with_labels(statement);
  add_plus_before_offsets(tokens_);
  if (try_to_encode(statement) || try_newer_spellings(statement) ||
      (may_simplify && try_simplified(statement)))
    return;
  // Spelled-out bits may be legal only in an instruction that yields.
  if (!instruction_at(statement.index).prefix.empty() ||
      !try_to_encode({statement.index, statement.control & ~kStayBit, statement.text}))
    explain_failure(statement);
}

}  // namespace unkern::sass
