// Turns table specs into the flat arrays of table.h, storing each distinct sequence once.

#include <set>

#include "support/fail.h"
#include "support/row_pool.h"
#include "target/nvidia/isa/table.h"

namespace unkern::isa {
namespace {

template <typename T>
using Pool = RowPool<T, Slice<T>>;

// Descending, so that a field comes before a shorter reading of its low bits.
using FieldMasks = std::set<Word, std::greater<>>;

bool is_wide(const UseSpec& spec) {
  return std::ranges::any_of(spec.cases, [](Use use) { return use.known() && use.width() > 1; });
}

// False if the field is not of that kind.
bool add_edge(EdgeWatch& edges, Word mask, const std::set<Word>& special) {
  const bool at_edges = special.size() == special.count(0) + special.count(mask);
  if (!at_edges || count_bits(mask) < 2 || runs_of(mask).size() != 1) return false;
  const Word top = mask & ~(mask >> 1);
  edges.low_bits |= mask ^ top;
  edges.first_bits |= lowest_bit(mask);
  if (special.contains(mask)) edges.full_tops |= top;
  if (special.contains(0)) edges.empty_tops |= top;
  return true;
}

class Packer {
 public:
  void add_table(const TableSpec& spec) {
    const TableHeader& header = spec.header;
    if (header.registers != registers_) pieces_.clear();
    registers_ = header.registers;
    std::string traits;
    for (const std::string& trait : header.traits) traits += trait + ' ';
    const std::uint32_t compiled = header.trait(kCompiledTrait);

    std::vector<FormIndex> forms;
    for (const auto& [value, specs] : spec.opcodes) {
      const auto first = static_cast<std::ptrdiff_t>(forms.size());
      for (const FormSpec& form : specs)
        forms.push_back(add_form(form, (form.traits & header.trait(kListedTrait)) != 0));
      put_first(compiled, forms.begin() + first, forms.end());
    }
    Architecture architecture{.name = add(header.arch),
                              .oracle = add(header.oracle),
                              .traits = add(traits),
                              .registers = add(header.registers),
                              .mnemonics = add_mnemonics(forms, compiled),
                              .forms = add(forms)};
    index_by_opcode(header, std::move(forms), architecture);
    add_one(architecture);
  }

  std::vector<Word> finish() const {
    const auto words_for = [](std::size_t size) {
      return (size + sizeof(Word) - 1) / sizeof(Word);
    };
    std::vector<Word> words(words_for(sizeof(Directory)));
    Directory directory;
    auto* entry = directory.data();
    const auto append = [&](const auto& pool) {
      const auto bytes = std::as_bytes(std::span(pool.items));
      const std::size_t start = words.size();
      words.resize(start + words_for(bytes.size()));
      std::ranges::copy(bytes, std::as_writable_bytes(std::span(words).subspan(start)).begin());
      *entry++ = {static_cast<std::uint32_t>(start * sizeof(Word)),
                  static_cast<std::uint32_t>(bytes.size())};
    };
    std::apply([&](const auto&... pools) { (append(pools), ...); }, pools_);
    std::memcpy(words.data(), directory.data(), sizeof directory);
    return words;
  }

 private:
  template <typename Items, typename T = typename Items::value_type>
  Slice<T> add(const Items& items) {
    return std::get<Pool<T>>(pools_).add(items);
  }
  template <typename T>
  std::uint32_t add_one(const T& item) {
    return std::get<Pool<T>>(pools_).add_one(item);
  }
  template <typename T>
  std::span<const T> get(Slice<T> slice) const {
    return std::get<Pool<T>>(pools_)[slice];
  }
  template <typename T>
  const T& at(std::uint32_t index) const {
    return get(Slice<T>{index, 1})[0];
  }

  template <typename Iterator>
  void put_first(std::uint32_t trait, Iterator begin, Iterator end) const {
    std::stable_partition(begin, end, [&](FormIndex i) { return at<Form>(i).traits & trait; });
  }

