// The first pass over a source file. It follows the changes of section, and drops all debug
// information but the source lines.
#pragma once

#include <unordered_set>

#include "object/elf/model.h"
#include "target/amdgpu/source/values.h"

namespace unkern::amdgpu::source {

struct Statement {
  enum class Kind : std::uint8_t { kLabel, kDirective, kLocation, kCode, kMention };

  /// A label's name; a directive's line, or all the lines of its block; a run of instructions; or a
  /// symbol that debug information names, which the image then lists as LLVM's does.
  std::string_view text;
  Kind kind;
  std::uint32_t section;
};

struct Statements {
  std::vector<Statement> all;
  std::vector<elf::Model::Section> sections;  // with no content; the first stands for none
  std::unordered_set<std::string_view> functions;
  std::unordered_set<std::string_view> objects;
  const char* debug_information = nullptr;  // the first line of it
};

/// As target::find_source_target.
std::optional<std::string_view> find_target(std::string_view code);
/// What follows `.amdgcn_target`, without its triple.
std::string_view read_target_id(LineReader& line);

/// What follows the name in a `.type` line.
unsigned read_symbol_type(LineReader& line);

Statements read_statements(std::string_view code, const Scope& scope, Faults& faults);

}  // namespace unkern::amdgpu::source
