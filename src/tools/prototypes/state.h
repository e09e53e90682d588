// What is known of the registers and the frame at one place, over all the paths that lead there.
#pragma once

#include "tools/prototypes/abi.h"

namespace unkern::prototypes {

struct Value {
  enum class Kind : std::uint8_t {
    kUnknown,
    kInput,       // one of `origins`, plus `number`
    kConstant,    // `number`
    kAddress,     // `number`, in the library
    kFrame,       // `number` bytes above the return address
    kGlobal,      // what was at the address `number`
    kResult,      // what the function `number` left in its register
    kTableEntry,  // one of the four-byte offsets at the address `number`
    kTableTarget  // the same, added to that address
  };

  // Each holds on some path.
  enum Flag : std::uint16_t {
    // How the register came by it.
    kUntouched = 1 << 0,  // since the function's entry
    kUndefined = 1 << 1,  // left behind by a call, or the like
    kUnread = 1 << 2,     // written here, and not used since
    kSpent = 1 << 3,      // written, and used
    kInherited = 1 << 4,  // a callee's result, and not used since
    kOpaque = 1 << 5,     // perhaps the result of a callee that cannot be seen
    kLiteral = 1 << 6,    // an unread constant
    kHistory = (1 << 7) - 1,

    kPointer = 1 << 7,
    kInteger = 1 << 8,
    kIndexed = 1 << 9,   // something unknown has been added
    kBuried = 1 << 10,   // its low bytes have been overwritten
    kPushed = 1 << 11,   // into the frame, as an argument is
    kPartial = 1 << 12,  // only its low byte is defined
    kHalf = 1 << 13,     // of a long product, or a quotient or its remainder
    kStored = 1 << 14,   // and not used otherwise
  };
  static constexpr std::uint8_t kNoSource = 0xff;

  Inputs origins = 0;  // those that it may be a whole copy of, or point into
  std::uint64_t number = 0;
  Kind kind = Kind::kUnknown;
  std::uint8_t width = 0;           // in bytes; 0 if it would do for any
  std::uint8_t source = kNoSource;  // the input that it stands for, perhaps cut or converted
  std::uint16_t flags = 0;

  bool has(unsigned any) const { return (flags & any) != 0; }
  bool is_exactly(Kind wanted) const { return kind == wanted && !has(kIndexed); }
  bool is_copy() const { return is_exactly(Kind::kInput) && number == 0; }
  std::int64_t offset() const { return static_cast<std::int64_t>(number); }

  /// Makes it cover `other` too, and tells whether that changed it.
  bool join(const Value& other);
  bool operator==(const Value&) const = default;

  static Value input(unsigned index);
  static Value constant(std::uint64_t number, std::uint8_t width);
  static Value pointer(Kind kind, std::uint64_t number) {
    return {.number = number, .kind = kind, .width = 8, .flags = kPointer};
  }
  static Value integer(std::uint8_t width) { return {.width = width, .flags = kInteger}; }
};

/// The first stack argument lies above the return address.
constexpr std::int64_t kArgumentsOffset = 8;

/// The values on the stack that are worth following.
class Frame {
 public:
  struct Slot {
    std::int64_t offset;
    Value value;
    unsigned size = kSlotSize;
  };

  /// What starts at `offset`, if it is known: something stored, or else an argument.
  Value load(std::int64_t offset) const;
  /// The value that was stored over the byte at `offset`, or null.
  const Slot* around(std::int64_t offset) const;
  void store(std::int64_t offset, unsigned size, const Value& value);
  /// Forgets what lies in [begin, end).
  void erase(std::int64_t begin, std::int64_t end);
  std::span<const Slot> from(std::int64_t offset) const;
  bool is_full() const { return slots_.size() >= kMostFollowed; }
  bool join(const Frame& other);

 private:
  static constexpr std::size_t kMostFollowed = 128;

  std::vector<Slot> slots_;  // by offset
};

struct State {
  std::array<Value, kRegisters> registers;
  Frame frame;
  std::uint32_t cases = 0;  // if the last branch has checked an index: the values that it can have
  std::int8_t x87_depth = 0;

  static State at_entry();
  std::int64_t stack() const { return registers[kRsp].offset(); }
  bool join(const State& other);
};

}  // namespace unkern::prototypes
