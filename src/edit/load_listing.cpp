// A listing as a Binary, so that every style can print it. A listing of kernels may name parts of
// a module that it lacks; its cubin gets empty stand-ins for those, and is fit only to be read.

#include "edit/load_listing.h"

#include <unkern/assemble.h>

#include <set>

#include "edit/assemble.h"
#include "edit/editor.h"
#include "input/impl.h"
#include "listing/parser.h"
#include "listing/shown_code.h"
#include "object/container/archive.h"
#include "object/container/fatbin.h"
#include "support/fail.h"
#include "target/nvidia/cubin/blank_cubin.h"
#include "target/nvidia/sass/needs.h"
#include "target/nvidia/sass/prefix.h"

namespace unkern {
namespace {

using listing::KernelDraft;

// The words are all there is to it.
std::string shown_code_as_source(std::span<const listing::ShownKernel> kernels) {
  std::string text;
  for (const listing::ShownKernel& kernel : kernels) {
    const sass::Layout& layout = sass::generation_of(kernel.arch).layout;
    put(text, ".target ", kernel.arch, "\n");
    if (!kernel.name.empty()) put(text, ".kernel ", quote_name(kernel.name), "\n");
    const bool is_bare = kernel.lacks_control_words();
    if (is_bare) put(text, sass::kNoControlWords, "\n");
    for (const listing::ShownLine& line : kernel.lines) {
      if (&line == kernel.surplus_line()) break;
      put(text,
          sass::raw_line(line.sighting.word, is_bare ? layout.without_control_words() : layout),
          "\n");
    }
  }
  return text;
}

void add_stand_ins(nvidia::EditableCubin& cubin, KernelDraft& kernel) {
  const auto define = [&](listing::SymbolName& symbol) {
    if (const auto* index = std::get_if<std::uint32_t>(&symbol.value))
      symbol.value = concat("#", *index);
    const auto& name = std::get<std::string>(symbol.value);
    if (!cubin.find_symbol(name))
      cubin.add_symbol(cubin.elf.keep(name), ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), SHN_UNDEF);
  };
  for (listing::RelocationDraft& relocation : kernel.relocations) define(relocation.symbol);
  for (listing::AttributeDraft& attribute : kernel.attributes) {
    for (auto& [offset, symbol] : attribute.symbols) define(symbol);
  }
  kernel.linked_tables.clear();

  sass::Roles roles(kernel.table.value().impl());
  std::set<unsigned> banks;
  for (const auto& [bank, index] :
       sass::needs_of(kernel.table->impl(), roles, kernel.instructions()).banks)
    banks.insert(bank);
  for (const listing::ExternDraft& named : kernel.module_banks) banks.insert(named.bank);
  for (const unsigned bank : banks) {
    if (bank == nvidia::kOwnBank && !kernel.own_bank) kernel.own_bank = {{}, kernel.at};
    if (bank > nvidia::kOwnBank) cubin.add_bank(bank);
  }
  std::erase_if(kernel.module_banks,
                [](const auto& named) { return named.bank == nvidia::kOwnBank; });
}

Buffer cubin_of(const Source& source, std::span<KernelDraft> kernels) {
  std::vector<std::string> names;
  for (const KernelDraft& kernel : kernels) names.push_back(kernel.name.value_or("kernel"));
  nvidia::EditableCubin cubin = nvidia::blank_cubin(kernels[0].target, names);
  for (KernelDraft& kernel : kernels) add_stand_ins(cubin, kernel);
  edit::Editor editor(std::move(cubin), edit::Ground::kBlank);
  std::vector<Fault> notes;
  Faults faults;
  for (std::size_t i = 0; i < kernels.size(); ++i) editor.install(i, kernels[i], notes, faults);
  source.report(std::move(faults.list));
  return std::move(editor).finish(0).bytes;
}

// How many of the kernels can share an image with the first.
std::size_t count_fellows(std::span<const KernelDraft> kernels) {
  constexpr std::size_t kMostInCubin = 4096;
  std::set<std::optional<std::string>> names;
  for (const KernelDraft& kernel : kernels) {
    if (kernel.target != kernels[0].target || (!kernel.function && names.size() == kMostInCubin) ||
        !names.insert(kernel.name).second)
      break;
  }
  return names.size();
}

Buffer code_object_of(const Source& source, std::span<KernelDraft> kernels) {
  listing::Draft draft;
  std::ranges::move(kernels, std::back_inserter(draft.kernels));
  return edit::build_cubin(source, draft).bytes;
}

// One image, or else a fatbin. Only an archive can hold the images of both vendors in their order.
Buffer images_of(const Source& source, std::span<KernelDraft> kernels) {
  std::vector<Buffer> images;
  std::vector<container::PlainCubin> cubins;
  while (!kernels.empty()) {
    const std::span fellows = kernels.first(count_fellows(kernels));
    kernels = kernels.subspan(fellows.size());
    if (fellows[0].function) {
      images.push_back(code_object_of(source, fellows));
    } else {
      images.push_back(cubin_of(source, fellows));
      cubins.push_back({sass::sm_number(fellows[0].target)});
    }
  }
  if (images.size() == 1) return std::move(images[0]);
  if (images.size() != cubins.size()) return container::make_archive(images);
  for (std::size_t i = 0; i < images.size(); ++i) cubins[i].bytes = std::move(images[i]);
  return container::make_fatbin(cubins);
}

}  // namespace

void edit::send_references_away(KernelDraft& kernel) {
  constexpr std::uint64_t kFarAway = 1 << 30;
  if (!kernel.function) return;
  listing::FunctionDraft& function = *kernel.function;
  kernel.relocations.clear();
  for (const listing::ReferenceDraft& reference : std::exchange(function.references, {})) {
    if (!reference.field.write(function.code, kFarAway))
      std::ignore = reference.field.write(function.code, function.code.size());
  }
}

Binary load_listing(std::string_view text, const AssembleOptions& options, Purpose purpose) {
  const bool is_shown = text.find("/* 0x") != std::string_view::npos && !listing::is_source(text);
  const auto shown = is_shown ? listing::read_shown_code(text, options.name, options.default_arch)
                              : std::vector<listing::ShownKernel>();
  const std::string words = shown_code_as_source(shown);
  const listing::Text input(shown.empty() ? text : words, options);
  listing::Draft draft = listing::Parser().parse(input.source, options);
  if (purpose == Purpose::kAnalysis && !draft.skeleton)
    std::ranges::for_each(draft.kernels, edit::send_references_away);
  const bool is_one_image = draft.skeleton || draft.kernels.empty();
  Binary binary = Binary::from_bytes(is_one_image ? edit::build_cubin(input.source, draft).bytes
                                                  : images_of(input.source, draft.kernels),
                                     options.name);
  binary.impl().lacks_module = !draft.skeleton;
  return binary;
}

}  // namespace unkern
