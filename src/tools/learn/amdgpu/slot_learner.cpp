// A look-up is learned by asking for every one of its codes. Thousands of operands have the same
// few hundred look-ups, so each is first asked for some telling codes, one of each kind that an
// operand may or may not take, and only the first with those answers is asked for the rest.
#include "tools/learn/amdgpu/slot_learner.h"

#include <numeric>

#include "support/text.h"
#include "tools/learn/random.h"

namespace unkern::gcn::learn {
namespace {

using Codes = std::vector<std::uint32_t>;

constexpr std::uint32_t kTellingCodes[] = {0,   1,   2,   4,   8,   100, 102, 104, 106, 107,
                                           108, 110, 120, 124, 125, 126, 127, 128, 193, 230,
                                           235, 237, 239, 240, 248, 251, 253, 254, 255, 256,
                                           257, 258, 304, 322, 336, 352, 384, 508, 511};
constexpr std::uint32_t kTellingVectorCodes[] = {0, 1, 2, 128, 252, 255};
// For each bit above the field itself, such as that of `v0.h`.
constexpr std::uint32_t kTellingUpperCodes[] = {0, 1, 106, 128, 240, 255, 256, 257};

constexpr std::uint64_t kTellingLiterals[] = {0x12345678, 1,          0xffff,     0x3800,    0x3f00,
                                              0x12343800, 0x3f000000, 0x3fe00000, 0xffffffff};
constexpr std::uint64_t kTellingLiterals64[] = {0x500, 0x100000500, 0x3fe1ULL << 48, -16ULL};

Codes all_codes(unsigned bits) {
  Codes codes(std::size_t{1} << bits);
  std::iota(codes.begin(), codes.end(), 0);
  return codes;
}

Codes telling_codes(const Site& site) {
  const unsigned bits = site.bits.count();
  if (bits <= 5) return all_codes(bits);
  const unsigned field = site.bits.runs[0].count;
  const bool is_vgpr =
      !site.is_modifier && bits == 8 &&
      lex_one(site.base.parsed.operands[site.index].text).kind() == TokenKind::kVgpr;
  std::set<std::uint32_t> codes;
  for (const std::uint32_t code : is_vgpr ? std::span<const std::uint32_t>(kTellingVectorCodes)
                                          : std::span<const std::uint32_t>(kTellingCodes)) {
    codes.insert(code % (1U << field));
  }
  for (unsigned bit = field; bit < bits; ++bit) {
    for (const std::uint32_t code : kTellingUpperCodes)
      codes.insert(code % (1U << field) | 1U << bit);
  }
  return {codes.begin(), codes.end()};
}

Codes telling_numbers(unsigned bits) {
  const std::uint32_t most = (std::uint64_t{1} << bits) - 1;
  Codes values{0, 1, 64 & most, 65 & most, most / 2, most / 2 + 1, most};
  unkern::learn::Random random(bits);
  for (unsigned i = 0; i < (bits == 16 ? 40 : 4); ++i)
    values.push_back(random.word_of_any_density() & most);
  std::erase_if(values, may_be_misread);
  return values;
}

std::uint32_t field_code(const Site& site, std::uint32_t code) {
  return code % (std::uint64_t{1} << site.bits.runs[0].count);
}

bool shows_literal(const Site& site, std::uint32_t code, const ParsedText& parsed) {
  const ParsedText& before = site.base.parsed;
  if (site.is_modifier || parsed.mnemonic != before.mnemonic ||
      parsed.operands.size() != before.operands.size() ||
      !lex_one(parsed.operands[site.index].text).has_number) {
    return false;
  }
  const bool is_source = site.bits.runs[0].count == 9 || parsed.size > site.format.size;
  return site.bits.empty() || (is_source && site.bits.count() <= kMostLookupBits &&
                               field_code(site, code) / 2 == kLiteralCode / 2);
}

/// None where LLVM finds the literal in the instruction's own bits, or in half of another.
std::optional<std::string> literal_marker(const Site& site, std::uint32_t code,
                                          const ParsedText& parsed) {
  const unsigned size = parsed.size - site.format.size;
  if (!site.bits.empty() && size != (field_code(site, code) == kLiteralCode ? 4 : 8))
    return std::nullopt;
  return std::string(size == 4 ? LookupSpec::kLiteral : LookupSpec::kLiteral64);
}

/// A literal where there can be none may do so, and each crash costs a dozen runs.
bool crashes_llvm(const Site& site, std::uint32_t code) {
  const unsigned bits = site.bits.runs[0].count;
  const std::uint32_t own = field_code(site, code);
  if (site.is_modifier || bits < 8 || bits > 9 || own / 2 != kLiteralCode / 2) return false;
  // Before gfx11 the other code is lds_direct, which only the first vector source may be.
  const Field* field = field_of(site.format, site.bits.mask());
  if (field == nullptr || (own == kLiteral64Code && field->name == "src0")) return false;
  const bool is_scalar =
      lex_one(site.base.parsed.operands[site.index].text).kind() == TokenKind::kSgpr;
  if (site.format.takes_literal) return is_scalar && field->name == "vdst";
  return (bits == 9 && own == kLiteralCode) || is_scalar;
}

/// For an operand that takes no literal, as far as its inline constants show it. The assembler
/// needs that to read 0x3f800000 as 1.0.
LiteralType type_of_constants(std::span<const std::optional<std::string>> texts,
                              std::string_view mnemonic) {
  const auto has = [&](std::string_view text) {
    return std::count(texts.begin(), texts.end(), text) != 0;
  };
  if (has("0x3800")) return LiteralType::kI16;
  if (has(kInlineFloats[9].text)) return LiteralType::kF64;
  // Before gfx8 there is no 1/2π to tell them apart.
  const bool has_floats = has(kInlineFloats[0].text);
  if (has_floats && has("v[0:1]") && !has(kInlineFloats[8].text)) return LiteralType::kF64;
  const bool may_be_half = mnemonic.find("f16") != std::string_view::npos;
  return has_floats && !may_be_half ? LiteralType::kB32 : LiteralType::kNone;
}

/// "v2", "src", "clamp": for people who read the table.
std::string name_stem(const LookupSpec& lookup) {
  if (lookup.literal != LiteralType::kNone)
    return std::string(kLiteralTypeNames[static_cast<int>(lookup.literal)]);
  for (const auto& text : lookup.texts) {
    if (!text || text->empty()) continue;
    const Key key = lex_one(*text).key;
    if (is_register(key)) return concat(text->substr(0, 1), register_count(key));
    const std::string name(text->begin(), std::ranges::find_if_not(*text, is_in_bare_name));
    return kind_of(key) == TokenKind::kInteger || name.empty() ? "number" : name;
  }
  return "none";
}

std::optional<std::string> number_text(const SlotSpec& slot, std::uint32_t value) {
  if (value == 0 && slot.is_omitted_at_zero) return "";
  std::array<char, 256> text;
  const std::string name =
      slot.lookup ? slot.lookup->texts[value % slot.lookup->texts.size()].value_or("") : "";
  const char* end = write_number(text.data(), slot.notation, value, slot.bits.count(), name).end;
  if (end == nullptr) return std::nullopt;
  return concat(slot.prefix, std::string_view(text.data(), end));
}

bool is_branch(std::string_view mnemonic) {
  return std::ranges::any_of(std::array{"s_branch", "s_cbranch_", "s_call_", "s_subvector_loop_"},
                             [&](const char* start) { return mnemonic.starts_with(start); });
}

}  // namespace

std::optional<std::string> Site::text_in(const ParsedText& parsed) const {
  const ParsedText& before = base.parsed;
  if (parsed.mnemonic != before.mnemonic || parsed.size != before.size) return std::nullopt;
  const Word own = bits.mask();
  const bool steers = is_modifier && (own & steering_bits(format)).any();
  // s_endpgm drops its only operand when that is 0.
  if (!is_modifier && before.operands.size() == 1 && parsed.operands.empty()) return "";
  if (!steers && parsed.operands.size() != before.operands.size()) return std::nullopt;
  for (std::size_t i = 0; i < before.operands.size() && !steers; ++i) {
    if (parsed.operands[i] != before.operands[i] && !(roles.operands[i].bits & own).any())
      return std::nullopt;
  }

  std::vector<std::string_view> texts;
  std::vector<std::string_view> others[2];
  for (const bool is_after : {false, true}) {
    for (const std::string& text : (is_after ? parsed : before).modifiers) {
      const auto owner = std::ranges::find_if(roles.modifiers, [&](const BitRoles::Modifier& one) {
        return one.names.contains(name_of(text));
      });
      const bool is_new = owner == roles.modifiers.end();
      if (is_modifier && (is_new || &*owner == &roles.modifiers[index])) {
        if (is_after) texts.push_back(text);
      } else if (is_new || !(owner->bits & own).any()) {
        others[is_after].push_back(text);
      }
    }
  }
  if (others[0] != others[1] || texts.size() > 1) return std::nullopt;
  if (is_modifier) return join(texts, "");

  // Where a row of registers would run off the end of the file, LLVM prints a shorter one.
  const std::string& text = parsed.operands[index].text;
  const Key was = lex_one(before.operands[index].text).key;
  const Key is = lex_one(text).key;
  if (is_register(is) && kind_of(is) == kind_of(was) && register_count(is) != register_count(was))
    return std::nullopt;
  return text;
}

Task<SlotLearner::Texts> SlotLearner::texts_of(const Site& site, const Codes& codes) {
  std::vector<Word> words;
  words.reserve(codes.size());
  for (const std::uint32_t code : codes)
    words.push_back(crashes_llvm(site, code) ? kNoInstruction : site.word_with(code));
  const std::vector<ParsedText> answers = co_await pool_.ask(site.format, words);
  Texts texts;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    texts.push_back(shows_literal(site, codes[i], answers[i])
                        ? literal_marker(site, codes[i], answers[i])
                        : site.text_in(answers[i]));
  }
  co_return texts;
}

