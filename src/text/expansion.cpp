#include "text/expansion.h"

#include <unordered_set>

#include "support/fail.h"
#include "text/line_reader.h"
#include "text/lines.h"
#include "text/macro.h"

namespace unkern {
namespace {

namespace fs = std::filesystem;
using Place = Provenance::Place;

// Of all that is read from macros, loops and included files. A round of a loop counts as a line.
constexpr std::uint64_t kMostExpandedLines = 4 << 20;
constexpr std::uint64_t kMostExpandedBytes = 128 << 20;
constexpr unsigned kDeepestExpansion = 256;

// Lines that follow each other in a file.
struct Passage {
  std::string text;
  std::uint32_t first_line = 0;
};

struct Macro {
  std::vector<MacroParameter> parameters;
  Passage body;
  std::uint64_t uses = 0;
};

struct StringHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <typename Value>
using ByName = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;

template <typename Table>
auto find_directive(const Table& table, std::string_view name) -> decltype(&table[0]) {
  for (const auto& entry : table) {
    if (equal_ignoring_case(entry.first, name)) return &entry;
  }
  return nullptr;
}

const ir::DirectiveBlock* find_block(std::span<const ir::DirectiveBlock> blocks,
                                     std::string_view name) {
  const auto found = std::ranges::find_if(
      blocks, [&](const auto& block) { return equal_ignoring_case(block.begin, name); });
  return found != blocks.end() ? &*found : nullptr;
}

// A line, cut behind its first word.
struct Statement {
  explicit Statement(std::string_view line)
      : text(line), name(line.substr(0, name_size(line))), rest(trim(line.substr(name.size()))) {}

  bool is(std::string_view directive) const { return equal_ignoring_case(name, directive); }
  bool is_label() const { return !name.empty() && rest.starts_with(':'); }
  bool is_assignment() const {
    return !name.empty() && rest.starts_with('=') && !rest.starts_with("==");
  }
  // The architecture that it chooses.
  std::optional<std::string_view> target() const {
    if (!is(".target") && !is(".amdgcn_target")) return {};
    const std::string_view word = rest.substr(rest.starts_with('"') ? 1 : 0);
    return word.substr(0, word.find_first_of(" \t;,\""));
  }

  std::string_view text;
  std::string_view name;
  std::string_view rest;
};

std::string_view unquoted(std::string_view name) {
  return name.starts_with('"') ? name.substr(1, name.size() - 2) : name;
}

std::string_view take_string(LineReader& line) {
  const char* at = line.at();
  const std::string_view token = line.token("a string");
  if (!token.starts_with('"')) blame(at, "expected a string in quotes");
  return unquoted(token);
}

std::string_view only_string(std::string_view text) {
  LineReader line(text);
  const std::string_view string = take_string(line);
  line.expect_end();
  return string;
}

// A file's name in messages has \xNN for each byte outside ASCII.
fs::path folder_of(const Source& file) {
  std::string path;
  for (std::string_view rest = file.name(); !rest.empty();) {
    const auto byte = rest.starts_with("\\x") ? parse_number(rest.substr(2, 2), 16) : std::nullopt;
    path += byte ? static_cast<char>(*byte) : rest[0];
    rest.remove_prefix(std::min<std::size_t>(byte ? 4 : 1, rest.size()));
  }
  return fs::path(path).parent_path();
}

}  // namespace

class Expander {
 public:
  Expander(Expansion& result, const AssembleOptions& options, Dialects dialects)
      : result_(result),
        provenance_(result.provenance_),
        options_(options),
        dialects_(dialects),
        dialect_(dialects(options.default_arch)),
        folder_(dialect_, [this](std::string_view name) { return look_up(name); }) {}

