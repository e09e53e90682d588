// No instruction's size depends on a label, so one pass makes the code and a second, over the
// symbolic operands alone, fills in the labels. What names anything else is left to the editor.

#include "listing/amd_reader.h"
#include "listing/analyser.h"
#include "listing/data_reader.h"
#include "support/spelling.h"
#include "support/strings.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/amdgpu/code_object/yaml.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "target/amdgpu/gcn/expression.h"
#include "target/amdgpu/gcn/hazards.h"

namespace unkern::listing {
namespace {

using amdgpu::Field;

constexpr int kMostRounds = 8;

constexpr std::string_view kAmdDirectives[] = {kDescriptorBlock.begin,
                                               kOldHeaderBlock.begin,
                                               kMetadataBlock.begin,
                                               kVersionDirective,
                                               ".byte",
                                               ".descriptor",
                                               ".fill",
                                               ".fixed",
                                               ".hex",
                                               ".inst",
                                               ".kernel",
                                               ".long",
                                               ".origin",
                                               ".p2align",
                                               ".reloc",
                                               ".string",
                                               ".target",
                                               ".unreachable",
                                               ".version",
                                               ".wave",
                                               ".word",
                                               ".zero"};

// The descriptor may stand anywhere, and the first instruction needs to know.
gcn::Wave find_wave(std::string_view lines, const gcn::Processor& processor) {
  if (!processor.has(gcn::Wave::k32) || !processor.has(gcn::Wave::k64))
    return processor.default_wave();
  while (!lines.empty()) {
    const std::string_view text = take_line(lines);
    if (text.empty() || (text[0] != '.' && to_upper(text[0]) != 'E')) continue;
    LineReader line(without_remark(text));
    if (line.accept(".amdhsa_wavefront_size32") ||
        (line.accept("enable_wavefront_size32") && line.accept('=')))
      return gcn::evaluate(line.take_rest()) == 0 ? gcn::Wave::k64 : gcn::Wave::k32;
  }
  return processor.default_wave();
}

// The operand that names a symbol, if the assembler may have taken it for something else.
std::string_view find_awkward_symbol(std::string_view line) {
  for (std::size_t at = line.find_first_of(" \t"); at < line.size(); at = line.find(',', at)) {
    at = line.find_first_not_of(", \t", at);
    if (at == std::string_view::npos) break;
    const std::size_t mark = line[at] == '#' ? 1 : 0;
    const std::size_t end = at + mark + name_size(line.substr(at + mark));
    if (mark != 0 || line[at] == '"' || line.substr(end).starts_with('@'))
      return line.substr(at, line.find_first_of(", \t", end) - at);
  }
  return {};
}

/// Instructions, by the line that they are to stand before.
using Insertions = std::multimap<const char*, std::string>;

class FunctionReader {
 public:
  FunctionReader(AmdAssemblers& assemblers, const Insertions& insertions, KernelDraft& draft,
                 Faults& faults)
      : assemblers_(assemblers),
        insertions_(insertions),
        kernel_(draft),
        draft_(draft.function.emplace()),
        code_(draft_.code),
        faults_(faults),
        target_(amdgpu::parse_target(draft.target).value()) {}

  void read(std::string_view lines) && {
    set_wave(find_wave(lines, *target_.processor));
    const bool has_remarks = lines.find(';') != std::string_view::npos;
    code_.reserve(lines.size() / 6);
    rest_ = lines;
    while (!rest_.empty()) {
      const std::string_view line = take_line(rest_);
      faults_.attempt(
          [&] { take(has_remarks || line.starts_with('#') ? without_remark(line) : line); });
    }
    kernel_.lines.resize(code_.size() / 4 + 1, kernel_.at);
    for (const Operand& operand : operands_) faults_.attempt([&] { resolve(operand); });
    faults_.attempt([&] { finish_descriptor(); });
    for (const auto& [label, offset] : labels_) {
      const auto anchor = label.starts_with(kAnchorPrefix)
                              ? parse_number(label.substr(kAnchorPrefix.size()), 16)
                              : std::nullopt;
      if (anchor) kernel_.anchors[*anchor] = offset;
      if (!label.starts_with('.')) kernel_.functions[label] = offset;
    }
  }

