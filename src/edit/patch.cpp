#include <unkern/patch.h>

#include <deque>

#include "edit/amd_editor.h"
#include "edit/assemble.h"
#include "edit/check_launch.h"
#include "edit/check_origin.h"
#include "edit/check_replacement.h"
#include "edit/graft.h"
#include "edit/kernel_finder.h"
#include "edit/older_editor.h"
#include "edit/other_copies.h"
#include "edit/patch_in_batches.h"
#include "edit/patched.h"
#include "input/impl.h"
#include "input/names.h"
#include "input/selector.h"
#include "listing/parser.h"
#include "object/container/repack.h"
#include "support/digest.h"
#include "support/fail.h"
#include "target/nvidia/cubin/companions.h"

namespace unkern {

namespace {

using listing::KernelDraft;

class Patcher {
 public:
  Patcher(const Binary& binary, DecodeOptions options, SchedulingOptions scheduling)
      : binary_(binary), options_(std::move(options)), scheduling_(scheduling) {
    if (!binary.damage().empty())
      fail(join(binary.damage(), "\n"), "\n", binary.name(), ": a damaged file is not patched");
  }

  void add(std::span<const Replacement> replacements, const Selection& selection) {
    options_.selection = selection;
    const std::size_t earlier = errors_.size();
    for (const Replacement& replacement : replacements) gather([&] { read(replacement); });
    if (errors_.size() == earlier) place_kernels();
    for (Listing& listing : listings_) {
      gather([&] { listing.source.report(std::move(listing.faults.list)); });
      std::ranges::move(listing.source.describe_notes(std::move(listing.notes)),
                        std::back_inserter(notes_));
    }
    jobs_.clear();
    listings_.clear();
    grafts_.clear();
  }

  std::shared_ptr<const Patched::Impl> finish() && {
    // The cause may as well lie in the file as in a listing.
    if (!errors_.empty()) fail(join(errors_, "\n"), "\n", binary_.name(), ": not patched");
    edit::refuse_superseded(binary_, changed_);
    std::ranges::move(edit::describe_other_copies(binary_, changed_), std::back_inserter(notes_));
    Rope bytes = repack();
    return std::make_shared<Patched::Impl>(
        Patched::Impl{binary_, std::move(bytes), std::move(notes_)});
  }

 private:
  struct Listing {
    Listing(std::string_view content, const AssembleOptions& options) : text(content, options) {}

    listing::Text text;
    const Source& source = text.source;
    std::vector<listing::Bin2asmKernel> scions;  // for each kernel, if it is in that style
    std::vector<listing::Draft> drafts;
    Faults faults;
    std::vector<Fault> notes;
  };
  struct Job {
    Listing* listing;
    const KernelDraft* draft;
    bool is_twin = false;  // of the kernel that the draft was checked against
  };

  template <typename Action>
  void gather(const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      errors_.emplace_back(error.what());
    }
  }

  Rope repack() {
    const Binary::Impl& file = binary_.impl();
    try {
      return container::repack(file.file.bytes(), file.contents, images_, &notes_);
    } catch (const Error& error) {
      fail(binary_.name(), ": ", error.what(),
           twins_.empty() ? ""
                          : concat("\nthe edit also goes into identical copies, ",
                                   join(twins_, ", "), "; --image selects one"));
    }
  }

  Listing& parse(std::string_view content, const std::string& name) {
    const auto& archs = options_.selection.archs;
    const AssembleOptions options{.name = name,
                                  .default_arch = archs.size() == 1 ? archs[0] : "",
                                  .table = options_.table,
                                  .threads = options_.threads,
                                  .scheduling = scheduling_};
    Listing& listing = listings_.emplace_back(content, options);
    listing.drafts = parser_.parse_each(listing.source, options);
    if (listing.text.is_rewritten)
      listing.scions = listing::read_bin2asm(content, name, options.default_arch);
    return listing;
  }

