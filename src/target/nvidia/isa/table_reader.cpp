
#include <fstream>
#include <sstream>

#include "support/fail.h"
#include "target/nvidia/isa/field.h"
#include "target/nvidia/isa/table_file.h"

namespace unkern::isa {
namespace {

constexpr int kMaxExtendsDepth = 32;
constexpr std::size_t kMaxTraits = 32;
constexpr std::string_view kOverlap = "two forms match the same word";

// Reads one file into a table and a set of choices that the files it extends have filled.
class Reader {
 public:
  using Choices = std::map<std::string, ChoiceSpec, std::less<>>;

  Reader(std::filesystem::path path, TableSpec& table, Choices& choices, int depth)
      : path_(std::move(path)), table_(table), choices_(choices), depth_(depth) {}

  void read() {
    std::ifstream file(path_);
    if (!file) fail(path_.string(), ": cannot be opened");
    read(file);
  }

  void read(std::istream& file) {
    for (std::string line; !ended_ && std::getline(file, line);) {
      ++line_number_;
      rest_ = trim(std::string_view(line).substr(line.starts_with("\xef\xbb\xbf") ? 3 : 0));
      if (rest_.empty() || rest_.starts_with('#')) continue;
      const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\t'; };
      require(std::ranges::all_of(rest_, is_plain) || rest_.starts_with("extends "),
              versioned_ ? "only comments and file names may be other than plain ASCII"
                         : "not a table file");
      read_line();
    }
    require(ended_, "the table stops before its `end` line");
    require(!table_.header.arch.empty() && table_.header.opcode_bits != 0,
            "the table lacks its `arch` or `opcode-bits` line");
    check_open_forms();
  }

 private:
  void require(bool condition, std::string_view problem) const {
    if (!condition) fail(path_.string(), ":", line_number_, ": ", problem);
  }
  template <typename T>
  T expect(std::optional<T> value, std::string_view what) const {
    require(value.has_value(), "expected " + std::string(what));
    return *value;  // NOLINT(bugprone-unchecked-optional-access): require throws
  }

  // The next word, or the next quoted text with its opening quote.
  std::string_view next() {
    const bool quoted = rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find('"', 1) : rest_.find_first_of(" \t");
    require(!quoted || end != std::string_view::npos, "a quote is not closed");
    const std::string_view item = rest_.substr(0, end);
    rest_ = trim(rest_.substr(std::min(item.size() + 1, rest_.size())));
    return item;
  }

  void read_line() {
    const std::string_view keyword = next();
    if (!versioned_) {
      require(keyword == "unkern-table", "not a table file");
      require(parse_number<int>(rest_) == kTableFormatVersion,
              "this release reads table format " + std::to_string(kTableFormatVersion) + " only");
      versioned_ = true;
    } else if (choice_ != nullptr && keyword.find_first_not_of("01-+*") == std::string_view::npos) {
      read_row(keyword);
    } else if (keyword == "choice") {
      choice_ = &(choices_[std::string(next())] = {});
      if (!rest_.empty()) choice_->bits = expect(parse_bits(rest_), "a list of bits");
    } else if (keyword == "form") {
      read_form();
    } else if (keyword == "uses") {
      std::vector<FormSpec>& forms = table_.opcodes[expect(opcode_, "a form before its uses")];
      require(!forms.empty(), "expected a form before its uses");
      while (!rest_.empty()) forms.back().uses.push_back(read_use(next()));
    } else if (keyword == "opcode") {
      const Word opcode = expect(parse_hex(rest_), "an opcode");
      require(opcode < bit(count_bits(table_.header.opcode_bits)), "the opcode is too large");
      opcode_ = static_cast<std::uint32_t>(opcode);
      table_.opcodes.erase(*opcode_);
    } else if (keyword == "seen") {
      read_sighting();
    } else if (keyword == "end") {
      ended_ = true;
    } else {
      require(!opcode_, "unknown keyword `" + std::string(keyword) + '`');
      read_header_line(keyword);
    }
  }

