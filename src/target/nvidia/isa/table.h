// A table as the engine reads it: flat arrays that refer to each other by index. They hold no
// pointers, so the same bytes serve whether they were built in or packed from a file a moment ago,
// and all the architectures of a pack share whatever they agree on. See spec.h for the model.
#pragma once

#include <tuple>

#include "target/nvidia/isa/field.h"
#include "target/nvidia/isa/spec.h"

namespace unkern::isa {

// Some consecutive elements of the pack's one array of T.
template <typename T>
struct Slice {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  bool operator==(const Slice&) const = default;
};

// A token of a form's text, or a field that prints one.
struct Atom {
  TokenKey key;
  Slice<char> text;
  std::uint32_t field;  // its index, if the text is empty
  TokenKind kind;
  std::array<std::uint8_t, 3> unused{};

  bool is_field() const { return text.count == 0; }
};

constexpr std::uint64_t key_bit(TokenKey key) {
  return std::uint64_t{1} << (key * 0x9e3779b97f4a7c15 >> 58);
}

using Piece = Slice<Atom>;
inline constexpr Piece kIllegal = {.first = ~0U, .count = 0};

struct Choice {
  Word bits;
  Slice<Pattern> rows;
  Slice<Piece> cells;  // row by row, at least one a row: kIllegal marks the illegal ones
  std::uint32_t columns;
  std::array<std::uint32_t, 3> unused{};
};

struct Slot {
  static constexpr std::uint16_t kConstant = 0xffff;
  Piece text;
  std::uint16_t choice;
  std::uint16_t column;
};

// Fields whose text, or the text around them, changes only when they are all zeros or all ones.
// One addition tests them all: a carry reaches a field's top bit only through all its lower ones.
struct EdgeWatch {
  Word low_bits = 0;    // all but the top bit of each field
  Word first_bits = 0;  // the lowest of each
  Word full_tops = 0;   // the top bits of those that are special when all ones
  Word empty_tops = 0;  // and when all zeros

  // A field's top bit if it is specially full, the one below if it is specially empty.
  Word flags(Word word) const {
    const Word low = word & low_bits;
    return ((low + first_bits) & word & full_tops) | (~((low + low_bits) | word) & empty_tops) >> 1;
  }
};

// A field with other values that change the text around it.
struct Watch {
  Word mask;
  Word ordinary;  // a value that is not among them
  Slice<Word> special;
  std::uint64_t unused = 0;
};

// Each register field of a form has one.
struct RegisterUse {
  Word bits;
  Slice<Use> cases;
  std::uint64_t field;
};

struct Form {
  Pattern pattern;
  Word field_bits;
  EdgeWatch edges;
  Slice<Slot> slots;
  Slice<Choice> choices;
  Slice<Watch> watches;
  Slice<RegisterUse> uses;
  // Sets of key_bit: the tokens that all its texts have, and those that any has.
  std::uint64_t needed_keys;
  std::uint64_t possible_keys;
  std::uint32_t target;     // the index of its code address's field
  bool has_wide_registers;  // pairs or more, in some of its words
  bool is_listed;
  bool has_code_address;
  std::uint8_t size;
  std::uint32_t traits;
  std::uint32_t unused = 0;
};

using FormIndex = std::uint32_t;

struct Mnemonic {
  TokenKey key;
  Slice<char> name;
  Slice<FormIndex> forms;  // in the order that the encoder tries them
};

struct Architecture {
  Slice<char> name;
  Slice<char> oracle;
  Slice<char> traits;  // separated by blanks
  Slice<RegisterClass> registers;
  Slice<Mnemonic> mnemonics;       // sorted by key
  Slice<FormIndex> forms;          // sorted by opcode
  Slice<FormIndex> by_opcode;      // each under every opcode that it has
  Slice<FormIndex> opcode_starts;  // where each opcode starts in that, and where the last ends
  // An opcode is `word >> shift & mask`, for both of these together.
  std::array<std::uint32_t, 2> opcode_shifts;
  std::array<std::uint32_t, 2> opcode_masks;
};

template <template <typename> class Array>
using Arrays =
    std::tuple<Array<Architecture>, Array<RegisterClass>, Array<Mnemonic>, Array<FormIndex>,
               Array<Form>, Array<Watch>, Array<RegisterUse>, Array<Use>, Array<Word>, Array<Slot>,
               Array<Choice>, Array<Pattern>, Array<Piece>, Array<Atom>, Array<Field>, Array<char>>;

// Heads the bytes of a pack. Here `first` counts bytes from the pack's start.
using Directory = std::array<Slice<std::byte>, std::tuple_size_v<Arrays<Slice>>>;

class Table {
 public:
  // The tables of a pack, which must be aligned as a Word and outlive them.
  static std::size_t count(const void* pack) { return Table(pack, 0).all<Architecture>().size(); }
  Table(const void* pack, std::size_t index);