  // It looks at little more than the start of each line.
  bool has_work() {
    const std::string_view code = result_.written_.code();
    const char* next_equals = code.data();
    std::string_view block_end;
    for (std::string_view rest = code; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      while (!line.empty() && is_blank(line[0])) line.remove_prefix(1);
      if (line.empty() || line[0] == '[') continue;
      if (!block_end.empty()) {
        if (starts_with_name(line, block_end)) block_end = {};
        continue;
      }
      if (next_equals < line.data())
        next_equals = code.data() + std::min(code.find('=', line.data() - code.data()), code.size());
      if (line[0] != '.' && !is_digit(line[0]) && next_equals >= rest.data() &&
          line.data() != code.data())
        continue;
      Statement statement(trim(line));
      for (; statement.is_label(); statement = Statement(trim(statement.rest.substr(1)))) {
        if (parse_number(statement.name)) return true;
      }
      if (statement.is_assignment() || is_work(statement)) return true;
      for (const auto blocks : {dialect_.raw_blocks, dialect_.key_blocks}) {
        if (const auto* block = find_block(blocks, statement.name)) block_end = block->end;
      }
    }
    return false;
  }

  std::string run() && {
    const Source& file = result_.written_;
    file_stack_.push_back(&file);
    out_.reserve(file.code().size());
    begin_listing();
    Input input{file.code(), {provenance_.add_file(file)}};
    read(input);
    end_listing();
    return std::move(out_);
  }

 private:
  // Lines that are being read.
  struct Input {
    std::string_view rest;
    Place next;
    const Substitution* substitution = nullptr;
    std::string buffer;
    std::string_view line;  // the current one
    Place place{0};
  };

  struct Condition {
    bool is_met;  // by this branch or an earlier one
    bool is_active;
    Place place;
    bool has_else = false;
  };

  struct LocalLabel {
    std::uint64_t count = 0;
    std::string if_missing;  // the message for a use that waits for the next definition
  };

  using Handler = void (Expander::*)(const Statement&);
  using Test = bool (*)(Expander&, std::string_view);

  static Handler handler_of(std::string_view name) {
    static constexpr std::pair<std::string_view, Handler> kHandlers[] = {
        {".set", &Expander::take_set},          {".equ", &Expander::take_set},
        {".equiv", &Expander::take_set},        {".macro", &Expander::take_macro},
        {".endm", &Expander::take_stray_end},   {".endmacro", &Expander::take_stray_end},
        {".endr", &Expander::take_stray_end},   {".exitm", &Expander::take_exit},
        {".purgem", &Expander::take_purge},     {".altmacro", &Expander::take_mode},
        {".noaltmacro", &Expander::take_mode},  {".rept", &Expander::take_repeat},
        {".rep", &Expander::take_repeat},       {".irp", &Expander::take_for_each},
        {".irpc", &Expander::take_for_each},    {".include", &Expander::take_include},
        {".error", &Expander::take_error},      {".err", &Expander::take_error},
        {".abort", &Expander::take_error},      {".warning", &Expander::take_warning},
        {".print", &Expander::take_warning}};
    const auto* found = find_directive(kHandlers, name);
    return found != nullptr ? found->second : nullptr;
  }

  template <typename Comparison>
  static bool compares_with_zero(Expander& self, std::string_view text) {
    return Comparison()(self.folder_.require(text), 0);
  }
  static bool is_defined(Expander& self, std::string_view text) {
    LineReader line(text);
    const std::string_view name = unquoted(line.token("a name"));
    line.expect_end();
    return self.is_symbol(name) || self.labels_.contains(name) ||
           std::ranges::count(self.dialect_.counters, name) != 0;
  }
  static bool is_empty(Expander& /*self*/, std::string_view text) { return text.empty(); }
  static bool are_same_texts(Expander& /*self*/, std::string_view text) {
    std::size_t comma = 0;
    while (comma < text.size() && text[comma] != ',')
      comma += text[comma] == '"' ? quoted_size(text.substr(comma)) : 1;
    if (comma == text.size()) blame(text.data() + comma, "expected `,`");
    return trim(text.substr(0, comma)) == trim(text.substr(comma + 1));
  }
  static bool are_same_strings(Expander& /*self*/, std::string_view text) {
    LineReader line(text);
    const std::string_view first = take_string(line);
    line.expect(',');
    return first == only_string(line.take_rest());
  }
  template <Test kTest>
  static bool fails(Expander& self, std::string_view text) {
    return !kTest(self, text);
  }