 private:
  struct Operand {
    std::uint64_t instruction;
    gcn::Fixup fixup;
  };

  void set_wave(gcn::Wave wave) {
    draft_.wave = wave;
    assembler_ = &assemblers_.of(kernel_.table.value(), wave,
                                 gcn::checking_of_listing(kernel_.listing_version));
  }

  gcn::Decoder decoder() const { return {*kernel_.table.value().gcn(), draft_.wave}; }

  void take(std::string_view line) {
    for (std::size_t size = 0; (size = name_size(line)) != 0 && line.substr(size).starts_with(':');
         line = trim(line.substr(size + 1))) {
      if (!labels_.emplace(line.substr(0, size), code_.size()).second)
        blame(line.data(), "this label is defined already");
    }
    if (line.empty()) return;
    if (LineReader reader(line); line.front() == '.' && !reader.accept(".inst"))
      return take_directive(reader);
    if (code_.size() % 4 != 0)
      blame(line.data(), "an instruction must start at a multiple of 4 bytes");
    for (auto [extra, last] = insertions_.equal_range(line.data()); extra != last; ++extra)
      append(code_, assembler_->assemble(extra->second).bytes());
    const gcn::Encoded encoded = assemble(line);
    if (encoded.fixup) operands_.push_back({code_.size(), *encoded.fixup});
    code_.insert(code_.end(), encoded.bytes().begin(), encoded.bytes().end());
    kernel_.lines.resize(code_.size() / 4, line.data());
  }

  gcn::Encoded assemble(std::string_view line) {
    try {
      return assembler_->assemble(line);
    } catch (const Fault&) {
      const std::string_view symbol = find_awkward_symbol(line);
      if (symbol.empty()) throw;
      return assemble_with_plain_name(line, symbol);
    }
  }

  gcn::Encoded assemble_with_plain_name(std::string_view line, std::string_view symbol) {
    std::string plain(line);
    const std::size_t size = symbol.front() == '#' ? 1 : name_size(symbol);
    plain.replace(symbol.data() - line.data(), size, size, '_');
    try {
      gcn::Encoded encoded = assembler_->assemble(plain);
      if (encoded.fixup) {
        std::string_view& expression = encoded.fixup->expression;
        expression = line.substr(expression.data() - plain.data(), expression.size());
      }
      return encoded;
    } catch (Fault& fault) {
      fault.at = line.data() + (fault.at - plain.data());
      throw;
    }
  }

  void take_directive(LineReader& line) {
    const char* at = line.at();
    const std::uint64_t start = code_.size();
    if (line.accept(".origin")) {
      kernel_.origin = read_origin(line);
    } else if (line.accept(kDescriptorBlock.begin)) {
      state(block_, at, take_block(rest_, kDescriptorBlock, at));
      if (const char* name = line.at(); line.name() != kernel_.name)
        blame(name, "expected the name that the `.kernel` line has");
    } else if (line.accept(kOldHeaderBlock.begin)) {
      state(block_, at, take_block(rest_, kOldHeaderBlock, at));
      is_old_ = true;
    } else if (line.accept(".descriptor")) {
      return other_bits_.push_back(line);
    } else if (line.accept(kMetadataBlock.begin)) {
      state(draft_.metadata, at,
            own_entry(amdgpu::read_yaml(take_block(rest_, kMetadataBlock, at)), at));
    } else if (line.accept(kVersionDirective)) {
      state(draft_.version, at, line.unsigned_number(~0U));
    } else if (line.accept(".wave")) {
      take_wave(line, at);
    } else if (line.accept(".fixed")) {
      draft_.fixed = at;
      check_fixed(line, at, code_.size(), has_moved_);
    } else if (line.accept(".unreachable")) {
      draft_.ends_unreachably = true;
    } else if (line.accept(".p2align")) {
      constexpr unsigned kMostBits = std::countr_zero(amdgpu::kEntryAlignment);
      const std::uint64_t end = align_up(start, 1U << line.unsigned_number(kMostBits));
      append(code_, amdgpu::make_padding(start, end, amdgpu::kNop));
      if (!aligned_ && end % amdgpu::kEntryAlignment == 0 && end != 0) aligned_ = {end, at};
    } else if (line.accept(".reloc")) {
      const std::uint64_t offset = start + line.unsigned_number(~0U);
      line.expect(',');
      kernel_.relocations.push_back(read_relocation(line, offset, {}, EM_AMDGPU));
    } else if (read_data(line, code_, gcn::kMostDataInCode)) {
      draft_.data.push_back({start, code_.size() - start});
    } else {
      const std::string_view name = line.token("a directive");
      blame(at, "`", name, "` is no directive, and a label ends in `:`",
            suggestion(name, kAmdDirectives));
    }
    line.expect_end();
  }

