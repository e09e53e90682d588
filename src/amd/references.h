// The code addresses that a function's instructions hold.
#pragma once

#include "amd/code_object.h"
#include "gcn/decoder.h"

namespace unkern::amd {

/// Bytes of an instruction that hold a distance, or half of one. Offsets count from the start of
/// the function.
struct Field {
  enum class Kind : std::uint8_t { kBranch, kLow, kHigh, kWhole };

  Kind kind;
  std::uint64_t offset;
  std::uint64_t from;  // what the distance counts from

  /// Puts the distance to `target` into the code. False if it does not fit.
  [[nodiscard]] bool write(std::span<std::uint8_t> code, std::uint64_t target) const;
};

struct Reference {
  std::uint64_t instruction;
  Field field;
  std::uint64_t target;  // it may lie before the function, or behind it
};

/// Something that may be a code address, and is not understood.
struct Doubt {
  std::uint64_t offset;
  std::string_view reason;
};

struct References {
  std::vector<Reference> list;  // by offset
  std::optional<Doubt> doubt;   // the first
  std::vector<bool> starts;     // for each word, whether an instruction or data starts there

  bool is_start(std::uint64_t offset) const {
    return offset % 4 == 0 && offset / 4 < starts.size() && starts[offset / 4];
  }
  /// Null if no field is at that offset.
  const Reference* find(std::uint64_t field) const;
};

/// Calls `on_instruction(offset, instruction)` and `on_data(extent)` for all of the code, in order.
template <typename Decoder, typename OnInstruction, typename OnData>
void for_each_instruction(Decoder&& decoder, Bytes code, std::span<const Extent> data,
                          const OnInstruction& on_instruction, const OnData& on_data) {
  std::uint64_t at = 0;
  const auto decode_up_to = [&](std::uint64_t end) {
    while (at < end) {
      const gcn::Instruction& instruction = decoder.decode(code.subspan(at, end - at));
      on_instruction(at, instruction);
      at += instruction.size;
    }
  };
  for (const Extent& extent : data) {
    decode_up_to(extent.offset / 4 * 4);
    const std::uint64_t end = std::min<std::uint64_t>(base::align_up(extent.end(), 4), code.size());
    if (end > at) on_data(Extent{at, end - at});
    at = std::max(at, end);
  }
  decode_up_to(code.size());
}

/// Stands in for a decoder in a second pass over the same code, and keeps what the first decoded
/// if that is little enough to stay in the processor's cache.
class Recording {
 public:
  void start(const gcn::Decoder& decoder, Bytes code) {
    constexpr std::size_t kMostWords = 16 << 10;
    decoder_ = &decoder;
    step_ = code.size() / 4 < kMostWords ? 1 : 0;
    kept_.resize(std::max(kept_.size(), step_ * (code.size() / 4) + 2));
    next_ = kept_.data();
    is_replaying_ = false;
  }

  void rewind() {
    next_ = kept_.data();
    is_replaying_ = step_ != 0;
  }

  const gcn::Instruction& decode(Bytes code) {
    if (!is_replaying_) new (next_) gcn::Instruction(decoder_->decode(code));
    return *std::exchange(next_, next_ + step_);
  }

 private:
  const gcn::Decoder* decoder_ = nullptr;
  std::vector<gcn::Instruction> kept_;
  gcn::Instruction* next_ = nullptr;
  std::size_t step_ = 0;
  bool is_replaying_ = false;
};

References find_references(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data);
/// The same, and leaves `recording` ready for the second pass.
References find_references(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data,
                           Recording& recording);

struct Needs {
  gcn::RegisterCounts registers;
  bool makes_calls = false;  // or may

  bool covers(const Needs& other) const;
};

Needs needs_of(const gcn::Decoder& decoder, Bytes code, std::span<const Extent> data);

/// The relocation of the bytes at `offset`, or null.
const elf::Relocation* relocation_at(const Function& function, std::uint64_t offset);

}  // namespace unkern::amd
