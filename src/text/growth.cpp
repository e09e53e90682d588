#include "text/growth.h"

#include <bit>

#include "text/data_reader.h"

namespace unkern {
namespace {

std::uint32_t default_alignment(std::uint64_t size) {
  constexpr std::uint64_t kWidestAccess = 16;
  return std::bit_floor(std::min(size, kWidestAccess));
}

}  // namespace

ir::Variable read_variable(LineReader& line, const char* at) {
  constexpr std::uint32_t kMostAlignment = 256;  // all that an allocation promises
  ir::Variable variable{at, line.name()};
  if (variable.name.empty() || variable.name.find('\0') != std::string::npos)
    blame(at, "a variable needs a name");
  line.expect(',');
  if (line.accept("constant")) {
    variable.space = ir::Variable::Space::kConstant;
  } else if (!line.accept("global")) {
    blame(line.at(), "expected `global` or `constant`");
  }
  line.expect(',');
  const char* size_at = line.at();
  variable.size = line.number();
  if (variable.size == 0 || variable.size > kLargestVariable)
    blame(size_at, "a variable has 1 to ", kLargestVariable, " bytes");

  variable.alignment = default_alignment(variable.size);
  if (line.accept(',')) {
    const char* alignment_at = line.at();
    variable.alignment = line.unsigned_number(kMostAlignment);
    if (!std::has_single_bit(variable.alignment))
      blame(alignment_at, "an alignment is a power of two");
  }
  if (line.accept('=')) {
    const char* data_at = line.at();
    if (!read_data(line, variable.data, kMostInitialData))
      blame(data_at, "expected data, such as `.word 1, 2` or `.hex 0a0b`");
    if (variable.data.size() > variable.size)
      blame(data_at, "these are ", variable.data.size(), " bytes, and the variable has ",
            variable.size);
    while (!variable.data.empty() && variable.data.back() == 0) variable.data.pop_back();
    variable.data.shrink_to_fit();
  }
  line.expect_end();
  return variable;
}

void check_redeclaration(const ir::Variable& variable, Bytes data, std::uint64_t offset,
                         std::uint64_t section_alignment) {
  const auto refuse = [&](const auto&... pieces) {
    blame(variable.at, "the module has a `", printable(variable.name), "` already, ", pieces...);
  };
  const std::uint64_t alignment =
      std::uint64_t{1} << std::countr_zero(offset | std::max<std::uint64_t>(section_alignment, 1));
  if (alignment < variable.alignment && variable.alignment != default_alignment(variable.size))
    refuse("which is aligned to only ", counted(alignment, "byte"));
  if (!variable.data.empty() && (!as_text(data).starts_with(as_text(variable.data)) ||
                                 !all_zero(data.subspan(variable.data.size()))))
    refuse("which starts with other data");
}

bool read_growth(LineReader& line, ir::Assembled& function) {
  const char* at = line.at();
  if (line.accept(".variable")) {
    function.variables.push_back(read_variable(line, at));
    return true;
  }
  if (!line.accept(".new")) return false;
  line.expect_end();
  function.is_new = true;
  return true;
}

}  // namespace unkern
