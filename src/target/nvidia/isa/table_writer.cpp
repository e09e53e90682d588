#include <set>

#include "support/text.h"
#include "target/nvidia/isa/table_file.h"

namespace unkern::isa {
namespace {

// One character a bit, highest first: 0 and 1 are tested; - and + are free, and usually 0 and 1.
std::string format_row(const ChoiceSpec& choice, const RowSpec& row) {
  std::string text;
  for (const Word one : single_bits(choice.bits)) {
    const char* symbols = (row.pattern.mask & one) != 0 ? "01" : "-+";
    text.insert(text.begin(), symbols[(row.pattern.value & one) != 0 ? 1 : 0]);
  }
  if (text.empty()) text = "*";
  if (const Word special = row.pattern.mask & ~choice.bits; special != 0) {
    text += ' ' + format_pattern({special, row.pattern.value});
  }
  if (!row.cells) return text + " illegal";
  for (const std::string& cell : *row.cells) text += " \"" + cell + '"';
  return text;
}

// All that follows the choice's name.
std::string format_choice(const ChoiceSpec& choice) {
  std::string text = (choice.bits != 0 ? ' ' + format_bits(choice.bits) : "") + '\n';
  for (const RowSpec& row : choice.rows) text += ' ' + format_row(choice, row) + '\n';
  return text;
}

// "16-23/73-74=w1,w2,w4,?": the field, the bits that its use depends on, and the use for each
// value.
std::string format_use(const UseSpec& spec) {
  std::string text = format_bits(spec.field) + (spec.bits != 0 ? '/' + format_bits(spec.bits) : "");
  char separator = '=';
  for (const Use use : spec.cases) {
    text += std::exchange(separator, ',');
    if (!use.known() || use.width() == 0) {
      text += use.known() ? '-' : '?';
      continue;
    }
    if (use.read != 0) text += 'r' + std::to_string(use.read);
    if (use.written != 0) text += 'w' + std::to_string(use.written);
  }
  return text;
}

std::string format_form(const TableHeader& header, const FormSpec& form) {
  std::string text = "form \"";
  for (const SlotSpec& slot : form.slots) {
    text += slot.choice ? "<=" + choice_name(form.choices[*slot.choice]) + '>' : slot.text;
  }
  text += '"';
  if (const Word fixed = form.pattern.mask & ~header.opcode_bits; fixed != 0) {
    text += ' ' + format_pattern({fixed, form.pattern.value});
  }
  if (const Word open = header.opcode_bits & ~form.pattern.mask; open != 0) {
    text += " open=" + format_bits(open);
  }
  if (const Word usual = form.pattern.value & ~form.pattern.mask; usual != 0) {
    text += " usual=" + format_bits(usual);
  }
  for (const ChoiceSpec& choice : form.choices) {
    if (choice.columns == 0) text += " needs=" + choice_name(choice);
  }
  if (form.size != header.word_size) text += " size=" + std::to_string(form.size);
  for (std::size_t i = 0; i < header.traits.size(); ++i) {
    if ((form.traits >> i & 1) != 0) text += ' ' + header.traits[i];
  }
  if (!form.uses.empty()) text += "\nuses";
  for (const UseSpec& use : form.uses) text += ' ' + format_use(use);
  return text + '\n';
}

std::string format_header(const TableHeader& header, const BaseTable* base) {
  std::string text = concat("unkern-table ", kTableFormatVersion, "\n");
  if (base != nullptr) put(text, "extends ", base->file_name, "\n");
  put(text, "arch ", header.arch, "\noracle ", header.oracle, "\nword-size ", header.word_size,
      "\nopcode-bits ", format_bits(header.opcode_bits), "\nregisters");
  for (const auto& [prefix, top] : header.registers)
    put(text, " ", prefix.view(), top.size != 0 ? "/" : "", top.view());
  text += "\ntraits";
  for (const std::string& trait : header.traits) text += ' ' + trait;
  return text + '\n';
}

}  // namespace

std::string choice_name(const ChoiceSpec& choice) {
  std::uint64_t hash = 0;
  for (const char c : format_choice(choice)) {
    hash = WordHash{}(Word{hash} << 64 | static_cast<unsigned char>(c));
  }
  std::string name;
  for (; name.size() < 8; hash /= 36) name += "0123456789abcdefghijklmnopqrstuvwxyz"[hash % 36];
  return name;
}

std::string format_table(const TableSpec& table, const BaseTable* base) {
  const TableSpec nothing;
  const auto& inherited = (base != nullptr ? base->spec : nothing).opcodes;
  std::set<std::string> defined;
  auto changed = table.opcodes;
  for (const auto& [opcode, forms] : inherited) {
    for (const FormSpec& form : forms) {
      for (const ChoiceSpec& choice : form.choices) defined.insert(choice_name(choice));
    }
    if (changed[opcode] == forms) changed.erase(opcode);  // one that is gone stays, with no forms
  }

  std::string text = format_header(table.header, base);
  for (const auto& [opcode, forms] : changed) {
    text += "\nopcode " + to_hex(opcode) + '\n';
    for (const FormSpec& form : forms) {
      for (const ChoiceSpec& choice : form.choices) {
        const std::string name = choice_name(choice);
        if (defined.insert(name).second) text += "choice " + name + format_choice(choice);
      }
      text += format_form(table.header, form);
    }
  }
  if (!table.evidence.empty()) text += '\n';
  for (const auto& [word, address, shown] : table.evidence)
    text += "seen " + to_hex(word) + ' ' + to_hex(address) + " \"" + shown + "\"\n";
  return text + "\nend\n";
}

}  // namespace unkern::isa
