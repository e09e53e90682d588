// Operands are taken in order and modifiers in any. Each adds its bits to the word and clears none.
// Where slots share bits, as `v0.h` and `op_sel` do, all are looked up again in the finished word,
// so that a contradiction is an error. Steered operands wait until the modifiers have said how wide
// they are.
#include "target/amdgpu/gcn/matcher.h"

#include <cmath>

#include "support/text.h"
#include "target/amdgpu/gcn/rules.h"
#include "target/amdgpu/gcn/spec.h"
#include "target/amdgpu/gcn/spellings.h"
#include "target/amdgpu/gcn/text.h"

namespace unkern::gcn {
namespace {

using Cause = Miss::Cause;

/// LLVM prints these even where they are 0, and llvm-mc does without them.
constexpr Key kZeroByDefault[] = {name_key("offset"),       name_key("op_sel_hi"),
                                  name_key("wait_exp"),     name_key("wait_vdst"),
                                  name_key("wait_va_vdst"), name_key("wait_vm_vsrc")};

/// A register that an operand does not take must not pass for one.
bool is_symbol(const Token& token) {
  return token.kind() == TokenKind::kName && !token.core.empty() && token.core != "::" &&
         (token.core.find('[') == std::string_view::npos || token.core.starts_with('"')) &&
         !is_register_name(token.core);
}

/// Whether a slot still says what was `taken` for its token. A plain `v1` leaves its half to
/// op_sel.
bool agrees(const Token& token, Key taken, Key found) {
  return found == taken || (is_register(found) && token.key == without_half(found));
}

bool names_a_half(const Token& token) {
  return is_register(token.key) && half_of(token.key) != Half::kWhole;
}

// Its key does not say how many zeros end a list.
bool has_right_size(const Token& list) {
  const auto size = std::ranges::count(list.core, ',') + 1;
  if (!is_digit(trim(list.core.substr(0, list.core.size() - 1)).back())) return false;
  if (list.name == name_key("quad_perm")) return size == 4;
  return size <= 4 || list.name == name_key("dpp8");
}

class Matcher {
 public:
  Matcher(const Table& table, const Form& form, const Line& line, Encoded& encoded)
      : table_(table),
        form_(form),
        slots_(table.slots(form)),
        line_(line),
        tokens_(line.tokens),
        encoded_(encoded),
        word_(encoded.word) {
    encoded = {.word = {{form.value[0], form.value[1]}}};
  }

  const Token* token_of(const Slot& slot) const {
    return is_given(slot) ? given_[&slot - slots_.data()].token : nullptr;
  }

  Miss run() {
    if (!take_operands() || !take_modifiers() || (form_.is_entangled && !untangle())) return miss_;
    encoded_.size = form_.size + literal_.size;
    std::memcpy(word_.bytes() + form_.size, &literal_.bits, literal_.size);
    return {};
  }

 private:
  bool is_checked() const { return line_.checking == Checking::kChecked; }

  bool miss(Cause cause, const Token* token, const Slot* slot,
            std::uint32_t lookup = Slot::kAbsent) {
    miss_ = {cause, token != nullptr ? token - tokens_.data() : tokens_.size(),         &form_,
             slot,  lookup == Slot::kAbsent && slot != nullptr ? slot->lookup : lookup, next_};
    return false;
  }

  void take(const Slot& slot, const Token& token, std::uint32_t code) {
    const std::size_t index = &slot - slots_.data();
    slot.bits.add(word_, code);
    is_given_ |= std::uint64_t{1} << index;
    given_[index] = {&token, code};
  }

  bool is_given(const Slot& slot) const { return (is_given_ >> (&slot - slots_.data()) & 1) != 0; }

  // Operands

  bool does_without(Key vcc) const {
    const std::string_view mnemonic = table_.mnemonic(form_);
    // A carry is left out in both its places, or in neither.
    if (mnemonic.find("_co_") != std::string_view::npos) {
      const bool is_short_add = form_.suffix == Suffix::kE32 && form_.operand_count == 4;
      return (is_short_add || table_.processor().major >= 10) &&
             std::ranges::count(tokens_, vcc, &Token::key) == 0;
    }
    return mnemonic.starts_with("v_cndmask") ||
           (mnemonic.starts_with("v_cmp") && form_.suffix != Suffix::kSdwa);
  }