  void read_header_line(std::string_view keyword) {
    TableHeader& header = table_.header;
    if (keyword == "extends") {
      const std::filesystem::path base = path_.parent_path() / rest_;
      std::error_code ignored;
      require(!std::exchange(has_base_, true), "a table extends only one other");
      require(depth_ < kMaxExtendsDepth, "the tables extend each other in a circle");
      require(std::filesystem::is_regular_file(base, ignored),
              "the table that it extends is no file");
      Reader(base, table_, choices_, depth_ + 1).read();
      table_.evidence.clear();
    } else if (keyword == "arch") {
      header.arch = rest_;
    } else if (keyword == "oracle") {
      header.oracle = rest_;
    } else if (keyword == "word-size") {
      header.word_size = read_size(rest_);
    } else if (keyword == "opcode-bits") {
      const Word bits = expect(parse_bits(rest_), "a run of bits");
      require(runs_of(bits).size() <= 2 && count_bits(bits) <= kMaxOpcodeBits && bits < bit(64),
              "the opcode must be one or two runs of at most 16 bits, among the first 64");
      require(table_.opcodes.empty() || bits == header.opcode_bits,
              "the base has other opcode bits");
      header.opcode_bits = bits;
    } else if (keyword == "registers") {
      header.registers.clear();
      for (std::string_view names : split(rest_, ' ')) {
        const ShortName prefix(take_until(names, '/'));
        header.registers.push_back({prefix, ShortName(names)});
      }
    } else if (keyword == "traits") {
      const auto names = split(rest_, ' ');
      require(names.size() <= kMaxTraits, "too many traits");
      header.traits.assign(names.begin(), names.end());
    } else {
      require(false, "unknown keyword `" + std::string(keyword) + '`');
    }
  }

  std::uint8_t read_size(std::string_view text) const {
    const auto size = expect(parse_number<std::uint8_t>(text), "a size in bytes");
    require(size >= 4 && size <= sizeof(Word), "a word has 4 to 16 bytes");
    return size;
  }

  // Adds "24-31=0xff" to the pattern.
  void read_assignment(std::string_view text, Pattern& pattern) const {
    const Word mask = expect(parse_bits(take_until(text, '=')), "bits=value");
    const Word value = expect(parse_hex(text), "bits=value");
    require(gather(deposit(value, mask), mask) == value, "the value does not fit its bits");
    require((mask & pattern.mask) == 0, "a bit is given twice");
    pattern = {pattern.mask | mask, pattern.value | deposit(value, mask)};
  }

  std::string checked_text(std::string_view text) const {
    for (std::string_view rest = text; rest.find('<') != std::string_view::npos;) {
      take_until(rest, '<');
      expect(parse_field(take_until(rest, '>'), table_.header.registers), "a field after `<`");
    }
    return std::string(text);
  }

  void read_row(std::string_view symbols) {
    RowSpec row{{}, std::vector<std::string>{}};
    const std::vector<Word> bits = single_bits(choice_->bits);
    require(symbols.size() == std::max<std::size_t>(bits.size(), 1), "expected one symbol a bit");
    for (std::size_t i = 0; i < bits.size(); ++i) {
      const char symbol = symbols[symbols.size() - 1 - i];
      if (is_digit(symbol)) row.pattern.mask |= bits[i];
      if (symbol == '1' || symbol == '+') row.pattern.value |= bits[i];
    }
    if (!rest_.empty() && is_digit(rest_[0])) read_assignment(next(), row.pattern);
    if (rest_ == "illegal") {
      row.cells.reset();
    } else {
      while (rest_.starts_with('"')) row.cells->push_back(checked_text(next().substr(1)));
      require(rest_.empty(), "expected quoted text");
      const bool first_legal =
          std::ranges::none_of(choice_->rows, [](const RowSpec& r) { return r.cells.has_value(); });
      if (first_legal) choice_->columns = row.cells->size();
      require(row.cells->size() == choice_->columns, "the rows differ in their number of columns");
    }
    choice_->rows.push_back(std::move(row));
  }

  const ChoiceSpec& find_choice(std::string_view name) const {
    const auto found = choices_.find(name);
    require(found != choices_.end(), "no choice is named `" + std::string(name) + '`');
    return found->second;
  }

  void read_slots(std::string_view text, FormSpec& form) const {
    std::vector<std::string_view> names;
    while (!text.empty()) {
      const std::string_view constant = text.substr(0, text.find("<="));
      if (!constant.empty()) form.slots.push_back({checked_text(constant), {}});
      if (constant.size() == text.size()) break;
      text.remove_prefix(constant.size() + 2);
      const std::string_view name = take_until(text, '>');
      const auto index = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      if (index == names.size()) {
        names.push_back(name);
        form.choices.push_back(find_choice(name));
      }
      form.slots.push_back({{}, index});
    }
  }

