// A function starts at a label that has the type of a function or a descriptor, and ends with its
// last instruction and the labels behind that. Its lines may be interrupted by those of other
// sections, as by its descriptor. Padding between functions is the section's own.

#include "target/amdgpu/code_object/linker.h"
#include "target/amdgpu/code_object/yaml.h"
#include "target/amdgpu/listing/reader.h"
#include "target/amdgpu/source/file.h"
#include "target/amdgpu/source/statements.h"

namespace unkern::amdgpu::source {
namespace {

constexpr std::string_view kHipFileSymbol = "__hip_cuid_";
constexpr std::uint64_t kMostZeros = std::uint64_t{1} << 31;

// llvm-mc refuses a kernel without these, and no runtime could launch it.
void check_entry(const msgpack::Value& entry, const char* at) {
  for (const std::string_view key :
       {".name", ".symbol", ".kernarg_segment_size", ".kernarg_segment_align",
        ".group_segment_fixed_size", ".private_segment_fixed_size", ".wavefront_size",
        ".sgpr_count", ".vgpr_count", ".max_flat_workgroup_size"}) {
    const bool is_text = key == ".name" || key == ".symbol";
    if (entry[key].kind() != (is_text ? msgpack::Kind::kString : msgpack::Kind::kUnsigned))
      blame(at, "each kernel's metadata needs a ", is_text ? "string" : "number", " for ", key);
  }
}

class Cutter {
 public:
  Cutter(File& file, Statements statements, const ir::Heading& heading,
         std::vector<ir::Function>& functions)
      : file_(file),
        statements_(std::move(statements)),
        heading_(heading),
        functions_(functions),
        open_pieces_(statements_.sections.size(), kNone) {
    file_.sections = std::move(statements_.sections);
    file_.debug_information = statements_.debug_information;
    file_.symbol_indices.reserve(statements_.all.size());
  }

  void run(Faults& faults) && {
    for (const Statement& statement : statements_.all) {
      section_ = statement.section;
      faults.attempt([&] { take(statement); });
    }
    faults.attempt([&] { surround_functions(); });
  }

 private:
  using Kind = Statement::Kind;

  const Elf64_Shdr& header() const { return file_.sections[section_].header; }
  bool is_in_function(const Statement& statement) const {
    return last_ != nullptr && &statement <= last_ && statement.section == last_->section;
  }
  bool is_function_label(const Statement& statement) const {
    return statement.kind == Kind::kLabel &&
           statements_.functions.contains(symbol_name(statement.text));
  }

  void take(const Statement& statement) {
    const char* at = statement.text.data();
    const bool is_code = (header().sh_flags & SHF_EXECINSTR) != 0;
    if (statement.kind == Kind::kMention) return void(symbol(statement.text));
    if (statement.kind == Kind::kCode && !is_code)
      blame(at, "this section holds no code; `.text` goes back to one that does");
    const bool starts = is_code && !is_in_function(statement) &&
                        (statement.kind == Kind::kCode || is_function_label(statement)) &&
                        begin_function(statement);
    const bool is_inside = is_in_function(statement);
    if (statement.kind == Kind::kCode) return;
    if (statement.kind == Kind::kLabel) {
      last_label_ = statement.text;
      define(statement.text,
             is_inside ? Place{function_piece_, 0, starts ? "" : statement.text} : here());
    } else if (statement.kind == Kind::kDirective && take_directive(statement.text, is_inside)) {
      return;
    }
    if (is_inside) file_.surroundings.back()->marks.push_back(at);
  }

  // Functions.

  // Null if no instruction follows.
  const Statement* find_last(const Statement& first) const {
    const Statement* last = nullptr;
    bool is_apart = false;  // what comes now has padding or a variable before it
    for (const Statement& next : std::span(&first, &statements_.all.back() + 1)) {
      const bool is_own = next.section == first.section;
      if (next.kind == Kind::kCode ? !is_own : &next != &first && is_function_label(next)) break;
      if (!is_own || next.kind == Kind::kLocation) continue;
      if (next.kind == Kind::kCode) {
        last = &next;
        is_apart = false;
      } else if (next.kind == Kind::kLabel) {
        is_apart |= statements_.objects.contains(symbol_name(next.text));
        if (last != nullptr && !is_apart) last = &next;
      } else if (starts_with_name(next.text, ".long") && last != nullptr && !is_apart) {
        last = &next;
      } else {
        is_apart |= takes_room(next.text);
      }
    }
    return last;
  }