  void read(const Replacement& replacement) {
    const Bytes bytes = as_bytes(replacement.content);
    if (container::legacy_format_of(bytes) != nullptr) return take_image(replacement.name, bytes);
    if (const auto machine = elf::peek_machine(bytes)) {
      if (*machine != EM_CUDA && *machine != EM_AMDGPU)
        fail(replacement.name, ": is an ELF file, but neither a cubin nor a code object");
      return take_image(replacement.name, bytes);
    }

    Listing& listing = parse(replacement.content, replacement.name);
    const auto is_empty = [](const listing::Draft& draft) {
      return !draft.skeleton && draft.kernels.empty();
    };
    if (std::ranges::all_of(listing.drafts, is_empty)) fail(replacement.name, ": holds no kernel");
    for (listing::Draft& draft : listing.drafts) take(listing, draft);
  }

  void take_image(const std::string& name, Bytes bytes) {
    const Image& image = image_to_replace(name, {});
    replace_image(image, open_if_readable(image), name, {bytes.begin(), bytes.end()},
                  scheduling_.allow_hazards);
  }

  void take_module(const Source& source, listing::Draft& draft) {
    const Image& image = image_to_replace(
        source.name(), draft.kernels.empty() ? std::nullopt : draft.kernels[0].origin);
    const std::optional<Module> old = open_if_readable(image);
    const bool is_meant = scheduling_.allow_hazards ||
                          (old && draft.skeleton.value().digest == digest_of(old->bytes()));
    Assembly assembly = edit::build_cubin(source, draft, &reviewer_, old ? &*old : nullptr);
    std::ranges::move(assembly.notes, std::back_inserter(notes_));
    const Module fresh =
        replace_image(image, old, source.name(), std::move(assembly.bytes), is_meant);
    if (is_meant || !old || image.kind != ImageKind::kCubin || draft.kernels.empty() ||
        edit::have_same_constants(*old, fresh, draft.kernels[0].table.value()))
      return;
    fail(source.name(), ": ", input::place_of(binary_, image),
         " is not the image that this was printed from, and has other constants; print it "
         "again, or give --allow-hazards to replace them");
  }

  // A broken image may be replaced with a sound one.
  std::optional<Module> open_if_readable(const Image& image) const {
    try {
      return binary_.open(image.index);
    } catch (const Error&) {
      return {};
    }
  }

  void take(Listing& listing, listing::Draft& draft) {
    if (draft.skeleton) return take_module(listing.source, draft);
    for (const KernelDraft& kernel : draft.kernels) {
      if (kernel.name) {
        jobs_.push_back({&listing, &kernel});
      } else {
        listing.faults.list.push_back(
            {kernel.at, "a `.kernel NAME` line must say which kernel this replaces"});
      }
    }
  }

  // The one that is selected; or, among several, the one that a module listing came from.
  const Image& image_to_replace(const std::string& name,
                                std::optional<listing::Origin> origin) const {
    std::vector<const Image*> images = input::Selector(binary_, options_.selection).images();
    std::erase_if(images, [](const Image* image) { return !is_machine_code(image->kind); });
    if (images.size() == 1) return *images[0];
    for (const Image* image : images) {
      if (!origin || image->index != origin->image) continue;
      const Module module = binary_.open(image->index);
      if (!module.kernels().empty() && digest_of(module.kernels()[0].code) == origin->digest)
        return *image;
    }
    fail(name, ": this replaces a whole image, and ",
         counted(images.size(),
                 images.empty() || images[0]->kind == ImageKind::kCubin ? "cubin" : "code object"),
         " of ", binary_.name(), " are selected; choose one with --image");
  }