  bool may_be_left_out(const Slot& slot, const Token* token) const {
    if (slot.is_simple && slot.bits.empty()) {
      const Entry& only = table_.entry(slot.entries);
      return table_.text(only).starts_with("vcc") && (token == nullptr || token->key != only.key) &&
             (!is_checked() || does_without(only.key));
    }
    if (slot.notation != Notation::kHex && slot.notation != Notation::kSignedHex) return false;
    // gfx6 and gfx7 have a scalar load of one dword, whose offset has 8 bits.
    const bool is_offset = form_.size > 4 || (is_checked() && slot.bits.count() == 8);
    return is_offset &&
           (token == nullptr || (&slot == &slots_[form_.operand_count - 1] &&
                                 token->kind() >= TokenKind::kName && !token->has_number));
  }

  bool take_operands() {
    bool in_list = false;
    for (const Slot& slot : slots_.first(form_.operand_count)) {
      const Token* token = next_ < tokens_.size() ? &tokens_[next_] : nullptr;
      if (slot.is_listed && std::exchange(in_list, true) &&
          !(token != nullptr && token->is_listed && token[-1].is_listed)) {
        continue;
      }
      if (line_.is_lenient && may_be_left_out(slot, token)) continue;
      if (token == nullptr) {
        if (slot.is_omitted_at_zero) continue;
        return miss(Cause::kMissingOperand, token, &slot);
      }
      if (token->is_listed && !slot.is_listed) return miss(Cause::kWrongOperand, token, &slot);
      if (slot.is_simple) {
        if (!take_operand(slot, slot.lookup, *token)) return false;
      } else if (slot.notation == Notation::kLookup) {
        take(slot, *token, 0);
      } else if (slot.notation == Notation::kSecond) {
        if (token->text != "::" || ++next_ == tokens_.size())
          return miss(Cause::kWrongOperand, token, &slot);
      } else if (Cause cause = Cause::kWrongOperand; !take_number(slot, *token, cause)) {
        return miss(cause, token, &slot);
      }
      ++next_;
    }
    return true;
  }

  bool take_operand(const Slot& slot, std::uint32_t index, const Token& token) {
    const Lookup& lookup = table_.lookup(index);
    if (is_register(token.key) && token.is_plain()) [[likely]] {
      if (const std::uint16_t code = table_.find_code(lookup, token.key); code != kNoCode) {
        take(slot, token, code);
        return true;
      }
    }
    return take_other_operand(slot, index, token);
  }

  [[gnu::noinline]] bool take_other_operand(const Slot& slot, std::uint32_t index,
                                            const Token& token) {
    const Lookup& lookup = table_.lookup(index);
    Cause cause = Cause::kWrongOperand;
    const std::optional<Token> folded = token.negated || token.absolute
                                            ? fold_sign(slot, lookup, token)
                                        : token.sign_extended ? drop_extension(slot, token)
                                                              : std::nullopt;
    const std::uint16_t code = find_operand(slot, lookup, folded ? *folded : token, cause);
    if (code == kNoCode)
      return miss(is_odd_row(lookup, token.key) ? Cause::kOddRow : cause, &token, &slot, index);
    take(slot, token, code);
    if (token.is_plain() || folded) return true;
    for (const auto& [is_wanted, bit] : {std::pair(token.negated, slot.negate),
                                         {token.absolute, slot.absolute},
                                         {token.sign_extended, slot.sign_extend}}) {
      if (is_wanted && bit == Word::kNoBit) return miss(Cause::kWrongDecoration, &token, &slot);
      word_.add(bit, is_wanted);
    }
    return true;
  }

  /// Whether the operand would take the row if it started one register earlier.
  bool is_odd_row(const Lookup& lookup, Key key) const {
    const unsigned first = first_register(key);
    const unsigned count = register_count(key);
    return is_vector(key) && count > 1 && first % 2 != 0 && first + count <= 256 &&
           table_.find_code(lookup, register_key(kind_of(key), first - 1, count, half_of(key))) !=
               kNoCode;
  }

