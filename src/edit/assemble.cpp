#include "edit/assemble.h"

#include <set>

#include "base/fail.h"
#include "edit/editor.h"
#include "gcn/bare_code.h"
#include "listing/parser.h"
#include "model/names.h"
#include "nvidia/blank_cubin.h"

namespace unkern {
namespace {

using base::blame;
using listing::KernelDraft;

nvidia::EditableCubin blank_for(std::span<const KernelDraft> kernels, base::Faults& faults) {
  std::vector<std::string> names;
  std::set<std::string_view> taken;
  for (const KernelDraft& kernel : kernels) {
    faults.attempt([&] {
      if (!kernel.name)
        blame(kernel.at, "a `.kernel NAME` line must come first; for bare bytes, give --raw");
      if (kernel.name->empty() || kernel.name->find('\0') != std::string::npos)
        blame(kernel.at, "a kernel in a new cubin needs a name");
      if (kernel.target != kernels[0].target)
        blame(kernel.at, "this kernel is for ", kernel.target,
              ", and a cubin holds code for one target");
      if (!taken.insert(*kernel.name).second)
        blame(kernel.at, "there is a kernel of this name already");
    });
    names.push_back(kernel.name.value_or(""));
  }
  return nvidia::blank_cubin(kernels[0].target, names);
}

// A module's kernels stand in the order of their sections.
nvidia::EditableCubin skeleton_for(listing::Skeleton& skeleton,
                                   std::span<const KernelDraft> kernels, base::Faults& faults) {
  nvidia::EditableCubin cubin(std::move(skeleton.elf),
                              kernels.empty() ? 0 : sass::sm_number(kernels[0].target));
  faults.attempt([&] {
    for (std::size_t i = 0; i < std::min(kernels.size(), cubin.kernels.size()); ++i) {
      if (kernels[i].name != cubin.name_of(i))
        blame(kernels[i].at, "expected the module's next kernel, ",
              base::quote_name(cubin.name_of(i)));
      if (cubin.sm != nvidia::sm_of(cubin.elf.header) || kernels[i].target != kernels[0].target) {
        blame(kernels[i].at, "this kernel is for ", kernels[i].target,
              ", and the module's flags say sm_", nvidia::sm_of(cubin.elf.header));
      }
    }
    if (kernels.size() > cubin.kernels.size())
      blame(kernels[cubin.kernels.size()].at, "the module has no section for this kernel");
    if (kernels.size() < cubin.kernels.size())
      blame(skeleton.at, "the listing lacks the kernel ",
            base::quote_name(cubin.name_of(kernels.size())));
  });
  return cubin;
}

}  // namespace

Assembly edit::build_cubin(const base::Source& source, listing::Draft& draft) {
  if (!draft.skeleton && draft.kernels.empty()) base::fail(source.name(), ": holds no kernel");
  const auto within_listing = [&](const auto& action) {
    return base::within([&] { return source.name(); }, action);
  };
  base::Faults faults;
  nvidia::EditableCubin cubin = within_listing([&] {
    return draft.skeleton ? skeleton_for(*draft.skeleton, draft.kernels, faults)
                          : blank_for(draft.kernels, faults);
  });
  source.report(std::move(faults.list));

  std::vector<base::Fault> notes;
  Editor::Image image = within_listing([&] {
    Editor editor(std::move(cubin), draft.skeleton ? Ground::kSkeleton : Ground::kBlank);
    for (std::size_t i = 0; i < draft.kernels.size(); ++i)
      editor.install(i, draft.kernels[i], notes, faults);
    return faults.list.empty()
               ? std::move(editor).finish(draft.skeleton ? draft.skeleton->digest : 0)
               : Editor::Image{};
  });
  source.report(std::move(faults.list));
  within_listing([&] { return nvidia::read_cubin(image.bytes); });

  Assembly assembly{std::move(image.bytes), source.describe_notes(std::move(notes))};
  for (const std::string& note : image.notes)
    assembly.notes.push_back(base::concat(source.name(), ": ", note));
  return assembly;
}

Assembly assemble(std::string_view text, const AssembleOptions& options) {
  if (options.base != 0)
    base::fail("a kernel in a cubin starts at 0; only bare bytes have a base address");
  const listing::Text input(text, options);
  listing::Draft draft = listing::Parser().parse(input.source, options);
  return edit::build_cubin(input.source, draft);
}

std::vector<std::uint8_t> assemble_raw(std::string_view text, const AssembleOptions& options) {
  const auto table = options.table ? options.table : Table::built_in(options.default_arch);
  if (table && table->gcn() != nullptr) {
    const gcn::Wave wave = gcn::choose_wave(table->gcn()->processor(), options.wave64);
    return gcn::assemble_bare_code(base::Source(text, options.name), *table->gcn(), wave);
  }
  if (options.wave64) base::fail("wave64 is for AMD code");
  const listing::Text input(text, options);
  Buffer bytes;
  for (const KernelDraft& kernel : listing::Parser().parse(input.source, options).kernels) {
    if (options.base % kernel.layout.granule() != 0) {
      base::fail("the base address ", base::Hex{options.base}, " must be a multiple of ",
                 kernel.layout.granule());
    }
    base::append(bytes, kernel.code());
  }
  return bytes;
}

}  // namespace unkern
