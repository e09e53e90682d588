#include "target/amdgpu/source/statements.h"

#include "target/amdgpu/code_object/linker.h"
#include "target/amdgpu/listing/keywords.h"
#include "target/amdgpu/source/data.h"
#include "text/lines.h"

namespace unkern::amdgpu::source {
namespace {

constexpr Elf64_Xword kWritableData = SHF_ALLOC | SHF_WRITE;

/// What a section has by its name alone, or as `.text.kernel` by the start of that.
struct UsualSection {
  std::string_view name;
  Elf64_Word type;
  Elf64_Xword flags;
};

constexpr UsualSection kUsualSections[] = {{".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR},
                                           {".rodata", SHT_PROGBITS, SHF_ALLOC},
                                           {".data", SHT_PROGBITS, kWritableData},
                                           {".bss", SHT_NOBITS, kWritableData},
                                           {".init_array", SHT_INIT_ARRAY, kWritableData},
                                           {".fini_array", SHT_FINI_ARRAY, kWritableData},
                                           {".note", SHT_NOTE, 0}};

// The linker makes these, or orders them by rules that are not followed here.
constexpr std::string_view kLinkersSections[] = {
    ".dynsym", ".dynstr", ".dynamic",  ".hash",  ".gnu.hash", ".rela",  ".got",  ".relro_padding",
    ".symtab", ".strtab", ".shstrtab", ".ctors", ".dtors",    ".tdata", ".tbss", ".eh_frame"};

template <typename Table>
auto take_one_of(LineReader& line, const Table& table, std::string_view what) {
  for (const auto& [name, value] : table) {
    if (line.accept(name)) return value;
  }
  blame(line.at(), "this ", what, " is not supported");
}

class StatementReader {
 public:
  explicit StatementReader(const Scope& scope) : scope_(scope) {
    result_.sections.emplace_back();
    enter(".text");
    result_.sections.back().header.sh_addralign = 4;
  }

  Statements read(std::string_view code, Faults& faults) && {
    for (rest_ = code; !rest_.empty();) {
      std::string_view line = without_remark(take_line(rest_));
      for (std::string_view label; !(label = take_label(line)).empty();)
        add(label, Statement::Kind::kLabel);
      if (line.empty()) continue;
      if (line[0] == '.' && !is_raw_word(line)) {
        faults.attempt([&] { take_directive(line); });
      } else {
        add(line, Statement::Kind::kCode);
      }
    }
    return std::move(result_);
  }

 private:
  static constexpr std::uint32_t kDropped = 0;

  void add(std::string_view text, Statement::Kind kind) {
    std::vector<Statement>& all = result_.all;
    if (kind == Statement::Kind::kCode && !all.empty() && all.back().kind == kind &&
        all.back().section == current_) {
      all.back().text = {all.back().text.begin(), text.end()};
    } else if (current_ != kDropped || kind == Statement::Kind::kCode) {
      all.push_back({text, kind, current_});
    }
  }

  void take_directive(std::string_view text) {
    LineReader line(text);
    if (starts_with_name(text, ".loc"))
      return result_.all.push_back({text, Statement::Kind::kLocation, current_});
    if (text.starts_with(".cfi_")) return drop_debug_information(text);
    if (current_ == kDropped && drop_data(line)) return;
    if (take_section_change(line)) return line.expect_end();
    if (line.accept(".end")) {
      rest_ = {};
      return;
    }
    if (line.accept(".type")) {
      const std::string_view name = symbol_name(line.token("a name"));
      const unsigned type = read_symbol_type(line);
      if (type != STT_NOTYPE) (type == STT_FUNC ? result_.functions : result_.objects).insert(name);
    }
    for (const ir::DirectiveBlock& block : {kDescriptorBlock, kMetadataBlock}) {
      if (!line.accept(block.begin)) continue;
      take_block(rest_, block, text.data());
      text = {text.data(), rest_.data()};
      if (!line.done()) result_.functions.insert(symbol_name(line.token("a name")));
    }
    result_.all.push_back({text, Statement::Kind::kDirective, current_});
  }

  // False for what is not about a section's bytes, which counts in any section.
  bool drop_data(LineReader line) {
    if (line.accept(".byte") || line.accept(".uleb128") || line.accept(".sleb128")) return true;
    if (!line.accept(".quad") && !line.accept(".long")) return is_data(line);
    if (const std::string_view rest = line.take_rest();
        is_bare_name(rest) && !is_digit(rest[0]) && rest[0] != '.')
      result_.all.push_back({rest, Statement::Kind::kMention, kDropped});
    return true;
  }

  void drop_debug_information(std::string_view text) {
    if (result_.debug_information == nullptr) result_.debug_information = text.data();
  }

  bool take_section_change(LineReader& line) {
    const char* at = line.at();
    for (const std::string_view name : {".text", ".rodata", ".data", ".bss"}) {
      if (line.accept(name)) return enter(name), true;
    }
    if (line.accept(".pushsection")) {
      stack_.emplace_back(current_, previous_);
      take_section(line);
    } else if (line.accept(".section")) {
      take_section(line);
    } else if (line.accept(".popsection")) {
      if (stack_.empty()) blame(at, "no `.pushsection` comes before this");
      std::tie(current_, previous_) = stack_.back();
      stack_.pop_back();
    } else if (line.accept(".previous")) {
      std::swap(current_, previous_);
    } else {
      return false;
    }
    return true;
  }

  // NAME, "FLAGS", @TYPE, ENTRY_SIZE, GROUP, comdat, unique, ID. One file has each group only once,
  // so a group does no more than tell sections of one name apart.
  void take_section(LineReader& line) {
    const std::string_view name = symbol_name(take_operand(line));
    if (name.empty()) blame(line.at(), "expected the name of a section");
    if (name.starts_with(".debug_") || name == ".note.GNU-stack") {
      if (name.starts_with(".debug_")) drop_debug_information(name);
      line.take_rest();
      previous_ = std::exchange(current_, kDropped);
      return;
    }
    if (std::ranges::any_of(kLinkersSections, [&](auto stem) { return is_part_of(name, stem); }) ||
        name.starts_with(".init_array.") || name.starts_with(".fini_array."))
      blame(name.data(), "the section `", name, "` is not supported");
    Elf64_Shdr said{};
    if (line.accept(',')) said.sh_flags = read_flags(line);
    if (line.accept(',')) {
      constexpr std::pair<std::string_view, Elf64_Word> kTypes[] = {{"progbits", SHT_PROGBITS},
                                                                    {"nobits", SHT_NOBITS},
                                                                    {"note", SHT_NOTE},
                                                                    {"init_array", SHT_INIT_ARRAY},
                                                                    {"fini_array", SHT_FINI_ARRAY}};
      if (!line.accept('@')) line.expect('%');
      said.sh_type = take_one_of(line, kTypes, "type of section");
    }
    if ((said.sh_flags & SHF_MERGE) != 0) {
      line.expect(',');
      said.sh_entsize = scope_.take_count(line, ~0U);
    }
    if (!line.done()) line.expect(',');
    enter(name, said, line.take_rest());
  }

  static Elf64_Xword read_flags(LineReader& line) {
    constexpr std::string_view kLetters = "awxMSGR";
    constexpr Elf64_Xword kFlags[] = {SHF_ALLOC, SHF_WRITE, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS,
                                      0,         0};
    constexpr std::pair<std::string_view, Elf64_Xword> kWords[] = {
        {"alloc", SHF_ALLOC}, {"write", SHF_WRITE}, {"execinstr", SHF_EXECINSTR}};
    Elf64_Xword flags = 0;
    // As LLVM wrote them up to version 15: `#alloc,#write`.
    while (line.accept('#')) {
      flags |= take_one_of(line, kWords, "flag");
      if (!line.accept(',')) return flags;
    }
    for (const char& letter : symbol_name(line.token("flags in quotes"))) {
      const std::size_t index = kLetters.find(letter);
      if (index == std::string_view::npos) blame(&letter, "this flag is not supported");
      flags |= kFlags[index];
    }
    return flags;
  }

  void enter(std::string_view name, Elf64_Shdr said = {}, std::string_view group = {}) {
    const auto [found, is_new] = indices_.try_emplace({name, group}, result_.sections.size());
    previous_ = std::exchange(current_, found->second);
    if (!is_new) return;
    for (const UsualSection& usual : kUsualSections) {
      if (!is_part_of(name, usual.name)) continue;
      said.sh_flags |= usual.flags;
      if (said.sh_type == SHT_NULL) said.sh_type = usual.type;
    }
    if (said.sh_type == SHT_NULL) said.sh_type = SHT_PROGBITS;
    if (said.sh_type == SHT_NOBITS && (said.sh_flags & kWritableData) != kWritableData)
      blame(name.data(), "a section with no bytes must be loaded and writable");
    said.sh_addralign = 1;
    result_.sections.push_back({name, said});
  }

  const Scope& scope_;
  Statements result_;
  std::string_view rest_;
  std::map<std::pair<std::string_view, std::string_view>, std::uint32_t> indices_;
  std::uint32_t current_ = 1;
  std::uint32_t previous_ = 1;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> stack_;
};

}  // namespace

// A listing starts with a heading of its own, or with an instruction.
std::optional<std::string_view> find_target(std::string_view code) {
  std::optional<std::string_view> found;
  while (!code.empty()) {
    std::string_view text = without_remark(take_line(code));
    while (!take_label(text).empty()) continue;
    if (text.empty()) continue;
    LineReader line(text);
    const auto is_any = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::any_of(names, [&](auto name) { return line.accept(name); });
    };
    if (line.accept(".amdgcn_target")) return read_target_id(line);
    if (is_any({".version", ".target", ".kernel", ".module"})) return {};
    if (!found && is_any({".text", ".rodata", ".data", ".section", ".globl", ".global"}))
      found = text.substr(0, 0);
    if (!found && (text[0] != '.' || is_raw_word(text))) break;
  }
  return found;
}

std::string_view read_target_id(LineReader& line) {
  constexpr std::string_view kSystem = "-amdhsa-";
  const std::string_view id = symbol_name(line.token("a target in quotes"));
  const std::size_t system = id.find(kSystem);
  if (system == std::string_view::npos)
    blame(id.data(), "only amdhsa is supported, as in \"amdgcn-amd-amdhsa--gfx942\"");
  std::string_view rest = id.substr(system + kSystem.size());
  take_until(rest, '-');
  if (rest.empty()) blame(id.data(), "this names no processor");
  return rest;
}

unsigned read_symbol_type(LineReader& line) {
  constexpr std::pair<std::string_view, unsigned> kTypes[] = {
      {"function", STT_FUNC},     {"STT_FUNC", STT_FUNC}, {"object", STT_OBJECT},
      {"STT_OBJECT", STT_OBJECT}, {"notype", STT_NOTYPE}, {"STT_NOTYPE", STT_NOTYPE}};
  line.accept(',');
  if (!line.accept('@')) line.accept('%');
  return take_one_of(line, kTypes, "type of symbol");
}

Statements read_statements(std::string_view code, const Scope& scope, Faults& faults) {
  return StatementReader(scope).read(code, faults);
}

}  // namespace unkern::amdgpu::source