  static Test test_of(std::string_view name) {
    static constexpr std::pair<std::string_view, Test> kTests[] = {
        {".if", compares_with_zero<std::not_equal_to<>>},
        {".ifne", compares_with_zero<std::not_equal_to<>>},
        {".ifeq", compares_with_zero<std::equal_to<>>},
        {".iflt", compares_with_zero<std::less<>>},
        {".ifle", compares_with_zero<std::less_equal<>>},
        {".ifgt", compares_with_zero<std::greater<>>},
        {".ifge", compares_with_zero<std::greater_equal<>>},
        {".ifdef", is_defined},
        {".ifndef", fails<is_defined>},
        {".ifnotdef", fails<is_defined>},
        {".ifb", is_empty},
        {".ifnb", fails<is_empty>},
        {".ifc", are_same_texts},
        {".ifnc", fails<are_same_texts>},
        {".ifeqs", are_same_strings},
        {".ifnes", fails<are_same_strings>}};
    const auto* found =
        equal_ignoring_case(name.substr(0, 3), ".if") ? find_directive(kTests, name) : nullptr;
    return found != nullptr ? found->second : nullptr;
  }

  static bool is_branch(const Statement& statement) {
    return statement.is(".else") || statement.is(".elseif") || statement.is(".endif");
  }

  bool is_work(const Statement& statement) {
    if (!statement.name.starts_with('.') || statement.is(".hex")) return false;
    if (const auto arch = statement.target()) dialect_ = dialects_(*arch);
    if (handler_of(statement.name) != nullptr || test_of(statement.name) != nullptr ||
        is_branch(statement))
      return true;
    if (statement.is(".param") && !statement.rest.empty() && !is_digit(statement.rest[0]))
      return true;
    static constexpr auto kMayCompute = character_table("+-*/%<>&|^~!('");
    const auto may_compute = [](char c) { return kMayCompute[static_cast<unsigned char>(c)]; };
    if (statement.is(".reg")) return true;
    if (std::ranges::none_of(statement.rest, may_compute)) return false;
    const std::string_view text = without_remark(statement.text);
    std::string folded;
    Faults faults;
    faults.attempt([&] { folder_.fold_line(text, folded); });
    return folded != text;
  }

  // Reading.

  bool advance(Input& input) {
    if (input.rest.empty()) return false;
    input.line = take_until(input.rest, '\n');
    input.place = input.next;
    ++input.next.line;
    if (input.place.frame == 0) return true;
    std::size_t size = input.line.size();
    if (input.substitution != nullptr) {
      const std::string_view line = input.substitution->apply(input.line, input.buffer);
      size = std::max(size, line.size());
      input.line = line;
    }
    spend(1, size, trim(input.line).data());
    return true;
  }

  void spend(std::uint64_t lines, std::uint64_t bytes, const char* at) {
    if (lines > lines_left_)
      blame(at, "macros, loops and included files expand to at most ", kMostExpandedLines, " lines");
    if (bytes > bytes_left_)
      blame(at, "macros, loops and included files expand to at most ", kMostExpandedBytes, " bytes");
    lines_left_ -= lines;
    bytes_left_ -= bytes;
  }

  void read(Input& input) {
    Input* const outer = std::exchange(input_, &input);
    const std::size_t conditions = conditions_.size();
    try {
      while (!is_exiting_ && advance(input)) take_line_of_input(input.line);
    } catch (const Fault& fault) {
      fail(describe(fault));
    }
    input_ = outer;
    if (conditions_.size() <= conditions) return;
    if (!is_exiting_) fail(provenance_.describe("this has no `.endif`", conditions_.back().place));
    conditions_.erase(conditions_.begin() + conditions, conditions_.end());
  }

  // Reads a macro's body, a round of a loop, or a file.
  void enter(std::string_view text, std::uint32_t first_line, const Substitution* substitution,
             Provenance::Frame frame, const char* at) {
    if (++depth_ > kDeepestExpansion)
      blame(at, "macros, loops and included files nest at most ", kDeepestExpansion, " deep");
    const std::uint32_t index = provenance_.open_frame(frame);
    Input input{text, {first_line, index}, substitution};
    read(input);
    provenance_.close_frame(index);
    --depth_;
  }

