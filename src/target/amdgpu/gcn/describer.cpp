#include "target/amdgpu/gcn/describer.h"

#include <charconv>
#include <numeric>

#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/amdgpu/gcn/text.h"

namespace unkern::gcn {
namespace {

using ir::Flow, ir::Index, ir::Input, ir::Operation;
using Rule = Operation::Result::Rule;
using Shape = Describer::Shape;
using Unit = Lifter::Unit;

constexpr ir::Register kMode = ids::kHardware + 1;
constexpr unsigned kRememberedBits = 14;

// The lifter has no registers for these, so an instruction that names one stays in its place.
constexpr std::string_view kUntracked[] = {"flat_scratch", "xnack_mask",     "tba",     "tma",
                                           "lds_direct",   "src_lds_direct", "src_pops"};
constexpr std::string_view kCoherent[] = {"glc", "dlc", "sc0", "sc1", "scc", "scope:"};
constexpr std::string_view kReadersOfMasks[] = {"cndmask", "addc", "subb", "_ci_", "div_fmas"};
/// Each with the branch that tests the opposite.
constexpr std::pair<std::string_view, std::string_view> kInverted[] = {
    {"s_cbranch_scc0", "s_cbranch_scc1"},
    {"s_cbranch_vccz", "s_cbranch_vccnz"},
    {"s_cbranch_execz", "s_cbranch_execnz"}};

constexpr std::string_view kHiddenState = "deals in state of the wave that a proof does not follow";

// Some hardware registers show the flags and the exceptions of all that has run. Before gfx10, the
// top of the mode makes the wave skip instructions, or index its registers.
bool touches_hidden_state(const ir::Instruction& instruction, unsigned major) {
  constexpr unsigned kFirstHiddenModeBit = 27;
  const auto bits = read_at<std::uint16_t>(instruction.encoding.data, 0, "an instruction");
  const unsigned id = bits & 63;
  if (instruction.opcode->has("writes") && id == kMode - ids::kHardware)
    return major < 10 && (bits >> 6 & 31) + (bits >> 11) >= kFirstHiddenModeBit;
  return id == 2 || (major < 12 ? id == 3 : id == 4 || id == 17 || id == 18);
}

bool has_floats(std::string_view mnemonic) {
  return std::ranges::any_of(
      std::array{"_f16", "_f32", "_f64", "_bf", "_fp", "_f8"},
      [&](std::string_view type) { return mnemonic.find(type) != std::string_view::npos; });
}

// Only where all operands have 32 bits is a number just what a register would hold.
bool takes_words(std::string_view stem) {
  const std::size_t digits = stem.find("32");
  return digits + 2 == stem.size() && stem.find("16") == std::string_view::npos &&
         stem.find("64") == std::string_view::npos && stem.find("_pk") == std::string_view::npos &&
         stem.find("_mix") == std::string_view::npos &&
         stem.find_first_of("48") == std::string_view::npos;
}

/// An instruction's inputs and results, and all else that its operands say.
struct Taken {
  struct Piece {
    std::string text;
    unsigned first;  // among the inputs
    unsigned count;
    bool is_result;
  };

  std::vector<Piece> operands;
  std::vector<ir::Access> written;
  std::optional<unsigned> exec;  // its place among the inputs
  bool names_untracked = false;
};

/// Takes one instruction apart.
class Reader {
 public:
  Reader(const Decoder& decoder, const ir::Function& function, Index index)
      : decoded(decoder.decode(function.instructions[index].encoding.bytes())),
        instruction(function.instructions[index]),
        kind(Lifter::kind_of(instruction)),
        stem(stem_of(kind.mnemonic)),
        computes(kind.properties->value_of("computes").value_or("")),
        decoder_(decoder),
        accesses_(function.accesses_of(instruction)) {}