  void take_wave(LineReader& line, const char* at) {
    const std::uint64_t size = line.number();
    if ((size != 32 && size != 64) || !target_.processor->has(static_cast<gcn::Wave>(size)))
      blame(at, target_.processor->name, " has no waves of ", size);
    if (!code_.empty()) blame(at, "this must come before the first instruction");
    set_wave(static_cast<gcn::Wave>(size));
  }

  // A whole document, as llvm-mc takes it, will do too.
  Buffer own_entry(Buffer bytes, const char* at) const {
    const amdgpu::msgpack::Value root(bytes);
    const std::string symbol = concat(kernel_.name.value_or(""), amdgpu::kDescriptorSuffix);
    const amdgpu::msgpack::Value all = root["amdhsa.kernels"];
    for (const amdgpu::msgpack::Value& entry : all.items()) {
      if (entry[".symbol"].text() == symbol) return {entry.bytes().begin(), entry.bytes().end()};
    }
    if (root.kind() != amdgpu::msgpack::Kind::kMap)
      blame(at, "expected a map of keys, such as .args");
    const amdgpu::msgpack::Value said = root[".symbol"];
    if (all.kind() != amdgpu::msgpack::Kind::kNil ||
        (said.kind() != amdgpu::msgpack::Kind::kNil && said.text() != symbol))
      blame(at, "this kernel's .symbol is ", quote_name(symbol));
    return bytes;
  }

  void finish_descriptor() {
    if (!block_) {
      if (!other_bits_.empty()) blame(other_bits_[0].at(), "this kernel has no descriptor block");
      return;
    }
    const auto used = [&] { return amdgpu::needs_of(decoder(), code_, draft_.data).registers; };
    draft_.descriptor = is_old_ ? read_old_header(*block_, target_, faults_)
                                : read_descriptor(*block_, target_, used, faults_);
    for (LineReader& line : other_bits_)
      faults_.attempt([&] { read_descriptor_bits(line, draft_.descriptor->bytes); });
    if (amdgpu::has_second_entry(draft_.descriptor->bytes, *target_.processor) && aligned_ &&
        aligned_->value != amdgpu::kEntryAlignment)
      blame(aligned_->at, "with preloaded arguments the kernel is entered ",
            amdgpu::kEntryAlignment, " bytes in, and what comes before this line is longer");
  }

  std::uint64_t read_label(LineReader& line) const {
    const std::string_view label = line.token("a label");
    if (const auto found = labels_.find(label); found != labels_.end()) return found->second;
    std::vector<std::string_view> names;
    for (const auto& [name, offset] : labels_) names.push_back(name);
    blame(label.data(), "there is no label `", label, "`", suggestion(label, names));
  }

  void put_distance(const Field& field, std::uint64_t target, const char* at) {
    if (field.write(code_, target)) return;
    blame(at, "this branch no longer reaches its target, which is ",
          static_cast<std::int64_t>(target - field.from),
          " bytes away; a branch spans 128 KiB, so jump through s_getpc_b64 and s_setpc_b64");
  }