  static bool takes_room(std::string_view text) {
    return is_data(LineReader(text)) || starts_with_name(text, kDescriptorBlock.begin) ||
           text.substr(0, name_size(text)).find("align") != std::string_view::npos;
  }

  bool begin_function(const Statement& first) {
    const Statement* last = find_last(first);
    if (last == nullptr) return false;
    last_ = last;
    function_piece_ = file_.pieces.size();
    file_.pieces.push_back({section_, {}, functions_.size()});
    open_pieces_[section_] = kNone;
    ir::Heading& heading = functions_.emplace_back();
    heading = heading_;
    heading.at = first.text.data();
    // A label's colon is no part of its text.
    const char* end = last->text.end();
    heading.lines = {heading.at, last->kind == Kind::kLabel ? std::strchr(end, ':') + 1 : end};
    if (first.kind == Kind::kLabel) heading.name = symbol_name(first.text);
    heading.surroundings =
        file_.surroundings.emplace_back(std::make_shared<Surroundings>(file_.scope));
    return true;
  }

  // A device function runs in the waves of the kernels that call it.
  void surround_functions() {
    std::unordered_map<std::string_view, std::size_t> by_name;
    for (std::size_t i = 0; i < functions_.size(); ++i) {
      if (const auto& name = functions_[i].name) by_name.emplace(*name, i);
    }
    const auto wave_of = [&](const Descriptor& descriptor) {
      const gcn::Wave usual = file_.target.processor->default_wave();
      return static_cast<unsigned>(stated_wave(descriptor.lines.value).value_or(usual));
    };
    if (!file_.descriptors.empty()) {
      const unsigned usual = wave_of(file_.descriptors[0]);
      for (ir::Function& function : functions_) function.wave_size = usual;
    }
    for (Descriptor& descriptor : file_.descriptors) {
      const auto found = by_name.find(descriptor.kernel);
      if (found == by_name.end()) continue;
      descriptor.function = found->second;
      functions_[found->second].wave_size = wave_of(descriptor);
      file_.surroundings[found->second]->descriptor = descriptor.lines;
    }
    for (std::size_t i = 0; i < file_.metadata.size(); ++i) {
      auto& [document, entries] = file_.metadata[i];
      for (const msgpack::Value& entry : msgpack::Value(document)["amdhsa.kernels"].items()) {
        check_entry(entry, metadata_lines_[i]);
        const std::string_view symbol = entry[".symbol"].text();
        const auto found = by_name.find(symbol.substr(0, symbol.rfind(kDescriptorSuffix)));
        if (found == by_name.end() || !file_.surroundings[found->second]->descriptor) continue;
        entries.push_back(
            {found->second, {offset_in(document, entry.bytes()), entry.bytes().size()}});
        state(file_.surroundings[found->second]->metadata, metadata_lines_[i],
              to_buffer(entry.bytes()));
      }
    }
  }

  // Pieces of data.

  Piece& begin_piece(const Alignment& alignment = {}) {
    Elf64_Xword& most = file_.sections[section_].header.sh_addralign;
    most = std::max(most, alignment.size);
    open_pieces_[section_] = file_.pieces.size();
    return file_.pieces.emplace_back(Piece{section_, alignment});
  }

  Piece& piece() {
    return open_pieces_[section_] != kNone ? file_.pieces[open_pieces_[section_]] : begin_piece();
  }

  Place here() {
    const Piece& open = piece();
    return {open_pieces_[section_], open.bytes.size() + open.zeros};
  }

  void enter_own_section(std::string_view name, const Elf64_Shdr& like) {
    section_ = std::ranges::find(file_.sections, name, &elf::Model::Section::name) -
               file_.sections.begin();
    if (section_ == file_.sections.size()) file_.sections.push_back({name, like});
    open_pieces_.resize(file_.sections.size(), kNone);
  }

  bool take_data(LineReader& line) {
    const char* at = line.at();
    if (!is_data(line)) return false;
    Piece& open = piece();
    const bool has_bytes = file_.sections[section_].has_bytes();
    // Compilers pad their code with `.fill`, and HIP's gives each file a byte that nothing reads.
    const bool is_idle = (header().sh_flags & SHF_EXECINSTR) != 0
                             ? LineReader(line).accept(".fill") && open.bytes.empty()
                             : last_label_.starts_with(kHipFileSymbol);
    if ((header().sh_flags & SHF_ALLOC) != 0 && !is_idle) note_data(at);
    if (LineReader zeros = line; !has_bytes && zeros.accept(".zero")) {
      open.zeros += file_.scope.take_count(zeros, kMostZeros);
      line = zeros;
      return true;
    }
    const std::size_t start = open.bytes.size();
    read_data(line, file_.scope, start + data_left_, open.bytes, open.postponed);
    data_left_ -= std::min(open.bytes.size() - start, data_left_);
    if (has_bytes) return true;
    if (!all_zero(open.bytes) || !open.postponed.empty())
      blame(at, "this section holds only zeros");
    open.zeros += std::exchange(open.bytes, {}).size();
    return true;
  }