  void read(std::span<const Input> address, std::vector<Input>& inputs,
            std::vector<ir::Register>& results) {
    const auto add = [&](const ir::Access& access) {
      for (unsigned i = 0; i < access.count; ++i) inputs.push_back(Input::of(access.first + i));
    };
    const std::vector<Operand> operands = decoder_.operands(decoded);
    taken.operands.reserve(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Operand& operand = operands[i];
      Taken::Piece piece{.first = static_cast<unsigned>(inputs.size())};
      for (const ir::Access& access : accesses_) {
        if (access.slot != static_cast<char>('0' + i)) continue;
        piece.text += access.writes ? '=' : '#';
        piece.text += std::to_string(access.count);
        piece.is_result |= access.writes;
        if (!access.writes) add(access);
      }
      if (piece.text.empty()) piece.text = read_other(operand, !address.empty(), inputs);
      if (operand.text.ends_with(".l") || operand.text.ends_with(".h"))
        piece.text += operand.text.back();
      if (operand.negated) piece.text += '-';
      if (operand.absolute) piece.text += '|';
      if (operand.sign_extended) piece.text += 's';
      piece.count = inputs.size() - piece.first;
      taken.operands.push_back(std::move(piece));
    }
    inputs.insert(inputs.end(), address.begin(), address.end());

    std::ranges::copy_if(accesses_, std::back_inserter(taken.written), &ir::Access::writes);
    if (computes == "mode" || (kind.traits & hazards::kHwreg && !taken.written.empty() &&
                               taken.written[0].first >= ids::kHardware))
      taken.written = {{.first = kMode, .writes = true, .is_partial = true}};
    const bool is_vector = kind.unit != Unit::kScalar && kind.unit != Unit::kScalarMemory;
    const bool writes_masks = std::ranges::any_of(
        taken.written, [](const ir::Access& one) { return one.first >= ids::kSgprs; });
    for (const ir::Access& access : accesses_) {
      const bool is_named =
          access.slot >= '0' && access.slot < static_cast<char>('0' + operands.size());
      if (access.writes || is_named) continue;
      const bool is_exec = access.first == ids::kExec && access.slot == 'x';
      if (is_exec && is_vector && (!writes_masks || picks_lane())) continue;
      if (is_exec && !taken.exec) taken.exec = inputs.size();
      add(access);
    }
    for (const ir::Access& access : taken.written) {
      if (access.is_partial) add(access);
      for (unsigned i = 0; i < access.count; ++i) results.push_back(access.first + i);
    }
  }

  bool picks_lane() const { return computes == "read-lane" || computes == "write-lane"; }

  /// Its bits without what `taken` has.
  Word other_bits() const {
    const Table& table = decoder_.table();
    Word word;
    std::memcpy(word.bytes(), decoded.word.bytes(), decoded.form->size);
    for (const Slot& slot : table.slots(*decoded.form).first(decoded.form->operand_count)) {
      const std::uint32_t lookup =
          slot.notation == Notation::kLookup ? table.choose(slot, decoded.word) : Slot::kAbsent;
      const bool is_told =
          lookup < Slot::kReserved
              ? table.entries(table.lookup(lookup))[slot.bits.get(decoded.word)].quirk !=
                    Entry::kAlias
              : slot.notation != Notation::kLookup && slot.notation != Notation::kSecond;
      // What is opaque may count from the registers that it names.
      if (is_told && (!instruction.is_unknown || slot.notation == Notation::kBranch))
        word = slot.bits.with(word, 0);
    }
    return word;
  }

  const Instruction decoded;
  const ir::Instruction& instruction;
  const Lifter::Kind& kind;
  const std::string_view stem;
  const std::string_view computes;
  Taken taken;

