#include "target/nvidia/sass/assembler.h"

#include <algorithm>
#include <numeric>

#include "support/spelling.h"
#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/sass/hidden_bits.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/legacy_spellings.h"
#include "target/nvidia/sass/schedule.h"
#include "target/tables/forms.h"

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

Assembler::Assembler(std::shared_ptr<const isa::Table> table)
    : owner_(std::move(table)),
      table_(*owner_),
      generation_(generation_of(table_.arch())),
      rules_(table_),
      roles_(table_),
      codec_(table_) {}

void Assembler::begin(std::uint64_t base, bool legacy_spellings) {
  legacy_spellings_ = legacy_spellings;
  layout_ = generation_.layout;
  base_ = base;
  words_.clear();
  lines_.clear();
  labels_ = {{kStart, base}};
  labelled_.clear();
  label_uses_.clear();
  remarks_.clear();
  raw_branch_ = nullptr;
  postponed_.clear();
  unscheduled_.clear();
}

bool Assembler::take(std::string_view line) {
  for (bool labelled = false; !line.empty(); labelled = true) {
    const std::string_view name = line.substr(0, line.starts_with('[') ? 0 : name_size(line));
    const std::string_view rest = trim(line.substr(name.size()));
    if (!name.empty() && rest.starts_with(':')) {
      define_label(name);
      line = trim(rest.substr(1));
      continue;
    }
    if (!name.starts_with('.')) {
      take_instruction(line);
    } else if (equal_ignoring_case(line, kNoControlWords)) {
      if (layout_.marker.mask == 0 || !words_.empty())
        blame(line.data(), "only Kepler code can say this, and before its first instruction");
      layout_ = layout_.without_control_words();
    } else if (!take_raw_word(line, line, {})) {
      if (labelled) blame(name.data(), "a directive needs a line of its own");
      return false;
    }
    break;
  }
  return true;
}

void Assembler::define_label(std::string_view name) {
  lex_plainly(name);
  if (isa::is_value(tokens_[0].kind))
    blame(name.data(), "`", name, "` would read as a register or a number");
  labelled_.push_back(base_ + layout_.entry(words_.size()));
  if (!labels_.emplace(name, labelled_.back()).second)
    blame(name.data(), "the label `", name, "` is defined twice");
}

// Returns the text without its remarks.
std::string_view Assembler::begin_word(std::string_view line, std::string_view text) {
  words_.emplace_back();
  lines_.push_back(line.data());
  text = before_semicolon(text);
  if (!text.ends_with(')')) return text;
  const auto matches = [](char c, char capital) { return to_upper(c) == capital; };
  const auto remarks =
      std::search(text.begin(), text.end(), kRemark.begin(), kRemark.end(), matches) - text.begin();
  if (remarks != std::ssize(text)) remarks_.push_back({words_.size() - 1, text.substr(remarks)});
  return trim(text.substr(0, remarks));
}

// `text` is the line without its prefix. False if it is something else.
bool Assembler::take_raw_word(std::string_view line, std::string_view text,
                              std::optional<Word> control) {
  const std::string_view name = text.substr(0, name_size(text));
  const bool may_branch = equal_ignoring_case(name, ".inst");
  if (!may_branch && !equal_ignoring_case(name, ".inst.plain")) return false;
  if (control && layout_.is_wide()) blame(line.data(), "a raw word holds its own control code");

  const std::string_view operands = begin_word(line, trim(text.substr(name.size())));
  const std::string_view digits = operands.substr(0, name_size(operands));
  const auto word = isa::parse_hex(digits);
  lex_plainly(operands.substr(digits.size()));
  std::span<const Token> rest = tokens_;
  isa::Pattern hidden_bits{isa::bit_range(0, 8 * layout_.word_size), word.value_or(0)};
  if (!word || *word > hidden_bits.mask || take_hidden_bits(rest, hidden_bits) || !rest.empty())
    blame(operands.data(), "expected one word, as 0x and up to ", 2 * layout_.word_size, " digits");

  if (!control && layout_.bundle != 0) unscheduled_.push_back(words_.size() - 1);
  set_word(words_.size() - 1, hidden_bits.value | control.value_or(0));
  if (may_branch && raw_branch_ == nullptr && roles_.may_branch(*word)) raw_branch_ = line.data();
  return true;
}

Word Assembler::take_prefix(std::string_view& text, std::optional<Word>& reuse) {
  const char* at = text.data();
  const bool has_barriers = layout_.scheduling == Scheduling::kBarriers;
  if (has_barriers) {
    std::size_t size = Control::kPrefixSize;
    auto control = Control::parse(text.substr(0, size));
    if (!control && (reuse = read_reuse_flags(text))) {
      control = Control::parse(concat("[", text.substr(kReuseFlagsSize + 1, size - 1)));
      size += kReuseFlagsSize;
    }
    if (!control) blame(at, "expected a prefix like [B0-2---:R1:W-:Y:S04], with a stall to 15");
    text = trim(text.substr(size));
    return control->bits();
  }
  const std::string_view prefix = text.substr(0, text.find(']') + 1);
  text = trim(text.substr(prefix.size()));
  if (layout_.scheduling == Scheduling::kNone) blame(at, "this code has no control codes");
  if (const auto bits = kepler::parse_prefix(prefix)) return *bits;
  blame(at, "expected a prefix like [0x28]");
}

