// All that holds an address in a kernel's code, and all that may.
#pragma once

#include <unkern/binary.h>

#include "target/nvidia/listing/function_pointers.h"
#include "target/nvidia/sass/printer.h"

namespace unkern::nvidia {

class KernelAddresses {
 public:
  struct Record {
    Attribute attribute;
    std::optional<std::vector<Cell>> cells;
    bool lists_all_exits;
  };
  struct Site {
    elf::Relocation relocation;
    bool has_addend;
    bool is_label;
  };

  /// Only a module listing needs the attributes that describe parameters.
  KernelAddresses(const Module& module, const Kernel& kernel, sass::Printer& printer,
                  bool with_parameters = false);

  /// The places that something may refer to which cannot follow them, each with the reason.
  /// Functions that `pointers` is not certain of are not among them.
  std::map<std::uint64_t, std::string> fixed_places(bool with_doubts_in_code = true) const;
  /// Where the pointer lies, for messages.
  std::string describe(const FunctionPointer& pointer) const;

  const EditableCubin& cubin;
  const std::size_t index;
  const std::vector<sass::Symbol> functions;
  sass::Code code;

  sass::CodeAddresses in_code;
  std::vector<Site> relocations;
  std::vector<Record> attributes;
  BankAddresses bank;
  FunctionPointers pointers;
  std::vector<std::uint64_t> targets;  // those that need a label, besides the code's own

 private:
  void gather_relocations(const isa::Table& table);
  void gather_attributes(bool with_parameters);
  void doubt_attribute(const Attribute& attribute);

  std::vector<sass::Remark> doubts_;
};

}  // namespace unkern::nvidia