  // Takes the lines up to the `end` that matches `opener`. That stays the current line.
  Passage take_body(const Statement& opener, std::initializer_list<std::string_view> begins,
                    std::initializer_list<std::string_view> ends) {
    Input lines{input_->rest, input_->next, input_->substitution};
    Input* const outer = std::exchange(input_, &lines);
    Passage body{.first_line = lines.next.line};
    unsigned depth = 1;
    try {
      while (advance(lines)) {
        const Statement statement(trim(lines.line));
        const auto is_it = [&](std::string_view name) { return statement.is(name); };
        if (std::ranges::any_of(begins, is_it)) ++depth;
        if (std::ranges::any_of(ends, is_it) && --depth == 0) {
          LineReader(without_remark(statement.rest)).expect_end();
          break;
        }
        put(body.text, lines.line.substr(0, trim(lines.line).end() - lines.line.begin()), "\n");
      }
    } catch (const Fault& fault) {
      fail(describe(fault));
    }
    input_ = outer;
    if (depth != 0) blame(opener.name.data(), "this `", opener.name, "` has no `", *ends.begin(), "`");
    input_->rest = lines.rest;
    input_->next = lines.next;
    return body;
  }

  std::string describe(const Fault& fault) const {
    return provenance_.describe(fault, input_->line, input_->place);
  }

  // Lines.

  void take_line_of_input(std::string_view whole) {
    const std::string_view line = trim(whole);
    if (raw_block_ != nullptr) {
      if (starts_with_name(line, raw_block_->end)) raw_block_ = nullptr;
      return emit(whole);
    }
    const std::string_view code = without_remark(line);
    std::string_view remark = dialect_.is_llvm ? "" : line.substr(code.size());
    if (code.empty() && remark.empty()) return;
    if (std::exchange(has_ended_, false)) begin_listing();

    Statement statement(code);
    for (; statement.is_label() && is_active(); statement = Statement(trim(statement.rest.substr(1))))
      take_label(statement.name);
    const bool is_skipped = !is_active();
    if (take_condition(statement) || is_skipped || take_own(statement)) {
      remark = trim(remark);
      if (!is_skipped && remark.size() > 1) blame(remark.data(), "one statement a line");
    } else if (!statement.text.empty() || !remark.empty()) {
      pass_on(statement, remark);
    }
  }

  bool take_own(const Statement& statement) {
    if (statement.is_assignment() && key_block_ == nullptr) {
      assign(statement, statement.name, trim(statement.rest.substr(1)));
    } else if (const auto macro = macros_.find(statement.name); macro != macros_.end()) {
      invoke(statement, std::shared_ptr(macro->second));
    } else if (!statement.name.starts_with('.')) {
      return false;
    } else if (const Handler handler = handler_of(statement.name)) {
      (this->*handler)(statement);
    } else if (statement.is(".param") && dialect_.place_parameter != nullptr) {
      take_parameter(statement);
    } else {
      return false;
    }
    return true;
  }

  void pass_on(const Statement& statement, std::string_view remark = {}) {
    const std::size_t start = out_.size();
    folder_.fold_line(statement.text, out_);
    // An alias may be far longer than its name.
    if (const std::size_t size = out_.size() - start; size > statement.text.size())
      spend(0, size - statement.text.size(), statement.text.data());
    emit(remark);
    if (!statement.name.starts_with('.')) return;
    if (const auto arch = statement.target()) dialect_ = dialects_(*arch);
    if (statement.is(".kernel")) forget_parameters();
    raw_block_ = find_block(dialect_.raw_blocks, statement.name);
    if (key_block_ == nullptr || statement.is(key_block_->end))
      key_block_ = find_block(dialect_.key_blocks, statement.name);
    if (statement.is(".end") && input_->place.frame == 0 && conditions_.empty()) {
      end_listing();
      has_ended_ = true;
    }
  }