 private:
  std::string read_other(const Operand& operand, bool has_address, std::vector<Input>& inputs) {
    using enum Operand::Kind;
    if (operand.kind == kName || operand.count != 0) {
      taken.names_untracked |=
          operand.count != 0 || std::ranges::any_of(kUntracked, [&](std::string_view name) {
            return operand.text.starts_with(name);
          });
      return std::string(operand.text);
    }
    const bool is_in_own_field = operand.kind == kInteger && operand.text.empty();
    if ((operand.kind == kLiteral && has_address) ||
        (is_in_own_field && decoded.role == Role::kBranch))
      return "address";
    const bool is_word = takes_words(stem) && !kind.is_sdwa && kind.second_half == 0 &&
                         (kind.unit == Unit::kScalar || kind.unit == Unit::kVector);
    if (operand.kind == kFloat) {
      float value = 0;
      std::from_chars(operand.text.data(), operand.text.data() + operand.text.size(), value);
      if (is_word) inputs.push_back(Input::number(std::bit_cast<std::uint32_t>(value)));
      return is_word ? "#1" : std::string(operand.text);
    }
    const bool is_copy = computes == "copy";
    inputs.push_back(Input::number(
        is_copy && is_in_own_field ? static_cast<std::int16_t>(operand.value) : operand.value));
    if (is_word && (!is_in_own_field || is_copy)) return "#1";
    inputs.push_back(Input::number(static_cast<std::uint64_t>(operand.value) >> 32));
    const bool is_pair = operand.kind == kInteger && !is_in_own_field && stem.ends_with("_b64") &&
                         (is_copy || computes == "and" || computes == "or" || computes == "xor" ||
                          computes == "and-not");
    return is_pair
               ? "#2"
               : concat("n", static_cast<unsigned>(operand.kind), unsigned{decoded.literal_size});
  }

  const Decoder& decoder_;
  std::span<const ir::Access> accesses_;
};

/// Works out the shape of an instruction that has been taken apart.
class Shaper {
 public:
  Shaper(const Decoder& decoder, const Reader& reader, ir::Names& names)
      : reader_(reader),
        taken_(reader.taken),
        kind_(reader.kind),
        names_(names),
        operation_(shape_.operation) {
    TextBuffer text;
    char* first = text.reserve(kTextRoom);
    char* end = write_text(first, decoder.table(), reader.decoded, {true}).end;
    const std::string_view line(first, end != nullptr ? end : first);
    if (end == nullptr) shape_.obstacle = "is a raw word";
    // The modifiers follow the last operand, or the mnemonic.
    const std::size_t last = line.rfind(", ");
    const auto words = split(last != std::string_view::npos ? line.substr(last + 2) : line, ' ');
    const std::size_t skipped = last == std::string_view::npos && !taken_.operands.empty() ? 2 : 1;
    modifiers_.assign(words.begin() + std::min(skipped, words.size()), words.end());
    const Form& form = *reader.decoded.form;
    is_plain_ = modifiers_.empty() && form.second_size == 0 &&
                form.has_usual_bits(reader.decoded.word) && !reader.instruction.is_unknown &&
                (form.suffix == Suffix::kNone || form.suffix == Suffix::kE32 ||
                 form.suffix == Suffix::kE64);
    lanes_ = decoder.wave() == Wave::k64 ? 2 : 1;
  }

  Shape run(const std::string& key) && {
    std::string_view stem = reader_.stem;
    for (const auto& [inverted, other] : kInverted) {
      if (stem == inverted) stem = other, shape_.is_inverted = true;
    }
    operation_.family = operation_.name = names_(is_plain_ ? name_of(stem, taken_.operands) : key);
    const bool is_vector = kind_.unit != Unit::kScalar && kind_.unit != Unit::kScalarMemory;
    shape_.is_guarded = is_vector && !reader_.picks_lane() && !reader_.instruction.is_unknown;
    shape_.reads_mode =
        has_floats(kind_.mnemonic) || kind_.second_half != 0 || kind_.unit > Unit::kVector;
    for (const ir::Access& access : taken_.written) {
      const bool is_guarded = access.first < ids::kSgprs && (kind_.traits & hazards::kMatrix) == 0;
      operation_.results.insert(operation_.results.end(), access.count, {.is_guarded = is_guarded});
    }
    classify();
    if (operation_.kind == Operation::Kind::kPure && is_plain_) {
      for (const Taken::Piece& piece : taken_.operands) {
        if (!piece.is_result && piece.count != 0) sources_.push_back(&piece);
      }
      find_rules();
      find_sum();
      find_variant();
    }
    return std::move(shape_);
  }

