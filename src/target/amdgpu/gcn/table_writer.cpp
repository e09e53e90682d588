
#include "support/digest.h"
#include "target/amdgpu/gcn/table_file.h"

namespace unkern::gcn {
namespace {

constexpr std::size_t kLineWidth = 100;

std::string in_quotes(std::string_view text) { return concat("'", text, "'"); }

void put_wrapped(std::string& out, const std::vector<std::string>& items) {
  std::size_t start = out.size();
  for (const std::string& item : items) {
    if (out.size() > start && out.size() - start + item.size() >= kLineWidth) {
      out += '\n';
      start = out.size();
    }
    put(out, " ", item);
  }
  if (out.size() > start) out += '\n';
}

struct TextRun {
  unsigned count = 1;
  unsigned stride = 1;
  unsigned step = 0;
};

TextRun longest_run(const std::vector<std::optional<std::string>>& texts, std::size_t first) {
  TextRun best;
  for (unsigned stride = 1; stride <= 16; stride *= 2) {
    for (const unsigned step : {0, 1, 2, 4}) {
      unsigned count = 1;
      while (first + count * stride < texts.size() &&
             texts[first + count * stride] == stepped(*texts[first], count * step)) {
        ++count;
      }
      if (count > std::max(best.count, 2U)) best = {count, stride, step};
    }
  }
  return best;
}

std::string body_of(const LookupSpec& lookup) {
  std::vector<std::string> items;
  auto left = lookup.texts;
  for (std::size_t code = 0; code < left.size(); ++code) {
    if (!left[code]) continue;
    const auto [count, stride, step] = longest_run(left, code);
    std::string item = concat(code);
    if (count > 1) put(item, "-", code + (count - 1) * stride);
    if (stride > 1) put(item, "/", stride);
    if (step > 0) put(item, "+", step);
    const std::string& text = *left[code];
    put(item, "=", text.empty() || text.find(' ') != std::string::npos ? in_quotes(text) : text);
    items.push_back(std::move(item));
    for (unsigned i = 0; i < count; ++i) left[code + i * stride].reset();
  }
  std::string body = concat(" ", std::countr_zero(left.size()));
  if (lookup.literal != LiteralType::kNone)
    put(body, " ", kLiteralTypeNames[static_cast<int>(lookup.literal)]);
  body += '\n';
  put_wrapped(body, items);
  return body;
}

// "a/b/-;0012!": the look-ups, and which of them each value of the steering bits takes.
std::string choices_text(const std::vector<Choice>& choices) {
  std::vector<std::string_view> names;
  std::string letters;
  for (const Choice& choice : choices) {
    if (!choice.lookup) {
      letters += choice.is_reserved ? '!' : '-';
      continue;
    }
    const auto index = std::ranges::find(names, choice.lookup->name) - names.begin();
    if (index == std::ssize(names)) names.push_back(choice.lookup->name);
    letters += static_cast<char>('a' + index);
  }
  return concat(join(names, "/"), ";", letters);
}

std::string slot_text(const SlotSpec& slot) {
  if (slot.notation == Notation::kSecond) return "::";
  if (slot.lookup && slot.lookup->name.empty()) return in_quotes(*slot.lookup->texts[0]);
  std::string text = concat("<", slot.bits.empty() ? "-" : slot.bits.text());
  if (slot.notation != Notation::kLookup)
    put(text, " as=", kNotationNames[static_cast<int>(slot.notation)]);
  if (slot.lookup) put(text, " ", slot.lookup->name);
  if (!slot.steer.empty()) put(text, " by=", slot.steer.text(), ";", choices_text(slot.choices));
  if (!slot.prefix.empty()) put(text, " prefix=", slot.prefix);
  if (slot.negate != Word::kNoBit) put(text, " neg=", slot.negate);
  if (slot.absolute != Word::kNoBit) put(text, " abs=", slot.absolute);
  if (slot.sign_extend != Word::kNoBit) put(text, " sext=", slot.sign_extend);
  if (slot.fallback) put(text, " fallback=", *slot.fallback);
  if (slot.is_omitted_at_zero) text += " optional";
  if (slot.is_any_width) text += " any-width";
  if (slot.separator == Separator::kTwoBlanks) text += " padded";
  if (slot.is_listed) text += " listed";
  return text + ">";
}

std::string forms_text(const std::vector<FormSpec>& forms) {
  std::string text;
  for (const FormSpec& form : forms) put(text, form_text(form), "\n");
  return text;
}

void note_lookups(const std::vector<FormSpec>& forms,
                  std::map<std::string_view, const LookupSpec*>& lookups) {
  const auto note = [&](const LookupPointer& lookup) {
    if (lookup && !lookup->name.empty()) lookups[lookup->name] = lookup.get();
  };
  for (const FormSpec& form : forms) {
    for (const SlotSpec& slot : form.slots) {
      note(slot.lookup);
      for (const Choice& choice : slot.choices) note(choice.lookup);
    }
  }
}

/// The opcodes of one format, gathered under the forms that they share.
class Groups {
 public:
  void add(std::string forms, std::string opcode) {
    const auto [place, is_new] = places_.emplace(std::move(forms), groups_.size());
    if (is_new) groups_.push_back({place->first, {}});
    groups_[place->second].second.push_back(std::move(opcode));
  }

