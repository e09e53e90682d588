// Where the arguments of a known signature go: section 3.2.3 of the psABI.
#pragma once

#include <map>

#include "prototypes/abi.h"

namespace unkern::prototypes {

/// How one type is passed.
struct Passing {
  enum Part { kEmpty, kVector, kInteger };  // the greater wins where two share eight bytes

  AbiType type;  // kMemory for any struct
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;
  std::array<Part, 2> parts{};
  bool is_in_memory = false;
  bool is_x87 = false;
  bool is_whole_vector = false;
};

class Placer {
 public:
  /// Before any parameter.
  void place_result(const Passing& result);
  void place(const Passing& parameter, std::string_view name);

  /// Fills in `prototype` and returns true, unless the signature is empty.
  bool finish(bool is_variadic, Prototype& prototype);

 private:
  void place_on_stack(const Passing& parameter, std::string_view name);
  void add(unsigned input, AbiType type, std::string name, bool is_spare = false);

  AbiType returns_{AbiType::Class::kVoid, 0};
  std::vector<std::string> return_locations_;
  std::map<unsigned, AbiParameter> parameters_;  // by input
  unsigned integers_ = 0;
  unsigned vectors_ = 0;
  unsigned slots_ = 0;
  bool needs_all_integers_ = false;
  bool needs_all_vectors_ = false;
};

}  // namespace unkern::prototypes
