#include "driver/edit/kernel_finder.h"

#include <algorithm>
#include <set>

#include "driver/listing/kernel_text.h"
#include "input/impl.h"
#include "input/names.h"
#include "input/selector.h"
#include "support/digest.h"
#include "support/parallel.h"
#include "target/arch_names.h"

namespace unkern::edit {
namespace {

using target::is_for;

struct Candidate {
  KernelId id;
  std::uint64_t digest;
};

// Keeps those that are wanted, if there are any.
template <typename Item, typename Predicate>
bool prefer(std::vector<Item>& candidates, Predicate wanted) {
  if (std::ranges::none_of(candidates, wanted)) return false;
  std::erase_if(candidates, std::not_fn(wanted));
  return true;
}

class Finder {
 public:
  Finder(const Binary& binary, const DecodeOptions& scope,
         std::span<const ir::Function* const> functions)
      : binary_(binary), scope_(scope), selector_(binary, scope.selection), functions_(functions) {
    for (const ir::Function* function : functions) by_name_[function->name.value()];
  }

  std::vector<Found> run() && {
    search();
    const bool is_one_selected = !scope_.selection.images.empty() || !scope_.selection.ids.empty();
    std::vector<Found> answers;
    for (const ir::Function* function : functions_)
      answers.push_back(choose(*function, !is_one_selected));
    share_out_namesakes(answers);
    add_twins(answers);
    return answers;
  }

 private:
  // An image that cannot be read is copied as it is, and matters only if a kernel is not where
  // its `.origin` says.
  void search() {
    std::set<std::string_view> targets;
    for (const ir::Function* function : functions_) targets.insert(function->arch);
    std::vector<std::size_t> images;
    for (const Image* image : selector_.images()) {
      const auto fits = [&](std::string_view target) { return is_for(target, image->arch); };
      if (is_machine_code(image->kind) && std::ranges::any_of(targets, fits))
        images.push_back(image->index);
    }
    std::vector<std::string_view> names;
    for (const auto& [name, candidates] : by_name_) names.push_back(name);
    const OrderedLoop loop(images.size(), scope_.threads);
    std::vector<std::vector<std::pair<std::vector<Candidate>*, Candidate>>> found(loop.slots());
    std::vector<std::exception_ptr> errors(loop.slots());
    loop.run(
        [&](std::size_t task, std::size_t /*worker*/, std::size_t slot) {
          try {
            if (!input::may_hold(binary_, binary_.images()[images[task]], names)) return;
            const Module module = binary_.open(images[task]);
            for (const Kernel* kernel : selector_.select(module)) {
              const auto list = by_name_.find(kernel->name);
              if (list != by_name_.end())
                found[slot].push_back(
                    {&list->second,
                     {{kernel->image, kernel->number - 1}, digest_of(kernel->code)}});
            }
          } catch (const Error&) {
            errors[slot] = std::current_exception();
          }
        },
        [&](std::size_t /*task*/, std::size_t slot) {
          if (!unreadable_) unreadable_ = errors[slot];
          for (const auto& [list, candidate] : std::exchange(found[slot], {}))
            list->push_back(candidate);
        });
  }

  std::string_view arch_of(const Candidate& candidate) const {
    return binary_.images()[candidate.id.image].arch;
  }

  std::vector<Candidate> namesakes(const ir::Function& function) const {
    std::vector<Candidate> candidates;
    std::ranges::copy_if(
        by_name_.at(function.name.value()), std::back_inserter(candidates),
        [&](const Candidate& candidate) { return is_for(function.arch, arch_of(candidate)); });
    return candidates;
  }

  std::vector<Candidate> at_origin(const ir::Function& function) const {
    std::vector<Candidate> candidates = namesakes(function);
    std::erase_if(candidates, [&](const Candidate& candidate) {
      return !function.origin || candidate.id.image != function.origin->image ||
             candidate.digest != function.origin->digest;
    });
    return candidates;
  }

  Found choose(const ir::Function& function, bool goes_straight) const {
    std::vector<Candidate> candidates =
        goes_straight ? at_origin(function) : std::vector<Candidate>();
    if (candidates.empty() && unreadable_) std::rethrow_exception(unreadable_);
    if (candidates.empty()) candidates = namesakes(function);
    if (candidates.empty()) return explain_absence(function);
    prefer(candidates, [&](const Candidate& c) { return arch_of(c) == function.arch; });
    const auto prefer_code = [&](std::uint64_t digest) {
      return prefer(candidates, [&](const Candidate& c) { return c.digest == digest; });
    };
    // Failing the old code, this listing's own shows where it has been patched in before.
    if (function.origin && !prefer_code(function.origin->digest) &&
        !prefer_code(digest_of(function.code)))
      prefer(candidates, [&](const Candidate& c) { return c.id.image == function.origin->image; });

    std::vector<KernelId> ids;
    std::vector<std::string> texts;
    for (const Candidate& candidate : candidates) {
      ids.push_back(candidate.id);
      texts.push_back(concat(candidate.id.image, ".", candidate.id.index + 1));
    }
    if (std::ranges::all_of(candidates,
                            [&](const Candidate& c) { return c.digest == candidates[0].digest; }))
      return Match{std::move(ids)};
    return Fault{function.at, concat("several different kernels of ", binary_.name(),
                                     " have this name; choose with --id: ", join(texts, ", "))};
  }