 private:
  static std::string name_of(std::string_view stem, std::span<const Taken::Piece> operands) {
    std::string name(stem);
    for (const Taken::Piece& piece : operands) put(name, " ", piece.text);
    return name;
  }

  void classify() {
    const std::string_view computes = reader_.computes;
    const ir::Instruction& instruction = reader_.instruction;
    operation_.is_across_lanes = kind_.has("lanes") || (kind_.traits & hazards::kDpp) != 0;
    const auto names_it = [&](std::string_view part) {
      return kind_.mnemonic.find(part) != std::string_view::npos;
    };
    operation_.is_per_thread =
        computes == "lane-number" || kind_.second_half != 0 ||
        (kind_.unit == Unit::kVector && std::ranges::any_of(kReadersOfMasks, names_it));
    operation_.lane = computes == "read-lane"    ? Operation::Lane::kRead
                      : computes == "write-lane" ? Operation::Lane::kWrite
                                                 : Operation::Lane::kNone;
    operation_.is_fixed = reader_.decoded.role == Role::kGetPc;
    if (taken_.written.empty()) operation_.kind = Operation::Kind::kEffect;
    if (!kind_.properties->memory.empty()) classify_access();
    if ((kind_.has("fence") && computes != "mode") || taken_.names_untracked)
      operation_.become_fence();
    if (kind_.unit == Unit::kScalar && !kind_.waits.empty())
      operation_ = {.kind = Operation::Kind::kWait};
    if (computes == "nothing") operation_ = {.kind = Operation::Kind::kNothing};
    if (computes == "state") shape_.obstacle = kHiddenState;
    if (instruction.flow != Flow::kNext) classify_flow();
    if (instruction.is_unknown ||
        (instruction.flow == Flow::kBranch && instruction.target == ir::kNowhere)) {
      operation_.become_fence();
      operation_.kind = Operation::Kind::kOpaque;
    }
  }

  void classify_flow() {
    const ir::Instruction& instruction = reader_.instruction;
    operation_.decides = instruction.is_conditional;
    if (instruction.is_conditional && (instruction.is_unknown || !taken_.written.empty()))
      shape_.obstacle = "changes the lanes as it branches";
    if (instruction.flow == Flow::kBranch) {
      operation_.kind = taken_.written.empty() ? Operation::Kind::kNothing : Operation::Kind::kPure;
    } else if (instruction.flow == Flow::kReturn) {
      operation_.become_fence();
    } else {
      operation_.kind = Operation::Kind::kEffect;
    }
    // A call within the function writes the address behind it, which the last inputs are.
    if (taken_.written.empty() || instruction.is_unknown) return;
    const std::uint8_t first = taken_.operands.back().first + taken_.operands.back().count;
    for (std::uint8_t i = 0; i < operation_.results.size(); ++i)
      operation_.results[i] = {Rule::kCopy, static_cast<std::uint8_t>(first + i), 0, false};
  }

