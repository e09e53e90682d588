#include "edit/assemble.h"

#include <set>

#include "edit/amd_editor.h"
#include "edit/check_launch.h"
#include "edit/older_editor.h"
#include "input/names.h"
#include "listing/bin2asm_reader.h"
#include "listing/parser.h"
#include "listing/pasted.h"
#include "support/digest.h"
#include "support/fail.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "target/nvidia/cubin/blank_cubin.h"

namespace unkern {
namespace {

using listing::KernelDraft;

// What differs between the vendors, in making an image from a listing.
struct Nvidia {
  using Editor = edit::Editor;
  static constexpr std::string_view kImage = "cubin";

  static nvidia::EditableCubin blank(std::span<const KernelDraft> kernels, Faults& /*faults*/) {
    std::vector<std::string> names;
    for (const KernelDraft& kernel : kernels) names.push_back(kernel.name.value());
    return nvidia::blank_cubin(kernels[0].target, names);
  }
  static nvidia::EditableCubin open(listing::Skeleton& skeleton,
                                    std::span<const KernelDraft> kernels) {
    return {std::move(skeleton.elf), kernels.empty() ? 0 : sass::sm_number(kernels[0].target)};
  }
  static std::vector<std::string_view> names(const nvidia::EditableCubin& cubin) {
    std::vector<std::string_view> names;
    for (std::size_t i = 0; i < cubin.kernels.size(); ++i) names.push_back(cubin.name_of(i));
    return names;
  }
  static std::string arch(const nvidia::EditableCubin& cubin) {
    return concat("sm_", nvidia::sm_of(cubin.elf.header));
  }
  static void check(Bytes image) { nvidia::read_cubin(image); }
};

struct Amd {
  using Editor = edit::AmdEditor;
  static constexpr std::string_view kImage = "code object";

  static constexpr auto blank = edit::blank_for_functions;
  static amdgpu::CodeObject open(listing::Skeleton& skeleton,
                                 std::span<const KernelDraft> /*kernels*/) {
    return amdgpu::CodeObject(std::move(skeleton.elf));
  }
  static std::vector<std::string_view> names(const amdgpu::CodeObject& object) {
    std::vector<std::string_view> names;
    for (const amdgpu::FunctionSymbol& function : object.functions) names.push_back(function.name);
    return names;
  }
  static std::string arch(const amdgpu::CodeObject& object) { return object.target.processor_name; }
  static void check(Bytes image) { amdgpu::CodeObject{elf::Model(image)}; }
};

struct Legacy {
  using Editor = edit::LegacyEditor;
  static constexpr std::string_view kImage = "container";