  void index_by_opcode(const TableHeader& header, std::vector<FormIndex> forms, Architecture& to) {
    unsigned place = 0;
    for (std::size_t i = 0; const auto [first, count] : runs_of(header.opcode_bits)) {
      to.opcode_shifts.at(i) = first - place;
      to.opcode_masks.at(i++) = low_half(bit_range(place, count));
      place += count;
    }

    std::ranges::stable_sort(forms, std::greater{}, [&](FormIndex index) {
      const auto& form = at<Form>(index);
      return form.is_listed ? 1 + count_bits(form.pattern.mask) : 0;
    });
    std::vector<std::vector<FormIndex>> lists(std::size_t{1} << place);
    for (const FormIndex index : forms) {
      const Pattern& pattern = at<Form>(index).pattern;
      const Word fixed = gather(pattern.value & pattern.mask, header.opcode_bits);
      const Word open = gather(~pattern.mask, header.opcode_bits);
      Word rest = 0;
      do lists[low_half(fixed | rest)].push_back(index);
      while ((rest = (rest - open) & open) != 0);
    }

    std::vector<FormIndex> all;
    std::vector<FormIndex> starts = {0};
    for (const std::vector<FormIndex>& list : lists) {
      all.insert(all.end(), list.begin(), list.end());
      starts.push_back(all.size());
    }
    to.by_opcode = add(all);
    to.opcode_starts = add(starts);
  }

  Piece add_piece(const std::string& source) {
    if (const auto known = pieces_.find(source); known != pieces_.end()) return known->second;
    std::vector<Atom> atoms;
    for (std::string_view rest = source; !rest.empty();) {
      std::vector<Token> tokens;
      lex(take_until(rest, '<'), registers_, Spaces::kKeep, tokens);
      for (const Token& token : tokens)
        atoms.push_back({token.key, add(token.text), 0, token.kind});
      if (rest.empty()) break;
      const auto field = parse_field(take_until(rest, '>'), registers_);
      if (!field) fail("\"", source, "\" holds a field that cannot be read");
      const TokenKind kind = field->notation == Notation::kRegister ? TokenKind::kRegister
                             : is_float(field->notation)            ? TokenKind::kFloat
                                                                    : TokenKind::kInteger;
      atoms.push_back({field->key(), {}, add_one(*field), kind});
    }
    return pieces_[source] = add(atoms);
  }

  Choice add_choice(const ChoiceSpec& spec) {
    std::vector<Pattern> rows;
    std::vector<Piece> cells;
    for (const RowSpec& row : spec.rows) {
      rows.push_back(row.pattern);
      if (row.cells) {
        for (const std::string& cell : *row.cells) cells.push_back(add_piece(cell));
      }
      cells.resize(rows.size() * std::max<std::size_t>(spec.columns, 1),
                   row.cells ? Piece{} : kIllegal);
    }
    return {spec.bits, add(rows), add(cells), static_cast<std::uint32_t>(spec.columns)};
  }

  // Every piece that the slot can print.
  std::vector<Piece> pieces_of(const Slot& slot, std::span<const Choice> choices) const {
    if (slot.choice == Slot::kConstant) return {slot.text};
    const Choice& choice = choices[slot.choice];
    std::vector<Piece> pieces;
    for (std::size_t i = slot.column; i < choice.cells.count; i += choice.columns) {
      if (get(choice.cells)[i] != kIllegal) pieces.push_back(get(choice.cells)[i]);
    }
    return pieces;
  }

  // One watch for each run of a field's bits that the rows test together.
  Slice<Watch> add_watches(const FormSpec& spec, const FieldMasks& field_masks, EdgeWatch& edges) {
    std::vector<Watch> watches;
    Word watched = 0;
    for (const Word mask : field_masks) {
      if ((mask & watched) != 0) continue;
      std::set<Word> special;
      bool whole = true;
      for (const ChoiceSpec& choice : spec.choices) {
        for (const RowSpec& row : choice.rows) {
          const Word tested = row.pattern.mask & mask;
          if (tested != 0) special.insert(row.pattern.value & mask);
          whole &= tested == 0 || tested == mask;
        }
      }
      if (special.empty() || !whole) continue;
      watched |= mask;
      if (add_edge(edges, mask, special)) continue;
      Word ordinary = 0;
      while (ordinary != mask && special.contains(ordinary)) ordinary = (ordinary - mask) & mask;
      watches.push_back({mask, ordinary, add(std::vector(special.begin(), special.end()))});
    }
    for (const ChoiceSpec& choice : spec.choices) {
      for (const RowSpec& row : choice.rows) {
        for (const Word mask : field_masks) {
          if ((row.pattern.mask & mask & ~watched) != 0) fail("a row tests part of a field");
        }
      }
    }
    return add(watches);
  }

