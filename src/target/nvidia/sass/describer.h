// Turning a lifted function's words into statements.
#pragma once

#include "target/nvidia/sass/addresses.h"
#include "target/nvidia/sass/recipe.h"

namespace unkern::sass {

/// What a function's words do not say themselves, by the instruction's index.
struct Remarks {
  std::map<ir::Index, Spelled> addresses;
  std::map<ir::Index, std::vector<ir::Input>> relocations;
  bool has_doubts = false;  // whether all code addresses were found
};

/// It learns as it goes, so keep one for each thread.
class Describer {
 public:
  /// The table must outlive it.
  explicit Describer(const isa::Table& table)
      : table_(table), generation_(generation_of(table.arch())), codec_(table) {}

  ir::Semantics describe(const ir::Function& function, const Remarks& remarks);
  ir::Input symbol(const std::string& name) { return {ir::Input::Kind::kSymbol, names_(name)}; }

 private:
  /// The shapes of one kind of instruction, and what they leave out.
  struct Shapes {
    struct RegisterField {
      Word mask;
      Word top;  // the bits of RZ or PT, which stay in a shape
      Word first;
    };

    std::vector<RegisterField> registers;
    std::vector<const isa::Field*> numbers;
    Word number_bits = 0;
    std::map<Word, Recipe> recipes;
  };

  /// In front of the maps, since most instructions are of a few shapes.
  template <typename Key, typename Found>
  using Cache = std::vector<std::pair<Key, Found*>>;
  static constexpr std::size_t kCached = 1 << 11;

  Shapes& shapes_of(const Lifter::Kind& kind, Word word);
  const Recipe& recipe_of(const ir::Function& function, const ir::Instruction& instruction,
                          bool is_relocated);
  void add_number(const ir::Function& function, ir::Index index, const isa::Field& field,
                  const Remarks& remarks, ir::Semantics& semantics);
  void add_statement(const ir::Function& function, ir::Index index, const Recipe& recipe,
                     const Remarks& remarks, ir::Semantics& semantics);
  void describe_launch(const ir::Function& function, ir::Semantics& semantics) const;

  const isa::Table& table_;
  const Generation& generation_;
  Codec codec_;
  ir::Names names_;
  std::unordered_map<const Lifter::Kind*, Shapes> shapes_;
  Cache<const Lifter::Kind*, Shapes> recent_kinds_{kCached};
  Cache<std::pair<Word, const Shapes*>, const Recipe> recent_shapes_{kCached};
};

}  // namespace unkern::sass
