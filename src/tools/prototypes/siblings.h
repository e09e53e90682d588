// What a library's exports show about each other.
//
// The code of one function is often the same for several prototypes. One that reads the first field
// of a struct looks like one that takes a scalar, and one that uses rdx on the way looks like one
// that returns a pair. But a library is written in one style, so its other exports tell which of
// these are to be reckoned with.
#pragma once

#include <set>

#include <unkern/prototypes.h>

#include "tools/prototypes/function.h"

namespace unkern::prototypes {

class Siblings {
 public:
  struct Member {
    std::string_view name;
    const Summary* function;
  };
  /// A struct that is a function's last argument on the stack.
  struct LastStruct {
    unsigned first_slot;
    unsigned slots;
    std::size_t witnesses;  // the exports that read all of it
  };

  explicit Siblings(std::span<const Member> exports);

  /// Whether enough exports show their results to speak for the rest.
  bool are_many() const;
  bool return_no_floats() const { return are_many() && !has_float_result_; }
  /// Whether any has its result in these two of kResultRegisters.
  bool return_pair(std::size_t first, std::size_t second) const {
    return pairs_.contains(std::minmax(first, second));
  }
  bool use_microsoft() const { return has_microsoft_; }
  bool is_microsoft(const Summary& function) const {
    return function.microsoft >=
           (has_microsoft_ ? Summary::Microsoft::kLikely : Summary::Microsoft::kSure);
  }
  /// Whether nearly all that use the stack do so because their registers have run out.
  bool take_scalars() const { return take_scalars_; }

  /// Whether the function's stack is one struct for all that can be seen, and it reads all of that.
  bool reads_whole_struct(const Summary& function) const;
  std::optional<LastStruct> last_struct(std::string_view name, const Summary& function) const;
  /// Whether some export like this one takes a struct on the stack.
  bool may_end_in_struct(std::string_view name) const;

 private:
  /// Exports whose names end in the same word, or else all of them, and the struct that they share.
  struct Family {
    unsigned slots = 0;
    std::size_t witnesses = 0;
    bool is_everywhere = false;  // so many read the stack that all are taken to have it
    std::set<std::vector<std::uint8_t>> parts_read;  // by those in which it starts the stack
  };

  std::optional<Family> find_struct(std::span<const Summary* const> members, bool share_word) const;
  const Family* family_of(std::string_view name) const;

  std::size_t integer_results_ = 0;
  bool has_float_result_ = false;
  bool has_microsoft_ = false;
  bool take_scalars_ = false;
  bool has_stack_struct_ = false;
  std::set<std::pair<std::size_t, std::size_t>> pairs_;
  std::map<std::string_view, Family> families_;  // by that word
};

}  // namespace unkern::prototypes