  void put_into(std::string& out) const {
    for (const auto& [forms, opcodes] : groups_) {
      out += forms;
      put_wrapped(out, opcodes);
    }
  }

 private:
  std::map<std::string, std::size_t> places_;
  std::vector<std::pair<std::string_view, std::vector<std::string>>> groups_;
};

}  // namespace

std::string stepped(std::string_view text, unsigned step) {
  std::string result;
  for (const char *at = text.begin(), *end = text.end(); at != end;) {
    if (unsigned number = 0; is_digit(*at) && step != 0) {
      at = std::from_chars(at, end, number).ptr;
      put(result, number + step);
    } else {
      result += *at++;
    }
  }
  return result;
}

LookupPointer constant_text(std::string text) {
  return std::make_shared<LookupSpec>(LookupSpec{.texts = {std::move(text)}});
}

LookupPointer named(LookupSpec lookup, std::string_view stem) {
  lookup.name = concat(stem, ".", digest_text(as_bytes(body_of(lookup))).substr(0, 6));
  return std::make_shared<LookupSpec>(std::move(lookup));
}

Word SlotSpec::mask() const {
  Word word = bits.mask();
  for (const unsigned bit : {negate, absolute, sign_extend}) word.add(bit, bit != Word::kNoBit);
  return word;
}

std::string form_text(const FormSpec& form) {
  std::string text = "form";
  if (form.only_wave) put(text, " wave", static_cast<int>(*form.only_wave));
  if (form.only_syntax) text += form.only_syntax == Syntax::kTrue16 ? " true16" : " fake16";
  if (form.fixed.mask.any()) put(text, " ", form.fixed.text());
  for (const Run run : runs_of(form.usual)) put(text, " usual=", Bits{{run}}.text());
  text += " :";
  for (bool in_modifiers = false; const SlotSpec& slot : form.slots) {
    if (slot.is_modifier && !std::exchange(in_modifiers, true)) text += " ;";
    put(text, slot.separator == Separator::kComma ? ", " : " ", slot_text(slot));
  }
  return text;
}

std::string table_text(const TableSpec& table, const TableSpec* parent,
                       std::string_view parent_path) {
  const TableSpec nothing;
  const TableSpec& old = parent != nullptr ? *parent : nothing;
  std::map<std::string_view, Groups> formats;
  std::map<std::string_view, const LookupSpec*> lookups;
  for (const auto& [key, opcode] : table.opcodes) {
    std::string forms = forms_text(*opcode.forms);
    const auto same = old.opcodes.find(key);
    if (same != old.opcodes.end() && same->second.mnemonic == opcode.mnemonic &&
        forms_text(*same->second.forms) == forms) {
      continue;
    }
    note_lookups(*opcode.forms, lookups);
    formats[key.first].add(std::move(forms), concat(Hex{key.second}, "=", opcode.mnemonic));
  }
  for (const auto& [key, opcode] : old.opcodes) {
    if (!table.opcodes.contains(key)) formats[key.first].add("drop\n", concat(Hex{key.second}));
  }

  std::string out = concat(kTableMagic, " 1\n");
  if (parent != nullptr) put(out, "extends ", parent_path, "\n");
  put(out, "arch ", table.processor->name, "\noracle ", table.oracle, "\n");
  for (const auto& [name, lookup] : lookups) {
    if (!old.lookups.contains(name)) put(out, "lookup ", name, body_of(*lookup));
  }
  for (const auto& [name, groups] : formats) {
    put(out, "\nformat ", name, "\n");
    groups.put_into(out);
  }
  return out + "\nend\n";
}

}  // namespace unkern::gcn