  // Returns the new image. If a difference `is_meant`, only its kernels' names are checked.
  Module replace_image(const Image& image, const std::optional<Module>& old,
                       const std::string& name, Buffer bytes, bool is_meant) {
    const Module fresh = Binary::from_bytes(bytes, name).open(0);
    const std::string& arch = fresh.arch();
    if (const ImageKind kind = fresh.image().kind;
        is_amd(kind) && is_amd(image.kind) && kind != image.kind)
      fail(name, ": its kind is ", to_string(kind), ", and that of ",
           input::place_of(binary_, image), " is ", to_string(image.kind));
    if (!input::is_for(arch, image.arch))
      fail(name, ": is for ", arch, ", and cannot replace ", input::place_of(binary_, image));
    if (!replaced_.insert(image.index).second)
      fail(name, ": ", input::place_of(binary_, image), " is replaced already");
    if (old) {
      if (std::ranges::equal(old->bytes(), bytes)) return fresh;
      edit::check_replacement(*old, fresh, is_meant);
    }
    for (const Kernel& kernel : fresh.kernels()) changed_[image.index].emplace(kernel.name);
    const bool has_companions =
        image.kind == ImageKind::kCubin &&
        std::ranges::any_of(elf::File(bytes).sections(), nvidia::is_companion, &elf::Section::name);
    images_[image.index] = {std::move(bytes), has_companions};
    return fresh;
  }

  void place_kernels() {
    std::vector<const KernelDraft*> drafts;
    drafts.reserve(jobs_.size());
    for (const Job& job : jobs_) drafts.push_back(job.draft);
    std::vector<edit::Found> answers = edit::find_kernels(binary_, options_, drafts);

    std::map<std::size_t, std::map<std::size_t, Job>> by_image;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      jobs_[i].listing->faults.attempt([&] {
        if (auto* fault = std::get_if<Fault>(&answers[i])) throw std::move(*fault);
        const auto& [kernels, twins] = std::get<edit::Match>(answers[i]);
        for (const auto [image, index] : kernels) {
          if (replaced_.contains(image) || !by_image[image].emplace(index, jobs_[i]).second) {
            blame(drafts[i]->at, "kernel ", image, ".", index + 1, " is replaced twice");
          }
        }
        for (const auto [image, index] : twins) {
          if (!replaced_.contains(image))
            by_image[image].emplace(index, Job{jobs_[i].listing, drafts[i], true});
        }
      });
    }
    for (auto& [image, jobs] : by_image) {
      const Module module = binary_.open(image);
      for (auto& [index, job] : jobs) {
        if (!job.listing->scions.empty()) job = grafted(job, module, module.kernels()[index]);
      }
      within([&] { return input::place_of(binary_, module.image()); },
             [&, &in_image = jobs] { edit_image(module, in_image); });
    }
  }

  Job grafted(const Job& job, const Module& module, const Kernel& kernel) {
    const std::string& name = job.listing->source.name();
    const auto& scion = job.listing->scions.at(job.draft - job.listing->drafts[0].kernels.data());
    grafts_.push_back(
        within([&] { return name; },
               [&] { return edit::graft(scion, module, kernel, job.draft->table.value()); }));
    Listing& listing = parse(grafts_.back(), concat(name, ", merged with kernel ", kernel.id()));
    return {&listing, &listing.drafts.at(0).kernels.at(0), job.is_twin};
  }

  void edit_image(const Module& module, const std::map<std::size_t, Job>& jobs) {
    constexpr edit::Ground kGround = edit::Ground::kOldCode;
    if (is_older_container(module.image().kind)) {
      const std::string& target = jobs.begin()->second.draft->target;
      return edit_with(edit::LegacyEditor(input::open_legacy(module.bytes(), target), kGround),
                       module, jobs);
    }
    elf::Model elf(module.bytes());
    if (module.image().kind == ImageKind::kCubin)
      return edit_with(edit::Editor({std::move(elf), module.impl().cubin.target.sm}, kGround),
                       module, jobs);
    if (!input::is_for(module.arch(), module.image().arch))
      fail("its code is for ", module.arch(), ", which is not what its bundle says");
    edit_with(edit::AmdEditor(amdgpu::CodeObject(std::move(elf)), kGround), module, jobs);
  }

