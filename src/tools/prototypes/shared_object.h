// A shared library as the dynamic loader sees it, so one without section headers reads the same.
#pragma once

#include <elf.h>

#include <optional>
#include <unordered_map>

#include <unkern/prototypes.h>

#include "support/bytes.h"

namespace unkern::prototypes {

using Address = std::uint64_t;

struct Range {
  Address start;
  Address end;
  Address description;  // in .eh_frame
};

class SharedObject {
 public:
  struct Symbol {
    enum class Kind { kFunction, kResolver, kData };  // a resolver returns the function to use

    std::string_view name;
    std::string_view version;
    bool is_default;
    Kind kind;
    Address address;  // 0 for an import
    std::uint64_t size;
  };

  /// Throws Error.
  explicit SharedObject(Bytes bytes);

  std::string_view soname() const { return soname_; }
  const std::vector<Symbol>& exports() const { return exports_; }

  /// The symbol whose address the loader puts in this slot of the offset table, or null.
  const Symbol* bound_at(Address slot) const;

  /// From `address` to the end of its segment; nothing if it is in none.
  Bytes data_at(Address address) const { return from(address, PF_R); }
  Bytes code_at(Address address) const { return from(address, PF_X); }
  std::uint64_t code_size() const;

  /// The function around `address`, as the unwinding tables have it.
  std::optional<Range> function_around(Address address) const;

 private:
  Bytes from(Address address, std::uint32_t permission) const;
  Bytes table(std::int64_t tag) const;
  std::uint64_t number(std::int64_t tag) const;
  void read_dynamic(const Elf64_Phdr& segment);
  std::uint64_t count_symbols() const;
  void read_versions();
  Symbol symbol(const Elf64_Sym& entry, std::uint64_t index) const;
  Elf64_Sym symbol_entry(std::uint64_t index) const;
  void read_exports();
  void read_bindings(std::int64_t table_tag, std::int64_t size_tag);
  void read_unwinding(Address header);

  Bytes bytes_;
  std::vector<Elf64_Phdr> segments_;  // those that are loaded, by address
  std::unordered_map<std::int64_t, std::uint64_t> dynamic_;
  std::string_view soname_;
  std::unordered_map<std::uint16_t, std::string_view> versions_;
  std::vector<Symbol> exports_;
  std::unordered_map<Address, Symbol> bindings_;

  struct Frame {
    Address start;
    Address description;
  };
  std::vector<Frame> frames_;  // by start
};

}  // namespace unkern::prototypes
