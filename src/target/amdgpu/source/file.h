// A source file for llvm-mc, on its way to a code object:
//
//   statements.cpp   lines → statements, each in its section
//   cutter.cpp       statements → functions, and the pieces and symbols that are declared here
//   listing/         functions → code, as for any listing
//   file.cpp         pieces → offsets
//   object.cpp       all of that → sections, symbols and relocations, for code_object/linker.h
#pragma once

#include "ir/source_file.h"

#include "target/amdgpu/code_object/code_object.h"
#include "target/amdgpu/source/line_table.h"
#include "target/amdgpu/source/surroundings.h"

namespace unkern::amdgpu::source {

inline constexpr std::size_t kNone = ~std::size_t{0};

/// A stretch of a section whose inner distances are known without the rest: a function, or data.
struct Piece {
  std::size_t section;
  Alignment alignment;
  std::size_t function = kNone;
  Buffer bytes;
  std::uint64_t zeros = 0;  // in a section with no bytes
  std::vector<Postponed> postponed;
};

struct Place {
  std::size_t piece = kNone;
  std::uint64_t offset = 0;
  std::string_view label;  // in a function, where only that can say the offset
};

struct Symbol {
  std::string_view name;
  const char* at;  // where it is first named, which is LLVM's order
  Place place;
  std::optional<unsigned> binding;
  unsigned type = STT_NOTYPE;
  unsigned visibility = STV_DEFAULT;
  std::uint64_t size = 0;
  std::string_view size_text;  // of a `.size` line
  Place size_place;
};

struct Descriptor {
  Stated<std::string_view> lines;
  std::string_view kernel;
  Place place;
  std::size_t function = kNone;
};

struct Metadata {
  Buffer document;
  /// The functions that it describes, and where in the document.
  std::vector<std::pair<std::size_t, Extent>> entries;
};

struct CounterReset {
  const char* at;
  bool is_vector;
  unsigned count;
};

class File : public ir::SourceFile {
 public:
  File(const SymbolTable& table, TargetId id);

  void settle(std::span<ir::Function> functions,
              const std::function<void(ir::Function&)>& read_again) override;
  const char* find_data(std::span<const ir::Function> functions) const override;
  void check_apart(std::span<const ir::Function> functions, Faults& faults) const override;
  Buffer link(std::span<const ir::Function> functions, Product product, std::vector<Fault>& notes,
              Faults& faults) const override;

  /// Null if no line but an expression names it.
  const Symbol* find_symbol(std::string_view name) const;

  const TargetId target;
  const Scope scope;
  const char* at = nullptr;
  unsigned version = 6;
  std::vector<elf::Model::Section> sections;  // with no content
  std::vector<Piece> pieces;
  std::vector<Symbol> symbols;
  std::unordered_map<std::string_view, std::size_t> symbol_indices;
  std::deque<std::string> names;  // that the text does not hold
  std::vector<Descriptor> descriptors;
  std::vector<Metadata> metadata;
  std::vector<std::shared_ptr<Surroundings>> surroundings;  // by function
  std::vector<CounterReset> resets;
  LineTable line_table;
  const char* first_data = nullptr;
  const char* debug_information = nullptr;

 private:
  void settle_counters(std::span<ir::Function> functions,
                       const std::function<void(ir::Function&)>& read_again);
};

/// As target::cut_source_file.
std::shared_ptr<File> cut_file(std::string_view code, const SymbolTable& symbols,
                               const ir::Heading& heading, std::vector<ir::Function>& functions,
                               Faults& faults);

}  // namespace unkern::amdgpu::source
