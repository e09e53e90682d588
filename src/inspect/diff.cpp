#include <unkern/diff.h>

#include <deque>
#include <set>

#include "base/digest.h"
#include "base/fail.h"
#include "inspect/alignment.h"
#include "model/impl.h"
#include "model/selector.h"

namespace unkern {
namespace {

using base::concat;
using base::put;
using base::quote_json;
using inspect::AlignedLine;
using inspect::TextLine;

/// A kernel, without its image being held.
struct Entry {
  std::size_t image;
  std::size_t number;
  std::string name;
  std::string arch;
  std::uint64_t image_digest;

  std::string id() const { return concat(image, ".", number); }
};

class Build {
 public:
  Build(const Binary& binary, const DecodeOptions& options, Problems& problems)
      : binary_(binary), writer_(options) {
    // A name may well be in one build alone, so a file's kernels are selected here.
    Scope scope = options;
    scope.selection.names.clear();
    model::Selector selector(binary, options.selection);
    const auto emit = [&](const model::Piece& piece, std::string_view /*text*/) {
      const std::uint64_t digest = base::digest(piece.module->bytes());
      for (const Kernel* kernel : selector.select(*piece.module)) {
        entries.push_back({kernel->image, kernel->number, std::string(kernel->name),
                           piece.module->arch(), digest});
      }
      archs.insert(piece.module->arch());
    };
    const auto access = [](const Image& image) {
      return is_machine_code(image.kind) ? model::Access::kWhole : model::Access::kSkip;
    };
    const auto need_table = [&](const model::Piece& piece, TextBuffer& /*out*/) {
      if (!piece.kernels.empty()) listing::choose_table(options.table, piece.module->arch());
    };
    const Problems own = model::walk(binary, scope, {access, model::stateless(need_table), emit});
    problems.errors.insert(problems.errors.end(), own.errors.begin(), own.errors.end());
    problems.warnings.insert(problems.warnings.end(), own.warnings.begin(), own.warnings.end());
  }

  /// Both hold until the next call.
  std::pair<const Kernel&, std::vector<TextLine>> read(const Entry& entry) {
    constexpr std::size_t kMostOpen = 16;
    auto module =
        std::ranges::find(open_, entry.image, [](const Module& own) { return own.image().index; });
    if (module == open_.end()) {
      if (open_.size() == kMostOpen) open_.pop_front();
      module = open_.insert(open_.end(), binary_.open(entry.image));
    }
    const Kernel& kernel = module->kernels()[entry.number - 1];
    return {kernel,
            base::within([&] { return model::place_of(binary_, module->image()); },
                         [&] { return inspect::lines_of(writer_, *module, kernel, text_); })};
  }

  std::vector<Entry> entries;
  std::set<std::string> archs;

 private:
  const Binary& binary_;
  listing::SourceWriter writer_;
  std::deque<Module> open_;
  TextBuffer text_;
};

/// Before and after.
using Counts = std::map<std::string_view, std::array<std::uint64_t, 2>>;

struct Change {
  Counts resources;
  Counts mix;
  std::vector<AlignedLine> lines;

  void count(int side, const Kernel& kernel, std::span<const TextLine> own) {
    resources["code_size"][side] = kernel.code.size();
    resources["registers"][side] = kernel.registers;
    resources["sgprs"][side] = kernel.scalar_registers;
    resources["agprs"][side] = kernel.accumulation_registers;
    resources["shared"][side] = kernel.shared;
    resources["frame_size"][side] = kernel.frame_size;
    for (const TextLine& line : own) {
      const std::string_view operation = inspect::operation_in(line.text);
      if (line.is_instruction()) ++mix[operation.substr(0, operation.find('.', 1))][side];
    }
  }
};

class Differ {
 public:
  Differ(const Binary& before, const Binary& after, const DiffOptions& options,
         const TextSink& sink)
      : options_(options),
        sink_(sink),
        a_(before, options, result_.problems),
        b_(after, options, result_.problems) {
    if (a_.entries.empty() && b_.entries.empty() && !options.selection.names.empty())
      base::fail("no kernel of ", before.name(), " or ", after.name(), " answers to ",
                 base::printable(base::join(options.selection.names, " or ")));
  }

