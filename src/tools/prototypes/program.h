// The functions of a library that can be reached from its exports.
//
// Each is traced once, after its callees, for what its own code does and what it hands on. `settle`
// then carries evidence along the calls, in both directions, until nothing changes.
#pragma once

#include <deque>

#include "tools/prototypes/function.h"

namespace unkern::prototypes {

class Program {
 public:
  explicit Program(const SharedObject& library);

  /// Traces an export, and all that it calls.
  FunctionId trace(const SharedObject::Symbol& symbol);
  void settle();

  const SharedObject& library() const { return library_; }
  Function& operator[](FunctionId id) { return functions_[id]; }

  struct Callee {
    FunctionId id;
    /// The caller's compiler may have known which registers it leaves alone.
    bool is_local;
  };
  /// The function at `address`, or the one that a PLT stub there leads to.
  Callee at(Address address);
  /// The function that the pointer at `slot` points to.
  Callee through(Address slot);
  /// A function of which nothing is known.
  FunctionId add_opaque();

  /// Counts work, and returns false once far more has been done than a library of this size needs.
  bool spend(std::uint64_t steps);

 private:
  FunctionId defined_at(Address address);
  void trace_from(FunctionId root);
  void learn_from_caller(const Call& call);
  bool learn_from_callee(Function& caller, const Call& call, bool follows_extents);

  const SharedObject& library_;
  std::deque<Function> functions_;
  std::unordered_map<Address, FunctionId> by_entry_;
  std::unordered_map<Address, Callee> by_target_;
  std::unordered_map<Address, FunctionId> by_slot_;
  std::vector<FunctionId> order_;  // callees first, but for recursion
  std::uint64_t steps_left_;
};

}  // namespace unkern::prototypes