  // A scalar load may read what the kernel has stored.
  void classify_access() {
    std::vector<ir::Memory> memory = memory_of(kind_.mnemonic, modifiers_);
    operation_.is_scalar = kind_.unit == Unit::kScalarMemory;
    operation_.takes_pointer = kind_.mnemonic.starts_with("s_load");
    for (ir::Memory& access : memory) {
      if (access.space == "constant") access.space = "global";
    }
    const bool is_volatile = std::ranges::any_of(modifiers_, [](std::string_view modifier) {
      return std::ranges::any_of(
          kCoherent, [&](std::string_view start) { return modifier.starts_with(start); });
    });
    operation_.access(memory, is_volatile);
    operation_.may_poll |= kind_.unit == Unit::kVectorMemory;
    operation_.discards = std::ranges::count(modifiers_, "th:TH_LOAD_LU") != 0 &&
                          operation_.reads == ir::resources::kLocal;
    if (operation_.discards)
      operation_.kind = Operation::Kind::kEffect, operation_.writes = ir::resources::kLocal;
    if (memory.size() == 1 && memory[0].size != 0 && !memory[0].is_atomic) find_address(memory[0]);
  }

  // A store's data is its second operand, and a load's result its first. The rest is the address.
  void find_address(const ir::Memory& memory) {
    const std::string_view segment = kind_.mnemonic.substr(0, kind_.mnemonic.find('_'));
    const bool is_simple =
        segment == "ds" || segment == "global" || segment == "flat" || segment == "scratch";
    if (!is_simple || operation_.is_across_lanes || taken_.operands.size() < 2 ||
        kind_.mnemonic.find("addtid") != std::string_view::npos)
      return;
    Operation::Address address{.size = memory.size, .is_unscaled = true};
    std::string mode(segment);
    for (std::size_t i = 0; i < taken_.operands.size(); ++i) {
      const Taken::Piece& piece = taken_.operands[i];
      if (i == (memory.writes ? 1 : 0)) {
        address.data = piece.first;
        continue;
      }
      put(mode, " ", piece.text);
      address.inputs |= ((1U << piece.count) - 1) << piece.first;
      address.low_words |= piece.count != 0 ? 1U << piece.first : 0;
    }
    for (const std::string_view modifier : modifiers_) {
      if (modifier == "scale_offset" || modifier == "gds") return;
      if (!modifier.starts_with("offset:")) continue;
      const auto offset = parse_number<std::int32_t>(modifier.substr(modifier.find(':') + 1));
      if (!offset) return;
      shape_.offset = *offset;
    }
    address.mode = names_(mode);
    operation_.address = address;
  }

  void find_rules() {
    const std::string_view computes = reader_.computes;
    std::vector<Operation::Result>& results = operation_.results;
    const auto set = [&](unsigned first, unsigned count, Rule rule, unsigned a, unsigned b) {
      for (unsigned i = 0; i < count; ++i) {
        Operation::Result& result = results.at(first + i);
        result = {rule, static_cast<std::uint8_t>(a + i), static_cast<std::uint8_t>(b + i),
                  result.is_guarded};
      }
    };
    const unsigned width = taken_.written.empty() ? 0 : taken_.written[0].count;
    const bool has_result =
        !taken_.operands.empty() && taken_.operands[0].text == concat("=", width);
    const bool are_bare =
        has_result && std::ranges::all_of(sources_, [&](const Taken::Piece* piece) {
          return piece->text == concat("#", width);
        });
    if (computes == "copy" && are_bare && sources_.size() == 1) set(0, width, Rule::kCopy, 0, 0);
    // A comparison gives no bit to a lane that does not execute.
    if (kind_.mnemonic.starts_with("v_cmp") && taken_.exec) {
      for (unsigned first = 0; first + lanes_ <= results.size(); first += lanes_)
        set(first, lanes_, Rule::kWithinBoth, *taken_.exec, *taken_.exec);
    }
    const Rule rule = computes == "and"       ? Rule::kWithinBoth
                      : computes == "or"      ? Rule::kUnion
                      : computes == "xor"     ? Rule::kEitherAlone
                      : computes == "and-not" ? Rule::kWithout
                                              : Rule::kUnknown;
    if (rule == Rule::kUnknown || !are_bare) return;
    if (sources_.size() == 2) set(0, width, rule, 0, width);
    // One that saves exec writes its operand, then scc, and then exec.
    if (sources_.size() == 1 && taken_.exec == width && results.size() == 2 * width + 1) {
      set(0, width, Rule::kCopy, width, 0);
      set(width + 1, width, rule, 0, width);
    }
  }

