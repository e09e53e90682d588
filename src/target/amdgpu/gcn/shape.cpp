#include "target/amdgpu/gcn/shape.h"

#include <numeric>

#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/amdgpu/gcn/text.h"

namespace unkern::gcn {
namespace {

using ir::Flow, ir::Operation;
using ResultRule = Operation::Result::Rule;
using Unit = Lifter::Unit;

constexpr std::string_view kCoherent[] = {"glc", "dlc", "sc0", "sc1", "scc", "scope:"};
constexpr std::string_view kReadersOfMasks[] = {"cndmask", "addc", "subb", "_ci_", "div_fmas"};
/// Each with the branch that tests the opposite.
constexpr std::pair<std::string_view, std::string_view> kInverted[] = {
    {"s_cbranch_scc0", "s_cbranch_scc1"},
    {"s_cbranch_vccz", "s_cbranch_vccnz"},
    {"s_cbranch_execz", "s_cbranch_execnz"}};

/// The starts of names that differ in the order of their first two sources.
constexpr std::pair<std::string_view, std::string_view> kMirrored[] = {
    {"v_cmp_lt_", "v_cmp_gt_"},     {"v_cmp_le_", "v_cmp_ge_"},     {"v_cmp_nlt_", "v_cmp_ngt_"},
    {"v_cmp_nle_", "v_cmp_nge_"},   {"v_cmpx_lt_", "v_cmpx_gt_"},   {"v_cmpx_le_", "v_cmpx_ge_"},
    {"v_cmpx_nlt_", "v_cmpx_ngt_"}, {"v_cmpx_nle_", "v_cmpx_nge_"}, {"s_cmp_lt_", "s_cmp_gt_"},
    {"s_cmp_le_", "s_cmp_ge_"},     {"v_sub_", "v_subrev_"}};

std::string mirror_of(std::string_view stem) {
  for (const auto& [one, other] : kMirrored) {
    if (stem.starts_with(one)) return concat(other, stem.substr(one.size()));
    if (stem.starts_with(other)) return concat(one, stem.substr(other.size()));
  }
  return "";
}

bool has_floats(std::string_view mnemonic) {
  return std::ranges::any_of(
      std::array{"_f16", "_f32", "_f64", "_bf", "_fp", "_f8"},
      [&](std::string_view type) { return mnemonic.find(type) != std::string_view::npos; });
}

/// Works out the shape of an instruction that has been taken apart.
class Shaper {
 public:
  Shaper(const Decoder& decoder, const PartReader& reader, ir::Names& names)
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
      if (stem != inverted) continue;
      stem = other;
      shape_.is_inverted = true;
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
    for (std::size_t i = 0; i < operation_.results.size(); ++i)
      operation_.results[i] = {ResultRule::kCopy, static_cast<std::uint8_t>(first + i), 0, false};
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
    if (operation_.discards) {
      operation_.kind = Operation::Kind::kEffect;
      operation_.writes = ir::resources::kLocal;
    }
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
    const auto set = [&](unsigned first, unsigned count, ResultRule rule, unsigned a, unsigned b) {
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
    if (computes == "copy" && are_bare && sources_.size() == 1)
      set(0, width, ResultRule::kCopy, 0, 0);
    // A comparison gives no bit to a lane that does not execute.
    if (kind_.mnemonic.starts_with("v_cmp") && taken_.exec) {
      for (unsigned first = 0; first + lanes_ <= results.size(); first += lanes_)
        set(first, lanes_, ResultRule::kWithinBoth, *taken_.exec, *taken_.exec);
    }
    const ResultRule rule = computes == "and"       ? ResultRule::kWithinBoth
                            : computes == "or"      ? ResultRule::kUnion
                            : computes == "xor"     ? ResultRule::kEitherAlone
                            : computes == "and-not" ? ResultRule::kWithout
                                                    : ResultRule::kUnknown;
    if (rule == ResultRule::kUnknown || !are_bare) return;
    if (sources_.size() == 2) set(0, width, rule, 0, width);
    // One that saves exec writes its operand, then scc, and then exec.
    if (sources_.size() == 1 && taken_.exec == width && results.size() == 2 * width + 1) {
      set(0, width, ResultRule::kCopy, width, 0);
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
    const std::string mirrored =
        kind_.has("commutes") ? std::string(reader_.stem) : mirror_of(reader_.stem);
    if (mirrored.empty() || (has_floats(kind_.mnemonic) && !compares) || sources_.size() < 2 ||
        sources_[0] + 1 != sources_[1])
      return;
    std::vector<Taken::Piece> operands = taken_.operands;
    const std::size_t place = sources_[0] - taken_.operands.data();
    std::swap(operands[place], operands[place + 1]);
    std::vector<std::uint8_t> order(sources_[1]->first + sources_[1]->count);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + sources_[0]->first, order.begin() + sources_[1]->first,
                order.end());
    operation_.add_variant(names_(name_of(mirrored, operands)), std::move(order));
  }

  const PartReader& reader_;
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

}  // namespace

Shape shape_of(const Decoder& decoder, const PartReader& reader, ir::Names& names,
               const std::string& key) {
  return Shaper(decoder, reader, names).run(key);
}

}  // namespace unkern::gcn
