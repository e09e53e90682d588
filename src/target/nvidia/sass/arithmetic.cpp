// Plain arithmetic as operations that are named by their text: "FFMA.FTZ =1, -#1, #1, #1".

#include <numeric>

#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/sass/recipe.h"

namespace unkern::sass {
namespace {

using ir::Operation;
using Part = Recipe::Part;

// These treat both of the first sources alike.
constexpr std::string_view kSymmetric[] = {".FTZ",  ".FMZ", ".SAT", ".RN",  ".RM",
                                           ".RP",   ".RZ",  ".U32", ".HI",  ".X",
                                           ".WIDE", ".64",  ".MMA", ".NAN", ".BF16_V2"};
constexpr std::pair<std::string_view, std::string_view> kMirrored[] = {
    {".LT", ".GT"}, {".LE", ".GE"}, {".LTU", ".GTU"}, {".LEU", ".GEU"}};
constexpr std::string_view kWord = "#1";

struct Operand {
  std::string text;
  std::vector<Part> inputs;
  bool is_predicate = false;

  bool is_source() const { return !inputs.empty() && !is_predicate; }
  unsigned width() const {
    unsigned sum = 0;
    for (const Part& part : inputs)
      sum += part.kind == Part::Kind::kNumber && part.field->places >> 32 != 0 ? 2 : part.count;
    return sum;
  }
};

/// The atoms of one operand, with `?` in its text for each wide number and each register.
struct Atoms {
  std::string text;
  std::vector<const isa::Field*> fields;
};

class Namer {
 public:
  Namer(const Sample& sample, ir::Names& names)
      : sample_(sample),
        names_(names),
        kind_(Lifter::kind_of(sample.instruction)),
        computes_(kind_.properties->value_of("computes").value_or("")) {}

  bool run(Recipe& recipe) {
    if (!read_text() || !std::ranges::all_of(kind_.operands, [&](const auto& operand) {
          return operand.slot == 'g' || (shown_ & operand.field->mask) != 0 ||
                 (operand.field->is_top(sample_.word) &&
                  (operand.use.read == 0 || computes_ == "copy"));
        }))
      return false;
    if (!std::ranges::all_of(sample_.numbers,
                             [&](const isa::Field* field) { return (shown_ & field->mask) != 0; }))
      return false;
    Operation operation;
    operation.family = operation.name = names_(name_of(modifiers_, operands_));
    for (const Part& part : results_)
      operation.results.resize(operation.results.size() + part.count);
    if (computes_ == "copy" && !make_copy(operation)) return false;
    find_sum(operation);
    find_variants(operation);
    recipe.operation = std::move(operation);
    recipe.results = results_;
    for (const Operand& operand : operands_)
      recipe.inputs.insert(recipe.inputs.end(), operand.inputs.begin(), operand.inputs.end());
    return true;
  }

 private:
  bool has_only(std::initializer_list<std::string_view> allowed) const {
    return std::ranges::all_of(
        modifiers_, [&](std::string_view one) { return std::ranges::count(allowed, one) != 0; });
  }

  // With RZ or PT, an instruction may have another name or hide the operand.
  Word without_aliases() const {
    Word word = with_usual_numbers(sample_.word, sample_.numbers);
    for (const auto& [field, use, file, slot] : kind_.operands) {
      if (use.read == 0 || slot == 'g' ||
          (computes_ == "copy" && kind_.properties->memory.size() == 1))
        continue;
      const Word other = isa::blend(word, field->mask, field->bits(0));
      const auto decoded = isa::decode(sample_.table, other);
      if (decoded && decoded->form == kind_.form) word = other;
    }
    return word;
  }

  bool read_text() {
    const isa::Table& table = sample_.table;
    const Word word = without_aliases();
    const auto decoded = isa::decode(table, word);
    if (!decoded || decoded->form != kind_.form) return false;
    modifiers_ = Instruction(table, word).modifiers();
    std::vector<Atoms> all;
    bool has_mnemonic = false;
    isa::for_each_atom(table, *decoded, [&](const isa::Atom& atom) {
      const std::string_view text = table.text(atom.text);
      has_mnemonic |= text == kind_.mnemonic;
      const bool is_blank = atom.kind == isa::TokenKind::kSpace && !atom.is_field();
      if (text == "," || (all.empty() && has_mnemonic && is_blank)) return void(all.emplace_back());
      if (all.empty() || is_blank || text == ";") return;
      if (!atom.is_field()) return void(all.back().text += text);
      const isa::Field& field = table.field(atom);
      const bool is_left_out =
          field.notation == isa::Notation::kRegister
              ? !field.is_top(word)
              : std::ranges::count(sample_.numbers, field.mask, &isa::Field::mask) != 0;
      all.back().text += is_left_out ? "?" : field.text(word, 0);
      if (is_left_out) all.back().fields.push_back(&field);
    });
    return std::ranges::all_of(all, [&](const Atoms& atoms) { return take_operand(atoms); });
  }