  // Ends a line of the result.
  void emit(std::string_view text) {
    put(out_, text, "\n");
    provenance_.add_line(input_->place);
  }

  // Listings that are joined into one text mean what each does alone.
  void begin_listing() {
    dialect_ = dialects_(options_.default_arch);
    result_.symbols_ = {};
    macros_.clear();
    labels_.clear();
    forget_parameters();
    is_alternate_ = false;
    for (const auto& [name, value] : options_.macros.symbols) result_.symbols_.define(name, {value});
  }

  void end_listing() {
    for (const auto& [number, label] : local_labels_) {
      if (!label.if_missing.empty()) fail(label.if_missing);
    }
  }

  // Conditions.

  bool is_active() const { return conditions_.empty() || conditions_.back().is_active; }

  bool take_condition(const Statement& statement) {
    if (!statement.name.starts_with('.') || statement.is_label()) return false;
    const char* at = statement.name.data();
    if (const Test test = test_of(statement.name)) {
      const bool holds = is_active() && test(*this, statement.rest);
      conditions_.push_back({holds || !is_active(), holds, input_->place});
      return true;
    }
    if (!is_branch(statement)) return false;
    if (conditions_.empty()) blame(at, "no `.if` is open here");
    if (!statement.is(".elseif")) LineReader(statement.rest).expect_end();
    if (statement.is(".endif")) {
      conditions_.pop_back();
      return true;
    }
    Condition& condition = conditions_.back();
    if (condition.has_else) blame(at, "this `.if` has had its `.else`");
    condition.has_else = statement.is(".else");
    condition.is_active =
        !condition.is_met && (condition.has_else || folder_.require(statement.rest) != 0);
    condition.is_met |= condition.is_active;
    return true;
  }

  // Symbols and labels.

  bool is_symbol(std::string_view name) const {
    return result_.symbols_.find(name) != nullptr || parameters_.contains(name) ||
           (dialect_.predefined && dialect_.predefined(name));
  }

  Meaning look_up(std::string_view name) {
    if (name.empty()) return {};
    if (is_digit(name[0])) return {.alias = find_local_label(name)};
    if (name == "." && is_assigning_) return {.alias = label_here()};
    if (SymbolTable::Symbol* symbol = result_.symbols_.find(name)) return meaning_of(*symbol, name);
    if (const auto found = parameters_.find(name); found != parameters_.end())
      return {found->second, /*is_hex=*/true};
    return {dialect_.predefined ? dialect_.predefined(name) : std::nullopt};
  }

  Meaning meaning_of(SymbolTable::Symbol& symbol, std::string_view use) {
    SymbolTable::Definition& definition = symbol.last();
    const std::string_view text = definition.text;
    if (!definition.value) {
      spend(0, text.size(), use.data());
      definition.value = result_.symbols_.evaluate(text, dialect_.predefined, dialect_.functions);
    }
    if (definition.value) return {definition.value, definition.is_hex};
    const auto real = parse_real(text);
    if (real && dialect_.is_llvm) return {std::bit_cast<std::int64_t>(*real)};
    if (real || text.starts_with('%') || (text.starts_with(".L") && is_bare_name(text)) ||
        (!dialect_.is_llvm && dialect_.is_register(text)))
      return {.alias = text};
    // A name that is left in the text means the symbol's first definition.
    if (symbol.later) blame(use.data(), "`", use, "` has been set again, and has no value yet");
    return {};
  }

  void take_set(const Statement& statement) {
    LineReader line(statement.rest);
    const std::string_view name = line.token("a name");
    line.expect(',');
    assign(statement, name, line.take_rest());
  }