  void note_data(const char* at) {
    if (file_.first_data == nullptr) file_.first_data = at;
  }

  // Symbols.

  Symbol& symbol(std::string_view name, const char* at) {
    const auto [found, is_new] = file_.symbol_indices.try_emplace(name, file_.symbols.size());
    return is_new ? file_.symbols.emplace_back(Symbol{name, at}) : file_.symbols[found->second];
  }
  Symbol& symbol(std::string_view token) { return symbol(symbol_name(token), token.data()); }

  static Symbol& define(Symbol& own, const Place& place, const char* at) {
    if (own.place.piece != kNone) blame(at, "`", own.name, "` is defined already");
    own.place = place;
    return own;
  }
  Symbol& define(std::string_view token, const Place& place) {
    return define(symbol(token), place, token.data());
  }

  bool take_attribute(LineReader& line) {
    struct Attribute {
      std::string_view name;
      bool is_binding;
      unsigned value;
    };
    constexpr Attribute kAttributes[] = {
        {".globl", true, STB_GLOBAL},      {".global", true, STB_GLOBAL},
        {".weak", true, STB_WEAK},         {".local", true, STB_LOCAL},
        {".hidden", false, STV_HIDDEN},    {".protected", false, STV_PROTECTED},
        {".internal", false, STV_INTERNAL}};
    const auto* attribute =
        std::ranges::find_if(kAttributes, [&](auto& one) { return line.accept(one.name); });
    if (attribute == std::end(kAttributes)) return false;
    do {
      Symbol& own = symbol(line.token("a name"));
      attribute->is_binding ? void(own.binding = attribute->value)
                            : void(own.visibility = attribute->value);
    } while (line.accept(','));
    return true;
  }

  // "NAME, SIZE, LOG2_OF_ALIGNMENT"
  void take_common(LineReader& line, bool is_local) {
    const std::string_view token = line.token("a name");
    line.expect(',');
    const std::uint64_t size = file_.scope.take_count(line, kMostZeros);
    const std::uint64_t bits =
        !is_local && line.accept(',') ? file_.scope.take_count(line, Alignment::kMostBits) : 0;
    Symbol& own = symbol(token);
    own.binding = is_local ? STB_LOCAL : own.binding.value_or(STB_GLOBAL);
    own.type = STT_OBJECT;
    enter_own_section(
        own.binding == STB_LOCAL ? ".bss" : kCommonSection,
        {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_WRITE, .sh_addralign = 1});
    begin_piece({token.data(), 1U << bits});
    define(own, here(), token.data());
    own.size = piece().zeros = size;
    note_data(token.data());
  }

  // The descriptor's symbol is as visible as the kernel's was so far, which is then protected.
  void take_descriptor(LineReader& line, std::string_view lines, const char* at) {
    const std::string_view token = line.token("a name");
    if (!file_.sections[section_].has_bytes() || (header().sh_flags & SHF_ALLOC) == 0)
      blame(at, "a descriptor belongs in `.rodata`");
    const Symbol kernel = symbol(token);
    if (kernel.visibility == STV_DEFAULT) symbol(token).visibility = STV_PROTECTED;
    const std::string& name = file_.names.emplace_back(concat(kernel.name, kDescriptorSuffix));
    Symbol& own = define(symbol(name, token.data() + 1), here(), at);
    own.binding = kernel.binding.value_or(kernel.place.piece != kNone ? STB_LOCAL : STB_GLOBAL);
    own.visibility = kernel.visibility;
    own.type = STT_OBJECT;
    own.size = kDescriptorSize;
    file_.descriptors.push_back(
        {{take_block(lines, kDescriptorBlock, at), at}, kernel.name, here()});
    piece().bytes.resize(piece().bytes.size() + kDescriptorSize);
  }

  void take_metadata(std::string_view lines, const char* at) {
    file_.metadata.push_back({read_yaml(take_block(lines, kMetadataBlock, at), YamlRules::kLlvm)});
    metadata_lines_.push_back(at);
  }

