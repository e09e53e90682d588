// A whole source file for a vendor's own assembler, with sections, symbols and data. Its functions
// are cut out and assembled as a listing's are, and it keeps all that lies between them.

#pragma once

#include <functional>

#include "ir/function.h"

namespace unkern::ir {

class SourceFile {
 public:
  enum class Product : std::uint8_t {
    kImage,
    kImageToBeRead,  // with stand-ins for what only another file defines
    kBareCode,
  };

  virtual ~SourceFile() = default;

  // Each takes the functions that were cut out, once they are assembled.

  /// A function's padding and counts may depend on those before it. This has such ones read again.
  virtual void settle(std::span<Function> functions,
                      const std::function<void(Function&)>& read_again) = 0;
  /// The first line that has no meaning in another image, such as a variable's; null if none.
  virtual const char* find_data(std::span<const Function> functions) const = 0;
  /// Blames the functions' lines that cannot work in another image.
  virtual void check_apart(std::span<const Function> functions, Faults& faults) const = 0;
  /// Empty if it adds to `faults`.
  virtual Buffer link(std::span<const Function> functions, Product product,
                      std::vector<Fault>& notes, Faults& faults) const = 0;
};

}  // namespace unkern::ir