  Slice<RegisterUse> add_uses(const FormSpec& spec,
                              const std::map<Word, std::uint32_t>& registers) {
    std::vector<RegisterUse> uses;
    for (const auto& [mask, field] : registers) {
      const auto use = std::ranges::find(spec.uses, mask, &UseSpec::field);
      uses.push_back(use != spec.uses.end() ? RegisterUse{use->bits, add(use->cases), field}
                                            : RegisterUse{0, add(std::vector<Use>(1)), field});
    }
    return add(uses);
  }

  FormIndex add_form(const FormSpec& spec, bool is_listed) {
    std::vector<Choice> choices;
    for (const ChoiceSpec& choice : spec.choices) choices.push_back(add_choice(choice));
    std::vector<Slot> slots;
    std::vector<std::uint16_t> columns(choices.size());
    for (const SlotSpec& slot : spec.slots) {
      slots.push_back(
          slot.choice ? Slot{{}, static_cast<std::uint16_t>(*slot.choice), columns[*slot.choice]++}
                      : Slot{add_piece(slot.text), Slot::kConstant, 0});
    }

    FieldMasks field_masks;
    std::map<Word, std::uint32_t> registers;
    Word field_bits = 0;
    std::optional<std::uint32_t> target;
    std::uint64_t needed_keys = 0;
    std::uint64_t possible_keys = 0;
    for (const Slot& slot : slots) {
      std::uint64_t in_all = ~std::uint64_t{0};
      for (const Piece piece : pieces_of(slot, choices)) {
        std::uint64_t keys = 0;
        for (const Atom& atom : get(piece)) {
          if (atom.kind != TokenKind::kSpace) keys |= key_bit(atom.key);
          if (!atom.is_field()) continue;
          const auto& field = at<Field>(atom.field);
          field_masks.insert(field.mask);
          if (field.notation == Notation::kRegister) registers.emplace(field.mask, atom.field);
          field_bits |= field.mask;
          if (field.relative) target = atom.field;
        }
        in_all &= keys;
        possible_keys |= keys;
      }
      needed_keys |= in_all;
    }
    Word tested = spec.pattern.mask;
    for (const Choice& choice : choices) tested |= choice.bits;
    if ((tested & field_bits) != 0)
      fail("bits ", format_bits(tested & field_bits), " are in a field and select as well");
    EdgeWatch edges;
    const Slice<Watch> watches = add_watches(spec, field_masks, edges);
    return add_one(Form{spec.pattern, field_bits, edges, add(slots), add(choices), watches,
                        add_uses(spec, registers), needed_keys, possible_keys, target.value_or(0),
                        std::ranges::any_of(spec.uses, is_wide), is_listed, target.has_value(),
                        spec.size, spec.traits});
  }

  // A mnemonic is the first name of an instruction's text.
  Slice<Mnemonic> add_mnemonics(std::vector<FormIndex> forms, std::uint32_t compiled) {
    put_first(compiled, forms.begin(), forms.end());
    std::map<TokenKey, std::pair<Slice<char>, std::vector<FormIndex>>> users;
    for (const FormIndex index : forms) {
      const auto& form = at<Form>(index);
      bool may_lack_name = true;
      for (const Slot& slot : get(form.slots)) {
        if (!std::exchange(may_lack_name, false)) break;
        for (const Piece piece : pieces_of(slot, get(form.choices))) {
          const auto name = std::ranges::find(get(piece), TokenKind::kName, &Atom::kind);
          if (name == get(piece).end()) {
            may_lack_name = true;
            continue;
          }
          auto& [text, list] = users[name->key];
          text = name->text;
          if (list.empty() || list.back() != index) list.push_back(index);
        }
      }
    }
    std::vector<Mnemonic> mnemonics;
    mnemonics.reserve(users.size());
    for (const auto& [key, use] : users) mnemonics.push_back({key, use.first, add(use.second)});
    return add(mnemonics);
  }

  Arrays<Pool> pools_;
  std::vector<RegisterClass> registers_;
  std::unordered_map<std::string, Piece> pieces_;
};

}  // namespace

std::vector<Word> pack(std::span<const TableSpec> tables) {
  Packer packer;
  for (const TableSpec& table : tables) packer.add_table(table);
  return packer.finish();
}

}  // namespace unkern::isa
