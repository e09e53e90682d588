#include "text/growth.h"

#include <bit>

#include "text/data_reader.h"

namespace unkern {

ir::Variable read_variable(LineReader& line, const char* at) {
  constexpr std::uint32_t kMostAlignment = 256;  // all that an allocation promises
  constexpr std::uint64_t kWidestAccess = 16;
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

  variable.alignment = std::bit_floor(std::min(variable.size, kWidestAccess));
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