  void take_ident(LineReader& line) {
    enter_own_section(".comment", {.sh_type = SHT_PROGBITS,
                                   .sh_flags = SHF_MERGE | SHF_STRINGS,
                                   .sh_addralign = 1,
                                   .sh_entsize = 1});
    append(piece().bytes, as_bytes(read_string(line) + '\0'));
  }

  void take_version(LineReader& line) {
    const char* at = line.at();
    file_.version = file_.scope.take_count(line, ~0U);
    if (file_.version < (file_.target.processor->is_generic() ? 6 : 4) || file_.version > 6)
      blame(at, "a new code object has a version from 4 to 6; a generic target needs 6");
  }

  // False for one that is the function's to read.
  bool take_directive(std::string_view lines, bool is_inside) {
    const char* at = lines.data();
    LineReader line(without_remark(take_line(lines)));
    if (line.accept(".type")) {
      Symbol& own = symbol(line.token("a name"));
      own.type = read_symbol_type(line);
    } else if (line.accept(".size")) {
      const Place place = is_inside ? Place{} : here();
      Symbol& own = symbol(line.token("a name"));
      line.expect(',');
      own.size_text = line.take_rest();
      own.size_place = place;
    } else if (line.accept(kMetadataBlock.begin)) {
      take_metadata(lines, at);
    } else if (line.accept(kVersionDirective)) {
      take_version(line);
    } else if (line.accept(".amdgcn_target")) {
      if (const auto other = parse_target(read_target_id(line));
          !other || other->name() != file_.target.name())
        blame(at, "this file is for ", file_.target.name());
    } else if (line.accept(".set")) {
      const bool is_vector = line.token("a name").ends_with("vgpr");
      line.expect(',');
      file_.resets.push_back(
          {at, is_vector, static_cast<unsigned>(file_.scope.take_count(line, 0xffff))});
    } else if (line.accept(".comm")) {
      take_common(line, /*is_local=*/false);
    } else if (line.accept(".lcomm")) {
      take_common(line, /*is_local=*/true);
    } else if (line.accept(".ident")) {
      take_ident(line);
    } else if (line.accept(".file")) {
      line.at_number() ? file_.line_table.add_file(line) : void(line.take_rest());
    } else if (line.accept(".addrsig") || line.accept(".addrsig_sym")) {
      line.take_rest();
    } else if (!take_attribute(line)) {
      if (is_inside) return take_own_directive(line);
      take_content(line, lines);
    }
    line.expect_end();
    return true;
  }

  bool take_own_directive(LineReader line) {
    const char* at = line.at();
    if (line.accept(kDescriptorBlock.begin))
      blame(at, "a descriptor cannot lie among the code; put it in `.rodata`");
    Elf64_Xword& most = file_.sections[section_].header.sh_addralign;
    if (const auto alignment = read_alignment(line, file_.scope)) {
      most = std::max(most, alignment->size);
    } else if (!is_data(line) && !line.accept(".reg") && !line.accept(".wave")) {
      refuse(line);
    }
    return false;
  }

  [[noreturn]] static void refuse(LineReader line) {
    const std::string_view name = line.token("a directive");
    blame(name.data(), "the directive `", name, "` is not supported in a file with sections");
  }

  void take_content(LineReader& line, std::string_view lines) {
    const char* at = line.at();
    if (line.accept(kDescriptorBlock.begin)) return take_descriptor(line, lines, at);
    if (const auto alignment = read_alignment(line, file_.scope)) {
      if (section_ != 0) begin_piece(*alignment);
    } else if (!take_data(line)) {
      refuse(line);
    }
  }

  File& file_;
  Statements statements_;
  const ir::Heading& heading_;
  std::vector<ir::Function>& functions_;
  std::size_t section_ = 0;
  std::vector<std::size_t> open_pieces_;  // by section
  const Statement* last_ = nullptr;       // of the latest function
  std::size_t function_piece_ = kNone;
  std::uint64_t data_left_ = ir::kMostDataInCode;
  std::string_view last_label_;
  std::vector<const char*> metadata_lines_;
};

}  // namespace

std::shared_ptr<File> cut_file(std::string_view code, const SymbolTable& symbols,
                               const ir::Heading& heading, std::vector<ir::Function>& functions,
                               Faults& faults) {
  const std::optional<TargetId> target = parse_target(heading.arch);
  if (!target) blame(heading.at, "a file with sections must be for an AMD processor");
  auto file = std::make_shared<File>(symbols, *target);
  file->at = heading.at;
  Cutter(*file, read_statements(code, file->scope, faults), heading, functions).run(faults);
  return file;
}

}  // namespace unkern::amdgpu::source