  // As compilers write a long branch: "(.L1-.L0)&0xffffffff" and "(.L1-.L0)>>32".
  void resolve_difference(LineReader& line, Field field) {
    const char* at = line.at();
    const bool has_brackets = line.accept('(');
    const std::uint64_t target = read_label(line);
    line.expect('-');
    field.from = read_label(line);
    if (has_brackets) line.expect(')');
    if (line.accept('>')) {
      line.expect('>');
      if (line.number() != 32 || field.kind != Field::Kind::kLow)
        blame(at, "a difference is shifted by 32 only");
      field.kind = Field::Kind::kHigh;
    } else if (line.accept('&') && line.number() != 0xffffffff) {
      blame(at, "a difference is masked with 0xffffffff only");
    }
    line.expect_end();
    if (const amdgpu::Reference* sum = sum_at(field);
        sum != nullptr && sum->field.from != field.from) {
      throw Fault{at,
                  "the second label must stand right behind the s_getpc_b64 that this adds to",
                  {"move the lines between them below that label"}};
    }
    put_distance(field, target, at);
  }

  void resolve(const Operand& operand) {
    const auto& [kind, offset, expression] = operand.fixup;
    const bool is_branch = kind == gcn::Fixup::Kind::kBranch;
    Field field{is_branch                              ? Field::Kind::kBranch
                : kind == gcn::Fixup::Kind::kLiteral64 ? Field::Kind::kWhole
                                                       : Field::Kind::kLow,
                operand.instruction + offset, operand.instruction};
    const auto label = labels_.find(expression.substr(0, name_size(expression)));
    if (is_branch && label != labels_.end() && label->first.size() == expression.size())
      return put_distance(field, label->second, expression.data());

    LineReader line(expression);
    if (!is_branch && expression.find('@') == std::string_view::npos) {
      if (expression.find('-') != std::string_view::npos) return resolve_difference(line, field);
      blame(line.at(), "a symbol needs a specifier here, as in `table@rel32@lo+pc`");
    }
    if (expression.starts_with(".L") && label == labels_.end()) read_label(line);
    ReferenceDraft reference{field, line.symbol()};
    if (!is_branch) read_specifier(line, reference);
    read_addend(line, reference);
    if (label != labels_.end()) reference.label = label->second;
    const bool is_local = reference.label && (is_branch || label->first.starts_with('.'));
    if (!is_local) return draft_.references.push_back(std::move(reference));
    if (!is_branch && !amdgpu::is_distance(reference.type))
      blame(expression.data(), "only the distance to a label is known");
    put_distance(reference.field, *reference.label + reference.addend, expression.data());
  }

  static void read_specifier(LineReader& line, ReferenceDraft& reference) {
    const char* at = line.at();
    std::string text;
    while (line.accept('@')) put(text, "@", line.token("a specifier"));
    const auto* type = std::ranges::find_if(amdgpu::kRelocationTypes, [&](const auto& known) {
      return !text.empty() && equal_ignoring_case(known.specifier, text);
    });
    if (type == std::end(amdgpu::kRelocationTypes) ||
        (amdgpu::literal_size(type->number) == 8) != (reference.field.kind == Field::Kind::kWhole))
      blame(at, "expected a specifier that suits this operand, such as @rel32@lo");
    reference.type = type->number;
    if (reference.type == amdgpu::kRel32High) reference.field.kind = Field::Kind::kHigh;
  }

  // The addition to the program counter that a literal is part of; null if that is not known.
  const amdgpu::Reference* sum_at(const Field& field) {
    if (!found_) found_ = amdgpu::find_references(decoder(), code_, draft_.data);
    return found_->find(field.offset);
  }

  // Where the program counter that a literal is added to was read. If the registers cannot be
  // followed, that is at the last s_getpc_b64, unless `dis` has marked them as lost from the start.
  std::optional<std::uint64_t> counter_for(const Field& field) {
    if (const amdgpu::Reference* sum = sum_at(field)) return sum->field.from;
    if (draft_.fixed != nullptr) return {};
    constexpr std::uint64_t kReach = 1 << 10;
    for (std::uint64_t at = field.offset; at != 0 && field.offset - at < kReach;) {
      at -= 4;
      if (found_.value().is_start(at) &&
          decoder().decode(Bytes(code_).subspan(at)).role == gcn::Role::kGetPc)
        return at + 4;
    }
    return {};
  }

