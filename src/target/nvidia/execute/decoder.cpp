#include "target/nvidia/execute/decoder.h"

#include <charconv>

#include "support/strings.h"
#include "target/nvidia/execute/program.h"

namespace unkern::execute {
namespace {

std::optional<unsigned> place_in(std::string_view list, std::string_view word) {
  for (unsigned place = 0; !list.empty(); ++place) {
    if (take_until(list, ' ') == word) return place;
  }
  return {};
}

std::vector<std::string_view> suffixes_in(const ir::Operand& operand) {
  const std::string_view text = operand.text;
  const std::size_t dot = text.find('.', text.rfind(']') + 1);
  if (dot == std::string_view::npos || operand.kind == OperandKind::kFloat) return {};
  std::vector<std::string_view> suffixes = split(text.substr(dot + 1), '.');
  for (std::string_view& suffix : suffixes) suffix = suffix.substr(0, suffix.find('|'));
  std::erase(suffixes, "reuse");
  return suffixes;
}

Predicate predicate_of(const ir::Operand& operand) {
  Decoder::require(operand.kind == OperandKind::kPredicate);
  const ir::RegisterRange& name = operand.registers[0];
  const unsigned file = name.file.starts_with('U') ? kUniformPredicates : 0;
  return {static_cast<u8>(name.first ? file + *name.first : +kTrue), operand.text.starts_with('!')};
}

std::optional<u32> row_of(const ir::RegisterRange& name) {
  if (name.file == "RZ" || name.file == "URZ") return {};
  Decoder::require(name.first.has_value() && (name.file == "R" || name.file == "UR"));
  return (name.file == "R" ? kGeneralRows : kUniformRows) + *name.first;
}

}  // namespace

Decoder::Decoder(Program& in, std::size_t function, const ir::Instruction& of, ir::Parts parts,
                 std::optional<u64> relocated)
    : program(in),
      instruction(of),
      function_(function),
      parts_(std::move(parts)),
      relocated_(relocated),
      guard_(parts_.guard ? predicate_of(*parts_.guard) : Predicate()) {}

void Decoder::refuse() {
  throw NotImplemented{};  // NOLINT(bugprone-std-exception-baseclass)
}

std::optional<unsigned> Decoder::one_of(std::string_view modifiers) {
  for (auto own = parts_.modifiers.begin(); own != parts_.modifiers.end(); ++own) {
    if (const auto place = place_in(modifiers, *own)) return parts_.modifiers.erase(own), place;
  }
  return {};
}

bool Decoder::has(std::string_view modifier) { return one_of(modifier).has_value(); }

void Decoder::ignore(std::string_view modifiers) {
  while (one_of(modifiers)) {
  }
}

unsigned Decoder::exactly_one_of(std::string_view modifiers) {
  const auto place = one_of(modifiers);
  require(place.has_value());
  return *place;
}

std::optional<unsigned> Decoder::suffix_of(std::string_view suffixes) {
  for (const std::string_view own : suffixes_in(peek())) {
    if (const auto place = place_in(suffixes, own)) return ++suffixes_taken_, place;
  }
  return {};
}

const ir::Operand& Decoder::peek_after(std::size_t count) const {
  require(left() > count);
  return parts_.operands[next_ + count];
}

const ir::Operand& Decoder::take() {
  const ir::Operand& operand = peek();
  ++next_;
  suffixes_taken_ = 0;
  return operand;
}

bool Decoder::take(std::string_view text) {
  return left() != 0 && peek().text == text && (take(), true);
}

std::string_view Decoder::sign_marks() const {
  const std::string_view text = peek().text;
  return text.substr(0, next_is_number() ? 0 : text.find_first_not_of("-|~"));
}

std::pair<u32, u32> Decoder::signs(u32 sign_bits) const {
  const std::string_view marks = sign_marks();
  require(marks.empty() || (marks == "~") == (sign_bits == 0));
  return {marks.ends_with('|') ? ~sign_bits : ~0U, marks == "~"             ? ~0U
                                                   : marks.starts_with('-') ? sign_bits
                                                                            : 0};
}

In<> Decoder::register_in(const ir::RegisterRange& name, unsigned rows) {
  const auto row = row_of(name);
  if (!row) return constant(std::vector<u32>(rows));
  program.use_rows(*row, rows);
  return {*row};
}

In<> Decoder::constant(std::span<const u32> words) { return program.constant(words); }

u32 Decoder::immediate_field() const { return read_at<u32>(instruction.encoding.bytes(), 4, ""); }

s64 Decoder::value_of(const ir::Operand& number) const {
  require(std::holds_alternative<s64>(number.value));
  return relocated_ ? static_cast<s64>(*relocated_) : std::get<s64>(number.value);
}

// The text of a float is exact, but for a NaN's, whose bits only the word has.
In<> Decoder::immediate(const ir::Operand& operand, unsigned rows, bool is_float) {
  require(rows <= 2);
  const std::string_view text =
      std::string_view(operand.text).substr(operand.text[0] == '+' ? 1 : 0);
  u64 bits = 0;
  if (text.find("0x") != std::string_view::npos) {
    bits = value_of(operand);
  } else if (text.find("NAN") != std::string_view::npos) {
    bits = u64{immediate_field()} << (rows == 2 ? 32 : 0);
  } else {
    double number = 0;
    const char* end = text.data() + text.size();
    require(is_float && std::from_chars(text.data(), end, number).ptr == end);
    bits = rows == 2 ? std::bit_cast<u64>(number) : std::bit_cast<u32>(static_cast<float>(number));
  }
  const u32 words[] = {static_cast<u32>(bits), static_cast<u32>(bits >> 32)};
  return constant(std::span(words).first(rows));
}

In<> Decoder::source(unsigned rows, bool is_float) {
  if (next_is_number() || peek().text.ends_with("NAN")) return immediate(take(), rows, is_float);
  require(suffixes_in(peek()).size() == suffixes_taken_);
  if (next_is(OperandKind::kRegister)) return register_in(take().registers[0], rows);
  const auto [bank, address] = constant_address();
  require(address.base.is_constant && address.uniform.is_constant);
  return program.bank_words(bank, address.offset, rows);
}

Signed<u32> Decoder::halves() {
  if (!next_is_number() && !peek().text.ends_with("NAN")) {
    const auto [keep, flip] = signs(0x80008000);
    return {source(1, false), keep, flip};
  }
  take(), take();
  return {constant(std::array{immediate_field()})};
}

Out Decoder::out(unsigned rows) {
  require(next_is(OperandKind::kRegister) && suffixes_in(peek()).size() == suffixes_taken_);
  const auto row = row_of(take().registers[0]);
  require(row || rows <= kWidestOperand);
  if (!row) return {};
  program.use_rows(*row, rows);
  return {*row, all_if(*row < kGeneralRows)};
}

Predicate Decoder::predicate() { return predicate_of(take()); }

Predicate Decoder::optional_predicate(bool otherwise) {
  return next_is(OperandKind::kPredicate) ? predicate() : Predicate{kTrue, !otherwise};
}

PredicateOut Decoder::predicate_out() {
  const Predicate own = predicate();
  require(!own.is_negated);
  return {own.index == kTrue ? u8{kDiscardedPredicate} : own.index};
}

PredicateOut Decoder::optional_predicate_out() {
  return next_is(OperandKind::kPredicate) ? predicate_out() : PredicateOut();
}

s64 Decoder::number() {
  require(next_is(OperandKind::kInteger));
  return value_of(take());
}

// What stands before the last brackets is a bank, or a descriptor that only advises the caches.
Address Decoder::address_in(const ir::Operand& operand, bool is_wide) {
  const std::string_view text = operand.text;
  const In<> zero = constant(std::array<u32, 2>{});
  Address address{zero, zero, static_cast<s32>(value_of(operand))};
  for (const ir::RegisterRange& name : operand.registers) {
    if (name.span.start < text.rfind('[')) continue;
    std::string_view suffix = text.substr(name.span.start + name.span.size);
    suffix = suffix.substr(0, suffix.find_first_of("+]"));
    const auto form = place_in(" .64 .U32 .X4 .X8 .X16", suffix);
    require(form.has_value());
    const bool is_pair = *form == 1 || (is_wide && *form == 0);
    const In<> in = register_in(name, is_pair ? 2 : 1);
    if (name.file.starts_with('U')) {
      address.uniform = in, address.has_wide_uniform = is_pair;
    } else {
      address.base = in, address.has_wide_base = is_pair;
      address.shift = *form > 2 ? *form - 1 : 0;
    }
  }
  return address;
}

Address Decoder::address(bool is_wide) {
  require(next_is(OperandKind::kMemory) &&
          (peek().text.starts_with('[') || peek().text.starts_with("desc[")));
  return address_in(take(), is_wide);
}

std::pair<unsigned, Address> Decoder::constant_address() {
  require(next_is(OperandKind::kConstant));
  std::string_view text = peek().text;
  take_until(text, '[');
  const auto bank = parse_unsigned(take_until(text, ']'));
  require(bank.has_value() && *bank < Program::kBanks);
  return {*bank, address_in(take(), false)};
}

u64 Decoder::function_address() const { return Program::address_of(function_); }

const Operation* Decoder::target() {
  const s64 place = number();
  return program.operation_at(relocated_ ? place : function_address() + place);
}

unsigned Decoder::approximation(std::string name) { return program.approximation(std::move(name)); }

void Decoder::keep_alive(std::shared_ptr<const void> kept) { program.keep(std::move(kept)); }

Operation Decoder::finish(const Action& action) const {
  require(left() == 0 && parts_.modifiers.empty());
  return {guard_, action};
}

}  // namespace unkern::execute