  void read_attribute(std::string_view attribute, FormSpec& form) const {
    std::string_view value = attribute;
    const std::string_view name = take_until(value, '=');
    if (!name.empty() && is_digit(name[0])) {
      read_assignment(attribute, form.pattern);
    } else if (name == "open") {
      const Word open = expect(parse_bits(value), "a list of bits");
      require((open & (form.pattern.value | ~table_.header.opcode_bits)) == 0,
              "only clear bits of the opcode can be open");
      form.pattern.mask &= ~open;
    } else if (name == "usual") {
      form.pattern.value |= expect(parse_bits(value), "a list of bits") & ~form.pattern.mask;
    } else if (name == "needs") {
      form.choices.push_back(find_choice(value));
    } else if (name == "size") {
      form.size = read_size(value);
    } else if (name != "flow" && name != "latency") {  // format 1 allows these, and none is used
      const std::uint32_t trait = table_.header.trait(attribute);
      require(trait != 0, "unknown attribute `" + std::string(attribute) + '`');
      form.traits |= trait;
    }
  }

  UseSpec read_use(std::string_view text) const {
    std::string_view bits = take_until(text, '=');
    UseSpec spec{expect(parse_bits(take_until(bits, '/')), "a field's bits"), 0, {}};
    if (!bits.empty()) spec.bits = expect(parse_bits(bits), "a list of bits");
    for (std::string_view written : split(text, ',')) {
      const std::string_view read = take_until(written, 'w');
      const auto count = [&](std::string_view digits) {
        return digits.empty() ? std::uint8_t{0}
                              : expect(parse_number<std::uint8_t>(digits), "a number of registers");
      };
      spec.cases.push_back(
          read == "?" ? Use{} : Use{count(read.substr(read.empty() ? 0 : 1)), count(written)});
    }
    require(count_bits(spec.bits) <= kMaxUseBits && spec.cases.size() == bit(count_bits(spec.bits)),
            "expected one use for each value of the bits");
    return spec;
  }

  void read_form() {
    const TableHeader& header = table_.header;
    const std::uint32_t opcode = expect(opcode_, "an `opcode` line before the first form");
    require(rest_.starts_with('"'), "expected the form's text");
    FormSpec form;
    form.pattern = {header.opcode_bits, deposit(opcode, header.opcode_bits)};
    form.size = header.word_size;
    read_slots(next().substr(1), form);
    while (!rest_.empty()) read_attribute(next(), form);

    require(form.choices.size() <= kMaxChoices, "the form has too many choices");
    Word taken = form.pattern.mask;
    for (std::size_t i = 0; i < form.choices.size(); ++i) {
      const auto uses = std::ranges::count(form.slots, std::optional(i), &SlotSpec::choice);
      require(static_cast<std::size_t>(uses) == form.choices[i].columns,
              "a choice must be used once for each of its columns");
      require((taken & form.choices[i].bits) == 0, "a bit is read twice");
      taken |= form.choices[i].bits;
    }
    std::vector<FormSpec>& forms = table_.opcodes[opcode];
    for (const FormSpec& other : forms) require(!clash(form, other), kOverlap);
    forms.push_back(std::move(form));
  }

  bool clash(const FormSpec& a, const FormSpec& b) const {
    return a.pattern.overlaps(b.pattern) &&
           ((a.traits | b.traits) & table_.header.trait(kListedTrait)) == 0;
  }

  // A form with open bits reaches into the opcodes after its own.
  void check_open_forms() const {
    const Word opcode_bits = table_.header.opcode_bits;
    for (auto own = table_.opcodes.begin(); own != table_.opcodes.end(); ++own) {
      for (const FormSpec& form : own->second) {
        const Word last = own->first | gather(~form.pattern.mask, opcode_bits);
        for (auto next = std::next(own); next != table_.opcodes.end() && next->first <= last;
             ++next) {
          for (const FormSpec& other : next->second) require(!clash(form, other), kOverlap);
        }
      }
    }
  }

  void read_sighting() {
    const Word word = expect(parse_hex(next()), "a word");
    const Word address = expect(parse_hex(next()), "an address");
    require(rest_.starts_with('"'), "expected quoted text");
    table_.evidence.push_back({word, low_half(address), std::string(next().substr(1))});
  }

  std::filesystem::path path_;
  TableSpec& table_;
  Choices& choices_;
  int depth_;
  std::size_t line_number_ = 0;
  std::string_view rest_;
  bool versioned_ = false;
  bool has_base_ = false;
  bool ended_ = false;
  std::optional<std::uint32_t> opcode_;
  ChoiceSpec* choice_ = nullptr;
};

}  // namespace

TableSpec read_table(const std::filesystem::path& path) {
  TableSpec table;
  Reader::Choices choices;
  Reader(path, table, choices, 0).read();
  return table;
}

TableSpec parse_table(std::string_view text, const std::filesystem::path& path) {
  TableSpec table;
  Reader::Choices choices;
  std::istringstream file{std::string(text)};
  Reader(path, table, choices, 0).read(file);
  return table;
}

}  // namespace unkern::isa