  // llvm-mc works `-x` and `|x|` into a constant where that lets it take a shorter encoding.
  std::optional<Token> fold_sign(const Slot& slot, const Lookup& lookup, Token token) const {
    if (!is_checked() || !token.has_number || token.sign_extended || slot.negate != Word::kNoBit ||
        lookup.literal_code == kNoCode || (form_.size > 4 && form_.second_size == 0) ||
        !has_twin_with(slot, &Slot::negate)) {
      return std::nullopt;
    }
    if (token.kind() == TokenKind::kFloat) {
      const auto value = std::bit_cast<double>(token.number);
      const double size = token.absolute ? std::abs(value) : value;
      set_number(token, token.negated ? -size : size);
    } else if (const auto bits =
                   with_sign(lookup.literal, token.number, token.absolute, token.negated)) {
      set_number(token, *bits);
    } else {
      return std::nullopt;
    }
    return token;
  }

  // A whole dword needs no extending, so llvm-mc does not choose SDWA for `sext(1)` alone.
  std::optional<Token> drop_extension(const Slot& slot, Token token) const {
    if (!is_checked() || !token.has_number || is_escaped(form_.suffix) ||
        slot.sign_extend != Word::kNoBit || !has_twin_with(slot, &Slot::sign_extend)) {
      return std::nullopt;
    }
    token.sign_extended = false;
    return token;
  }

  /// Whether the operand has that bit in another encoding.
  bool has_twin_with(const Slot& slot, std::uint8_t Slot::*bit) const {
    std::string name(stem_of(table_.mnemonic(form_)));
    if (form_.second_size != 0) put(name, "::", table_.second_mnemonic(form_));
    const std::size_t place = &slot - slots_.data();
    return std::ranges::any_of(table_.find_forms(name_key(name)), [&](std::uint32_t index) {
      const auto others = table_.slots(table_.form(index));
      return place < others.size() && others[place].*bit != Word::kNoBit;
    });
  }

  std::uint16_t find_operand(const Slot& slot, const Lookup& lookup, const Token& token,
                             Cause& cause) {
    if (token.has_number && is_checked() && !is_sound_constant(slot, lookup, token, cause))
      return kNoCode;
    std::uint16_t code =
        must_be_literal(lookup, token) ? kNoCode : table_.find_code(lookup, token.key);
    if (code == kNoCode && (token.has_number || token.literal_size != 0 || is_symbol(token)))
      code = find_constant(slot, lookup, token, cause);
    return code != kNoCode ? code : find_other_spelling(slot, lookup, token);
  }

  bool must_be_literal(const Lookup& lookup, const Token& token) const {
    if (token.literal_size != 0) return true;
    if (!token.has_number || !is_checked()) return false;
    return lookup.literal == LiteralType::kNoInlineF16 ||
           (lookup.literal == LiteralType::kSplatF16 && token.kind() == TokenKind::kFloat);
  }

  bool is_sound_constant(const Slot& slot, const Lookup& lookup, const Token& token,
                         Cause& cause) const {
    const bool is_float = token.kind() == TokenKind::kFloat;
    // llvm-mc makes 64 bits of the first, and takes the low half of a double for the second.
    if ((token.literal_size == 4 && lookup.literal64_code != kNoCode && !slot.bits.empty()) ||
        (is_float && lookup.literal == LiteralType::kFixedAsInline && slot.bits.empty())) {
      cause = Cause::kMisreadByLlvm;
      return false;
    }
    if (token.core.starts_with("--")) return false;
    if (is_float) return !underflows(type_of(slot, lookup), std::bit_cast<double>(token.number));
    return lookup.literal != LiteralType::kI16 || token.literal_size != 0 ||
           (token.number >= INT16_MIN && token.number <= UINT16_MAX);
  }

