// A function's virtual registers, and the places where its lines name them.

#pragma once

#include <unordered_map>

#include "ir/register_rules.h"
#include "ir/syntax.h"
#include "text/line_reader.h"
#include "transform/registers/directives.h"

namespace unkern::transform {

using VirtualId = std::uint32_t;

struct Virtual {
  enum class Role : std::uint8_t {
    kDeclared,
    kKeeper,     // of another register, which is put aside
    kTemporary,  // it stands for a spilled one in one line, and cannot be spilled itself
  };

  std::string name;  // with its `%`
  const ir::RegisterClass* kind;
  unsigned width;
  Role role = Role::kDeclared;
  const char* at = nullptr;
  bool needs_all_lanes = false;

  /// "%name[2]"
  std::string element(unsigned index) const { return concat(name, "[", index, "]"); }
};

/// `%name`, `%name[2]` or `%name[2:3]` in a line.
struct Mention {
  std::uint32_t start;  // in the text
  std::uint32_t end;
  VirtualId id;
  std::uint16_t element;
  std::uint16_t count;
  ir::Register stand_in = 0;  // for the first element
  ir::Register physical = 0;  // that, until one is assigned
};

/// The size of the `%name` that starts the text; 0 if none does.
std::size_t virtual_name_size(std::string_view text);
bool names_a_virtual(std::string_view text);

class Virtuals {
 public:
  /// Both must outlive it.
  Virtuals(const ir::RegisterRules& rules, const ir::Syntax& syntax)
      : rules_(rules), syntax_(syntax) {}

  /// Takes what follows `.reg`. Declaring the same again changes nothing.
  void declare(LineReader& line);
  /// One that no line of the user's can name.
  VirtualId make(const ir::RegisterClass& kind, unsigned width, Virtual::Role role);

  std::size_t size() const { return all_.size(); }
  bool has(std::string_view name) const { return by_name_.contains(name); }
  Virtual& operator[](VirtualId id) { return all_[id]; }
  const Virtual& operator[](VirtualId id) const { return all_[id]; }
  /// Null if there is none.
  const ir::RegisterClass* class_named(std::string_view name) const;
  const ir::RegisterClass* class_of(ir::Register id) const;

  /// Appends them. Blames one that is not declared, and an index that it does not have.
  void find_mentions(std::string_view text, std::vector<Mention>& mentions) const;
  /// "R4", "v[4:5]"
  std::string physical_name(const Mention& mention) const;
  /// The text with the physical registers in place of the mentions.
  std::string substitute(std::string_view text, std::span<const Mention> mentions) const;
  /// Gives each mention a stand-in that the line has no other use for, and that is aligned as the
  /// element is. The line can then be assembled, to learn what it does with each.
  std::string with_stand_ins(std::string_view text, std::span<Mention> mentions) const;

 private:
  VirtualId add(Virtual fresh);
  Mention read_mention(std::string_view text, std::size_t start) const;

  const ir::RegisterRules& rules_;
  const ir::Syntax& syntax_;
  std::deque<Virtual> all_;
  std::unordered_map<std::string_view, VirtualId> by_name_;
};

}  // namespace unkern::transform
