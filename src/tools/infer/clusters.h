// Sightings with their fields taken out, sorted into those that could be one form.
#pragma once

#include <set>

#include "tools/infer/index_set.h"
#include "tools/infer/specimen.h"

namespace unkern::infer {

/// A token or a field.
struct Piece {
  std::string text;  // as table files have it
  std::optional<isa::Field> field;
  bool is_in_name;  // the mnemonic, or one of its modifiers
  bool is_value;    // a number or a register, whether or not its field is known
};

/// The bits of a field, and the values that may change the text around it or hide it.
struct Operand {
  Word mask;
  std::vector<Word> specials;
  Word ordinary;  // stands for all other values
  std::optional<isa::Field> float_field;

  bool is_special(Word word) const { return std::ranges::count(specials, word & mask) != 0; }
};

struct Shape {
  Word bits;
  std::vector<std::uint32_t> pieces;
  const Sighting* example;
  std::size_t compiled = 0;  // how many of its lines a compiler wrote
  bool is_torn = false;      // some value matters after all: its lines differ, or one has a NaN
  bool may_move = false;     // it holds a number that might change with its address

  bool has(std::uint32_t piece) const { return std::ranges::count(pieces, piece) != 0; }
};

struct Cluster {
  Key key;
  std::optional<isa::RegisterClass> guard;  // with one, shapes have none
  std::vector<Operand> operands;
  std::set<Word> whole_operands;  // the bits of all the fields between two commas
  std::vector<Piece> pieces;      // in the order of the text; each shape has some of them
  /// For each piece, the earlier ones that no text shows to be so.
  std::vector<IndexSet> unordered;
  std::vector<Shape> shapes;

  Word field_bits() const;
  bool is_compiled() const;
};

struct Clustering {
  std::vector<Cluster> clusters;
  /// The sightings from which all this follows.
  std::vector<const Sighting*> telling;
};

/// The result points into `sightings`.
Clustering cluster(std::span<const Sighting> sightings, const Priors& priors);

}  // namespace unkern::infer