  Fault explain_absence(const ir::Function& function) const {
    std::vector<const Image*> images;
    std::set<std::string_view> archs;
    for (const Image* image : selector_.images()) {
      if (!is_machine_code(image->kind)) continue;
      archs.insert(image->arch);
      if (is_for(function.arch, image->arch)) images.push_back(image);
    }
    if (images.empty()) {
      return {function.at, concat("this kernel is for ", function.arch,
                                  ", and the code selected in ", binary_.name(), " is ",
                                  archs.empty() ? "not compiled" : "for " + join(archs, ", "))};
    }
    Fault fault{function.at, concat("no selected ", function.arch, " kernel of ", binary_.name(),
                                    " has this name")};
    if (std::exchange(has_suggested_, true)) return fault;
    fault.hints = input::nearest_names(binary_, images, function.name.value(), scope_.threads);
    if (!fault.hints.empty()) fault.problem += "; the nearest are below";
    return fault;
  }

  // A listing of a whole image has a function for each of its identical kernels of one name, in
  // order.
  void share_out_namesakes(std::vector<Found>& answers) const {
    std::map<std::vector<KernelId>, std::vector<std::vector<KernelId>*>> claims;
    for (Found& answer : answers) {
      if (auto* match = std::get_if<Match>(&answer))
        claims[match->kernels].push_back(&match->kernels);
    }
    for (const auto& [ids, claimants] : claims) {
      if (ids.size() != claimants.size()) continue;
      for (std::size_t i = 0; i < ids.size(); ++i) *claimants[i] = {ids[i]};
    }
  }

  void add_twins(std::vector<Found>& answers) {
    std::set<KernelId> claimed;
    for (const Found& answer : answers) {
      if (const auto* match = std::get_if<Match>(&answer))
        claimed.insert(match->kernels.begin(), match->kernels.end());
    }
    for (std::size_t i = 0; i < answers.size(); ++i) {
      auto* match = std::get_if<Match>(&answers[i]);
      if (match == nullptr) continue;
      const KernelId first = match->kernels[0];
      std::optional<std::string> text;
      for (const Candidate& other : by_name_.at(functions_[i]->name.value())) {
        if (claimed.contains(other.id) || arch_of(other) != binary_.images()[first.image].arch ||
            binary_.impl().contents.storage[other.id.image].superseded)
          continue;
        if (!text) text = text_of(first);
        if (text_of(other.id) != *text) continue;
        claimed.insert(other.id);
        match->twins.push_back(other.id);
      }
    }
  }

  std::string text_of(KernelId id) {
    auto module = open_.find(id.image);
    if (module == open_.end()) module = open_.emplace(id.image, binary_.open(id.image)).first;
    TextBuffer printed;
    std::string text;
    for (const listing::TextLine& line :
         listing::lines_of(targets_, module->second, module->second.kernels()[id.index], printed))
      put(text, line.text, "\n");
    return text;
  }

  const Binary& binary_;
  const DecodeOptions& scope_;
  input::Selector selector_;
  std::span<const ir::Function* const> functions_;
  std::map<std::string_view, std::vector<Candidate>> by_name_;
  std::exception_ptr unreadable_;
  std::map<std::size_t, Module> open_;
  target::Targets targets_{scope_.table};
  mutable bool has_suggested_ = false;  // it takes unpacking everything
};

}  // namespace

std::vector<Found> find_kernels(const Binary& binary, const DecodeOptions& options,
                                std::span<const ir::Function* const> functions) {
  return Finder(binary, options, functions).run();
}

std::size_t find_home(const Binary& binary, const Selection& selection,
                      const ir::Function& function, const std::set<std::size_t>& edited) {
  std::vector<const Image*> images = input::Selector(binary, selection).images();
  std::erase_if(images, [&](const Image* image) {
    return !is_machine_code(image->kind) || !is_for(function.arch, image->arch);
  });
  if (images.empty())
    blame(function.at, "no ", function.arch, " image of ", binary.name(), " is selected");
  prefer(images, [&](const Image* image) { return image->arch == function.arch; });
  prefer(images, [&](const Image* image) { return edited.contains(image->index); });
  if (images.size() != 1)
    blame(function.at, images.size(), " images of ", binary.name(),
          " could take this function; choose one with --image");
  return images[0]->index;
}

}  // namespace unkern::edit
