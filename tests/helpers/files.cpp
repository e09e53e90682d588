#include "helpers/files.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "object/elf/file.h"
#include "support/fail.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace unkern::test {

namespace fs = std::filesystem;

std::string source_path(std::string_view relative) {
  return fs::path(UNKERN_SOURCE_DIR) / relative;
}

std::string fixture_path(std::string_view name) {
  return source_path(concat("tests/fixtures/built/", name));
}

Buffer fixture(std::string_view name) {
  const std::string text = read_text(fixture_path(name));
  return {text.begin(), text.end()};
}

std::string read_text(const fs::path& path) {
  return std::string(as_text(InputFile(path).bytes()));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "unkern-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) fail_errno(pattern, "create");
  folder_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Scratch::write(std::string_view name, Bytes bytes) const {
  write_file(path(name), as_text(bytes));
  return path(name);
}

std::vector<std::string> Scratch::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(folder_));
  }
  std::ranges::sort(names);
  return names;
}

std::size_t section_header_offset(Bytes elf, std::string_view name) {
  const elf::File file(elf);
  const elf::Section* section = file.find(name);
  if (section == nullptr) fail("no section ", name);
  return read_at<Elf64_Ehdr>(elf, 0, "header").e_shoff +
         (section - file.sections().data()) * sizeof(Elf64_Shdr);
}

std::size_t symbol_offset(Bytes elf, std::string_view name) {
  const elf::File file(elf);
  const auto symbols = file.symbols();
  const auto symbol = std::ranges::find(symbols, name, &elf::Symbol::name);
  if (symbol == symbols.end()) fail("no symbol ", name);
  return file.find(".symtab")->offset + (symbol - symbols.begin()) * sizeof(Elf64_Sym);
}

void rename(Buffer& bytes, std::string_view from, std::string_view to) {
  std::string padded(to);
  padded.resize(from.size());
  for (std::size_t at = 0; (at = as_text(bytes).find(from, at)) != std::string_view::npos; ++at) {
    std::ranges::copy(padded, bytes.data() + at);
  }
}

Buffer plain_cubin() {
  const Buffer fatbin = fixture("plain.fatbin");
  return {fatbin.data() + as_text(fatbin).find(ELFMAG), fatbin.data() + fatbin.size()};
}

Buffer cubin_for(unsigned sm) {
  Buffer cubin = plain_cubin();
  edit<Elf64_Ehdr>(cubin, 0,
                   [&](auto& header) { header.e_flags = (header.e_flags & ~0xff00U) | sm << 8; });
  return cubin;
}

Buffer archive(const std::vector<std::pair<std::string, Buffer>>& members) {
  std::string text = "!<arch>\n";
  for (const auto& [name, data] : members) {
    char header[61];
    std::snprintf(header, sizeof header, "%-48s%-10zu`\n", name.c_str(), data.size());
    put(text, header, as_text(data), data.size() % 2 == 0 ? "" : "\n");
  }
  return {text.begin(), text.end()};
}

}  // namespace unkern::test