  std::uint16_t find_other_spelling(const Slot& slot, const Lookup& lookup,
                                    const Token& token) const {
    const Key key = token.key;
    if (token.literal_size != 0) return kNoCode;
    if (!is_register(key)) return find_operand_synonym(table_, lookup, token);
    const unsigned count = register_count(table_.entries(lookup)[0].key);
    // An image's address once had to have 8 registers where it needs 5 to 7.
    const bool is_rounded_up = !slot.steer.empty() && count >= 5 && count < 8 &&
                               register_count(key) == 8 && &slot != slots_.data() &&
                               !token.is_listed;
    if (slot.is_any_width || is_rounded_up) {
      if (is_checked() && !is_sound_address(token)) return kNoCode;
      return table_.find_code(lookup,
                              register_key(token.kind(), first_register(key), count, Half::kWhole));
    }
    if (key != register_key(TokenKind::kVgpr, first_register(key), 1, Half::kWhole) ||
        (is_checked() && std::ranges::any_of(tokens_, names_a_half))) {
      return kNoCode;
    }
    return table_.find_code(lookup, register_key(token.kind(), first_register(key), 1, Half::kLow));
  }

  // The word does not say how many registers were named, so the rules cannot tell.
  bool is_sound_address(const Token& token) const {
    const unsigned first = first_register(token.key);
    const unsigned count = register_count(token.key);
    return !names_a_half(token) && first + count <= 256 &&
           (count == 1 || first % 2 == 0 || table_.processor().agprs != Agprs::kUnified);
  }

  LiteralType type_of(const Slot& slot, const Lookup& lookup) const {
    // LLVM prints the constant of v_dual_fmaak_f32 in 16 bits where the other half has such.
    if (lookup.literal == LiteralType::kFixed16 && form_.second_size != 0)
      return LiteralType::kFixed32;
    if (lookup.literal != LiteralType::kNone) return lookup.literal;
    return type_in_mnemonic(table_.mnemonic(form_),
                            &slot - slots_.data() - std::countr_zero(find_sources(table_, form_)));
  }

  std::uint16_t find_constant(const Slot& slot, const Lookup& lookup, const Token& token,
                              Cause& cause) {
    if (!token.has_number || token.kind() == TokenKind::kSetting) {
      if (!is_symbol(token)) return kNoCode;
      const bool is_wide = token.literal_size != 0 ? token.literal_size == 8
                                                   : takes_wide_literal(lookup, token.core);
      return take_literal(lookup, {0, is_wide ? 8U : 4U}, token.core, cause);
    }
    const bool is_float = token.kind() == TokenKind::kFloat;
    if (is_float && token.number == 0 && !must_be_literal(lookup, token))
      return take_zero(lookup, cause);
    const LiteralType type = type_of(slot, lookup);
    const auto number =
        is_float ? bits_of_float(type, std::bit_cast<double>(token.number)) : token.number;
    if (!number || type == LiteralType::kNone) return kNoCode;
    if (token.literal_size == 0) {
      // Where no literal fits, a table gives integers of 64 bits the same type as doubles.
      const bool is_upper_half =
          type == LiteralType::kF64 && !is_float && *number >> 32 == 0 &&
          (!is_checked() || stem_of(table_.mnemonic(form_)).ends_with("f64"));
      auto same = inline_for(type, *number);
      if (!same && is_upper_half) same = inline_for(type, *number << 32);
      const std::uint16_t code = same ? table_.find_code(lookup, inline_key(*same)) : kNoCode;
      if (code != kNoCode) return code;
    }
    const auto literal = choose_literal(type, token, *number);
    return literal ? take_literal(lookup, *literal, {}, cause) : kNoCode;
  }

  std::uint16_t take_zero(const Lookup& lookup, Cause& cause) {
    const std::uint16_t code = table_.find_code(lookup, inline_key({false, 0}));
    if (code != kNoCode) return code;
    return take_literal(lookup, {0, lookup.literal_code != kNoCode ? 4U : 8U}, {}, cause);
  }

  std::optional<Literal> choose_literal(LiteralType type, const Token& token,
                                        std::int64_t number) const {
    const bool is_float = token.kind() == TokenKind::kFloat;
    const auto bits = static_cast<std::uint64_t>(number);
    if (token.literal_size == 8) return Literal{bits, 8};
    // The sources of v_fmaak_f64 share its literal, which always has 64 bits.
    if (type == LiteralType::kF64 && form_.fixed_literal_size == 8) type = LiteralType::kFixed64;
    // A long encoding has no room for 64 bits, so llvm-mc gives it 32 wherever they will do.
    if (type == LiteralType::kWideI64 && form_.size > 4 && is_checked()) type = LiteralType::kI64;
    const auto literal = literal_for(type, number, is_float);
    if (token.literal_size == 0 || (literal && literal->size == 4)) return literal;
    // lit() says all the bits.
    if (is_float || number < INT32_MIN || number > UINT32_MAX) return std::nullopt;
    return Literal{bits & 0xffffffff, 4};
  }