void Assembler::take_instruction(std::string_view line) {
  std::string_view text = line;
  Word control = layout_.scheduling == Scheduling::kBarriers ? kUnscheduled.bits() : 0;
  std::optional<Word> reuse;
  if (line.starts_with('[')) {
    control = take_prefix(text, reuse);
    if (text.starts_with('.') && take_raw_word(line, text, control | reuse.value_or(0))) return;
  } else if (layout_.scheduling != Scheduling::kNone) {
    unscheduled_.push_back(words_.size());
  }
  const Statement statement{words_.size(), control, begin_word(line, text), reuse};
  lex_plainly(statement.text);
  if (!try_to_encode(statement)) postponed_.push_back(statement);
}

void Assembler::set_word(std::size_t index, Word word) {
  // Most words have nothing between the instruction and its control bits.
  const bool is_odd = !layout_.is_wide() && (isa::high_half(word & ~kControlBits) != 0);
  if (const Word extra = is_odd ? word & ~layout_.bits_at(index) : 0; extra != 0)
    blame(lines_[index], "an instruction in this place has no bits ", isa::format_bits(extra));
  words_[index] = word;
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
  for (; index != end; ++index) {
    if (equal_ignoring_case(Anatomy(table_, words_[index], 0).mnemonic(), mnemonic))
      return base_ + layout_.address(index);
  }
  return {};
}

bool Assembler::try_to_encode(const Statement& statement) {
  if (tokens_.size() > kMostTokens) blame(lines_[statement.index], "too long for an instruction");
  const auto encoding = codec_.encode(tokens_, base_ + layout_.address(statement.index),
                                      Control::of(statement.control).yield);
  if (!encoding) return false;
  Word word = isa::blend(encoding->word, kControlBits, statement.control);
  if (statement.reuse) word = with_reuse(statement, word);
  if (const char* objection = rules_.objection(word, encoding->form->traits))
    blame(lines_[statement.index], objection);
  set_word(statement.index, word);
  return true;
}

// CuAssembler went by the flags alone, and now goes by `.reuse` alone, so the two must not
// disagree.
Word Assembler::with_reuse(const Statement& statement, Word word) const {
  const Word flags = statement.reuse.value();
  if ((word & kReuseFlags) != 0 && (word & kReuseFlags) != flags)
    blame(lines_[statement.index], "the reuse flags of the prefix disagree with the operands");
  if (!isa::vendor_text(table_, word | flags, 0))
    blame(lines_[statement.index], "this instruction cannot have these reuse flags");
  return word | flags;
}

// If none will do, the tokens are left as they were.
bool Assembler::try_newer_spellings(const Statement& statement) {
  if (!legacy_spellings_) return false;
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
    if (token.is(';')) blame(fault.at, "one instruction a line");
  }
  throw fault;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

void Assembler::finish(Faults& faults, bool reschedule) {
  for (const Statement& statement : postponed_) {
    faults.attempt([&] {
      lex_with_labels(statement);
      add_plus_before_offsets(tokens_);
      if (try_to_encode(statement) || try_newer_spellings(statement)) return;
      // Spelled-out bits may be legal only in an instruction that yields.
      const bool is_open = std::ranges::binary_search(unscheduled_, statement.index);
      if (!is_open ||
          !try_to_encode({statement.index, statement.control & ~kStayBit, statement.text}))
        explain_failure(statement);
    });
  }
  if (reschedule && layout_.scheduling != Scheduling::kNone) {
    unscheduled_.resize(words_.size());
    std::iota(unscheduled_.begin(), unscheduled_.end(), 0);
  }
  if (faults.list.empty() && !unscheduled_.empty()) schedule(faults);
  if (words_.empty()) return;
  words_.resize(align_up(words_.size(), layout_.bundle), layout_.padding);
  lines_.resize(words_.size(), lines_.back());
}

void Assembler::schedule(Faults& faults) {
  for (const std::size_t index : unscheduled_) {
    const isa::Form* form = table_.find_form(words_[index]);
    if (layout_.scheduling != Scheduling::kBarriers || form == nullptr || !form->is_listed)
      continue;
    return faults.list.push_back({lines_[index],
                                  "this line needs a prefix: a table learned from "
                                  "listings does not know which barriers it signals"});
  }
  // The compiler's names for functions start with a dollar sign, and a table may hold any label.
  Surroundings surroundings;
  for (const auto& [label, address] : labels_) {
    if (label.starts_with('$')) surroundings.functions.emplace_back(address - base_, label);
  }
  std::ranges::sort(surroundings.functions);
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (roles_.of(words_[i]) != Role::kJumpTable) continue;
    for (const std::uint64_t address : labelled_)
      surroundings.jump_targets[layout_.address(i)].push_back(address - base_);
  }
  for (const Remarks& remark : remarks_)
    surroundings.relocated.push_back(layout_.address(remark.index));

  if (!effects_) effects_ = std::make_shared<Effects>(table_);
  for (const auto [index, reason] :
       sass::schedule(*effects_, layout_, base_, surroundings, words_, unscheduled_)) {
    faults.list.push_back({lines_[index], concat("this line needs a prefix: ", reason)});
  }
}

}  // namespace unkern::sass