  void assign(const Statement& statement, std::string_view token, std::string_view expression) {
    const std::string_view name = unquoted(token);
    if (name.empty() || name == "." || is_digit(token[0])) blame(token.data(), "expected a name");
    if (expression.empty()) blame(expression.data(), "expected an expression");
    if (std::ranges::count(dialect_.counters, name) != 0) {
      put(out_, ".set ", name, ", ");
      folder_.fold_expression(expression, out_);
      return emit("");
    }
    const SymbolTable::Symbol* old = result_.symbols_.find(name);
    if (labels_.contains(name) || parameters_.contains(name) ||
        (old != nullptr && (old->is_fixed || statement.is(".equiv"))))
      blame(token.data(), "`", name, "` is defined already, and cannot be set");

    const Meaning meaning = folder_.evaluate(expression);
    SymbolTable::Definition definition{meaning.value, "", meaning.is_hex};
    if (!meaning.value) {
      is_assigning_ = true;
      folder_.fold_expression(expression, definition.text);
      is_assigning_ = false;
      spend(0, definition.text.size(), expression.data());
      check_postponed(definition.text, name, expression);
    }
    result_.symbols_.define(name, std::move(definition)).is_fixed = statement.is(".equiv");
  }

  // An expression that has no value yet must still be one.
  void check_postponed(std::string_view text, std::string_view name, std::string_view written) {
    if (parse_real(text) || text.starts_with('%') || text.find('@') != std::string_view::npos)
      return;
    const Names any = [&](std::string_view used) {
      if (used == name) blame(written.data(), "`", name, "` has no value yet, so it cannot be set from itself");
      return 1;
    };
    const Functions any_function = [](std::string_view, std::span<const std::int64_t>) { return 1; };
    ExpressionReader reader(text, any, any_function);
    if (!reader.whole() && !reader.is_undefined())
      blame(written.data(), "expected an expression of integers and symbols");
  }

  void take_label(std::string_view token) {
    if (const auto number = parse_number(token)) {
      LocalLabel& label = local_labels_[*number];
      label.if_missing.clear();
      out_ += name_local_label(*number, ++label.count);
    } else {
      if (is_symbol(unquoted(token)))
        blame(token.data(), "`", token, "` is a symbol already");
      labels_.emplace(unquoted(token));
      out_ += token;
    }
    emit(":");
  }

  std::string_view name_local_label(std::uint64_t number, std::uint64_t count) {
    return label_name_ = concat(".L", number, "$", count);
  }

  // For `1b` or `1f`; empty for any other word.
  std::string_view find_local_label(std::string_view word) {
    const auto number = parse_number(word.substr(0, word.size() - 1));
    if (!number || (word.back() != 'b' && word.back() != 'f')) return {};
    LocalLabel& label = local_labels_[*number];
    if (word.back() == 'b') {
      if (label.count == 0) blame(word.data(), "no label `", *number, ":` comes before this line");
      return name_local_label(*number, label.count);
    }
    if (label.if_missing.empty())
      label.if_missing = describe({word.data(), concat("no label `", *number, ":` follows")});
    return name_local_label(*number, label.count + 1);
  }

  std::string_view label_here() {
    if (!label_name_.starts_with(".L$") || !out_.ends_with(label_name_ + ":\n")) {
      label_name_ = concat(".L$", out_.size());
      emit(label_name_ + ":");
    }
    return label_name_;
  }

  // `.param NAME, SIZE, OFFSET`, with or without the first and the last.
  void take_parameter(const Statement& statement) {
    Statement operands(statement.rest);
    const bool has_name = operands.rest.starts_with(',') && !operands.name.empty() &&
                          !is_digit(operands.name[0]);
    const std::string_view name = has_name ? operands.name : "";
    if (has_name && (is_symbol(name) || labels_.contains(name))) {
      blame(name.data(), "`", name, "` is defined already; if it is the size, write `(", name, ")`");
    }
    std::string_view rest = has_name ? operands.rest.substr(1) : operands.text;
    const std::int64_t size = folder_.take_value(rest);
    rest = trim(rest);
    const bool has_offset = rest.starts_with(',');
    const std::uint64_t offset = has_offset ? folder_.require(rest.substr(1))
                                            : dialect_.place_parameter(parameters_end_, size);
    if (!has_offset) LineReader(rest).expect_end();
    parameters_end_ = offset + size;
    if (has_name) parameters_.emplace(name, dialect_.parameter_base + offset);
    put(out_, statement.name, " ", size);
    emit(has_offset ? concat(", ", offset) : "");
  }