  // The table has the widths of registers only.
  unsigned width_of_numbers() const {
    unsigned most = 1;
    for (const auto& operand : kind_.operands) most = std::max(most, operand.use.width());
    return most == 1 || computes_ == "copy" ? most : 0;
  }

  bool take_operand(const Atoms& atoms) {
    Operand& operand = operands_.emplace_back(Operand{atoms.text});
    if (atoms.fields.empty()) return true;
    if (atoms.fields.size() != 1) return false;
    const isa::Field* field = atoms.fields[0];
    shown_ |= field->mask;
    const auto fill = [&](const std::string& with) {
      operand.text.replace(operand.text.find('?'), 1, with);
    };
    if (field->notation != isa::Notation::kRegister) {
      if (!take_constant(field, operand)) {
        const bool is_word =
            width_of_numbers() == 1 && operand.text == "?" && field->places >> 32 == 0 &&
            (field->notation == isa::Notation::kHex || field->notation == isa::Notation::kF32);
        fill(is_word ? std::string(kWord) : concat("n", static_cast<unsigned>(field->notation)));
        operand.inputs = {{Part::Kind::kNumber, field}};
      }
      return !field->relative;
    }

    const auto own = std::ranges::find(kind_.operands, field->mask,
                                       [](const auto& one) { return one.field->mask; });
    if (own == kind_.operands.end() || (own->use.read != 0) == (own->use.written != 0) ||
        operand.text.find('[') != std::string::npos)
      return false;
    operand.is_predicate = own->file >= ids::kPredicates;
    const auto width = static_cast<std::uint8_t>(own->use.width());
    fill(concat(own->use.written != 0 ? "=" : "#",
                operand.is_predicate ? "p" : concat(unsigned{width})));
    const Part part{Part::Kind::kRegisters, field, own->file, width};
    if (own->use.written != 0) {
      results_.push_back(part);
    } else {
      operand.inputs = {field->is_top(sample_.word)
                            ? Part{Part::Kind::kFixedNumber, nullptr, operand.is_predicate, width}
                            : part};
    }
    return true;
  }

  // "-c[0x3][?]" becomes "-#1".
  bool take_constant(const isa::Field* field, Operand& operand) const {
    const std::size_t start = operand.text.find("c[0x");
    const std::size_t end = operand.text.find("][?]");
    const auto width = static_cast<std::uint8_t>(width_of_numbers());
    if (start == std::string::npos || end == std::string::npos || width == 0) return false;
    const auto bank =
        isa::parse_hex(std::string_view(operand.text).substr(start + 2, end - start - 2));
    if (!bank) return false;
    operand.text.replace(start, end + 4 - start, concat("#", unsigned{width}));
    operand.inputs = {{Part::Kind::kConstants, field, static_cast<std::uint16_t>(*bank), width}};
    return true;
  }

  std::string name_of(std::span<const std::string_view> modifiers,
                      std::span<const Operand> operands) const {
    std::string name(kind_.mnemonic);
    for (const std::string_view modifier : modifiers) name += modifier;
    for (const Operand& operand : operands) put(name, " ", operand.text);
    return name;
  }

  bool make_copy(Operation& operation) const {
    const unsigned width = operation.results.size();
    if (operands_.size() != 2 || !has_only({".64", ".128"}) ||
        operands_[0].text != concat("=", width) || operands_[1].text != concat("#", width))
      return false;
    for (unsigned i = 0; i < width; ++i)
      operation.results[i] = {Operation::Result::Rule::kCopy, static_cast<std::uint8_t>(i)};
    return true;
  }

  void find_sum(Operation& operation) const {
    std::vector<std::uint8_t> sources;  // where each starts among the inputs
    std::optional<Word> number;
    unsigned next = 0;
    for (const Operand& operand : operands_) {
      const bool is_bare = operand.text.find_first_of("-~!|.") == std::string::npos;
      if (!is_bare || (operand.is_predicate && !operand.inputs.empty())) return;
      if (operand.is_source()) sources.push_back(next);
      if (operand.inputs.empty() && operand.text.starts_with("0x"))
        number = isa::parse_hex(operand.text);
      next += operand.width();
    }
    if (results_.empty() || results_[0].base >= ids::kPredicates) return;
    const auto bit = [&](std::size_t source) {
      return static_cast<std::uint8_t>(1U << sources[source]);
    };
    Operation::Sum& sum = operation.sum;
    if (computes_ == "sum" && modifiers_.empty() && !number) {
      for (std::size_t i = 0; i < sources.size(); ++i) sum.addends |= bit(i);
    } else if (computes_ == "product-sum" && has_only({".U32", ".WIDE"}) && sources.size() == 3) {
      sum = {bit(2), sources[0], sources[1]};
    } else if (computes_ == "shift-sum" && modifiers_.empty() && sources.size() == 2 && number) {
      sum = {bit(1), sources[0], sum.kAbsent, true, static_cast<std::uint8_t>(*number)};
    } else if (computes_ == "shift" && has_only({".L", ".U32"}) && sources.size() >= 2) {
      sum = {0, sources[0], sources[1], true};
    }
  }

