#include <unkern/inventory.h>

#include <cctype>
#include <map>
#include <mutex>
#include <set>

#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "input/impl.h"
#include "support/output_file.h"
#include "support/text.h"

namespace unkern::cli {
namespace {

/// Names for what comes out of several files: each file's path as one plain word, and no two alike.
class Stems {
 public:
  std::string take(std::string_view path) {
    constexpr std::size_t kLongest = 180;  // a file name has at most 255 bytes
    std::string stem(path.substr(path.size() - std::min(path.size(), kLongest)));
    for (char& c : stem) {
      if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.' && c != '-') c = '_';
    }
    if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem.insert(0, "_");

    std::string folded = stem;  // for file systems that ignore case
    for (char& c : folded) c = static_cast<char>(std::tolower(c));
    const std::size_t count = ++counts_[folded];
    return count == 1 ? stem : concat(stem, "~", count);
  }

 private:
  std::map<std::string, std::size_t> counts_;
};

class Extract : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe(
        "Write each image, unpacked, to its own file",
        {"unkern extract libfoo.so --arch sm_90 -o cubins", "unkern extract app --ptx -o images"});
    inputs_.declare(arguments, options_);
    arguments.flag("--ptx", options_.ptx, "Write the PTX images too");
    arguments.add("-o,--output", "DIR", directory_, "Where to write; made if need be").required();
  }

  Status run() override {
    const auto file = inputs_.open();
    if (!file) inputs_.leave_out_folder(directory_);
    for (const FoundFile& found : inputs_.found()) {
      if (found.id()) read_.emplace(*found.id(), found.path());
    }
    if (file && file->origin()) read_.emplace(file->origin()->version.id, inputs_.paths()[0]);
    if (may_overwrite_an_input() && (file || can_be_read_twice())) rehearse(file);
    options_.before_writing = [&](const std::filesystem::path& path) { check_is_no_input(path); };
    return write_result("-",
                        [&](const TextSink& sink) { return extract_all(file, options_, sink); });
  }

 private:
  /// Whether an input lies in the output folder, under a name that an image may get.
  bool may_overwrite_an_input() const {
    const std::set<std::filesystem::path> extensions = {".cubin", ".co", ".clo", ".ptx"};
    std::error_code missing;
    return std::ranges::any_of(
        std::filesystem::directory_iterator(directory_, missing), [&](const auto& entry) {
          return extensions.contains(entry.path().extension()) && input_at(entry.path()) != nullptr;
        });
  }

  bool can_be_read_twice() const {
    return std::ranges::none_of(inputs_.paths(), [](const std::string& path) {
      std::error_code missing;
      return path == "-" || std::filesystem::is_other(path, missing);
    });
  }

  /// The names depend on what the files hold, so only a dry run can refuse before any is written.
  void rehearse(const std::optional<InputFile>& file) const {
    std::mutex mutex;
    std::set<std::filesystem::path> paths;
    ExtractOptions options = options_;
    options.dry_run = true;
    options.before_writing = [&](const std::filesystem::path& path) {
      const std::scoped_lock lock(mutex);
      paths.insert(path);
    };
    extract_all(file, options, [](std::string_view /*text*/) {});
    for (const std::filesystem::path& path : paths) check_is_no_input(path);
  }

  Problems extract_all(const std::optional<InputFile>& file, const ExtractOptions& options,
                       const TextSink& sink) const {
    if (file)
      return extract(input::read_binary(*file, inputs_.paths()[0]), directory_, options, sink);
    const auto run = [&](const Input& input, const TextSink& own) {
      ExtractOptions adapted = input.adapt(options);
      adapted.stem = input.label;
      return extract(input.binary, directory_, adapted, own);
    };
    Stems stems;
    const auto label = [&](const FoundFile& found) { return stems.take(found.relative_path()); };
    return Inputs(inputs_).for_each({options}, "-", {.run = run, .label = label}, sink);
  }

  const std::string* input_at(const std::filesystem::path& path) const {
    const auto id = regular_file_at(path);
    return id && read_.contains(*id) ? &read_.at(*id) : nullptr;
  }

  void check_is_no_input(const std::filesystem::path& path) const {
    if (const std::string* input = input_at(path)) refuse_to_overwrite(path.native(), *input);
  }

  std::map<FileId, std::string> read_;
  Inputs inputs_;
  std::string directory_;
  ExtractOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_extract() { return std::make_unique<Extract>(); }

}  // namespace unkern::cli
