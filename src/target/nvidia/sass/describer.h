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
  /// What the shapes of one kind of instruction leave out.
  struct Blanks {
    std::vector<const isa::Field*> numbers;
    Word number_bits = 0;
    bool shows_descriptor = false;
  };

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
  std::unordered_map<const Lifter::Kind*, Blanks> blanks_;
  std::unordered_map<Word, Recipe, isa::WordHash> recipes_;  // by shape
};

}  // namespace unkern::sass