  // Bit `row` of a truth table is its result where the sources have the bits of `row`, first to
  // last.
  static std::string permute_table(std::string_view text, std::span<const std::size_t> order) {
    const unsigned table = isa::parse_hex(text).value_or(0);
    unsigned permuted = 0;
    for (unsigned row = 0; row < 8; ++row) {
      unsigned old_row = 0;
      for (unsigned i = 0; i < 3; ++i) old_row |= (row >> (2 - i) & 1) << (2 - order[i]);
      permuted |= (table >> old_row & 1) << row;
    }
    return concat(Hex{permuted});
  }

  // A carry depends on which two addends come first.
  std::size_t count_movable(std::size_t sources) const {
    const bool is_symmetric = std::ranges::all_of(
        modifiers_, [](std::string_view one) { return std::ranges::count(kSymmetric, one) != 0; });
    const bool commutes = kind_.properties->has("commutes") && is_symmetric &&
                          kind_.properties->value_of("pipe") != "fp64";
    const bool is_bare_sum = computes_ == "sum" && modifiers_.empty() && results_.size() == 1;
    if (sources == 3 && (is_bare_sum || (computes_ == "table" && has_only({".LUT"})))) return 3;
    const bool mirrors = computes_ == "comparison" &&
                         has_only({".EQ",  ".NE",  ".LT",  ".LE",  ".GT",  ".GE",  ".EQU", ".NEU",
                                   ".LTU", ".LEU", ".GTU", ".GEU", ".NUM", ".NAN", ".AND", ".OR",
                                   ".XOR", ".U32", ".U64", ".S64", ".EX",  ".FTZ", ".BF"});
    // A predicate among the results may say which source was chosen.
    const bool is_impartial =
        results_.size() == 1 &&
        ((computes_ == "extreme" && has_only({".U32", ".S32", ".U16x2", ".S16x2", ".RELU"})) ||
         (computes_ == "bits" && has_only({".AND", ".OR", ".XOR"})));
    return sources >= 2 && (commutes || mirrors || is_impartial) ? 2 : 0;
  }

  void find_variants(Operation& operation) const {
    std::vector<std::size_t> places;
    std::vector<unsigned> starts;
    unsigned next = 0;
    for (std::size_t i = 0; i < operands_.size(); next += operands_[i++].width()) {
      starts.push_back(next);
      if (operands_[i].is_source()) places.push_back(i);
    }
    std::vector<std::size_t> order(count_movable(places.size()));
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::string_view> modifiers = modifiers_;
    for (std::string_view& modifier : modifiers) {
      for (const auto& [less, greater] : kMirrored) {
        if (computes_ == "comparison")
          modifier = modifier == less ? greater : modifier == greater ? less : modifier;
      }
    }
    while (std::ranges::next_permutation(order).found) {
      std::vector<std::size_t> origins(operands_.size());
      std::iota(origins.begin(), origins.end(), 0);
      for (std::size_t i = 0; i < order.size(); ++i) origins[places[i]] = places[order[i]];
      std::vector<Operand> operands;
      std::vector<std::uint8_t> inputs;
      for (const std::size_t origin : origins) {
        Operand& operand = operands.emplace_back(operands_[origin]);
        if (computes_ == "table" && operand.text.starts_with("0x"))
          operand.text = permute_table(operand.text, order);
        for (unsigned i = 0; i < operand.width(); ++i) inputs.push_back(starts[origin] + i);
      }
      operation.add_variant(names_(name_of(modifiers, operands)), std::move(inputs));
    }
  }

  const Sample& sample_;
  ir::Names& names_;
  const Lifter::Kind& kind_;
  const std::string_view computes_;
  std::vector<std::string_view> modifiers_;
  std::vector<Operand> operands_;
  std::vector<Part> results_;
  Word shown_ = 0;  // the bits of the fields that the operands have
};

}  // namespace

bool name_by_text(const Sample& sample, Codec& codec, ir::Names& names, Recipe& recipe) {
  const Lifter::Kind& kind = Lifter::kind_of(sample.instruction);
  if (!(kind.has("plain") || kind.has("commutes") || kind.has("computes")) ||
      !kind.implicit.empty() || kind.masked || kind.merges)
    return false;
  const auto spelling = codec.spell(sample.word, 0);
  return spelling && spelling->hidden_bits.empty() && Namer(sample, names).run(recipe);
}

}  // namespace unkern::sass
