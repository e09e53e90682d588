#include "target/amdgpu/gcn/describe.h"

#include "support/fail.h"
#include "support/source.h"
#include "support/spelling.h"
#include "target/amdgpu/gcn/rules.h"

namespace unkern::gcn {
namespace {

constexpr std::size_t kMostNames = 8;
constexpr int kLabelWidth = 26;

/// "v0 to v255, vcc, an inline constant or a literal"
std::string describe(const Table& table, const Lookup& lookup) {
  std::array<std::vector<const Entry*>, 4> files;
  std::vector<std::string> names;
  bool has_constants = false;
  for (const Entry& entry : table.entries(lookup)) {
    if (entry.quirk != Entry::kNone || entry.size == 0) continue;
    const TokenKind kind = kind_of(entry.key);
    if (is_register(entry.key)) {
      files[static_cast<int>(kind)].push_back(&entry);
    } else if (kind != TokenKind::kFloat &&
               (kind != TokenKind::kInteger || lookup.literal == LiteralType::kNone)) {
      names.emplace_back(table.text(entry));
    } else {
      has_constants = true;
    }
  }
  std::vector<std::string> items;
  for (const auto& file : files) {
    if (file.empty()) continue;
    items.push_back(concat(table.text(*file.front()), " to ", table.text(*file.back())));
    const unsigned step =
        file.size() > 1 ? first_register(file[1]->key) - first_register(file[0]->key) : 1;
    if (step > 1) put(items.back(), " in steps of ", step);
  }
  if (names.size() > kMostNames) {
    names[kMostNames - 1] = concat("... ", names.back());
    names.resize(kMostNames);
  }
  items.insert(items.end(), names.begin(), names.end());
  if (has_constants) items.emplace_back("an inline constant");
  if (lookup.literal_code != kNoCode || lookup.literal64_code != kNoCode) {
    items.push_back(
        concat("a literal (", kLiteralTypeNames[static_cast<int>(lookup.literal)], ")"));
  }
  if (items.size() < 2) return unkern::join(items, "");
  return concat(unkern::join(std::span(items).first(items.size() - 1), ", "), " or ", items.back());
}

std::string describe(const Table& table, const Form& form, const Slot& slot, std::uint32_t lookup) {
  if (slot.notation == Notation::kSecond) return "`::`";
  if (slot.notation == Notation::kLookup) {
    return lookup < Slot::kReserved ? describe(table, table.lookup(lookup))
                                    : concat("as many VGPRs as bits ", slot.steer.text(), " say");
  }
  if (slot.notation == Notation::kLanes) return "a list of eight lanes from 0 to 7";
  const auto [least, most] = legal_range(table, form, slot);
  std::string text = concat("a number from ", least, " to ", most);
  if (slot.notation == Notation::kBranch) return "a label or " + text;
  if (slot.notation < Notation::kWaitcnt8) return text;
  std::array<char, 256> example;
  const std::string_view name =
      lookup < Slot::kReserved ? table.text(table.entry(slot.entries + 1)) : "";
  const char* end = write_number(example.data(), slot.notation, 1, 16, name).end;
  if (end != nullptr) put(text, " or the like of ", std::string_view(example.data(), end));
  return text;
}

std::string name_of(const Table& table, const Format& format, const Slot& slot) {
  if (slot.prefix.count != 0) return concat(table.text(slot.prefix), "N");
  if (slot.is_simple && slot.bits.empty() && table.entry(slot.entries).size != 0)
    return std::string(table.text(table.entry(slot.entries)));
  const auto field = std::ranges::find_if(format.fields, [&](const Field& one) {
    return !slot.bits.empty() && one.bits.runs[0].start == slot.bits.runs[0].start;
  });
  if (field != format.fields.end() && (!slot.is_modifier || field->bits.count() > 8))
    return std::string(field->name);
  if (!slot.is_modifier || !slot.is_simple) return slot.bits.empty() ? "literal" : "value";
  for (const Entry& entry : table.entries(table.lookup(slot.lookup))) {
    const std::string_view text = table.text(entry);
    const std::size_t colon = text.find(':');
    if (colon != std::string_view::npos) return concat(text.substr(0, colon), ":...");
    if (!text.empty()) return std::string(text);
  }
  return "value";
}

std::string describe(const Table& table, const Format& format, const Form& form) {
  std::string syntax(table.mnemonic(form));
  std::string details;
  const auto put_detail = [&](std::string_view label, std::string_view text) {
    put(details, "    ", padded(label, -kLabelWidth), "  ", text, "\n");
  };
  const Pattern pattern{{{form.mask[0], form.mask[1]}},
                        {{form.value[0] & form.mask[0], form.value[1] & form.mask[1]}}};
  put_detail(concat(format.name, ", ", form.size, " bytes"),
             concat(pattern.text(), !form.is_for(Wave::k32)   ? "  (wave64)"
                                    : !form.is_for(Wave::k64) ? "  (wave32)"
                                                              : ""));
  for (const Slot& slot : table.slots(form)) {
    if (slot.notation == Notation::kSecond) {
      put(syntax, " :: ", table.second_mnemonic(form));
      continue;
    }
    const std::string name = name_of(table, format, slot);
    const bool is_optional = slot.is_omitted_at_zero || slot.fallback != kNoCode ||
                             (slot.is_simple && table.lookup(slot.lookup).empty_code != kNoCode);
    put(syntax, slot.separator == Separator::kComma ? ", " : " ",
        is_optional ? concat("{", name, "}") : name);
    if (slot.bits.empty()) continue;
    std::string text = describe(table, form, slot, slot.lookup);
    for (const auto& [bit, what] :
         {std::pair(slot.negate, "-x"), {slot.absolute, "|x|"}, {slot.sign_extend, "sext(x)"}}) {
      if (bit != Word::kNoBit) put(text, "; ", what, " is bit ", bit);
    }
    put_detail(concat(name, " ", slot.bits.text()), text);
  }
  return concat(syntax, "\n", details);
}

std::string unknown(const Table& table, std::string_view mnemonic) {
  return concat(table.processor().name, " has no instruction `", printable(mnemonic), "`",
                suggestion(stem_of(mnemonic), mnemonics_of(table)));
}

bool is_known(const Table& table, std::string_view mnemonic) {
  return std::ranges::any_of(mnemonics_of(table), [&](std::string_view name) {
    return equal_ignoring_case(name, stem_of(mnemonic));
  });
}

}  // namespace

std::vector<std::string_view> mnemonics_of(const Table& table) {
  std::vector<std::string_view> names;
  for (const Mnemonic& mnemonic : table.mnemonics()) {
    if (mnemonic.forms.count == 0) continue;
    const Form& form = table.form(table.indices(mnemonic.forms)[0]);
    names.push_back(stem_of(table.mnemonic(form)));
    if (form.second_size != 0) names.push_back(table.second_mnemonic(form));
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::size_t count_forms(const Table& table) {
  std::size_t count = 0;
  for (const Mnemonic& mnemonic : table.mnemonics()) count += mnemonic.forms.count;
  return count;
}

std::string describe_forms(const Table& table, std::string_view mnemonic) {
  const std::vector<Format> formats = formats_of(table.processor());
  const std::string_view stem = stem_of(mnemonic);
  std::vector<std::string> texts;
  for (const Mnemonic& known : table.mnemonics()) {
    for (const std::uint32_t index : table.indices(known.forms)) {
      const Form& form = table.form(index);
      if (equal_ignoring_case(stem, stem_of(table.mnemonic(form))) ||
          (form.second_size != 0 && equal_ignoring_case(stem, table.second_mnemonic(form))))
        texts.push_back(describe(table, formats[form.format], form));
    }
  }
  if (texts.empty()) fail(unknown(table, mnemonic));
  return unkern::join(texts, "\n");
}

void blame_mnemonic(const Table& table, Wave wave, std::string_view mnemonic,
                    std::span<const Token> tokens) {
  if (mnemonic.empty()) blame(mnemonic.data(), "expected an instruction");
  if (!is_known(table, mnemonic)) blame(mnemonic.data(), unknown(table, mnemonic));
  const auto join = std::ranges::find(tokens, "::", &Token::text);
  if (tokens.end() - join >= 2 && wave == Wave::k32) {
    const std::string_view second = join[1].text;
    if (!is_known(table, second)) blame(second.data(), unknown(table, second));
    blame(second.data(), second, " cannot be issued with ", mnemonic);
  }
  if (wave == Wave::k32 && table.find_forms(name_key(stem_of(mnemonic))).empty())
    blame(mnemonic.data(), mnemonic, " needs `::` and a second instruction");
  blame(mnemonic.data(), stem_of(mnemonic), " has no such encoding for wave",
        static_cast<int>(wave));
}

void blame_miss(const Table& table, std::string_view line, std::string_view mnemonic,
                std::span<const Token> tokens, const Miss& miss) {
  using enum Miss::Cause;
  const std::string_view found =
      miss.token < tokens.size() ? tokens[miss.token].text : line.substr(line.size());
  const std::string wanted =
      miss.slot != nullptr ? describe(table, *miss.form, *miss.slot, miss.lookup) : "";
  switch (miss.cause) {
    case kMissingOperand:
      blame(found.data(), mnemonic, " takes another operand: ", wanted);
    case kWrongOperand:
    case kWrongModifier:
      blame(found.data(), mnemonic, " takes ", wanted, " here, found ", found);
    case kOddRow:
      blame(found.data(), "on ", table.processor().name, ", ", kOddRowCause);
    case kWrongDecoration:
      blame(found.data(), mnemonic, " takes no such sign, bars or sext() on this operand");
    case kSecondLiteral:
      blame(found.data(), "an instruction holds one literal, and this is another");
    case kMissingModifier:
      blame(found.data(), mnemonic, " with these operands needs ", table.text(miss.slot->prefix),
            miss.slot->is_simple ? wanted : "...");
    case kRepeatedModifier:
      blame(found.data(), "an earlier modifier has said this already");
    case kContradiction:
      blame(found.data(), "the operands and the modifiers do not agree");
    case kWrongListSize:
      blame(found.data(), "this list has too few or too many numbers");
    case kSloppyCounters:
      blame(found.data(), "these counters have a separator too many, or name one twice");
    case kMisreadByLlvm:
      blame(found.data(), "llvm-mc would give this constant other bits than it says; write ",
            found.find('(') == std::string_view::npos ? "them in hexadecimal"
                                                      : "it with lit64(), or without lit()");
    default:
      blame(found.data(), mnemonic, " takes no ", found, " here");
  }
}

}  // namespace unkern::gcn
