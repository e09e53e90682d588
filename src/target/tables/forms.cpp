#include "target/tables/forms.h"

#include <set>

#include "support/fail.h"
#include "support/spelling.h"

namespace unkern {
namespace {

using isa::is_reserved;

constexpr std::size_t kLabelWidth = 22;
constexpr std::size_t kLineWidth = 100;

template <typename T>
void add_once(std::vector<T>& list, T item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

class FormText {
 public:
  FormText(const isa::Table& table, const isa::Form& form) : table_(table), form_(form) {}

  std::string syntax() {
    std::string text;
    for (const isa::Slot& slot : table_.get(form_.slots)) {
      text += slot.choice == isa::Slot::kConstant ? piece_text(slot.text) : alternatives(slot);
    }
    return text;
  }

  std::string write() && {
    put(out_, syntax(), "\n");
    const bool compiled = (form_.traits & table_.trait(isa::kCompiledTrait)) != 0;
    put_entry("opcode",
              {isa::format_pattern(form_.pattern), compiled ? "(seen in compiled code)" : ""});
    for (const isa::Field* field : fields_)
      put_entry(name_of(*field), {isa::format_field(*field), use_text(*field)});
    for (const isa::Choice& choice : table_.get(form_.choices)) put_choice(choice);
    return std::move(out_);
  }

 private:
  // "Ra", "Rb", "Pa", "imma": a kind, and a letter for each field of it.
  std::string name_of(const isa::Field& field) {
    const auto kind_of = [](const isa::Field& f) -> std::string {
      if (f.notation == isa::Notation::kRegister) return std::string(f.registers.prefix.view());
      return f.relative ? "label" : isa::is_float(f.notation) ? "float" : "imm";
    };
    add_once(fields_, &field);
    const auto before =
        std::ranges::count(fields_.begin(), std::ranges::find(fields_, &field), kind_of(field),
                           [&](const isa::Field* f) { return kind_of(*f); });
    return kind_of(field) + (field.notation == isa::Notation::kRegister ? "" : "_") +
           static_cast<char>('a' + before % 26);
  }

  // "written, 1 or 2 or 4 wide"
  std::string use_text(const isa::Field& field) const {
    std::set<unsigned> widths;
    bool read = false;
    bool written = false;
    for (const isa::RegisterUse& use : table_.get(form_.uses)) {
      for (const isa::Use one : table_.get(use.cases)) {
        if (table_.field(use).mask != field.mask || !one.known() || one.width() == 0) continue;
        widths.insert(one.width());
        read |= one.read != 0;
        written |= one.written != 0;
      }
    }
    if (widths.empty()) return "";
    const char* access = read && written ? "read and written" : read ? "read" : "written";
    return *widths.rbegin() == 1 ? access : concat(access, ", ", join(widths, " or "), " wide");
  }

  std::string piece_text(isa::Piece piece) {
    std::string text;
    for (const isa::Atom& atom : table_.get(piece)) {
      text += atom.is_field() ? name_of(table_.field(atom)) : std::string(table_.text(atom.text));
    }
    return text;
  }

  // "{.X}" may be left out; of "(.A|.B)" one is needed.
  std::string alternatives(const isa::Slot& slot) {
    const isa::Choice& choice = table_.get(form_.choices)[slot.choice];
    std::vector<std::string> texts;
    for (std::uint32_t row = 0; row < choice.rows.count; ++row) {
      if (table_.cell(choice, row, 0) == isa::kIllegal) continue;
      add_once(texts, piece_text(table_.cell(choice, row, slot.column)));
    }
    if (!std::ranges::all_of(texts, is_reserved)) std::erase_if(texts, is_reserved);
    const bool optional = std::erase(texts, "") != 0;
    const std::string joined = join(texts, "|");
    if (texts.empty() || (texts.size() == 1 && !optional)) return joined;
    return optional ? concat("{", joined, "}") : concat("(", joined, ")");
  }

  // The rows that hold whatever the fields do, as "01-=.X": the bits, highest first, and the text.
  void put_choice(const isa::Choice& choice) {
    if (choice.bits == 0 || choice.columns == 0) return;
    std::vector<std::string> items;
    for (std::uint32_t row = 0; row < choice.rows.count; ++row) {
      const isa::Pattern& pattern = table_.get(choice.rows)[row];
      if (table_.cell(choice, row, 0) == isa::kIllegal || (pattern.mask & ~choice.bits) != 0)
        continue;
      std::string item;
      for (const isa::Word one : isa::single_bits(choice.bits)) {
        item.insert(0, (pattern.mask & one) == 0 ? "-" : (pattern.value & one) != 0 ? "1" : "0");
      }
      std::vector<std::string> cells;
      for (std::uint32_t column = 0; column < choice.columns; ++column) {
        cells.emplace_back(trim(piece_text(table_.cell(choice, row, column))));
      }
      std::erase(cells, "");
      put(item, "=\"", join(cells, " "), "\"");
      if (!is_reserved(item)) items.push_back(item);
    }
    put_entry(
        concat(isa::count_bits(choice.bits) > 1 ? "bits " : "bit ", isa::format_bits(choice.bits)),
        items);
  }

  void put_entry(std::string_view label, const std::vector<std::string>& items) {
    std::string line = concat("    ", label);
    line.resize(std::max(line.size(), kLabelWidth), ' ');
    for (const std::string& item : items) {
      if (line.size() > kLabelWidth && line.size() + item.size() + 2 > kLineWidth) {
        put(out_, std::exchange(line, std::string(kLabelWidth, ' ')), "\n");
      }
      if (!item.empty()) put(line, "  ", item);
    }
    put(out_, line, "\n");
  }

  const isa::Table& table_;
  const isa::Form& form_;
  std::vector<const isa::Field*> fields_;
  std::string out_;
};

}  // namespace

std::string syntax_of(const isa::Table& table, const isa::Form& form) {
  return FormText(table, form).syntax();
}

std::vector<std::string_view> mnemonics_of(const isa::Table& table) {
  std::vector<std::string_view> names;
  for (const isa::Mnemonic& mnemonic : table.mnemonics())
    names.push_back(table.text(mnemonic.name));
  std::ranges::sort(names);
  return names;
}

std::string describe_forms(const isa::Table& table, std::string_view mnemonic) {
  const std::string_view name = mnemonic.substr(0, mnemonic.find('.'));
  const isa::Mnemonic* found = table.find_mnemonic(isa::text_key(name));
  if (found == nullptr) {
    fail(table.arch(), " has no instruction `", printable(name), "`",
         suggestion(name, mnemonics_of(table)));
  }
  std::vector<std::string> texts;
  for (const isa::FormIndex index : table.get(found->forms)) {
    texts.push_back(FormText(table, table.form(index)).write());
  }
  return join(texts, "\n");
}

}  // namespace unkern
