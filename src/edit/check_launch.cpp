#include "edit/check_launch.h"

#include <algorithm>
#include <set>

#include "input/impl.h"
#include "input/occupancy.h"
#include "target/amdgpu/code_object/contradictions.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/cubin/resources.h"
#include "target/nvidia/sass/constant_reads.h"
#include "target/nvidia/sass/properties.h"

namespace unkern::edit {
namespace {

/// A kind of memory that a kernel declares.
struct Space {
  std::string_view name;
  std::string_view in_properties;
  std::uint64_t (*size_in)(const Kernel&);
};

constexpr Space kSpaces[] = {
    {"shared memory", "shared", [](const Kernel& kernel) { return kernel.shared; }},
    {"frame", "local", [](const Kernel& kernel) -> std::uint64_t { return kernel.frame_size; }}};

// Before it had instructions for scratch, AMD's compiler kept the frame in a buffer.
bool accesses(std::string_view mnemonic, std::string_view space) {
  if (space == "local" && mnemonic.starts_with("buffer_")) space = "global";
  const ir::Properties* properties = sass::properties_of(mnemonic);
  if (properties == nullptr) properties = gcn::properties_of(mnemonic);
  return properties != nullptr &&
         std::ranges::count(properties->memory, space, &ir::Memory::space) != 0;
}

const amdgpu::FunctionSymbol* function_of(Placed placed) {
  const std::optional<amdgpu::CodeObject>& object = placed.module.impl().code_object;
  return object ? &object->functions[placed.kernel.number - 1] : nullptr;
}

// A block's warps are shared out among four quarters of an SM, or four SIMDs.
std::optional<std::string> find_crowding(Placed placed) {
  constexpr unsigned kQuarters = 4;
  constexpr unsigned kLargestBlock = 1024;
  const Kernel& kernel = placed.kernel;
  const unsigned registers = std::max(kernel.registers, kernel.accumulation_registers);
  const std::uint64_t most =
      std::uint64_t{input::warps_by_registers(placed.module.arch(), registers, kernel.wave_size)} *
      kQuarters * kernel.wave_size;
  if (most >= kLargestBlock) return {};
  const amdgpu::FunctionSymbol* function = function_of(placed);
  const std::uint64_t declared =
      function != nullptr ? amdgpu::declared_work_items(*function)
      : placed.module.image().kind == ImageKind::kCubin
          ? nvidia::declared_threads(placed.module.impl().parts().cubin, kernel.number - 1)
          : 0;
  if (declared <= most) return {};
  return concat("with ", registers, " registers each, only ", most,
                " threads fit a block, and it declares ", declared);
}

std::vector<std::string> find_contradictions(Placed placed, bool with_flaws) {
  const amdgpu::FunctionSymbol* function = function_of(placed);
  if (function == nullptr) return {};
  std::vector<std::string> found =
      amdgpu::find_contradictions(*function, placed.module.impl().code_object.value().target);
  if (with_flaws) std::ranges::move(amdgpu::find_flaws(*function), std::back_inserter(found));
  return found;
}

// The first byte of an old parameter that no new one covers, at or after `from`.
std::optional<std::uint64_t> first_lost(const Kernel& old, const Kernel& fresh,
                                        std::uint64_t from = 0) {
  for (const Parameter& had : old.parameters) {
    std::uint64_t at = std::max<std::uint64_t>(from, had.offset);
    for (const Parameter& now : fresh.parameters) {
      if (now.offset <= at) at = std::max<std::uint64_t>(at, now.offset + now.size);
    }
    if (at < had.offset + had.size) return at;
  }
  return {};
}

// The mnemonic with the offset in its address, which stay the same when registers are renamed.
std::string access_in(const listing::Analysis& code, analysis::StepIndex step) {
  const std::string text = code.text_of(step);
  const std::size_t offset = std::min({text.find("0x"), text.find("offset"), text.size()});
  return concat(code.mnemonic_of(step), " ",
                text.substr(offset, text.find_first_of("], ", offset) - offset));
}

class Comparison {
 public:
  Comparison(std::optional<Placed> old, Placed fresh, listing::Analyser& analyser,
             std::vector<Objection>& found)
      : old_(old), fresh_(fresh), analyser_(analyser), found_(found) {}

  void run() {
    check_block();
    check_metadata();
    if (!old_) return;
    for (const Space& space : kSpaces) check_space(*old_, space);
    if (old_->kernel.parameters != fresh_.kernel.parameters) check_parameters(*old_);
  }

 private:
  Objection& object(std::string_view problem, std::string remedy) {
    return found_.emplace_back(Objection{fresh_.kernel.number - 1,
                                         concat(quote_name(fresh_.kernel.name), ": ", problem),
                                         std::move(remedy)});
  }

