// Turning a lifted function's instructions into statements.
//
// An operation is named by its mnemonic, and by what its operands and modifiers say besides their
// registers and numbers. With no modifier, the encoding is no part of the name.
#pragma once

#include "target/amdgpu/gcn/shape.h"

namespace unkern::gcn {

/// What a function's instructions do not say themselves.
struct Remarks {
  /// By offset, what stands for an instruction's literal or its distance.
  std::map<std::uint64_t, std::vector<ir::Input>> addresses;
  /// Where the code lies, if some use of the program counter is not understood.
  std::optional<std::uint64_t> doubtful_address;
};

/// It learns as it goes, so keep one for each thread.
class Describer {
 public:
  explicit Describer(Decoder decoder) : decoder_(decoder) {}

  ir::Semantics describe(const ir::Function& function, const Remarks& remarks);
  ir::Input symbol(const std::string& name) { return {ir::Input::Kind::kSymbol, names_(name)}; }
  const Decoder& decoder() const { return decoder_; }

 private:
  /// An instruction that was met before.
  struct Memo {
    std::uint64_t bits = 0;
    const Shape* shape = nullptr;
    std::uint32_t first_input = 0;   // in `inputs_`
    std::uint32_t first_result = 0;  // in `results_`
    std::uint32_t input_count = 0;
  };

  Memo look_into(const ir::Function& function, ir::Index index, const Remarks& remarks);

  Decoder decoder_;
  ir::Names names_;
  std::unordered_map<std::string, Shape> shapes_;
  std::vector<Memo> memos_;
  std::vector<ir::Input> inputs_;
  std::vector<ir::Register> results_;
  std::vector<ir::Input> own_inputs_;  // of the instruction at hand
  std::string key_;
};

}  // namespace unkern::gcn