  std::uint16_t take_literal(const Lookup& lookup, Literal literal, std::string_view symbol,
                             Cause& cause) {
    const std::uint16_t code = literal.size == 4 ? lookup.literal_code : lookup.literal64_code;
    if (code == kNoCode || form_.size + literal.size > Word::kMostBytes) return kNoCode;
    const std::string_view earlier = encoded_.fixup ? encoded_.fixup->expression : "";
    if (literal_.size != 0 && (literal_ != literal || earlier != symbol)) {
      cause = Cause::kSecondLiteral;
      return kNoCode;
    }
    literal_ = literal;
    if (!symbol.empty()) {
      encoded_.fixup = {literal.size == 4 ? Fixup::Kind::kLiteral32 : Fixup::Kind::kLiteral64,
                        form_.size, symbol};
    }
    return code;
  }

  // Numbers in fields of their own

  bool take_number(const Slot& slot, const Token& token, Cause& cause) {
    if (!token.is_plain() || token.name != slot.setting) return false;
    const std::string_view rest(token.text.begin(), tokens_.back().text.end());
    std::optional<std::uint32_t> value;
    if (token.has_number) {
      value = fitted(slot, token);
    } else if (slot.notation == Notation::kBranch && is_symbol(token)) {
      encoded_.fixup = {Fixup::Kind::kBranch, 0, token.text};
      value = 0;
    } else if (takes_rest_of_line(slot.notation)) {
      value = read_symbolic(slot.notation, rest, {});
      if (value && is_checked() &&
          is_sloppy(slot.notation, {token.text.begin(), line_.text.end()})) {
        cause = Cause::kSloppyCounters;
        return false;
      }
      if (value) next_ = tokens_.size() - 1;
    } else {
      const bool has_names = slot.lookup != Slot::kAbsent;
      const bool has_flags = slot.notation == Notation::kVersion;  // as in `A | B`
      value = read_symbolic(slot.notation, has_flags ? rest : token.core,
                            has_names ? names_in(table_, table_.lookup(slot.lookup)) : PartNames());
      if (value && has_flags) next_ = tokens_.size() - 1;
    }
    if (value) take(slot, token, *value);
    return value.has_value();
  }

  std::optional<std::uint32_t> fitted(const Slot& slot, const Token& token) const {
    if (token.kind() == TokenKind::kFloat || token.is_list != (slot.notation == Notation::kLanes))
      return std::nullopt;
    if (token.is_list && std::ranges::count(token.core, ',') != 7) return std::nullopt;
    const auto [least, most] = range_of(slot);
    if (token.number < least || token.number > most) return std::nullopt;
    if (token.number < 0 && is_checked() && is_unsigned(table_, form_, slot)) return std::nullopt;
    return static_cast<std::uint32_t>(token.number);
  }

  // Modifiers

  Key setting_of(const Slot& slot) const {
    return slot.is_simple ? table_.lookup(slot.lookup).setting : slot.setting;
  }

  bool take_modifiers() {
    const auto modifiers = slots_.subspan(form_.operand_count);
    for (; next_ < tokens_.size(); ++next_) {
      if (!take_modifier(modifiers, tokens_[next_])) return false;
    }
    for (const Slot& slot : modifiers) {
      if (is_given(slot) || slot.is_omitted_at_zero) continue;
      std::uint16_t code = slot.is_simple ? table_.lookup(slot.lookup).empty_code : kNoCode;
      if (code == kNoCode) code = slot.fallback;
      if (code == kNoCode && line_.is_lenient &&
          std::ranges::count(kZeroByDefault, setting_of(slot)) != 0)
        code = 0;
      if (code == kNoCode) return miss(Cause::kMissingModifier, nullptr, &slot);
      slot.bits.add(word_, code);
    }
    return true;
  }