/// The result has the type, and a text for each size of literal that it explains.
Task<LookupSpec> SlotLearner::learn_literals(const Site& site, bool has_short, bool has_long) {
  std::vector<Literal> literals;
  for (const std::uint64_t bits : kTellingLiterals) {
    if (has_short) literals.push_back({bits, 4});
  }
  for (const std::uint64_t bits : kTellingLiterals64) {
    if (has_long) literals.push_back({bits, 8});
  }
  std::vector<Word> words;
  for (const Literal literal : literals) {
    Word& word =
        words.emplace_back(site.word_with(literal.size == 4 ? kLiteralCode : kLiteral64Code));
    std::memcpy(word.bytes() + site.format.size, &literal.bits, literal.size);
  }
  const std::vector<ParsedText> texts = co_await pool_.ask(site.format, words);

  const bool is_inverse = pool_.oracle().is_inverse();
  const auto explains = [&](LiteralType type, unsigned size) {
    for (std::size_t i = 0; i < literals.size(); ++i) {
      std::array<char, 64> text;
      const std::string_view ours(text.data(),
                                  write_literal(text.data(), type, literals[i], is_inverse));
      const auto& operands = texts[i].operands;
      // No line makes a 16-bit literal with an upper half.
      if (is_inverse && operands.empty() && !literal_for(type, literals[i].bits, false)) continue;
      if (literals[i].size == size &&
          (site.index >= operands.size() || operands[site.index].text != ours))
        return false;
    }
    return true;
  };
  // The text of one that is always there does not show how a float is to be read.
  const bool is_half = site.base.parsed.mnemonic.ends_with("f16");
  const LiteralType first = !site.bits.empty() ? (has_short ? LiteralType::kB32 : LiteralType::kF64)
                            : !has_short       ? LiteralType::kFixed64
                            : is_half          ? LiteralType::kFixed16
                                               : LiteralType::kFixed32;
  LookupSpec found;
  for (auto i = static_cast<std::size_t>(first); i < std::size(kLiteralTypeNames); ++i) {
    const auto type = static_cast<LiteralType>(i);
    if (!explains(type, has_short ? 4 : 8)) continue;
    found.literal = type;
    found.texts.emplace_back(LookupSpec::kLiteral);
    if (type == LiteralType::kI64 && has_long) found.literal = LiteralType::kWideI64;
    const bool is_wide = type == LiteralType::kI64 || type == LiteralType::kF64 || !has_short;
    if (is_wide && explains(found.literal, 8)) found.texts.emplace_back(LookupSpec::kLiteral64);
    break;
  }
  co_return found;
}