  std::string_view arch() const { return text(architecture_->name); }
  std::string_view oracle() const { return text(architecture_->oracle); }
  std::span<const RegisterClass> registers() const { return get(architecture_->registers); }
  std::span<const Mnemonic> mnemonics() const { return get(architecture_->mnemonics); }
  std::span<const FormIndex> form_indices() const { return get(architecture_->forms); }
  // The trait's bit in Form::traits; 0 if the table has no such trait.
  std::uint32_t trait(std::string_view name) const;

  const Mnemonic* find_mnemonic(TokenKey key) const;

  std::size_t opcode_count() const { return architecture_->opcode_starts.count - 1; }
  std::size_t opcode_of(Word word) const {
    const Architecture& own = *architecture_;
    return (low_half(word) >> own.opcode_shifts[0] & own.opcode_masks[0]) |
           (low_half(word) >> own.opcode_shifts[1] & own.opcode_masks[1]);
  }

  // Those with the word's opcode.
  std::span<const FormIndex> forms_like(Word word) const {
    const FormIndex* start = &get(architecture_->opcode_starts)[opcode_of(word)];
    return get(architecture_->by_opcode).subspan(start[0], start[1] - start[0]);
  }

  const Form* find_form(Word word) const {
    for (const FormIndex index : forms_like(word)) {
      const Form& own = form(index);
      if (own.pattern.matches(word) && (!own.is_listed || has_rows_for(own, word))) return &own;
    }
    return nullptr;
  }

  const Form& form(FormIndex index) const { return all<Form>()[index]; }
  const Field& field(const Atom& atom) const { return all<Field>()[atom.field]; }
  const Field& target(const Form& of) const { return all<Field>()[of.target]; }
  const Field& field(const RegisterUse& use) const { return all<Field>()[use.field]; }
  Use use_in(const RegisterUse& use, Word word) const {
    return get(use.cases)[use.bits == 0 ? 0 : low_half(gather(word, use.bits))];
  }
  std::string_view text(Slice<char> slice) const { return {get(slice).data(), slice.count}; }
  Piece cell(const Choice& choice, std::size_t row, std::size_t column) const {
    return get(choice.cells)[row * std::max(choice.columns, 1U) + column];
  }

  template <typename T>
  std::span<const T> get(Slice<T> slice) const {
    return all<T>().subspan(slice.first, slice.count);
  }

 private:
  template <typename T>
  using View = std::span<const T>;

  template <typename T>
  View<T> all() const {
    return std::get<View<T>>(arrays_);
  }

  bool has_rows_for(const Form& of, Word word) const;

  Arrays<View> arrays_;
  const Architecture* architecture_;
};

// The bytes of a pack, as words for their alignment. Throws Error on text that names no field.
std::vector<Word> pack(std::span<const TableSpec> tables);

// One table that owns its pack.
class PackedTable {
 public:
  explicit PackedTable(const TableSpec& spec) : pack_(pack({&spec, 1})), table_(pack_.data(), 0) {}
  PackedTable(const PackedTable&) = delete;
  PackedTable& operator=(const PackedTable&) = delete;

  const Table& operator*() const { return table_; }
  const Table* operator->() const { return &table_; }

 private:
  std::vector<Word> pack_;
  Table table_;
};

}  // namespace unkern::isa