  Differences run() && {
    const bool by_name_alone = a_.archs.size() == 1 && b_.archs.size() == 1;
    const auto key = [&](const Entry& entry) {
      return std::pair<std::string_view, std::string_view>(
          entry.name, by_name_alone ? std::string_view() : entry.arch);
    };
    std::multimap<std::pair<std::string_view, std::string_view>, const Entry*> unpaired;
    for (const Entry& entry : b_.entries) unpaired.emplace(key(entry), &entry);
    std::set<const Entry*> paired;

    if (options_.json) sink_("{\"kernels\": [");
    for (const Entry& entry : a_.entries) {
      const auto partner = unpaired.lower_bound(key(entry));
      if (partner == unpaired.end() || partner->first != key(entry)) {
        report(entry, "removed", result_.removed);
      } else {
        compare(entry, **paired.insert(unpaired.extract(partner).mapped()).first);
      }
    }
    for (const Entry& entry : b_.entries) {
      if (!paired.contains(&entry)) report(entry, "added", result_.added);
    }
    sink_(options_.json ? "\n]}\n"
                        : concat(result_.same, " same, ", result_.changed, " changed, ",
                                 result_.added, " added, ", result_.removed, " removed\n"));
    return std::move(result_);
  }

 private:
  void compare(const Entry& before, const Entry& after) {
    if (before.image_digest == after.image_digest && before.number == after.number)
      return report(after, "same", result_.same);
    const auto [old_kernel, old_lines] = a_.read(before);
    const auto [new_kernel, new_lines] = b_.read(after);
    Change change{.lines = inspect::align(old_lines, new_lines, options_.ignored)};
    if (std::ranges::all_of(change.lines, [](const AlignedLine& line) { return line.mark == ' '; }))
      return report(after, "same", result_.same);
    change.count(0, old_kernel, old_lines);
    change.count(1, new_kernel, new_lines);
    for (Counts* counts : {&change.resources, &change.mix})
      std::erase_if(*counts, [](const auto& count) { return count.second[0] == count.second[1]; });
    report(after, "changed", result_.changed, &change);
  }

  void report(const Entry& entry, std::string_view status, std::size_t& count,
              const Change* change = nullptr) {
    std::string text;
    if (options_.json) {
      put(text, std::exchange(separator_, ",\n"), R"({"name": )", quote_json(entry.name),
          R"(, "status": ")", status, R"(", "arch": )", quote_json(entry.arch), R"(, "id": ")",
          entry.id(), "\"");
      if (change != nullptr) put_json(*change, text);
      text += '}';
    } else if (status != "same") {
      put(text, status, " ", entry.id(), " ", entry.arch, " ", base::quote_name(entry.name), "\n");
      if (change != nullptr) put_text(*change, text);
    }
    ++count;
    sink_(text);
  }

  // Each line to be shown, with "..." where some are left out.
  std::vector<std::string> hunks(std::span<const AlignedLine> lines) const {
    std::vector<std::string> shown;
    std::size_t done = 0;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].mark == ' ') continue;
      const std::size_t first = std::max(done, i - std::min<std::size_t>(i, options_.context));
      if (first > done && !shown.empty()) shown.emplace_back("...");
      for (done = first; done < std::min(i + options_.context + 1, lines.size()); ++done)
        shown.push_back(concat(std::string(1, lines[done].mark), " ", lines[done].text));
    }
    return shown;
  }

  void put_text(const Change& change, std::string& text) const {
    for (const Counts* counts : {&change.resources, &change.mix}) {
      std::string_view separator = "  ";
      for (const auto& [name, values] : *counts)
        put(text, std::exchange(separator, ", "), name, " ", values[0], " -> ", values[1]);
      if (!counts->empty()) text += '\n';
    }
    put(text, base::join(hunks(change.lines), "\n"), "\n\n");
  }

  void put_json(const Change& change, std::string& text) const {
    for (const auto& [key, counts] :
         {std::pair("resources", &change.resources), std::pair("mix", &change.mix)}) {
      put(text, ", \"", key, "\": {");
      std::string_view separator;
      for (const auto& [name, values] : *counts)
        put(text, std::exchange(separator, ", "), quote_json(name), ": [", values[0], ", ",
            values[1], "]");
      text += '}';
    }
    std::vector<std::string> lines = hunks(change.lines);
    for (std::string& line : lines) line = quote_json(line);
    put(text, R"(, "lines": [)", base::join(lines, ", "), "]");
  }

  const DiffOptions& options_;
  const TextSink& sink_;
  Differences result_;
  Build a_;
  Build b_;
  std::string_view separator_ = "\n";
};

}  // namespace

Differences diff(const Binary& before, const Binary& after, const DiffOptions& options,
                 const TextSink& sink) {
  return Differ(before, after, options, sink).run();
}

}  // namespace unkern
