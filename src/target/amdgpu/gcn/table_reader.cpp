#include "support/fail.h"
#include "support/input_file.h"
#include "support/source.h"
#include "target/amdgpu/gcn/table_file.h"

namespace unkern::gcn {
namespace {

constexpr int kLongestChain = 32;

/// Takes what stands before the next blank that is not within '…' or <…>.
std::string_view take_item(std::string_view& text) {
  text = trim(text);
  std::size_t size = 0;
  for (char closing = 0; size < text.size() && (closing != 0 || !is_blank(text[size])); ++size) {
    if (closing == 0 && (text[size] == '\'' || text[size] == '<')) {
      closing = text[size] == '<' ? '>' : '\'';
    } else if (text[size] == closing) {
      closing = 0;
    }
  }
  const std::string_view item = text.substr(0, size);
  text.remove_prefix(size);
  return item;
}

std::string checked(std::string_view text) {
  if (text.size() > kLongestText || printable(text) != text)
    fail("a text is too long, or is not plain ASCII");
  return std::string(text);
}

std::string unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.starts_with('\'') && text.ends_with('\'');
  return checked(is_quoted ? text.substr(1, text.size() - 2) : text);
}

template <typename Enum>
Enum parse_name(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("expected one of ", join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

class Parser {
 public:
  Parser(TableReader& reader, const std::filesystem::path& path) : reader_(reader), path_(path) {}

  TableSpec parse(std::string_view text) && {
    text = without_byte_order_mark(text);
    for (unsigned number = 1; !text.empty() && !is_ended_; ++number) {
      const std::string_view line = take_any_line(text);
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      within([&] { return concat(printable(path_.string()), ":", number); },
             [&] { is_blank(line[0]) ? read_items(line) : read_line(line); });
    }
    if (!is_ended_) fail(printable(path_.string()), ": is cut short, for it has no `end`");
    if (table_.processor == nullptr) fail(printable(path_.string()), ": has no `arch`");
    return std::move(table_);
  }

 private:
  void read_line(std::string_view line) {
    const std::string_view keyword = take_item(line);
    line = trim(line);
    if (keyword != "form" || has_opcodes_) forms_ = std::make_shared<std::vector<FormSpec>>();
    lookup_ = nullptr;
    has_opcodes_ = false;
    if (keyword == kTableMagic) {
      if (line != "1") fail("this is version ", printable(line), " of the format; 1 is known");
    } else if (keyword == "extends") {
      const std::filesystem::path base = path_.parent_path() / line;
      if (std::error_code ignored; !std::filesystem::is_regular_file(base, ignored))
        fail("the table that it extends is no file");
      if (table_.processor != nullptr) fail("a table extends only one other, before its `arch`");
      table_ = reader_.read(base);
    } else if (keyword == "arch") {
      table_.processor = find_processor(line);
      if (table_.processor == nullptr) fail("there is no processor ", printable(line));
    } else if (keyword == "oracle") {
      table_.oracle = checked(line);
    } else if (keyword == "lookup") {
      start_lookup(line);
    } else if (keyword == "format") {
      format_ = line;
    } else if (keyword == "form") {
      forms_->push_back(read_form(line));
    } else if (keyword == "end") {
      is_ended_ = true;
    } else if (keyword != "drop") {
      fail("`", printable(keyword), "` starts no line of a table");
    }
  }

  void start_lookup(std::string_view line) {
    lookup_ = std::make_shared<LookupSpec>(LookupSpec{checked(take_item(line))});
    const unsigned bits = parse_value(take_item(line));
    if (bits > kMostLookupBits) fail("a look-up has at most ", kMostLookupBits, " bits");
    lookup_->texts.resize(std::size_t{1} << bits);
    if (!line.empty()) lookup_->literal = parse_name<LiteralType>(kLiteralTypeNames, trim(line));
    table_.lookups[lookup_->name] = lookup_;
  }

  void read_items(std::string_view line) {
    for (std::string_view item; !(item = take_item(line)).empty();) {
      const std::string_view left = take_until(item, '=');
      if (lookup_) {
        read_texts(left, unquoted(item));
      } else if (has_opcodes_ = true; forms_->empty()) {
        table_.opcodes.erase({format_, parse_value(left)});
      } else {
        table_.opcodes[{format_, parse_value(left)}] = {checked(item), forms_};
      }
    }
  }

  // FIRST-LAST/STRIDE+STEP
  void read_texts(std::string_view step, const std::string& text) {
    std::string_view stride = take_until(step, '+');
    std::string_view last = take_until(stride, '/');
    const unsigned first = parse_value(take_until(last, '-'));
    const auto value_or = [](std::string_view part, unsigned otherwise) {
      return part.empty() ? otherwise : parse_value(part);
    };
    const std::size_t distance = std::max(value_or(stride, 1), 1U);
    for (std::size_t i = 0; first + i * distance <= value_or(last, first); ++i) {
      if (first + i * distance >= lookup_->texts.size())
        fail("a code is beyond the look-up's bits");
      lookup_->texts[first + i * distance] = checked(stepped(text, i * value_or(step, 0)));
    }
  }

  FormSpec read_form(std::string_view line) {
    FormSpec form;
    for (std::string_view item; (item = take_item(line)) != ":";) {
      if (item.empty()) fail("expected `:`");
      if (item == "wave32" || item == "wave64") {
        form.only_wave = item == "wave32" ? Wave::k32 : Wave::k64;
      } else if (item == "true16" || item == "fake16") {
        form.only_syntax = item == "true16" ? Syntax::kTrue16 : Syntax::kFake16;
      } else if (item.starts_with("usual=")) {
        form.usual = form.usual | Bits::parse(item.substr(6)).mask();
      } else {
        form.fixed = form.fixed + Pattern::parse(item);
      }
    }
    bool is_modifier = false;
    bool follows_comma = false;
    for (std::string_view item; !(item = take_item(line)).empty();) {
      is_modifier |= item == ";";
      if (item == ";") continue;
      const bool has_comma = item.ends_with(',');
      SlotSpec& slot = form.slots.emplace_back(read_slot(item.substr(0, item.size() - has_comma)));
      slot.is_modifier = is_modifier;
      if (std::exchange(follows_comma, has_comma)) slot.separator = Separator::kComma;
    }
    if (form.slots.size() > kMostSlots) fail("a form has at most ", kMostSlots, " slots");
    return form;
  }

  SlotSpec read_slot(std::string_view text) {
    if (text == "::") return {.notation = Notation::kSecond};
    if (!text.starts_with('<') || !text.ends_with('>')) {
      LookupPointer& constant = constants_[std::string(text)];
      if (!constant) constant = constant_text(unquoted(text));
      return {.lookup = constant};
    }
    text = text.substr(1, text.size() - 2);
    const std::string_view bits = take_item(text);
    SlotSpec slot{.bits = Bits::parse(bits == "-" ? "" : bits)};
    for (const std::string_view item : split(text, ' ')) read_property(item, slot);
    check(slot);
    return slot;
  }

  void read_property(std::string_view value, SlotSpec& slot) const {
    const std::string_view key = take_until(value, '=');
    if (key == "as") {
      slot.notation = parse_name<Notation>(kNotationNames, value);
    } else if (key == "by") {
      read_choices(value, slot);
    } else if (key == "prefix") {
      slot.prefix = checked(value);
    } else if (key == "neg" || key == "abs" || key == "sext") {
      (key == "neg"   ? slot.negate
       : key == "abs" ? slot.absolute
                      : slot.sign_extend) = Bits::parse(value).runs[0].start;
    } else if (key == "padded") {
      slot.separator = Separator::kTwoBlanks;
    } else if (key == "fallback") {
      slot.fallback = parse_value(value);
    } else if (key == "optional" || key == "any-width" || key == "listed") {
      (key == "optional" ? slot.is_omitted_at_zero
       : key == "listed" ? slot.is_listed
                         : slot.is_any_width) = true;
    } else {
      slot.lookup = find_lookup(key);
    }
  }

  void read_choices(std::string_view text, SlotSpec& slot) const {
    slot.steer = Bits::parse(take_until(text, ';'));
    const auto names = split(take_until(text, ';'), '/');
    if (slot.steer.empty() || text.size() != std::uint64_t{1} << slot.steer.count())
      fail("expected a letter for each value of the steering bits");
    slot.choices.clear();
    for (const char letter : text) {
      const std::size_t index = letter - 'a';
      if (index >= names.size() && letter != '-' && letter != '!') fail("a letter has no look-up");
      slot.choices.push_back(
          {index < names.size() ? find_lookup(names[index]) : nullptr, letter == '!'});
    }
  }

  LookupPointer find_lookup(std::string_view name) const {
    const auto found = table_.lookups.find(name);
    if (found == table_.lookups.end()) fail("there is no look-up ", printable(name));
    return found->second;
  }

  // Printing indexes a look-up without a check.
  static void check(const SlotSpec& slot) {
    const bool is_number = slot.notation != Notation::kLookup;
    const unsigned bits = is_number ? named_part(slot.notation).bits : slot.bits.count();
    const auto fits = [&](const LookupPointer& lookup) {
      return !lookup || lookup->texts.size() == std::uint64_t{1} << bits;
    };
    const bool needs_lookup = is_number ? bits != 0 : slot.steer.empty();
    if (needs_lookup != (slot.lookup != nullptr) || !fits(slot.lookup) ||
        !std::ranges::all_of(slot.choices, fits, &Choice::lookup) ||
        (is_number && (slot.bits.empty() || !slot.steer.empty()))) {
      fail("the slot at bits ", slot.bits.text(), " and its look-up do not fit each other");
    }
  }

  TableReader& reader_;
  const std::filesystem::path& path_;
  TableSpec table_;
  std::map<std::string, LookupPointer> constants_;
  std::string format_;
  std::shared_ptr<LookupSpec> lookup_;  // the one being read
  std::shared_ptr<std::vector<FormSpec>> forms_ = std::make_shared<std::vector<FormSpec>>();
  bool has_opcodes_ = false;  // so that another form starts another group
  bool is_ended_ = false;
};

}  // namespace

bool is_table(std::string_view text) {
  for (text = without_byte_order_mark(text); !text.empty();) {
    const std::string_view line = trim(take_any_line(text));
    if (!line.empty() && !line.starts_with('#')) return line.starts_with(kTableMagic);
  }
  return false;
}

const TableSpec& TableReader::read(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto [place, is_new] =
      tables_.try_emplace(std::filesystem::weakly_canonical(path, ignored));
  const auto is_open = [](const auto& entry) { return entry.second.processor == nullptr; };
  if (std::ranges::count_if(tables_, is_open) > kLongestChain)
    fail(printable(path.string()), ": at most ", kLongestChain, " tables extend one another");
  if (is_new) place->second = parse(as_text(InputFile(path).bytes()), path);
  if (place->second.processor == nullptr) fail(printable(path.string()), ": extends itself");
  return place->second;
}

TableSpec TableReader::parse(std::string_view text, const std::filesystem::path& path) {
  if (!is_table(text)) fail(printable(path.string()), ": is no table of an AMD processor");
  return Parser(*this, path).parse(text);
}

}  // namespace unkern::gcn