  // In `table@rel32@lo+4`, the 4 is right only while the instructions stand as the compiler put
  // them. An addend that does not fit their distance is believed only if they still do. On gfx12,
  // a compiler puts one to three more among them.
  void check_compilers_addend(const ReferenceDraft& reference) {
    const auto counter = counter_for(reference.field);
    if (!counter) return;
    const auto addend = static_cast<std::int64_t>(reference.addend);
    const auto distance = static_cast<std::int64_t>(reference.field.offset - *counter);
    const std::int64_t between = distance - (reference.field.kind == Field::Kind::kHigh ? 12 : 4);
    const bool is_as_compiled = target_.processor->major == 12 && target_.processor->minor == 0
                                    ? addend > distance && between >= 4 && between <= 12
                                    : between == 0;
    if (addend == distance || is_as_compiled) return;
    throw Fault{reference.symbol.at,
                concat("this literal is ", distance, " bytes behind its s_getpc_b64, and adds ",
                       addend, ", so it misses the symbol"),
                {"write `+pc` in place of the number, and it follows the code"}};
  }

  // LLVM's distances count from the literal, so compilers add how far that is from where the
  // program counter was read. `pc` stands for that number.
  void read_addend(LineReader& line, ReferenceDraft& reference) {
    Field& field = reference.field;
    const char* pc = nullptr;
    while (!line.done()) {
      const bool negative = line.accept('-');
      if (!negative) line.expect('+');
      if (const char* at = line.at(); !negative && pc == nullptr && line.accept("pc")) {
        pc = at;
      } else {
        reference.addend += negative ? -line.number() : line.number();
      }
    }
    if (pc == nullptr) {
      if (!amdgpu::is_relative(reference.type)) return;
      check_compilers_addend(reference);
      field.from = field.offset - std::exchange(reference.addend, 0);
      return;
    }
    const amdgpu::Reference* sum = sum_at(field);
    if (sum == nullptr || !amdgpu::is_relative(reference.type))
      blame(pc,
            "`pc` needs an s_getpc_b64 before it, whose pair of registers nothing else touches "
            "until both halves have been added to, with no branch between");
    field.from = sum->field.from;
  }

  AmdAssemblers& assemblers_;
  const Insertions& insertions_;
  KernelDraft& kernel_;
  FunctionDraft& draft_;
  Buffer& code_;
  Faults& faults_;
  const amdgpu::TargetId target_;
  AmdAssembler* assembler_ = nullptr;

  std::string_view rest_;
  std::unordered_map<std::string_view, std::uint64_t> labels_;
  std::vector<Operand> operands_;
  std::optional<amdgpu::References> found_;
  std::optional<Stated<std::string_view>> block_;
  bool is_old_ = false;
  std::vector<LineReader> other_bits_;
  std::optional<Stated<std::uint64_t>> aligned_;  // the first multiple of 256 that a line asks for
  bool has_moved_ = false;
};

}  // namespace

AmdAssembler& AmdAssemblers::of(const Table& table, gcn::Wave wave, gcn::Checking checking) {
  return entries_.try_emplace({&table.gcn()->processor(), wave, checking}, table, wave, checking)
      .first->second;
}

void read_function(std::string_view lines, AmdAssemblers& assemblers, KernelDraft& draft,
                   Faults& faults) {
  const KernelDraft blank = draft;
  Insertions insertions;
  // Once for the waits on counters, and again for the wait states that those have not made up for.
  for (int round = 0;; ++round) {
    FunctionReader(assemblers, insertions, draft, faults).read(lines);
    if (!draft.reschedule || !faults.list.empty() || round == kMostRounds) return;
    gcn::Effects effects(*draft.table.value().gcn(), draft.function.value().wave);
    const analysis::Program program =
        read_program(effects, draft.code(), draft.function.value().data);
    const auto missing = gcn::find_missing_lines(effects, program, analysis::Graph(program));
    if (missing.empty()) return;
    for (const auto& [offset, texts] : missing) {
      for (const std::string& text : texts) insertions.emplace(draft.lines[offset / 4], text);
    }
    draft = blank;
  }
}

}  // namespace unkern::listing