  void forget_parameters() {
    parameters_.clear();
    parameters_end_ = 0;
  }

  // Macros and loops.

  void take_macro(const Statement& statement) {
    LineReader line(statement.rest);
    const std::string_view name = line.token("the macro's name");
    if (macros_.contains(name)) blame(name.data(), "there is a macro of this name already");
    Macro macro{read_macro_parameters(line.take_rest())};
    macro.body = take_body(statement, {".macro"}, {".endm", ".endmacro"});
    macros_.emplace(name, std::make_shared<Macro>(std::move(macro)));
  }

  // The macro may purge itself.
  void invoke(const Statement& statement, const std::shared_ptr<Macro>& macro) {
    if (macro->parameters.empty() && statement.rest.find_first_not_of(", \t") != std::string::npos)
      blame(statement.rest.data(), "the macro takes no arguments");
    const std::vector<std::string> arguments = read_arguments(statement.rest, macro->parameters);
    const Substitution substitution{macro->parameters, arguments, serial_++, macro->uses++,
                                    is_alternate_};
    ++open_bodies_;
    enter(macro->body.text, macro->body.first_line, &substitution, {input_->place},
          statement.name.data());
    --open_bodies_;
    is_exiting_ = false;
  }

  std::vector<std::string> read_arguments(std::string_view text,
                                          std::span<const MacroParameter> parameters) {
    auto arguments = read_macro_arguments(text, parameters, is_alternate_ ? &folder_ : nullptr);
    for (const std::string& argument : arguments) spend(0, argument.size() + 1, text.data());
    return arguments;
  }

  void take_repeat(const Statement& statement) {
    const std::int64_t rounds = folder_.require(statement.rest);
    if (rounds < 0) blame(statement.rest.data(), "the count is negative: ", rounds);
    loop(statement, rounds, {}, {});
  }

  void take_for_each(const Statement& statement) {
    LineReader line(statement.rest);
    const MacroParameter parameter{std::string(line.token("the name of a parameter"))};
    line.expect(',');
    const char* at = line.at();
    std::vector<std::string> values = read_arguments(line.take_rest(), {});
    if (statement.is(".irpc")) {
      if (values.size() != 1) blame(at, "expected one word or string");
      const std::string letters = std::move(values[0]);
      values.clear();
      for (const char letter : letters) values.emplace_back(1, letter);
    }
    loop(statement, values.size(), {&parameter, 1}, values);
  }

  void loop(const Statement& statement, std::uint64_t rounds,
            std::span<const MacroParameter> parameter, std::span<const std::string> values) {
    const char* at = statement.name.data();
    const Passage body = take_body(statement, {".rept", ".rep", ".irp", ".irpc"}, {".endr"});
    spend(rounds, 0, at);
    // What is sure to pass a limit is refused before it has taken any time.
    const std::uint64_t lines = rounds * std::ranges::count(body.text, '\n');
    const std::uint64_t bytes = rounds * body.text.size();
    if (lines > lines_left_ || bytes - lines > bytes_left_) spend(lines, bytes, at);

    Substitution substitution{parameter, {}, {}, 0, is_alternate_};
    if (!parameter.empty()) substitution.serial = serial_;
    ++open_bodies_;
    for (std::uint32_t round = 0; round < rounds && !is_exiting_; ++round) {
      substitution.arguments = values.subspan(values.empty() ? 0 : round, parameter.size());
      substitution.count = round;
      enter(body.text, body.first_line, &substitution, {input_->place, round + 1}, at);
    }
    --open_bodies_;
    is_exiting_ = false;
  }

  void take_stray_end(const Statement& statement) {
    blame(statement.name.data(), "no ", statement.is(".endr") ? "loop" : "`.macro`", " is open here");
  }

  void take_exit(const Statement& statement) {
    LineReader(statement.rest).expect_end();
    if (open_bodies_ == 0) blame(statement.name.data(), "this is outside any macro or loop");
    is_exiting_ = true;
  }

  void take_purge(const Statement& statement) {
    const auto macro = macros_.find(statement.rest);
    if (macro == macros_.end()) blame(statement.rest.data(), "there is no macro of this name");
    macros_.erase(macro);
  }