  void find_sum() {
    const std::string_view computes = reader_.computes;
    const auto is_bare = [](const Taken::Piece& piece) {
      return piece.text.find_first_of("=#") == 0
                 ? piece.text.size() == 2
                 : piece.text.starts_with("n") || piece.text == "null";
    };
    if (sources_.size() < 2 || !taken_.operands[0].is_result ||
        !std::ranges::all_of(taken_.operands, is_bare) || sources_.back()->first >= 8)
      return;
    const auto at = [&](std::size_t source) {
      return static_cast<std::uint8_t>(sources_[source]->first);
    };
    const std::uint8_t third = sources_.size() > 2 ? 1U << at(2) : 0;
    Operation::Sum& sum = operation_.sum;
    if (computes == "sum") sum.addends = 1U << at(0) | 1U << at(1) | third;
    if (computes == "product-sum") sum = {third, at(0), at(1)};
    if (computes == "shift-sum" || computes == "shift") sum = {third, at(0), at(1), true};
    if (computes == "reversed-shift") sum = {0, at(1), at(0), true};
  }

  // The order of two floats chooses which NaN comes out.
  void find_variant() {
    const bool compares = kind_.mnemonic.find("_cmp") != std::string_view::npos;
    if (!kind_.has("commutes") || (has_floats(kind_.mnemonic) && !compares) ||
        sources_.size() < 2 || sources_[0] + 1 != sources_[1])
      return;
    std::vector<Taken::Piece> operands = taken_.operands;
    const std::size_t place = sources_[0] - taken_.operands.data();
    std::swap(operands[place], operands[place + 1]);
    std::vector<std::uint8_t> order(sources_[1]->first + sources_[1]->count);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + sources_[0]->first, order.begin() + sources_[1]->first,
                order.end());
    operation_.add_variant(names_(name_of(reader_.stem, operands)), std::move(order));
  }

  const Reader& reader_;
  const Taken& taken_;
  const Lifter::Kind& kind_;
  ir::Names& names_;
  Shape shape_;
  Operation& operation_;
  std::vector<std::string> modifiers_;
  std::vector<const Taken::Piece*> sources_;
  bool is_plain_ = false;
  unsigned lanes_ = 1;  // registers in a mask
};

// The lifter follows the mode that adds to the numbers of VGPRs only down the page.
void check_indexing(const ir::Function& function, ir::Semantics& semantics) {
  bool is_on = false;
  for (const ir::Block& block : function.blocks) {
    for (Index i = block.first; i < block.end; ++i) {
      const ir::Instruction& instruction = function.instructions[i];
      const Lifter::Indexing indexing = Lifter::kind_of(instruction).indexing;
      if (indexing != Lifter::Indexing::kUnchanged)
        is_on = indexing == Lifter::Indexing::kOn ||
                (indexing == Lifter::Indexing::kNumber && instruction.encoding.data[0] != 0);
    }
    if (is_on)
      return semantics.give_up(block.end - 1,
                               "ends a block in a mode that changes which VGPRs are meant");
  }
}

const Shape kRawWord{.operation = {.kind = Operation::Kind::kNothing}, .obstacle = "is a raw word"};

}  // namespace

