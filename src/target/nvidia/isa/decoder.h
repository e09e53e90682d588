// From a word to its text, straight from the table. stencil.h makes this fast.
#pragma once

#include "target/nvidia/isa/table.h"

namespace unkern::isa {

// The first row that the word matches, unless that is an illegal one.
inline std::optional<std::uint32_t> select_row(const Table& table, const Choice& choice,
                                               Word word) {
  const auto rows = table.get(choice.rows);
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    if (!rows[row].matches(word)) continue;
    return table.cell(choice, row, 0) != kIllegal ? std::optional(row) : std::nullopt;
  }
  return {};
}

struct Decoded {
  const Form* form;
  std::array<std::uint32_t, kMaxChoices> rows;  // for each of the form's choices
};

// Empty for a word that the table has no evidence for.
std::optional<Decoded> decode(const Table& table, Word word);

template <typename Visitor>
void for_each_atom(const Table& table, const Decoded& decoded, Visitor visit) {
  const auto choices = table.get(decoded.form->choices);
  for (const Slot& slot : table.get(decoded.form->slots)) {
    const Piece piece =
        slot.choice == Slot::kConstant
            ? slot.text
            : table.cell(choices[slot.choice], decoded.rows[slot.choice], slot.column);
    for (const Atom& atom : table.get(piece)) visit(atom);
  }
}

// Where a word of a form with a code address leads.
std::uint64_t target_of(const Table& table, const Form& form, Word word, std::uint64_t address);

std::string render(const Table& table, const Decoded& decoded, Word word, std::uint64_t address,
                   Fidelity fidelity);

// What the vendor's tool prints for the word, as far as the table knows.
std::optional<std::string> vendor_text(const Table& table, Word word, std::uint64_t address);

}  // namespace unkern::isa
