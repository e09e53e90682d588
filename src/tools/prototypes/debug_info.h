// Prototypes as DWARF gives them, where a library still has that.
#pragma once

#include <unordered_map>

#include "object/dwarf/entries.h"
#include "tools/prototypes/passing.h"

namespace unkern::prototypes {

class DebugInfo {
 public:
  DebugInfo() = default;
  /// Throws Error if there is some, but it cannot be read.
  explicit DebugInfo(Bytes library);

  /// Nothing if the function is not described, or has a type whose way of passing is not certain.
  std::optional<Signature> find_signature(const SharedObject::Symbol& symbol) const;

 private:
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};

  struct Node {
    std::uint64_t offset;
    std::uint32_t tag;
    std::uint32_t depth;
    std::string_view name;
    std::string_view linkage_name;
    std::uint64_t type = kNone;
    std::uint64_t origin = kNone;         // what it is an instance of
    std::uint64_t specification = kNone;  // what it completes
    std::uint64_t size = kNone;
    std::uint64_t position = 0;   // of a member, in bytes; a function's address
    std::uint64_t count = 0;      // of an array's elements
    std::uint32_t alignment = 0;  // if the source asks for one
    std::uint8_t encoding = 0;
    std::uint8_t convention = 0;
    bool is_external = false;
    bool is_declaration = false;
    bool is_vector = false;
    bool is_bit_field = false;
    bool has_prototype = false;
    bool is_from_gcc = false;
    bool stays_in_rdi = false;
  };
  struct Sections;

  class Classifier;

  void add(const dwarf::Entry& entry, Sections& sections);
  void index_functions();
  const Node* find(std::uint64_t offset) const;
  std::vector<const Node*> children(const Node& parent) const;
  /// The first of `node` and the entries that it refers to for which `has` holds; else `node`.
  const Node& inherited(const Node& node, bool (*has)(const Node&)) const;

  std::vector<std::shared_ptr<std::uint8_t[]>> unpacked_;
  std::vector<Node> nodes_;  // by offset
  std::unordered_map<std::string_view, const Node*> by_name_;
  std::unordered_map<Address, const Node*> by_address_;
};

}  // namespace unkern::prototypes