void Describer::look_into(const ir::Function& function, Index index, const Remarks& remarks,
                          Memo& memo) {
  const ir::Instruction& instruction = function.instructions[index];
  memo.inputs.clear();
  memo.results.clear();
  memo.shape = &kRawWord;
  if ((Lifter::kind_of(instruction).traits & hazards::kRaw) != 0) return;
  Reader reader(decoder_, function, index);
  std::vector<Input> address;
  if (const auto remark = remarks.addresses.find(instruction.offset);
      remark != remarks.addresses.end())
    address = remark->second;
  if (reader.decoded.role == Role::kGetPc)
    address = {symbol(remarks.doubtful_address
                          ? concat("pc ", *remarks.doubtful_address + instruction.offset)
                          : "pc")};
  if (reader.kind.properties->flow == Flow::kCall && !instruction.is_unknown)
    address = {{Input::Kind::kCodeAddress, index + 1}, symbol("pc")};
  reader.read(address, memo.inputs, memo.results);

  key_ = reader.kind.mnemonic;
  key_ += as_text(bytes_of(reader.other_bits()));
  key_ += {static_cast<char>(instruction.flow), instruction.is_unknown,
           instruction.target == ir::kNowhere, static_cast<char>(address.size())};
  for (const Taken::Piece& piece : reader.taken.operands) put(key_, " ", piece.text);
  auto known = shapes_.find(key_);
  if (known == shapes_.end())
    known = shapes_.emplace(key_, Shaper(decoder_, reader, names_).run(key_)).first;
  memo.shape = &known->second;
}

ir::Semantics Describer::describe(const ir::Function& function, const Remarks& remarks) {
  ir::Semantics semantics;
  semantics.statements.reserve(function.instructions.size());
  semantics.inputs.reserve(4 * function.instructions.size());
  semantics.results.reserve(2 * function.instructions.size());
  semantics.per_warp.insert(ids::kSgprs, ir::RegisterSet::kSize - ids::kSgprs);
  const std::array<Input, 2> exec = {
      Input::of(ids::kExec), decoder_.wave() == Wave::k64 ? Input::of(ids::kExec + 1) : Input()};
  if (function.is_entry) semantics.launched = exec;
  memos_.resize(1U << kRememberedBits);

  auto remark = remarks.addresses.begin();
  for (Index i = 0; i < function.instructions.size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    while (remark != remarks.addresses.end() && remark->first < instruction.offset) ++remark;
    const bool has_address =
        remark != remarks.addresses.end() && remark->first == instruction.offset;
    const unsigned size = instruction.encoding.size;
    auto bits = read_at<std::uint64_t>(instruction.encoding.data, 0, "an instruction");
    if (size == 4) bits &= ~std::uint32_t{0};
    const bool is_near_branch = instruction.flow == Flow::kBranch && instruction.access_count < 2 &&
                                instruction.target != ir::kNowhere &&
                                instruction.opcode->properties->flow == Flow::kBranch && size == 4;
    if (is_near_branch) bits &= ~std::uint64_t{0xffff};
    const bool is_usual = (size == 4 || size == 8) && !has_address && !instruction.is_unknown &&
                          (instruction.flow == Flow::kNext || is_near_branch);
    Memo& memo = is_usual ? memos_[bits * 0x9e3779b97f4a7c15 >> (64 - kRememberedBits)] : passing_;
    if (!is_usual || memo.shape == nullptr || memo.bits != bits || memo.shape->operation.is_fixed)
      look_into(function, i, remarks, memo);
    memo.bits = bits;

    const Shape& shape = *memo.shape;
    ir::Statement& statement = semantics.open(shape.operation);
    statement.offset = shape.offset;
    statement.is_inverted = shape.is_inverted;
    if (shape.is_guarded) statement.guard = exec;
    for (const Input input : memo.inputs) semantics.inputs.push_back(input);
    if (shape.reads_mode) semantics.inputs.push_back(Input::of(kMode));
    for (std::size_t k = 0; k < shape.operation.results.size(); ++k)
      semantics.results.push_back(memo.results[k]);
    semantics.close();
    if (!shape.obstacle.empty()) semantics.give_up(i, std::string(shape.obstacle));
    if ((Lifter::kind_of(instruction).traits & hazards::kHwreg) != 0 &&
        touches_hidden_state(instruction, decoder_.table().processor().major))
      semantics.give_up(i, std::string(kHiddenState));
  }
  check_indexing(function, semantics);
  return semantics;
}

}  // namespace unkern::gcn
