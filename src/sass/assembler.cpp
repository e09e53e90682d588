#include "sass/assembler.h"

#include <algorithm>

#include "base/text.h"
#include "isa/strings.h"
#include "sass/caution.h"

namespace unkern::sass {
namespace {

using base::concat;
using isa::Token;
using isa::TokenKind;

// The longest instruction has a tenth of this.
constexpr std::size_t kMostTokens = 1000;

std::string_view before_semicolon(std::string_view text) {
  return text.ends_with(';') ? isa::trim(text.substr(0, text.size() - 1)) : text;
}

bool starts_operand(std::string_view text, const char* at) {
  return at != text.data() && (isa::is_blank(at[-1]) || at[-1] == ',');
}

// What the printer's labels look like. It only spares them an attempt that must fail.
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
    if (!close->is(']') || close - tokens.begin() < 3 || close[-1].kind != TokenKind::kInteger) continue;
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

Assembler::Assembler(Table table)
    : owner_(std::move(table)), table_(owner_.impl()), rules_(table_), codec_(table_) {}

void Assembler::begin(const base::Source& source, std::uint64_t base) {
  source_ = &source;
  base_ = base;
  words_.clear();
  labels_ = {};
  postponed_.clear();
  unscheduled_.clear();
}

bool Assembler::take(std::string_view line) {
  std::string_view name = line.substr(0, base::name_size(line));
  for (bool labelled = false;; labelled = true) {
    const std::string_view rest = isa::trim(line.substr(name.size()));
    if (!name.empty() && rest.starts_with(':')) {
      define_label(name);
      line = isa::trim(rest.substr(1));
      name = line.substr(0, base::name_size(line));
      continue;
    }
    if (isa::equal_ignoring_case(name, ".inst")) {
      take_raw_word(rest);
    } else if (name.starts_with('.')) {
      if (labelled) source_->fail(name.data(), "a directive needs a line of its own");
      return false;
    } else if (!line.empty()) {
      take_instruction(line);
    }
    return true;
  }
}

void Assembler::define_label(std::string_view name) {
  lex_plainly(name);
  if (isa::is_value(tokens_[0].kind)) {
    source_->fail(name.data(), concat("`", name, "` would read as a register or a number"));
  }
  if (!labels_.emplace(name, base_ + words_.size() * kWordSize).second) {
    source_->fail(name.data(), concat("the label `", name, "` is defined twice"));
  }
}

void Assembler::take_raw_word(std::string_view operand) {
  const auto word = isa::parse_hex(before_semicolon(operand));
  if (!word) source_->fail(operand.data(), "expected one word, as 0x and up to 32 digits");
  words_.push_back(*word);
}

void Assembler::take_instruction(std::string_view line) {
  Statement statement{.index = words_.size(), .start = line.data()};
  words_.emplace_back();
  if (line.starts_with('[')) {
    statement.control = Control::parse(line.substr(0, Control::kPrefixSize));
    if (!statement.control) {
      source_->fail(line.data(), "expected a prefix like [B0-2---:R1:W-:Y:S04], with a stall to 15");
    }
    line.remove_prefix(Control::kPrefixSize);
  } else {
    unscheduled_.push_back(statement.index);
  }
  statement.text = before_semicolon(isa::trim(line));

  lex_plainly(statement.text);
  const auto is_label = [&](const Token& token) { return looks_like_label(statement.text, token); };
  if (std::ranges::any_of(tokens_, is_label) || !try_to_encode(statement)) {
    postponed_.push_back(statement);
  }
}

void Assembler::lex_plainly(std::string_view text) {
  tokens_.clear();
  isa::lex(text, table_.registers(), isa::Spaces::kDrop, tokens_);
}

// The first name is the mnemonic, even if a label is called the same.
void Assembler::lex_with_labels(std::string_view text) {
  lex_plainly(text);
  std::vector<Token> tokens;
  bool past_mnemonic = false;
  const char* label_end = text.data();
  for (const Token& token : tokens_) {
    const char* at = token.text.data();
    if (at < label_end) continue;
    tokens.push_back(token);
    if (past_mnemonic && starts_operand(text, at)) {
      const std::string_view rest(at, text.data() + text.size());
      const std::string_view name = rest.substr(0, base::name_size(rest));
      if (const auto label = labels_.find(name); label != labels_.end()) {
        tokens.back() = {.text = name,
                         .key = isa::kNumberKey,
                         .magnitude = label->second,
                         .kind = TokenKind::kInteger};
        label_end = at + name.size();
      }
    }
    past_mnemonic |= token.kind == TokenKind::kName;
  }
  tokens_ = std::move(tokens);
}

bool Assembler::try_to_encode(const Statement& statement) {
  if (tokens_.size() > kMostTokens) source_->fail(statement.start, "too long for an instruction");
  const Control control = statement.control.value_or(Control{.stall = 1});
  auto result = codec_.encode(tokens_, base_ + statement.index * kWordSize, control.yield);
  if (auto* failure = std::get_if<isa::EncodeFailure>(&result)) {
    failure_ = std::move(*failure);
    return false;
  }
  const auto& encoding = std::get<isa::Encoding>(result);
  const Word word = isa::blend(encoding.word, kControlBits, control.bits());
  if (const char* objection = rules_.objection(word, encoding.form->traits)) {
    source_->fail(statement.start, objection);
  }
  words_[statement.index] = word;
  return true;
}

void Assembler::explain_failure(const Statement& statement) const {
  const std::string_view text = statement.text;
  if (failure_.token >= tokens_.size()) source_->fail(text.data() + text.size(), failure_.message);
  const Token& token = tokens_[failure_.token];
  const std::string_view rest(token.text.data(), text.data() + text.size());
  if (token.kind != TokenKind::kInteger && looks_like_label(text, token)) {
    source_->fail(rest.data(), concat("there is no label `", rest.substr(0, base::name_size(rest)), "`"));
  }
  source_->fail(rest.data(), token.is(';') ? "one instruction a line" : failure_.message);
}

std::span<const Word> Assembler::finish() {
  for (const Statement& statement : postponed_) {
    lex_with_labels(statement.text);
    add_plus_before_offsets(tokens_);
    if (!try_to_encode(statement)) explain_failure(statement);
  }
  for (const std::size_t index : unscheduled_) schedule_cautiously(table_, rules_, words_, index);
  return words_;
}

}  // namespace unkern::sass