Task<LookupPointer> SlotLearner::learn_lookup(Site site) {
  const Codes telling = telling_codes(site);
  Texts texts = co_await texts_of(site, telling);
  const bool has_short = std::count(texts.begin(), texts.end(), LookupSpec::kLiteral) != 0;
  const bool has_long = std::count(texts.begin(), texts.end(), LookupSpec::kLiteral64) != 0;
  LookupSpec literals;
  // LLVM reads a literal also in formats for which the hardware has none.
  if ((has_short || has_long) && site.format.takes_literal) {
    literals = co_await learn_literals(site, has_short, has_long);
  } else {
    literals.literal = type_of_constants(texts, site.base.parsed.mnemonic);
  }

  std::string fingerprint = concat(site.bits.count(), " ", site.bits.runs[0].count, " ",
                                   static_cast<int>(literals.literal), " ", literals.texts.size());
  for (const auto& text : texts) put(fingerprint, "\n", text.value_or("\t"));
  const auto [place, is_new] = known_.try_emplace(std::move(fingerprint));
  std::optional<LookupPointer>& known = place->second;
  if (!is_new) {
    while (!known) co_await pool_.ask(site.format, {});
    co_return *known;
  }

  const Codes codes = all_codes(site.bits.count());
  if (codes != telling) texts = co_await texts_of(site, codes);
  for (auto& text : texts) {
    const bool is_literal = text == LookupSpec::kLiteral || text == LookupSpec::kLiteral64;
    if (is_literal ? std::ranges::count(literals.texts, text) == 0
                   : text && text->size() > kLongestText)
      text.reset();
  }
  const bool is_empty = std::count(texts.begin(), texts.end(), std::nullopt) == std::ssize(texts);
  LookupSpec lookup{.literal = literals.literal, .texts = std::move(texts)};
  const std::string stem = name_stem(lookup);
  known = is_empty ? nullptr : named(std::move(lookup), stem);
  co_return *known;
}

