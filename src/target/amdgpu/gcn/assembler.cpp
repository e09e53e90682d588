#include "target/amdgpu/gcn/assembler.h"

#include "support/digest.h"
#include "support/source.h"
#include "target/amdgpu/gcn/decoder.h"
#include "target/amdgpu/gcn/describe.h"
#include "target/amdgpu/gcn/spec.h"
#include "target/amdgpu/gcn/spellings.h"
#include "target/amdgpu/gcn/text.h"

namespace unkern::gcn {
namespace {

constexpr std::string_view kHiddenBitsStart = "bits[";

Encoded raw_words(std::string_view directive, std::span<const Token> tokens) {
  Encoded encoded;
  if (tokens.empty()) blame(directive.end(), "expected a word of 32 bits");
  for (const Token& token : tokens) {
    if (token.kind() != TokenKind::kInteger || !token.is_plain() || token.number >> 32 != 0)
      blame(token.text.data(), "expected a word of 32 bits");
    if (encoded.size == Word::kMostBytes) blame(token.text.data(), "no instruction is this long");
    encoded.word.add(8 * encoded.size, token.number);
    encoded.size += 4;
  }
  return encoded;
}

// bits[HIGH:LOW]=VALUE
Pattern read_hidden(std::string_view text) {
  std::string_view rest = text.substr(kHiddenBitsStart.size());
  std::string_view range = take_until(rest, ']');
  const auto high = parse_integer(take_until(range, ':'));
  const auto low = range.empty() ? high : parse_integer(range);
  const auto value = parse_integer(rest.starts_with('=') ? rest.substr(1) : "");
  if (!high || !low || !value) blame(text.data(), "expected bits[HIGH:LOW]=VALUE");
  if (*low < 0 || *high < *low || *high >= 8 * Word::kMostBytes || *high / 32 != *low / 32)
    blame(text.data(), "these bits are not within one dword of an instruction");
  if (*value >> (*high - *low + 1) != 0) blame(text.data(), "the value does not fit these bits");
  Pattern hidden{Word::ones(*low, *high - *low + 1)};
  hidden.value.add(*low, *value);
  return hidden;
}

char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

}  // namespace

/// The forms that a line may have, and why those that were tried do not fit.
struct Assembler::Search {
  std::span<const std::uint32_t> forms;
  Suffix suffix = Suffix::kNone;
  Pattern hidden_bits;
  Line line;