  void check_block() {
    const auto crowding = find_crowding(fresh_);
    if (!crowding || (old_ && find_crowding(*old_))) return;
    object(*crowding,
           concat("use fewer registers; or, if it is launched with smaller blocks, lower its ",
                  function_of(fresh_) != nullptr ? ".max_flat_workgroup_size"
                                                 : "MAX_THREADS attribute"))
        .is_of_block_size = true;
  }

  void check_metadata() {
    for (const std::string& problem : find_contradictions(fresh_, old_.has_value())) {
      if (!old_ || std::ranges::count(find_contradictions(*old_, true), problem) == 0)
        object(problem, "mend the metadata, or edit the descriptor and it follows");
    }
  }

  std::multiset<std::string> accesses_to(Placed placed, std::string_view space) {
    const auto code = analyser_.analyse(placed.module, placed.kernel);
    std::multiset<std::string> lines;
    for (analysis::StepIndex step = 0; step < code->program.steps.size(); ++step) {
      if (accesses(code->mnemonic_of(step), space)) lines.insert(access_in(*code, step));
    }
    return lines;
  }

  // Whether each of the old code's accesses to a space is still there, and it had any.
  bool keeps(Placed old, std::string_view space) {
    const std::multiset<std::string> had = accesses_to(old, space);
    return !had.empty() && std::ranges::includes(accesses_to(fresh_, space), had);
  }

  // Addresses are computed, so all that can be known is that the code uses the memory as before.
  void check_space(Placed old, const Space& space) {
    const std::uint64_t had = space.size_in(old.kernel);
    const std::uint64_t now = space.size_in(fresh_.kernel);
    if (now >= had) return;
    if (!keeps(old, space.in_properties) &&
        (now != 0 || accesses_to(fresh_, space.in_properties).empty()))
      return;
    object(concat("its ", space.name, " shrinks from ", had, " to ", now,
                  " bytes, and the code still uses it"),
           "keep the size");
  }

  void check_parameters(Placed old) {
    const auto lost = first_lost(old.kernel, fresh_.kernel);
    if (!lost) return;
    const auto read = function_of(fresh_) == nullptr ? find_lost_read(old)
                      : keeps(old, "constant")       ? lost
                                                     : std::nullopt;
    if (read) {
      object(
          concat("its parameter at offset ", *read, " is gone, and the code still loads as before"),
          "keep the parameter");
    }
  }

  std::optional<std::uint64_t> find_lost_read(Placed old) const {
    const unsigned sm = fresh_.module.impl().cubin.target.sm;
    const Table table = listing::choose_table(analyser_.table(), fresh_.module.arch());
    const sass::Code code(sass::generation_of(sm), fresh_.kernel.code);
    for (const auto& [place, index] : sass::find_constant_reads(table.impl(), code)) {
      const std::uint64_t offset = place.offset - nvidia::parameter_base(sm);
      if (place.bank == 0 && first_lost(old.kernel, fresh_.kernel, offset) == offset) return offset;
    }
    return {};
  }

  std::optional<Placed> old_;
  Placed fresh_;
  listing::Analyser& analyser_;
  std::vector<Objection>& found_;
};

}  // namespace

Fault Objection::fault_at(const char* at) const {
  return {at, problem, {remedy + "; --allow-hazards takes the kernel as it is"}};
}

std::vector<const Kernel*> pair_kernels(const Module& old, const Module& fresh) {
  std::multimap<std::string_view, const Kernel*> unpaired;
  for (const Kernel& kernel : old.kernels()) unpaired.emplace(kernel.name, &kernel);
  std::vector<const Kernel*> partners;
  for (const Kernel& kernel : fresh.kernels()) {
    const auto partner = unpaired.lower_bound(kernel.name);
    const bool is_paired = partner != unpaired.end() && partner->first == kernel.name;
    partners.push_back(is_paired ? unpaired.extract(partner).mapped() : nullptr);
  }
  return partners;
}

std::vector<Objection> check_launches(const Module* old, const Module& fresh,
                                      listing::Analyser& analyser) {
  const std::vector<const Kernel*> partners =
      old != nullptr ? pair_kernels(*old, fresh)
                     : std::vector<const Kernel*>(fresh.kernels().size());
  std::vector<Objection> found;
  for (const Kernel& kernel : fresh.kernels()) {
    const Kernel* partner = partners[kernel.number - 1];
    if (!kernel.is_entry) continue;
    Comparison(partner != nullptr ? std::optional<Placed>({*old, *partner}) : std::nullopt,
               {fresh, kernel}, analyser, found)
        .run();
  }
  return found;
}

}  // namespace unkern::edit
