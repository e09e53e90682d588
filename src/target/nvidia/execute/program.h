// A kernel and all that it may call, decoded once into operations.

#pragma once

#include <map>

#include "ir/findings.h"
#include "target/nvidia/execute/action.h"
#include "target/nvidia/execute/linked_module.h"

namespace unkern::execute {

class Program {
 public:
  static constexpr unsigned kBanks = 32;

  /// Where an operation comes from, and what is seldom needed of it.
  struct Origin {
    std::size_t function = 0;
    u32 offset = 0;
    u8 cycles = 0;
    ir::Waits waits;
    std::string text;
  };

  /// A finding of `check`, between two operations.
  struct Hazard {
    std::size_t earlier;
    std::size_t later;
    std::string_view kind;
    std::string message;
    unsigned scoreboard;  // a wait on which would mend it, if any
  };

  /// A row of constants that a launch fills from a bank.
  struct BankWord {
    u32 row;
    unsigned bank;
    u32 offset;
  };

  /// With `counts`, each operation counts its executions. Throws Error.
  Program(const LinkedModule& in, const Kernel& of, ir::Target& target, bool counts);
  Program(const Program&) = delete;

  const LinkedModule& linked;
  const Kernel& kernel;
  const unsigned sm;

  std::vector<Operation> operations;  // the kernel's own come first
  std::vector<Origin> origins;
  std::vector<Row> constants;
  std::vector<BankWord> bank_words_used;
  std::vector<Hazard> hazards;
  std::vector<std::string> approximations;
  std::vector<std::string> not_implemented;
  u32 uniform_rows = 0;
  u32 rows = kGeneralRows;
  u32 barrier_rows = kBarrierRows;
  u8 copy_scoreboards = 0;  // those that groups of copies signal
  bool has_stack = false;
  bool has_heap = false;

  static u64 address_of(std::size_t function) {
    return (u64{kCodeWindow} << 32) + (u64{function} << kFunctionBits);
  }
  /// Null if no instruction starts there.
  const Operation* operation_at(u64 address) const;
  std::size_t index_of(const Operation* operation) const { return operation - operations.data(); }
  std::string_view name_of(std::size_t function) const;
  /// "`LDG.E R2, [R4.64]` at 0x40 (scale.cu:12)"
  std::string describe(const Operation* operation) const;

  // For the decoder.

  In<> constant(std::span<const u32> words);
  /// Refuses a word of the driver's whose meaning is not known.
  In<> bank_words(unsigned bank, u32 offset, unsigned count);
  void use_rows(u32 first, unsigned count);
  unsigned approximation(std::string name);
  void keep(std::shared_ptr<const void> kept) { kept_.push_back(std::move(kept)); }

 private:
  static constexpr unsigned kFunctionBits = 26;

  struct Extent {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  std::vector<std::size_t> reachable_functions() const;
  void decode_function(std::size_t function, ir::Target& target);
  Operation stopping_at(std::string form);

  std::map<std::size_t, Extent> functions_;
  std::map<std::vector<u32>, u32> constant_rows_;
  std::map<std::tuple<unsigned, u32, unsigned>, u32> bank_rows_;
  std::vector<std::shared_ptr<const void>> kept_;
};

}  // namespace unkern::execute
