// What each opcode does, apart from its encoding. The files of tables/properties say it, and every
// analysis and pass asks here. An opcode that its file does not list is unknown, never guessed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <unkern/operand.h>
#include <atomic>
#include <deque>
#include <mutex>

namespace unkern::ir {

enum class Flow : std::uint8_t {
  kNext,
  kBranch,
  kTableJump,
  kCall,
  kReturn,
  kExit,
  kPush,  // its target, onto the stack that NVIDIA has before Volta
  kPop,   // goes to the newest of those that has its tag
  kPeek,  // the same, and leaves it there
  kMark,  // only names its target, as the place where threads meet again
};

using Memory = MemoryAccess;

struct Properties {
  std::string_view meaning;
  Flow flow = Flow::kNext;
  /// A copy has two: its source, and then its destination.
  std::vector<Memory> memory;
  /// The rest of the line, each as `key` or `key=value`. The file's heading explains them.
  std::vector<std::string_view> attributes;

  bool has(std::string_view key) const { return value_of(key).has_value(); }
  /// Empty for a key with no value.
  std::optional<std::string_view> value_of(std::string_view key) const;
};

/// A line of the text is `MNEMONIC... : ATTRIBUTE... : meaning`, and `#` starts a comment line.
/// The attributes `flow=` and `load=`, `store=` or `atomic=`, with `SPACE` or `SPACE/SIZE`, become
/// members.
class PropertyTable {
 public:
  /// The text must outlive the table. Throws Error.
  explicit PropertyTable(std::string_view text);

  /// Null for an opcode that is not listed. Any thread may ask. Throws Error.
  const Properties* find(std::string_view mnemonic) const;

 private:
  // A kernel uses few of them, so each is parsed when it is first asked for.
  struct Row {
    explicit Row(std::string_view of) : text(of) {}

    std::string_view text;  // behind the mnemonics
    mutable std::atomic<bool> is_parsed;
    mutable Properties properties;
  };
  struct Slot {
    std::string_view mnemonic;
    const Row* row = nullptr;
  };

  std::size_t place_of(std::string_view mnemonic) const;

  mutable std::mutex mutex_;
  std::deque<Row> rows_;
  std::vector<Slot> slots_;  // open addressing, which is quick to fill
};

}  // namespace unkern::ir
