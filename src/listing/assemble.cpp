#include <unkern/assemble.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "isa/strings.h"
#include "model/names.h"
#include "sass/assembler.h"

namespace unkern {
namespace {

using base::concat;

// They say what a kernel needs from whoever loads it, which bare bytes have no place for.
constexpr std::array<std::string_view, 6> kResourceDirectives = {".origin", ".registers", ".shared",
                                                                 ".frame",  ".stack",     ".param"};

class RawAssembly {
 public:
  RawAssembly(const base::Source& source, const Table& table, std::uint64_t base)
      : source_(source), table_(table), base_(base), assembler_(table) {}

  std::vector<std::uint8_t> run() && {
    assembler_.begin(source_, base_);
    source_.for_each_line([&](std::string_view line) {
      if (!assembler_.take(line)) take_directive(line);
    });
    end_kernel();
    return std::move(bytes_);
  }

 private:
  void take_directive(std::string_view line) {
    const std::string_view name = line.substr(0, base::name_size(line));
    const std::string_view value = isa::trim(line.substr(name.size()));
    const auto is = [&](std::string_view known) { return isa::equal_ignoring_case(name, known); };
    if (is(".kernel")) {
      end_kernel();
      assembler_.begin(source_, base_);
    } else if (is(".version")) {
      if (value != "1") source_.fail(value.data(), "this release reads listings of version 1 only");
    } else if (is(".target")) {
      if (!isa::equal_ignoring_case(model::base_arch(value), model::base_arch(table_.arch()))) {
        source_.fail(value.data(), concat("this code is for ", value, ", not ", table_.arch()));
      }
    } else if (std::ranges::none_of(kResourceDirectives, is)) {
      source_.fail(name.data(), concat("`", name, "` is no directive, and a label ends in `:`"));
    }
  }

  void end_kernel() {
    const auto code = std::as_bytes(assembler_.finish());
    const auto* start = reinterpret_cast<const std::uint8_t*>(code.data());
    bytes_.insert(bytes_.end(), start, start + code.size());
  }

  const base::Source& source_;
  const Table& table_;
  std::uint64_t base_;
  sass::Assembler assembler_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace

std::vector<std::uint8_t> assemble_raw(std::string_view text, const Table& table,
                                       const AssembleOptions& options) {
  if (options.base % sass::kWordSize != 0) {
    base::fail("the base address ", base::Hex{options.base}, " must be a multiple of ", sass::kWordSize);
  }
  const base::Source source(text, options.name);
  return RawAssembly(source, table, options.base).run();
}

}  // namespace unkern