  bool take_modifier(std::span<const Slot> modifiers, const Token& token) {
    const Slot* namesake = nullptr;
    if (!token.is_plain() || token.is_listed) return miss(Cause::kStrayToken, &token, nullptr);
    if (token.is_list && token.has_number && is_checked() && !has_right_size(token))
      return miss(Cause::kWrongListSize, &token, nullptr);
    for (const Slot& slot : modifiers) {
      const Lookup* lookup = slot.is_simple ? &table_.lookup(slot.lookup) : nullptr;
      const std::uint16_t code = lookup != nullptr ? table_.find_code(*lookup, token.key) : kNoCode;
      if (code != kNoCode) return take_once(slot, token, code);
      if (token.name != 0 && token.name == (lookup != nullptr ? lookup->setting : slot.setting))
        namesake = &slot;
    }
    if (namesake == nullptr) return miss(Cause::kStrayToken, &token, nullptr);
    if (is_given(*namesake)) return miss(Cause::kRepeatedModifier, &token, namesake);
    if (Cause cause = Cause::kWrongModifier; !namesake->is_simple)
      return take_number(*namesake, token, cause) || miss(cause, &token, namesake);
    // `mul:0` is no way to say that there is no factor.
    const std::uint16_t code =
        token.name == name_key("mul") && token.number == 0 && is_checked()
            ? kNoCode
            : find_modifier_synonym(table_, table_.lookup(namesake->lookup), token);
    return code != kNoCode ? take_once(*namesake, token, code)
                           : miss(Cause::kWrongModifier, &token, namesake);
  }

  bool take_once(const Slot& slot, const Token& token, std::uint16_t code) {
    if (is_given(slot)) return miss(Cause::kRepeatedModifier, &token, &slot);
    take(slot, token, code);
    return true;
  }

  // Slots that depend on each other

  bool untangle() {
    for (const Slot& slot : slots_) {
      if (slot.steer.empty()) continue;
      const Token* token = token_of(slot);
      const std::uint32_t lookup = table_.choose(slot, word_);
      if (lookup == Slot::kReserved || (lookup == Slot::kAbsent) != (token == nullptr))
        return miss(Cause::kContradiction, token, &slot);
      if (token != nullptr && !take_operand(slot, lookup, *token)) return false;
    }
    for (const Slot& slot : slots_) {
      if (slot.notation != Notation::kLookup || table_.choose(slot, word_) == Slot::kAbsent)
        continue;
      const auto entries = table_.entries(table_.lookup(table_.choose(slot, word_)));
      const Entry& found = entries[slot.bits.get(word_)];
      const Given* given = is_given(slot) ? &given_[&slot - slots_.data()] : nullptr;
      if (found.quirk == Entry::kReserved ||
          (given != nullptr && !agrees(*given->token, entries[given->code].key, found.key)))
        return miss(Cause::kContradiction, token_of(slot), &slot);
      // Some values of th have their names in one scope only, which must not come about unasked.
      if (given == nullptr && found.size != 0 && is_checked() &&
          setting_of(slot) == name_key("scope"))
        return miss(Cause::kMissingModifier, nullptr, &slot);
    }
    return true;
  }

  struct Given {
    const Token* token;
    std::uint32_t code;
  };

  const Table& table_;
  const Form& form_;
  std::span<const Slot> slots_;
  const Line& line_;
  std::span<const Token> tokens_;
  Encoded& encoded_;
  Word& word_;
  std::size_t next_ = 0;
  Literal literal_;
  std::uint64_t is_given_ = 0;
  std::array<Given, kMostSlots> given_;  // only where is_given_ says so
  Miss miss_;
};

}  // namespace

Miss match(const Table& table, const Form& form, const Line& line, Encoded& encoded) {
  return Matcher(table, form, line, encoded).run();
}

const Token* find_token(const Table& table, const Form& form, const Line& line, const Slot& slot) {
  Encoded encoded;
  Matcher matcher(table, form, line, encoded);
  matcher.run();
  return matcher.token_of(slot);
}

}  // namespace unkern::gcn
