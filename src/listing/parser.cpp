#include "listing/parser.h"

#include "listing/bin2asm_source.h"
#include "listing/kernel_reader.h"
#include "listing/line_reader.h"
#include "listing/module_reader.h"
#include "listing/older_listing.h"
#include "listing/outline.h"
#include "listing/pasted.h"
#include "support/parallel.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/bare_code.h"

namespace unkern::listing {

Text::Text(std::string_view text, const AssembleOptions& options)
    : is_rewritten(is_bin2asm(text)),
      rewritten(is_rewritten ? bin2asm_as_source(text, options) : ""),
      source(is_rewritten ? rewritten : text, options.name) {
  if (!is_rewritten) refuse_pasted(source);
}

bool is_listing(std::string_view content) {
  const std::string_view head = content.substr(0, 1 << 16);
  if (head.find('\0') != std::string_view::npos || head.starts_with("!<")) return false;
  return is_source(content) || is_bin2asm(content) || is_pasted(content) ||
         content.find("/* 0x") != std::string_view::npos ||
         (head.find(" ;") != std::string_view::npos);
}

bool is_source(std::string_view text) {
  for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
    LineReader line(trim(take_any_line(rest)));
    if (line.accept(".kernel") || line.accept(".module") || line.accept('[')) return true;
  }
  return false;
}

std::vector<Draft> Parser::parse_each(const Source& source, const AssembleOptions& options) {
  Faults faults;
  Outline outline = find_outline(source, options, faults);
  std::vector<Draft> drafts;
  for (const Outline::Listing& listing : outline.listings) {
    Draft& draft = drafts.emplace_back();
    if (listing.skeleton.empty()) continue;
    draft.skeleton = read_skeleton(listing.skeleton, faults);
    if (listing.ends_in_skeleton && faults.list.empty())
      faults.attempt([&] { check_last_section(*draft.skeleton); });
  }
  read_kernels(source, options, outline.kernels, faults);
  source.report(std::move(faults.list));

  auto end = outline.kernels.end();
  for (std::size_t i = drafts.size(); i-- > 0;) {
    const auto first = outline.kernels.begin() + outline.listings[i].first_kernel;
    std::move(first, std::exchange(end, first), std::back_inserter(drafts[i].kernels));
  }
  return drafts;
}

Draft Parser::parse(const Source& source, const AssembleOptions& options) {
  std::vector<Draft> drafts = parse_each(source, options);
  std::erase_if(drafts, [](const Draft& one) { return !one.skeleton && one.kernels.empty(); });
  if (drafts.size() == 1) return std::move(drafts[0]);
  Draft all;
  for (Draft& draft : drafts) {
    if (draft.skeleton)
      source.report(
          {{draft.skeleton->at,
            "this module needs a file of its own; only `patch` takes it among other listings"}});
    std::ranges::move(draft.kernels, std::back_inserter(all.kernels));
  }
  return all;
}

void Parser::read_kernels(const Source& source, const AssembleOptions& options,
                          std::span<KernelDraft> kernels, Faults& faults) {
  const OrderedLoop loop(kernels.size(), options.threads);
  assemblers_.resize(std::max(assemblers_.size(), loop.workers()));
  std::vector<Faults> found(loop.slots());
  std::uint64_t filled = 0;
  loop.run(
      [&](std::size_t task, std::size_t worker, std::size_t slot) {
        KernelDraft& kernel = kernels[task];
        if (kernel.target == amdgpu::kUnsaidProcessor)
          return read_raw_function(kernel.text, kernel, found[slot]);
        if (!kernel.table) return;
        kernel.reschedule = options.scheduling.reschedule;
        if (amdgpu::parse_target(kernel.target))
          return read_function(kernel.text, assemblers_[worker].amd, kernel, found[slot]);
        sass::Assembler& assembler =
            assemblers_[worker]
                .nvidia.try_emplace(kernel.target, kernel.table->shared_impl())
                .first->second;
        read_kernel(kernel.text, options.base, assembler, kernel, found[slot]);
      },
      [&](std::size_t task, std::size_t slot) {
        // A few lines of `.zero` would otherwise take any amount of memory.
        if (const KernelDraft& kernel = kernels[task]; kernel.function) {
          for (const auto& [offset, size] : kernel.function->data) filled += size;
          if (!kernel.table) filled += kernel.function->code.size();
          if (filled > gcn::kMostDataInCode)
            source.report({{kernel.at, concat("the functions of a listing hold at most ",
                                              gcn::kMostDataInCode, " bytes of data")}});
        }
        std::ranges::move(std::exchange(found[slot].list, {}), std::back_inserter(faults.list));
        if (faults.list.size() >= Faults::kMost) source.report(std::move(faults.list));
      });
}

}  // namespace unkern::listing