  template <typename Editor>
  void edit_with(Editor editor, const Module& module, const std::map<std::size_t, Job>& jobs) {
    bool sound = true;
    for (const auto& [index, job] : jobs) {
      const Kernel& old = module.kernels()[index];
      Listing& listing = *job.listing;
      if (editor.install(index, *job.draft, listing.notes, listing.faults) && !job.is_twin)
        reviewer_.review(*job.draft, edit::Placed{module, old}, listing.source, listing.faults);
      sound &= listing.faults.list.empty();
    }
    if (!sound) return;
    edit::Editor::Image image = std::move(editor).finish(digest_of(module.bytes()));
    if (image.bytes.empty() || std::ranges::equal(image.bytes, module.bytes())) return;

    check_image(module, image.bytes, jobs);

    const std::size_t number = module.image().index;
    for (const std::string& note : image.notes)
      notes_.push_back(concat(input::place_of(binary_, module.image()), ": ", note));
    for (const auto& [index, job] : jobs) {
      const Kernel& kernel = module.kernels()[index];
      if (jobs.size() != 1 && std::ranges::equal(kernel.code, job.draft->code())) continue;
      changed_[number].emplace(kernel.name);
      if (!job.is_twin) continue;
      twins_.push_back(kernel.id());
      job.listing->notes.push_back(
          {job.draft->at, concat("its identical copy, kernel ", kernel.id(), ", is patched too")});
    }
    images_[number] =
        container::packed_ahead({std::move(image.bytes), image.has_companions}, module.image(),
                                binary_.impl().contents.storage[number]);
  }

  // A fault of a kernel that has no draft, such as a caller, is blamed on the first one that has.
  void check_image(const Module& old, const Buffer& bytes, const std::map<std::size_t, Job>& jobs) {
    const Module fresh = Binary::from_bytes(bytes, "the new image").open(0);
    for (const auto& entry : jobs) {
      const Job& job = entry.second;
      const Kernel& kernel = old.kernels()[entry.first];
      if (job.is_twin) continue;
      job.listing->faults.attempt([&] {
        edit::check_stale(*job.draft, {old, kernel}, {fresh, fresh.kernels()[entry.first]});
        if (!edit::has_other_origin(*job.draft, kernel)) return;
        job.listing->notes.push_back(
            {job.draft->at,
             concat("this replaces kernel ", kernel.id(),
                    ", which is not the code that it was printed from, though it has the same "
                    "parameters and banks")});
      });
    }
    if (scheduling_.allow_hazards) return;
    for (const edit::Objection& objection :
         edit::check_launches(&old, fresh, reviewer_.analyser())) {
      const Job& job =
          (jobs.contains(objection.kernel) ? *jobs.find(objection.kernel) : *jobs.begin()).second;
      job.listing->faults.list.push_back(objection.fault_at(job.draft->at));
    }
  }

  const Binary& binary_;
  DecodeOptions options_;
  SchedulingOptions scheduling_;
  edit::Reviewer reviewer_{options_.table, scheduling_.allow_hazards};
  listing::Parser parser_;
  std::deque<std::string> grafts_;
  std::deque<Listing> listings_;
  std::vector<Job> jobs_;
  std::set<std::size_t> replaced_;  // whole images
  std::map<std::size_t, container::NewImage> images_;
  edit::ChangedKernels changed_;
  std::vector<std::string> twins_;  // their ids
  std::vector<std::string> notes_;
  std::vector<std::string> errors_;
};

}  // namespace

Patched edit::patch_in_batches(const Binary& binary,
                               const std::function<void(const BatchTaker&)>& give,
                               const DecodeOptions& options, SchedulingOptions scheduling) {
  Patcher patcher(binary, options, scheduling);
  give(std::bind_front(&Patcher::add, &patcher));
  return Patched(std::move(patcher).finish());
}

Patched patch(const Binary& binary, std::span<const Replacement> replacements,
              const DecodeOptions& options, SchedulingOptions scheduling) {
  const auto give = [&](const edit::BatchTaker& take) { take(replacements, options.selection); };
  return edit::patch_in_batches(binary, give, options, scheduling);
}

}  // namespace unkern
