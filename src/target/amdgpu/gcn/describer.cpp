#include "target/amdgpu/gcn/describer.h"

#include "support/text.h"
#include "target/amdgpu/gcn/parts.h"

namespace unkern::gcn {
namespace {

using ir::Flow, ir::Index, ir::Input, ir::Operation;

constexpr unsigned kRememberedBits = 15;
constexpr std::size_t kMostRememberedWords = 1 << 19;

// Some hardware registers show the flags and the exceptions of all that has run. Before gfx10, the
// top of the mode makes the wave skip instructions, or index its registers.
bool touches_hidden_state(const ir::Instruction& instruction, unsigned major) {
  constexpr int kFirstHiddenModeBit = 27;
  const auto bits = read_at<std::uint16_t>(instruction.encoding.data, 0, "an instruction");
  const unsigned id = bits & 63;
  if (instruction.opcode->has("writes") && id == kMode - ids::kHardware)
    return major < 10 && (bits >> 6 & 31) + (bits >> 11) >= kFirstHiddenModeBit;
  return id == 2 || (major < 12 ? id == 3 : id == 4 || id == 17 || id == 18);
}

// The lifter follows the mode that adds to the numbers of VGPRs only down the page.
void check_indexing(const ir::Function& function, ir::Semantics& semantics) {
  bool is_on = false;
  for (const ir::Block& block : function.blocks) {
    for (Index i = block.first; i < block.end; ++i) {
      const ir::Instruction& instruction = function.instructions[i];
      const Lifter::Indexing indexing = Lifter::kind_of(instruction).indexing;
      if (indexing != Lifter::Indexing::kUnchanged)
        is_on = indexing == Lifter::Indexing::kOn ||
                (indexing == Lifter::Indexing::kNumber && instruction.encoding.data[0] != 0);
    }
    if (is_on)
      return semantics.give_up(block.end - 1,
                               "ends a block in a mode that changes which VGPRs are meant");
  }
}

const Shape kRawWord{.operation = {.kind = Operation::Kind::kNothing}, .obstacle = "is a raw word"};

}  // namespace

Describer::Memo Describer::look_into(const ir::Function& function, Index index,
                                     const Remarks& remarks) {
  const ir::Instruction& instruction = function.instructions[index];
  if ((Lifter::kind_of(instruction).traits & hazards::kRaw) != 0) return {.shape = &kRawWord};
  PartReader reader(decoder_, function, index);
  std::vector<Input> address;
  if (const auto remark = remarks.addresses.find(instruction.offset);
      remark != remarks.addresses.end())
    address = remark->second;
  if (reader.decoded.role == Role::kGetPc)
    address = {symbol(remarks.doubtful_address
                          ? concat("pc ", *remarks.doubtful_address + instruction.offset)
                          : "pc")};
  if (reader.kind.properties->flow == Flow::kCall && !instruction.is_unknown)
    address = {{Input::Kind::kCodeAddress, index + 1}, symbol("pc")};
  Memo memo{.first_input = static_cast<std::uint32_t>(inputs_.size()),
            .first_result = static_cast<std::uint32_t>(results_.size())};
  own_inputs_.clear();
  reader.read(address, own_inputs_, results_);
  inputs_.insert(inputs_.end(), own_inputs_.begin(), own_inputs_.end());
  memo.input_count = own_inputs_.size();

  key_ = reader.kind.mnemonic;
  key_ += as_text(bytes_of(reader.other_bits()));
  key_ += {static_cast<char>(instruction.flow), instruction.is_unknown,
           instruction.target == ir::kNowhere, static_cast<char>(address.size())};
  for (const Taken::Piece& piece : reader.taken.operands) put(key_, " ", piece.text);
  auto known = shapes_.find(key_);
  if (known == shapes_.end())
    known = shapes_.emplace(key_, shape_of(decoder_, reader, names_, key_)).first;
  memo.shape = &known->second;
  return memo;
}

ir::Semantics Describer::describe(const ir::Function& function, const Remarks& remarks) {
  ir::Semantics semantics;
  semantics.reserve(function.instructions.size());
  semantics.per_warp.insert(ids::kSgprs, ir::RegisterSet::kSize - ids::kSgprs);
  const std::array<Input, 2> exec = {
      Input::of(ids::kExec), decoder_.wave() == Wave::k64 ? Input::of(ids::kExec + 1) : Input()};
  if (function.is_entry) semantics.launched = exec;
  if (memos_.empty() || inputs_.size() + results_.size() > kMostRememberedWords) {
    memos_.assign(1U << kRememberedBits, {});
    inputs_.clear();
    results_.clear();
  }
  Memo passing;

  auto remark = remarks.addresses.begin();
  for (Index i = 0; i < function.instructions.size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    while (remark != remarks.addresses.end() && remark->first < instruction.offset) ++remark;
    const bool has_address =
        remark != remarks.addresses.end() && remark->first == instruction.offset;
    const unsigned size = instruction.encoding.size;
    auto bits = read_at<std::uint64_t>(instruction.encoding.data, 0, "an instruction");
    if (size == 4) bits &= ~std::uint32_t{0};
    const bool is_near_branch = instruction.flow == Flow::kBranch && instruction.access_count < 2 &&
                                instruction.target != ir::kNowhere &&
                                instruction.opcode->properties->flow == Flow::kBranch && size == 4;
    if (is_near_branch) bits &= ~std::uint64_t{0xffff};
    const bool is_usual = (size == 4 || size == 8) && !has_address && !instruction.is_unknown &&
                          (instruction.flow == Flow::kNext || is_near_branch);
    Memo& memo = is_usual ? memos_[bits * 0x9e3779b97f4a7c15 >> (64 - kRememberedBits)] : passing;
    if (!is_usual || memo.shape == nullptr || memo.bits != bits || memo.shape->operation.is_fixed)
      memo = look_into(function, i, remarks);
    memo.bits = bits;

    const Shape& shape = *memo.shape;
    ir::Statement& statement = semantics.open(shape.operation);
    statement.offset = shape.offset;
    statement.is_inverted = shape.is_inverted;
    if (shape.is_guarded) statement.guard = exec;
    for (std::size_t k = 0; k < memo.input_count; ++k)
      semantics.inputs.push_back(inputs_[memo.first_input + k]);
    if (shape.reads_mode) semantics.inputs.push_back(Input::of(kMode));
    for (std::size_t k = 0; k < shape.operation.results.size(); ++k)
      semantics.results.push_back(results_[memo.first_result + k]);
    semantics.close();
    if (!shape.obstacle.empty()) semantics.give_up(i, std::string(shape.obstacle));
    if ((Lifter::kind_of(instruction).traits & hazards::kHwreg) != 0 &&
        touches_hidden_state(instruction, decoder_.table().processor().major))
      semantics.give_up(i, std::string(kHiddenState));
  }
  check_indexing(function, semantics);
  return semantics;
}

}  // namespace unkern::gcn