  Miss miss;  // of the form that came closest
  bool fits_but_for_hidden_bits = false;
  const char* breach = nullptr;
  const char* breach_at = nullptr;
};

Assembler::Assembler(const Table& table, Wave wave) : table_(&table), wave_(wave), rules_(table) {}

std::span<const std::uint32_t> Assembler::find_forms(std::string_view mnemonic, Suffix& suffix) {
  std::array<char, kLongestText> letters;
  if (mnemonic.size() > letters.size()) return {};
  std::string_view name(letters.begin(),
                        std::ranges::transform(mnemonic, letters.begin(), to_lower).out);
  suffix = take_suffix(name);
  const auto forms = table_->find_forms(name_key(name));
  if (!forms.empty()) return forms;
  if (std::string_view other = present_name(name, table_->processor()); !other.empty()) {
    const Suffix only = take_suffix(other);
    if (suffix == Suffix::kNone) suffix = only;
    if (only == Suffix::kNone || only == suffix) return table_->find_forms(name_key(other));
  }
  const auto join = std::ranges::find(tokens_, "::", &Token::text);
  if (tokens_.end() - join < 2) return {};
  return table_->find_forms(name_key(concat(name, "::", join[1].text)));
}

Pattern Assembler::take_hidden_bits(std::string_view& line) {
  Pattern hidden_bits;
  while (!tokens_.empty() && tokens_.back().kind() == TokenKind::kName &&
         equal_ignoring_case(tokens_.back().text.substr(0, kHiddenBitsStart.size()),
                             kHiddenBitsStart)) {
    hidden_bits = read_hidden(tokens_.back().text) + hidden_bits;
    line = trim({line.begin(), tokens_.back().text.begin()});
    tokens_.pop_back();
  }
  return hidden_bits;
}

// Hidden bits must leave the text as it is, or an edit to the line could be undone in silence.
bool Assembler::apply(const Pattern& hidden_bits, const Form& form, Encoded& encoded) const {
  if ((hidden_bits.mask & ~Word::ones(0, 8 * form.size)).any()) return false;
  const auto text_of = [&] {
    const Instruction instruction =
        Decoder(*table_, wave_).decode(encoded.bytes(), form.own_syntax);
    std::array<char, kTextRoom> text;
    const char* end = instruction.form != nullptr && instruction.size == encoded.size
                          ? write_text(text.data(), *table_, instruction, {true}).end
                          : nullptr;
    return end == nullptr ? std::string() : std::string(text.cbegin(), end);
  };
  const std::string before = text_of();
  encoded.word = hidden_bits.imposed_on(encoded.word);
  return !before.empty() && text_of() == before;
}

// The printer's text for a word that breaks a rule ends in the mark, before any hidden bits.
bool Assembler::take_mark(std::string_view& line) {
  constexpr Key kMark = name_key(kUncheckedMark);
  if (tokens_.empty() || tokens_.back().key != kMark) return false;
  // An operand may be a label of that name. It comes first, or behind a comma.
  const std::string_view before = trim({line.begin(), tokens_.back().text.begin()});
  if (before.ends_with(',') || (tokens_.size() == 1 && before.starts_with("s_"))) return false;
  line = before;
  tokens_.pop_back();
  return true;
}

bool Assembler::try_forms(Search& search, Encoded& encoded) {
  const bool is_checked = search.line.checking == Checking::kChecked;
  for (const std::uint32_t index : search.forms) {
    const Form& form = table_->form(index);
    if (!form.is_for(wave_) || !suits(search.suffix, form, search.line)) continue;
    const Miss miss = match(*table_, form, search.line, encoded);
    if (miss.cause != Miss::Cause::kNone) {
      const Miss& best = search.miss;
      if (!search.line.is_lenient &&
          std::pair(miss.progress, miss.cause) > std::pair(best.progress, best.cause)) {
        search.miss = miss;
      }
    } else if (search.hidden_bits.mask.any() && !apply(search.hidden_bits, form, encoded)) {
      search.fits_but_for_hidden_bits = true;
    } else if (const Breach breach = is_checked ? rules_.check(form, encoded.word) : Breach()) {
      const Token* token = find_token(*table_, form, search.line, *breach.slot);
      search.breach = breach.cause;
      search.breach_at = token != nullptr ? token->text.data() : search.line.text.data();
    } else {
      return true;
    }
  }
  return false;
}

bool Assembler::suits(Suffix written, const Form& form, const Line& line) const {
  if (written == Suffix::kNone || written == form.suffix) return true;
  // llvm-mc takes _e32 for all that is no longer encoding of a vector instruction.
  if (written == Suffix::kE32) return line.is_lenient && form.suffix == Suffix::kNone;
  return admits(written, form.suffix) &&
         (line.checking == Checking::kUnchecked || !table_->mnemonic(form).ends_with("_e64_dpp"));
}

bool Assembler::try_other_spellings(Search& search, std::string_view mnemonic, Encoded& encoded) {
  if (search.hidden_bits.mask.any()) return false;
  search.line.is_lenient = true;
  if (try_forms(search, encoded)) return true;
  if (!search.forms.empty() && respell(*table_, search.forms, tokens_)) {
    search.line.tokens = tokens_;
    search.miss = {};
    for (const bool is_lenient : {false, true}) {
      search.line.is_lenient = is_lenient;
      if (try_forms(search, encoded)) return true;
    }
  }
  const std::string other = from_clrx(mnemonic, tokens_);
  if (other.empty()) return false;
  std::vector<Token> own = std::move(tokens_);
  bool is_taken = false;
  try {
    encoded = assemble(other, search.line.checking);
    is_taken = !encoded.fixup;
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the line as it stands is blamed
  }
  tokens_ = std::move(own);
  return is_taken;
}

Encoded Assembler::assemble(std::string_view line, Checking checking) {
  line = trim(line);
  const std::string_view mnemonic(line.begin(), std::ranges::find_if_not(line, is_in_bare_name));
  tokens_.clear();
  const char* stray_comma = lex(line.substr(mnemonic.size()), tokens_,
                                equal_ignoring_case(mnemonic.substr(0, 6), "image_"), checking);
  if (equal_ignoring_case(mnemonic, ".inst")) return raw_words(mnemonic, tokens_);

  Search search;
  search.hidden_bits = take_hidden_bits(line);
  if (take_mark(line)) checking = Checking::kUnchecked;
  if (checking == Checking::kChecked && stray_comma != nullptr)
    blame(stray_comma, "expected an operand before this comma");
  search.forms = find_forms(mnemonic, search.suffix);
  search.line = {line, tokens_, checking};
  Encoded encoded;
  if (try_forms(search, encoded) || try_other_spellings(search, mnemonic, encoded)) return encoded;

  if (search.breach != nullptr) {
    blame(search.breach_at, "on ", table_->processor().name, ", ", search.breach,
          " (end the line with `unchecked` to take it as it is; text from an earlier release needs "
          "`.version 1` before it)");
  }
  if (search.fits_but_for_hidden_bits)
    blame(line.end(), "the spelled-out bits would make this another instruction");
  if (search.miss.cause == Miss::Cause::kNone) blame_mnemonic(*table_, wave_, mnemonic, tokens_);
  blame_miss(*table_, line, mnemonic, tokens_, search.miss);
}

Encoded CachingAssembler::assemble(std::string_view line, Checking checking) {
  constexpr std::size_t kKept = 8 << 10;  // and a shorter listing is not worth the memory
  if (++lines_ < kKept || line.empty()) return assembler_.assemble(line, checking);
  known_.resize(kKept);
  Known& known = known_[digest_of(as_bytes(line)) % kKept];
  Encoded encoded;
  if (line == std::string_view(known.text.data(), known.text_size) && checking == known.checking) {
    std::ranges::copy(known.bytes, encoded.word.bytes());
    encoded.size = known.size;
    return encoded;
  }
  encoded = assembler_.assemble(line, checking);
  if (!encoded.fixup && line.size() <= known.text.size() && encoded.size <= known.bytes.size()) {
    std::ranges::copy(line, known.text.begin());
    std::copy_n(encoded.word.bytes(), known.bytes.size(), known.bytes.begin());
    known.text_size = line.size();
    known.checking = checking;
    known.size = encoded.size;
  }
  return encoded;
}

}  // namespace unkern::gcn
