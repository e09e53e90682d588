// No instruction's size depends on a label, so one pass makes the code and a second, over the
// symbolic operands alone, fills in the labels. What names anything else is left to the installer.
// Only a function whose branches do not reach is read again, with islands.

#include "support/spelling.h"
#include "support/strings.h"
#include "target/amdgpu/code_object/needs.h"
#include "target/amdgpu/code_object/relocation_types.h"
#include "target/amdgpu/code_object/yaml.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "target/amdgpu/listing/islands.h"
#include "target/amdgpu/listing/reader.h"
#include "target/amdgpu/listing/syntax.h"
#include "target/amdgpu/source/surroundings.h"
#include "text/data_reader.h"
#include "text/expression.h"
#include "text/growth.h"

namespace unkern::amdgpu {
namespace {

constexpr std::string_view kAmdDirectives[] = {kDescriptorBlock.begin,
                                               kOldHeaderBlock.begin,
                                               kMetadataBlock.begin,
                                               kPrologueBlock.begin,
                                               kVersionDirective,
                                               ".byte",
                                               ".descriptor",
                                               ".fill",
                                               ".fixed",
                                               ".hex",
                                               ".inst",
                                               ".kernel",
                                               ".long",
                                               ".new",
                                               ".origin",
                                               ".p2align",
                                               ".reloc",
                                               ".remove",
                                               ".string",
                                               ".target",
                                               ".unreachable",
                                               ".variable",
                                               ".version",
                                               ".wave",
                                               ".word",
                                               ".zero"};

// The descriptor may stand anywhere, and the first instruction needs to know.
gcn::Wave find_wave(const ir::Function& listed, const gcn::Processor& processor) {
  if (!processor.has(gcn::Wave::k32) || !processor.has(gcn::Wave::k64))
    return processor.default_wave();
  if (listed.wave_size != 0) return static_cast<gcn::Wave>(listed.wave_size);
  for (const ir::Mark& mark : listed.marks) {
    if (const auto wave = stated_wave(mark.is_label ? "" : mark.text)) return *wave;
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

class FunctionReader {
 public:
  FunctionReader(Assemblers& assemblers, ir::Function& listed, Islands& islands, Faults& faults)
      : assemblers_(assemblers),
        islands_(islands),
        listed_(listed),
        info_(listed.begin_assembling<FunctionInfo>()),
        code_(info_.code),
        labels_(info_.labels),
        file_(source::surroundings_of(listed)),
        faults_(faults),
        target_(parse_target(listed.arch).value()),
        checking_(gcn::checking_of_listing(listed.listing_version)) {}

  /// False if it must be read again.
  bool read() && {
    const std::size_t earlier_faults = faults_.list.size();
    set_wave(find_wave(listed_, *target_.processor));
    // Compilers leave ends open, which listings say from version 2 on.
    if (listed_.listing_version < 2)
      listed_.open_ends = ir::Function::OpenEnds::kAllowedBesideAnExit;
    labels_.reserve(listed_.marks.size());
    code_.reserve(8 * listed_.instructions.size());
    info_.lines.reserve(2 * listed_.instructions.size());
    for (const ir::Mark& mark : listed_.marks) {
      if (!mark.is_label && starts_with_name(mark.text, kPrologueBlock.begin))
        faults_.attempt([&] { take_prologue(mark.text); });
    }
    if (file_ != nullptr) {
      block_ = file_->descriptor;
      info_.metadata = file_->metadata;
    }
    take_lines(listed_);
    if (code_.size() >= Islands::kReach && file_ == nullptr &&
        faults_.list.size() == earlier_faults && !link_far_branches())
      return false;
    listed_.code = code_;
    listed_.word_size = sizeof(std::uint32_t);
    listed_.is_entry = block_.has_value();
    listed_.has_trailer = info_.metadata.has_value();
    info_.lines.resize(code_.size() / 4 + 1, listed_.at);
    // The program counter is followed along the branches, so those come first.
    for (const bool branches : {true, false}) {
      for (const Operand& operand : operands_) {
        if ((operand.fixup.kind == gcn::Fixup::Kind::kBranch) == branches)
          faults_.attempt([&] { resolve(operand); });
      }
    }
    std::erase_if(info_.postponed, [&](const source::Postponed& item) {
      bool is_known = true;
      faults_.attempt([&] { is_known = fill_in(item); });
      return is_known;
    });
    check_local_sums();
    if (has_hops_ && faults_.list.size() == earlier_faults)
      faults_.attempt([&] { check_numbers(); });
    faults_.attempt([&] { finish_descriptor(); });
    for (const auto& [label, offset] : labels_) {
      const auto anchor = label.starts_with(kAnchorPrefix)
                              ? parse_number(label.substr(kAnchorPrefix.size()), 16)
                              : std::nullopt;
      if (anchor) listed_.anchors[*anchor] = offset;
      if (!label.starts_with('.')) listed_.symbols[label] = offset;
    }
    if (file_ == nullptr) labels_ = decltype(info_.labels)();
    return true;
  }

 private:
  struct Operand {
    std::uint64_t instruction;
    gcn::Fixup fixup;
  };

  struct LocalSum {
    Field field;
    std::uint64_t target;
    const char* at;
  };

  void set_wave(gcn::Wave wave) {
    info_.wave = wave;
    assembler_ = &assemblers_.of(wave, file_ != nullptr);
  }

  gcn::Decoder decoder() const { return {*listed_.table.value().gcn(), info_.wave}; }

  void take_lines(ir::Function& lines) {
    lines.for_each_line([&](const ir::Mark& mark) { faults_.attempt([&] { take_mark(mark); }); },
                        [&](ir::Index i) {
                          faults_.attempt([&] { take_instruction(lines.instructions[i]); });
                          if (!islands_.is_due(i) || &lines != &listed_) return;
                          islands_.put_next(code_, assemble("s_branch 0").word.get(0, 32));
                          info_.lines.resize(code_.size() / 4, lines.instructions[i].line());
                        });
  }

  // False if there is a new plan for islands. With none, resolve() blames the branch.
  bool link_far_branches() {
    const auto is_to_label = [&](const Operand& operand) {
      return operand.fixup.kind == gcn::Fixup::Kind::kBranch &&
             labels_.contains(operand.fixup.expression);
    };
    std::vector<Islands::Branch> branches;
    for (const Operand& operand : operands_) {
      if (is_to_label(operand))
        branches.push_back({operand.instruction, labels_[operand.fixup.expression]});
    }
    if (!islands_.link(code_, branches))
      return info_.fixed != nullptr || !islands_.plan(decoder(), listed_, branches);
    if (islands_.hop_count() == 0) return true;
    has_hops_ = true;
    std::erase_if(operands_, is_to_label);
    listed_.notes.push_back(
        {info_.lines[branches[islands_.first_far_branch()].offset / 4],
         concat("this branch's label is far away; such branches get there by ",
                counted(islands_.hop_count(), "added `s_branch` instruction"))});
    for (const Islands::Branch& branch : branches) linked_.push_back(branch.offset);
    return true;
  }

  void check_span(std::uint64_t one, std::uint64_t other, const char* at) const {
    if (one != other && islands_.separate(one, other))
      blame(at,
            "far branches need a hop between here and the target, and a number would not "
            "follow; write a label alone");
  }

  // Hops move code, so every distance over them must come from a label.
  void check_numbers() {
    Buffer code = code_;
    lead_far_away(info_.references, code);
    const References found = find_references(decoder(), code, info_.data);
    if (found.doubt)
      blame(info_.lines[found.doubt->offset / 4],
            "far branches need hops, which would move this function's code, but ",
            found.doubt->reason);
    for (const Operand& operand : operands_) linked_.push_back(operand.instruction);
    std::ranges::sort(linked_);
    for (const auto& [instruction, field, target] : found.list) {
      const bool is_hop = islands_.separate(instruction, instruction + 4) &&
                          listed_.index_at(instruction) == ir::kNowhere;
      if (!is_hop && field.kind != Field::Kind::kHigh && target <= code.size() &&
          !std::ranges::binary_search(linked_, instruction))
        check_span(field.from, target, info_.lines[instruction / 4]);
    }
  }

  void take_prologue(std::string_view block) {
    const char* at = take_line(block).data();
    if (std::exchange(info_.has_prologue, true)) blame(at, "this kernel has said that already");
    ir::Function prologue;
    cut_lines(take_block(block, kPrologueBlock, at), syntax().lines, prologue, faults_);
    take_lines(prologue);
    if (code_.size() > kEntryAlignment)
      blame(at, "with preloaded arguments the kernel is entered ", kEntryAlignment,
            " bytes in, and this block is longer");
    append(code_, make_padding(code_.size(), kEntryAlignment, kNop));
    info_.lines.resize(code_.size() / 4, at);
    info_.pads_to_entry = true;
    labels_[kEntryLabel] = kEntryAlignment;
  }

  void take_mark(const ir::Mark& mark) {
    if (file_ != nullptr && file_->has_taken(mark, listed_)) return;
    if (!mark.is_label) {
      rest_ = mark.text;
      LineReader line(without_remark(take_line(rest_)));
      return take_directive(line);
    }
    if (!labels_.emplace(mark.text, code_.size()).second)
      blame(mark.text.data(), "this label is defined already");
  }

  void take_instruction(ir::Instruction& instruction) {
    if (code_.size() % 4 != 0)
      blame(instruction.line(), "an instruction must start at a multiple of 4 bytes");
    instruction.offset = code_.size();
    ir::Encoding& encoding = instruction.encoding;
    if (encoding.size == 0 || instruction.depends_on_layout) {
      gcn::Encoded encoded = assemble(instruction.text);
      if (file_ != nullptr && encoded.fixup) widen_literal(instruction.text, encoded);
      std::memcpy(encoding.data.data(), encoded.word.bytes(), gcn::Word::kMostBytes);
      encoding.size = encoded.size;
      instruction.depends_on_layout = encoded.fixup.has_value();
      if (encoded.fixup) operands_.push_back({code_.size(), *encoded.fixup});
    }
    code_.insert(code_.end(), encoding.bytes().begin(), encoding.bytes().end());
    while (info_.lines.size() < code_.size() / 4) info_.lines.push_back(instruction.line());
  }

  gcn::Encoded assemble(std::string_view line) {
    try {
      return assembler_->assemble(line, checking_);
    } catch (const Fault&) {
      const std::string_view symbol = find_awkward_symbol(line);
      if (symbol.empty()) throw;
      return assemble_with_plain_name(line, symbol);
    }
  }

  // Where it can, llvm-mc gives 64 bits to an expression of labels in an operand of that size.
  void widen_literal(std::string_view line, gcn::Encoded& encoded) try {
    const std::string_view text = encoded.fixup.value().expression;
    if (!target_.processor->has_literal64() ||
        encoded.fixup->kind != gcn::Fixup::Kind::kLiteral32 ||
        text.find('@') != std::string_view::npos)
      return;
    const std::string wide = concat(std::string_view(line.begin(), text.begin()), "lit64(", text,
                                    ")", std::string_view(text.end(), line.end()));
    encoded = assembler_->assemble(wide, checking_);
    encoded.fixup.value().expression = text;
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the operand has 32 bits
  }

  gcn::Encoded assemble_with_plain_name(std::string_view line, std::string_view symbol) {
    std::string plain(line);
    const std::size_t size = symbol.front() == '#' ? 1 : name_size(symbol);
    plain.replace(symbol.data() - line.data(), size, size, '_');
    try {
      gcn::Encoded encoded = assembler_->assemble(plain, checking_);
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
    if (file_ != nullptr && take_file_directive(line)) {
      info_.pads_to_entry |= code_.size() == kEntryAlignment;
    } else if (line.accept(".origin")) {
      listed_.origin = read_origin(line);
    } else if (line.accept(kDescriptorBlock.begin)) {
      state(block_, at, take_block(rest_, kDescriptorBlock, at));
      if (const char* name = line.at(); line.name() != listed_.name)
        blame(name, "expected the name that the `.kernel` line has");
    } else if (line.accept(kOldHeaderBlock.begin)) {
      state(block_, at, take_block(rest_, kOldHeaderBlock, at));
      is_old_ = true;
    } else if (line.accept(kPrologueBlock.begin)) {
      // Its lines have been taken already.
    } else if (line.accept(".descriptor")) {
      return other_bits_.push_back(line);
    } else if (line.accept(kMetadataBlock.begin)) {
      state(info_.metadata, at, own_entry(read_yaml(take_block(rest_, kMetadataBlock, at)), at));
    } else if (line.accept(kVersionDirective)) {
      state(info_.version, at, line.unsigned_number(~0U));
    } else if (line.accept(".wave")) {
      take_wave(line, at);
    } else if (line.accept(".fixed")) {
      take_fixed(line, at);
    } else if (line.accept(".unreachable")) {
      listed_.open_ends = ir::Function::OpenEnds::kAllowed;
    } else if (line.accept(".p2align")) {
      constexpr unsigned kMostBits = std::countr_zero(kEntryAlignment);
      const std::uint64_t end = align_up(start, 1U << line.unsigned_number(kMostBits));
      append(code_, make_padding(start, end, kNop));
      if (!aligned_ && end % kEntryAlignment == 0 && end != 0) aligned_ = {end, at};
      info_.pads_to_entry |= end == kEntryAlignment;
    } else if (line.accept(".reloc")) {
      const std::uint64_t offset = start + line.unsigned_number(~0U);
      line.expect(',');
      listed_.relocations.push_back(read_relocation(line, offset, kRelocations));
    } else if (read_data(line, code_, ir::kMostDataInCode)) {
      info_.data.push_back({start, code_.size() - start});
      listed_.data_size += code_.size() - start;
      info_.pads_to_entry |= code_.size() == kEntryAlignment;
    } else if (!read_growth(line, listed_)) {
      const std::string_view name = line.token("a directive");
      blame(at, "`", name, "` is no directive, and a label ends in `:`",
            suggestion(name, kAmdDirectives));
    }
    line.expect_end();
  }

  // In a whole source file, data and alignment have all of llvm-mc's forms.
  bool take_file_directive(LineReader& line) {
    const std::uint64_t start = code_.size();
    if (line.accept(".loc")) {
      info_.locations.push_back(source::read_location(line, start));
    } else if (const auto alignment = source::read_alignment(line, file_->scope)) {
      if (start > ir::kMostDataInCode)
        blame(alignment->at, "this function is too long to be padded");
      alignment->pad(code_, file_->start, /*is_code=*/true);
      info_.alignment = std::max(info_.alignment, alignment->size);
    } else if (source::read_data(line, file_->scope, ir::kMostDataInCode, code_, info_.postponed)) {
      info_.data.push_back({start, code_.size() - start});
    } else {
      return false;
    }
    listed_.data_size += code_.size() - start;
    return true;
  }

  // False unless the function's own labels give it a value.
  bool fill_in(const source::Postponed& item) {
    const auto value = file_->scope.value(item.text, [&](std::string_view name) {
      const auto offset = name == "." ? item.here : find_label(name);
      return offset ? std::optional(source::Anchored{0, *offset}) : std::nullopt;
    });
    if (!value || value->subtracted || (!value->is_number() && !item.is_relative())) return false;
    item.write(code_,
               value->number - static_cast<std::int64_t>(value->is_number() ? 0 : item.offset));
    return true;
  }

  std::optional<std::uint64_t> find_label(std::string_view name) const {
    const auto found = labels_.find(name);
    return found != labels_.end() ? std::optional(found->second) : std::nullopt;
  }

  void take_fixed(LineReader& line, const char* at) try {
    info_.fixed = at;
    check_fixed(line, at, code_.size(), has_moved_);
  } catch (Fault& fault) {
    if (fault.at == at) fault.hints = {std::string(kFixedAdvice)};
    throw;
  }

  void take_wave(LineReader& line, const char* at) {
    const std::uint64_t size = line.number();
    if ((size != 32 && size != 64) || !target_.processor->has(static_cast<gcn::Wave>(size)))
      blame(at, target_.processor->name, " has no waves of ", size);
    if (!code_.empty()) blame(at, "this must come before the first instruction");
    set_wave(static_cast<gcn::Wave>(size));
    info_.stated_wave = info_.wave;
  }

  // A whole document, as llvm-mc takes it, will do too.
  Buffer own_entry(Buffer bytes, const char* at) const {
    const msgpack::Value root(bytes);
    const std::string symbol = concat(listed_.name.value_or(""), kDescriptorSuffix);
    const msgpack::Value all = root["amdhsa.kernels"];
    for (const msgpack::Value& entry : all.items()) {
      if (entry[".symbol"].text() == symbol) return {entry.bytes().begin(), entry.bytes().end()};
    }
    if (root.kind() != msgpack::Kind::kMap) blame(at, "expected a map of keys, such as .args");
    const msgpack::Value said = root[".symbol"];
    if (all.kind() != msgpack::Kind::kNil ||
        (said.kind() != msgpack::Kind::kNil && said.text() != symbol))
      blame(at, "this kernel's .symbol is ", quote_name(symbol));
    return bytes;
  }

  void finish_descriptor() {
    if (!block_) {
      if (!other_bits_.empty()) blame(other_bits_[0].at(), "this kernel has no descriptor block");
      return;
    }
    const auto used = [&] {
      info_.reads_counters = true;
      Needs needs = needs_of(listed_);
      if (file_ != nullptr) needs.add({file_->counted});
      return needs.registers;
    };
    const Evaluator evaluator = [&](std::string_view text, const Names& counters) {
      if (file_ == nullptr) return evaluate(text, counters);
      return file_->scope.number(text, [&](std::string_view name) -> std::optional<std::int64_t> {
        if (const auto offset = find_label(name)) return offset;
        return counters(name);
      });
    };
    info_.descriptor = is_old_ ? read_old_header(*block_, target_, faults_)
                               : read_descriptor(*block_, target_, used, faults_, evaluator);
    for (LineReader& line : other_bits_)
      faults_.attempt([&] { read_descriptor_bits(line, info_.descriptor->bytes); });
    if (has_second_entry(info_.descriptor->bytes, *target_.processor) && !info_.has_prologue &&
        aligned_ && aligned_->value != kEntryAlignment)
      blame(aligned_->at, "with preloaded arguments the kernel is entered ", kEntryAlignment,
            " bytes in, and what comes before this line is longer");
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
          " bytes away; a branch spans 128 KiB, and no hops can be added for it, so jump through "
          "s_getpc_b64 and s_setpc_b64");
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
    if (const Reference* sum = sum_at(field);
        sum != nullptr && sum->field.from != (sum->field.is_negated ? target : field.from)) {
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

    if (!is_branch) info_.symbolic.push_back(field.offset);
    LineReader line(expression);
    if (is_branch && file_ != nullptr && expression == ".")
      return put_distance(field, operand.instruction, expression.data());
    if (!is_branch && expression.find('@') == std::string_view::npos) {
      if (file_ != nullptr)
        return info_.postponed.push_back({expression, field.offset,
                                          field.kind == Field::Kind::kWhole ? 8U : 4U,
                                          operand.instruction, true});
      if (expression.find('-') != std::string_view::npos) return resolve_difference(line, field);
      blame(line.at(), "a symbol needs a specifier here, as in `table@rel32@lo+pc`");
    }
    if (file_ == nullptr && expression.starts_with(".L") && label == labels_.end())
      read_label(line);
    SymbolReference reference{field, line.symbol()};
    if (!is_branch) read_specifier(line, reference);
    read_addend(line, reference);
    if (label != labels_.end()) {
      reference.label = label->second;
      check_span(label->second, label->second + reference.addend, expression.data());
    }
    const bool is_local = reference.label && (is_branch || label->first.starts_with('.'));
    if (!is_local) {
      listed_.unresolved.push_back({operand.instruction, reference.symbol.at});
      return info_.references.push_back(std::move(reference));
    }
    if (!is_branch && !is_distance(reference.type))
      blame(expression.data(), "only the distance to a label is known");
    put_distance(reference.field, *reference.label + reference.addend, expression.data());
    if (reference.field.kind == Field::Kind::kLow)
      local_sums_.push_back(
          {reference.field, *reference.label + reference.addend, expression.data()});
  }

  // The upper half of a distance may be a number, and the code may subtract its absolute value.
  // Either suits one direction only.
  void check_local_sums() {
    if (local_sums_.empty() || !faults_.list.empty()) return;
    found_.reset();
    for (const auto& [field, target, at] : local_sums_) {
      const Reference* sum = sum_at(field);
      if (sum != nullptr && sum->field.from == field.from && sum->target != target)
        faults_.list.push_back(
            {at,
             concat("this label lies ", target < field.from ? "before" : "behind",
                    " the s_getpc_b64, and the lines that use its distance go the other way"),
             {"add `LABEL@rel32@lo+pc` with s_add_u32, and `LABEL@rel32@hi+pc` with s_addc_u32"}});
    }
  }

  static void read_specifier(LineReader& line, SymbolReference& reference) {
    const char* at = line.at();
    std::string text;
    while (line.accept('@')) put(text, "@", line.token("a specifier"));
    const auto* type = std::ranges::find_if(kRelocationTypes, [&](const auto& known) {
      return !text.empty() && equal_ignoring_case(known.specifier, text);
    });
    if (type == std::end(kRelocationTypes) ||
        (literal_size(type->number) == 8) != (reference.field.kind == Field::Kind::kWhole))
      blame(at, "expected a specifier that suits this operand, such as @rel32@lo");
    reference.type = type->number;
    if (reference.type == kRel32High) reference.field.kind = Field::Kind::kHigh;
  }

  // The addition to the program counter that a literal is part of; null if that is not known.
  const Reference* sum_at(const Field& field) {
    if (!found_) found_ = find_references(decoder(), code_, info_.data);
    return found_->find_sum(field.offset);
  }

  // Where the program counter that a literal is added to was read. If the registers cannot be
  // followed, that is at the last s_getpc_b64, unless `dis` has marked them as lost from the start.
  std::optional<std::uint64_t> counter_for(const Field& field) {
    if (const Reference* sum = sum_at(field)) return sum->field.from;
    if (info_.fixed != nullptr) return {};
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
  void check_compilers_addend(const SymbolReference& reference) {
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
  void read_addend(LineReader& line, SymbolReference& reference) {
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
      if (!is_relative(reference.type)) return;
      check_compilers_addend(reference);
      field.from = field.offset - std::exchange(reference.addend, 0);
      return;
    }
    const Reference* sum = sum_at(field);
    if (sum == nullptr || !is_relative(reference.type))
      blame(pc,
            "`pc` needs an s_getpc_b64 before it, to both halves of whose result this is added, "
            "with no other change to them or to the carry between");
    field.from = sum->field.from;
    field.is_negated = sum->field.is_negated;
  }

  Assemblers& assemblers_;
  Islands& islands_;
  ir::Function& listed_;
  FunctionInfo& info_;
  Buffer& code_;
  std::unordered_map<std::string_view, std::uint64_t>& labels_;
  const source::Surroundings* file_;  // null in a listing
  Faults& faults_;
  const TargetId target_;
  const gcn::Checking checking_;
  gcn::CachingAssembler* assembler_ = nullptr;
  std::string_view rest_;  // of a block
  std::vector<Operand> operands_;
  std::vector<LocalSum> local_sums_;
  std::optional<References> found_;
  std::optional<Stated<std::string_view>> block_;
  bool is_old_ = false;
  std::vector<LineReader> other_bits_;
  std::optional<Stated<std::uint64_t>> aligned_;  // the first multiple of 256 that a line asks for
  bool has_moved_ = false;
  bool has_hops_ = false;
  std::vector<std::uint64_t> linked_;  // with those, the instructions that name their target
};

}  // namespace

void lead_far_away(std::span<const SymbolReference> references, Buffer& code) {
  constexpr std::uint64_t kFarAway = 1 << 30;
  for (const SymbolReference& reference : references) {
    if (!reference.field.write(code, kFarAway))
      std::ignore = reference.field.write(code, code.size());
  }
}

void read_function(Assemblers& assemblers, ir::Function& listed, Faults& faults) {
  Islands islands;
  while (!FunctionReader(assemblers, listed, islands, faults).read()) continue;
}

}  // namespace unkern::amdgpu