  void take_mode(const Statement& statement) {
    LineReader(statement.rest).expect_end();
    is_alternate_ = statement.is(".altmacro");
  }

  // Files and messages.

  void take_include(const Statement& statement) {
    const char* at = statement.rest.data();
    const Expansion::Included& included = open(only_string(statement.rest), at);
    if (depth_ + 1 >= kDeepestExpansion && std::ranges::count(file_stack_, &included.source) != 0)
      blame(at, "this file includes itself without end");
    file_stack_.push_back(&included.source);
    enter(included.source.code(), included.first_line, nullptr, {input_->place}, at);
    file_stack_.pop_back();
  }

  // llvm-mc looks in the working directory, and then in those of -I.
  const Expansion::Included& open(std::string_view name, const char* at) {
    std::vector<fs::path> folders{""};
    for (const std::string& folder : options_.macros.include_directories) folders.emplace_back(folder);
    folders.push_back(folder_of(*file_stack_.back()));
    for (const fs::path& folder : folders) {
      // "-" alone would be standard input.
      const fs::path path = folder.empty() && name == "-" ? fs::path("./-") : folder / name;
      std::error_code error;
      if (!fs::exists(path, error)) continue;
      if (!fs::is_regular_file(path, error)) blame(at, path.native(), " is no regular file");
      const fs::path key = fs::canonical(path, error);
      if (const auto known = result_.included_.find(key); known != result_.included_.end())
        return known->second;
      if (const std::uint64_t size = fs::file_size(path, error); size > bytes_left_)
        spend(0, size, at);
      try {
        Expansion::Included& included = result_.included_.try_emplace(key, path).first->second;
        included.first_line = provenance_.add_file(included.source);
        return included;
      } catch (const Error& cause) {
        fail(describe({at, "this file cannot be included"}), "\n", cause.what());
      }
    }
    blame(at, "there is no such file here or beside this one; -I adds a folder to look in");
  }

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is a Handler
  void take_error(const Statement& statement) {
    const bool has_message = statement.is(".error") && !statement.rest.empty();
    blame(statement.name.data(), has_message ? std::string(only_string(statement.rest))
                                             : concat("`", statement.name, "` is reached"));
  }

  void take_warning(const Statement& statement) {
    provenance_.add_note(input_->place,
                         statement.rest.empty() ? "warning" : only_string(statement.rest));
  }

  Expansion& result_;
  Provenance& provenance_;
  const AssembleOptions& options_;
  const Dialects dialects_;
  Dialect dialect_;
  Folder folder_;
  std::string out_;

  Input* input_ = nullptr;
  std::vector<const Source*> file_stack_;
  std::vector<Condition> conditions_;
  const ir::DirectiveBlock* raw_block_ = nullptr;
  const ir::DirectiveBlock* key_block_ = nullptr;
  unsigned depth_ = 0;
  unsigned open_bodies_ = 0;
  std::uint64_t lines_left_ = kMostExpandedLines;
  std::uint64_t bytes_left_ = kMostExpandedBytes;
  bool is_exiting_ = false;
  bool has_ended_ = false;

  ByName<std::shared_ptr<Macro>> macros_;
  std::uint64_t serial_ = 0;
  bool is_alternate_ = false;

  std::unordered_set<std::string, StringHash, std::equal_to<>> labels_;
  std::map<std::uint64_t, LocalLabel> local_labels_;
  std::string label_name_;
  bool is_assigning_ = false;
  ByName<std::int64_t> parameters_;
  std::uint64_t parameters_end_ = 0;
};

Expansion::Included::Included(const fs::path& path)
    : file(path), source(as_text(file.bytes()), file.name()) {}

Expansion::Expansion(std::string_view text, const AssembleOptions& options, Dialects dialects,
                     When when)
    : written_(text, options.name) {
  if (when == When::kAlways || !options.macros.symbols.empty() ||
      Expander(*this, options, dialects).has_work())
    expanded_.emplace(Expander(*this, options, dialects).run(), options.name, provenance_);
}

}  // namespace unkern
