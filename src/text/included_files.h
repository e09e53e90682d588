// The files of `.include`. Each is read once, however often it is included.
#pragma once

#include <filesystem>
#include <map>

#include "support/input_file.h"
#include "text/statement.h"

namespace unkern {

class IncludedFiles {
 public:
  struct File {
    File(const std::filesystem::path& path, Provenance& provenance);

    const InputFile bytes;
    const Source source;
    const std::uint32_t first_line;
  };

  /// It looks in the working directory and then in `folders`, as llvm-mc does, and last beside
  /// `includer`. `name` lies in the current line.
  const File& open(std::string_view name, std::span<const std::string> folders,
                   const Source& includer, Emitter& out);

  const std::map<std::filesystem::path, File>& files() const { return files_; }

 private:
  std::map<std::filesystem::path, File> files_;
};

}  // namespace unkern