  static input::LegacyImage blank(std::span<const KernelDraft> /*kernels*/, Faults& /*faults*/) {
    fail("with no processor in its `.target` line, it must be a module listing");
  }
  static input::LegacyImage open(listing::Skeleton& skeleton,
                                 std::span<const KernelDraft> kernels) {
    return input::open_legacy(skeleton.container.value(), kernels.empty() ? "" : kernels[0].target);
  }
  static auto names(const input::LegacyImage& image) { return Amd::names(image.object); }
  static std::string arch(const input::LegacyImage& image) { return Amd::arch(image.object); }
  static void check(Bytes image) { input::open_legacy(image, ""); }
};

void check_new_kernels(std::span<const KernelDraft> kernels, std::string_view image,
                       Faults& faults) {
  std::set<std::string_view> taken;
  for (const KernelDraft& kernel : kernels) {
    faults.attempt([&] {
      if (!kernel.name)
        blame(kernel.at, "a `.kernel NAME` line must come first; for bare bytes, give --raw");
      if (kernel.name->empty() || kernel.name->find('\0') != std::string::npos)
        blame(kernel.at, "a kernel in a new ", image, " needs a name");
      if (kernel.target != kernels[0].target)
        blame(kernel.at, "this kernel is for ", kernel.target, ", and a ", image,
              " holds code for one target");
      if (!taken.insert(*kernel.name).second)
        blame(kernel.at, "there is a kernel of this name already");
    });
  }
}

// A module's kernels stand in the order in which it has them.
void check_module_kernels(const listing::Draft& draft, std::span<const std::string_view> names,
                          std::string_view arch) {
  const std::vector<KernelDraft>& kernels = draft.kernels;
  for (std::size_t i = 0; i < std::min(kernels.size(), names.size()); ++i) {
    if (kernels[i].name != names[i])
      blame(kernels[i].at, "expected the module's next kernel, ", quote_name(names[i]));
    if (input::base_arch(kernels[i].target) != arch || kernels[i].target != kernels[0].target)
      blame(kernels[i].at, "this kernel is for ", kernels[i].target,
            ", and the module's flags say ", arch);
  }
  if (kernels.size() > names.size())
    blame(kernels[names.size()].at, "the module has no section for this kernel");
  if (kernels.size() < names.size())
    blame(draft.skeleton->at, "the listing lacks the kernel ", quote_name(names[kernels.size()]));
}

// A new image is fitted to each kernel as to an edited one, even if it is as it was printed.
bool is_as_printed(const KernelDraft& kernel) {
  return kernel.origin && kernel.origin->digest == digest_of(kernel.code());
}

std::optional<edit::Placed> find_old(const Module* old, const listing::Draft& draft,
                                     std::size_t index) {
  if (old == nullptr || index >= old->kernels().size() ||
      old->kernels()[index].name != draft.kernels[index].name)
    return {};
  return edit::Placed{*old, old->kernels()[index]};
}

// Shipped AMD kernels may declare more work-items than fit, and new metadata declares the most. So
// with no old image, only registers that have risen since the listing was printed are blamed.
bool answers_for_block_size(const KernelDraft& draft, const Kernel& built) {
  return !draft.function || (draft.origin && draft.function->descriptor &&
                             built.registers > draft.function->descriptor->counts.vgprs);
}

void check_launches(const Source& source, const listing::Draft& draft, const Buffer& image,
                    edit::Reviewer& reviewer, const Module* old) {
  if (draft.skeleton && draft.skeleton->digest == digest_of(image)) return;
  const Module fresh = Binary::from_bytes(image, source.name()).open(0);
  std::vector<Fault> faults;
  for (const edit::Objection& objection : edit::check_launches(old, fresh, reviewer.analyser())) {
    const KernelDraft& kernel = draft.kernels.at(objection.kernel);
    if (!objection.is_of_block_size || old != nullptr ||
        answers_for_block_size(kernel, fresh.kernels()[objection.kernel]))
      faults.push_back(objection.fault_at(kernel.at));
  }
  source.report(std::move(faults));
}

template <typename Vendor>
Assembly build(const Source& source, listing::Draft& draft, edit::Reviewer* reviewer,
               const Module* old) {
  const auto within_listing = [&](const auto& action) {
    return within([&] { return source.name(); }, action);
  };
  Faults faults;
  if (!draft.skeleton) check_new_kernels(draft.kernels, Vendor::kImage, faults);
  source.report(std::move(faults.list));
  auto ground = within_listing([&] {
    return draft.skeleton ? Vendor::open(*draft.skeleton, draft.kernels)
                          : Vendor::blank(draft.kernels, faults);
  });
  if (draft.skeleton)
    faults.attempt(
        [&] { check_module_kernels(draft, Vendor::names(ground), Vendor::arch(ground)); });
  source.report(std::move(faults.list));

  std::vector<Fault> notes;
  edit::Editor::Image image = within_listing([&] {
    typename Vendor::Editor editor(std::move(ground),
                                   draft.skeleton ? edit::Ground::kSkeleton : edit::Ground::kBlank);
    for (std::size_t i = 0; i < draft.kernels.size(); ++i) {
      const KernelDraft& kernel = draft.kernels[i];
      if (editor.install(i, kernel, notes, faults) && reviewer != nullptr && !is_as_printed(kernel))
        reviewer->review(kernel, find_old(old, draft, i), source, faults);
    }
    return faults.list.empty()
               ? std::move(editor).finish(draft.skeleton ? draft.skeleton->digest : 0)
               : edit::Editor::Image{};
  });
  source.report(std::move(faults.list));
  within_listing([&] { Vendor::check(image.bytes); });
  if (reviewer != nullptr && !reviewer->allows_hazards() && !std::same_as<Vendor, Legacy>)
    check_launches(source, draft, image.bytes, *reviewer, old);

  Assembly assembly{std::move(image.bytes), source.describe_notes(std::move(notes))};
  for (const std::string& note : image.notes)
    assembly.notes.push_back(concat(source.name(), ": ", note));
  return assembly;
}

// Most bare code has no such letters at all, and need not be read line by line.
bool has_kernels(std::string_view text) {
  return (text.find(".k") != std::string_view::npos || text.find(".K") != std::string_view::npos) &&
         listing::is_source(text);
}

}  // namespace

Assembly edit::build_cubin(const Source& source, listing::Draft& draft, Reviewer* reviewer,
                           const Module* old) {
  if (!draft.skeleton && draft.kernels.empty()) fail(source.name(), ": holds no kernel");
  if (draft.skeleton ? draft.skeleton->container.has_value() : !draft.kernels[0].table)
    return build<Legacy>(source, draft, reviewer, old);
  const bool is_amd = draft.skeleton ? draft.skeleton->elf.header.e_machine == EM_AMDGPU
                                     : draft.kernels[0].function.has_value();
  return is_amd ? build<Amd>(source, draft, reviewer, old)
                : build<Nvidia>(source, draft, reviewer, old);
}

Assembly assemble(std::string_view text, const AssembleOptions& options) {
  if (options.base != 0)
    fail("a kernel in a cubin starts at 0; only bare bytes have a base address");
  const listing::Text input(text, options);
  listing::Draft draft = listing::Parser().parse(input.source, options);
  const auto is_device_function = [](const KernelDraft& kernel) {
    return kernel.name && kernel.function && !kernel.function->descriptor;
  };
  if (!draft.skeleton && !draft.kernels.empty() &&
      std::ranges::all_of(draft.kernels, is_device_function))
    input.source.report(
        {{draft.kernels[0].at, "with no `.amdhsa_kernel` block, nothing here can be launched"}});
  edit::Reviewer reviewer(options.table, options.scheduling.allow_hazards);
  return edit::build_cubin(input.source, draft, &reviewer);
}

std::vector<std::uint8_t> assemble_raw(std::string_view text, const AssembleOptions& options) {
  const auto table = options.table ? options.table : Table::built_in(options.default_arch);
  const bool is_pasted = listing::is_pasted(text) && !listing::is_bin2asm(text);
  std::string pasted;
  if (table && table->gcn() != nullptr && (is_pasted || !has_kernels(text))) {
    if (options.scheduling.reschedule) fail("to insert waits, AMD code needs a `.kernel` line");
    const gcn::Wave wave = gcn::choose_wave(table->gcn()->processor(), options.wave64);
    if (is_pasted)
      text = pasted = listing::llvm_paste_as_source(text, options.name, *table->gcn(), wave);
    return gcn::assemble_bare_code(Source(text, options.name), *table->gcn(), wave);
  }
  if (options.wave64) fail("wave64 is for AMD code with no `.kernel` lines");
  if (is_pasted) text = pasted = listing::nvidia_paste_as_source(text, options);
  const listing::Text input(text, options);
  Buffer bytes;
  for (const KernelDraft& kernel : listing::Parser().parse(input.source, options).kernels) {
    if (kernel.function && !kernel.function->references.empty())
      input.source.report({{kernel.function->references[0].symbol.at, "bare code has no symbols"}});
    if (!kernel.relocations.empty()) {
      input.source.report(
          {{kernel.relocations[0].symbol.at,
            "bare code has no relocations, so this address would never be filled in",
            {"leave out --raw; or write the address in the instruction, and delete the "
             "relocation"}}});
    }
    if (!kernel.function && options.base % kernel.layout.granule() != 0) {
      fail("the base address ", Hex{options.base}, " must be a multiple of ",
           kernel.layout.granule());
    }
    append(bytes, kernel.code());
  }
  return bytes;
}

}  // namespace unkern