/// The texts that the notation would not write by itself.
Task<LookupPointer> SlotLearner::learn_names(const Site& site, Notation notation) {
  const NamedPart part = named_part(notation);
  Codes values = all_codes(part.bits);
  for (std::uint32_t& value : values) value |= part.rest;
  LookupSpec names;
  names.texts = co_await texts_of(site, values);
  const SlotSpec bare{.bits = site.bits, .notation = notation};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (names.texts[i] == number_text(bare, values[i])) names.texts[i].reset();
  }
  co_return named(std::move(names), kNotationNames[static_cast<int>(notation)]);
}

Task<bool> SlotLearner::learn_number(Site site, SlotSpec& slot) {
  const unsigned bits = site.bits.count();
  const Codes values = telling_numbers(bits);
  const Texts texts = co_await texts_of(site, values);
  SlotSpec number = slot;
  number.is_omitted_at_zero = texts[0] == "";
  if (site.is_modifier && texts[1]) number.prefix = concat(name_of(*texts[1]), ":");

  const Notation first =
      is_branch(site.base.parsed.mnemonic) ? Notation::kBranch : Notation::kDecimal;
  const Notation last = bits == 16 ? Notation::kMessage11 : Notation::kLanes;
  for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    number.notation = static_cast<Notation>(i);
    if (named_part(number.notation).bits != 0)
      number.lookup = co_await learn_names(site, number.notation);
    bool fits = true;
    for (std::size_t k = 0; k < values.size(); ++k) {
      // Zero may be a case of its own, and small numbers have a shorter encoding.
      fits &= texts[k] == number_text(number, values[k]) ||
              (!texts[k] && bits == 32 && pool_.oracle().is_inverse()) ||
              (values[k] == 0 && site.format.cases.size() > 1);
    }
    if (!fits) continue;
    slot = std::move(number);
    co_return true;
  }
  co_return false;
}

}  // namespace unkern::gcn::learn
