#include "input/files.h"

#include "input/impl.h"
#include "object/container/magic.h"
#include "support/fail.h"

namespace unkern {
namespace {

std::vector<std::string_view> signs_of_code() {
  std::vector<std::string_view> signs = {container::kKpackMagic, kZipMemberMagic};
  std::ranges::copy(container::kMagicNumbers, std::back_inserter(signs));
  return signs;
}

struct Compressor {
  std::string_view name;
  std::string_view magic;
};
constexpr Compressor kCompressors[] = {
    {"gzip", "\x1f\x8b\x08"},    {"bzip2", "BZh"},
    {"xz", "\xfd\x37zXZ"},       {"zstd", "\x28\xb5\x2f\xfd"},
    {"lz4", "\x04\x22\x4d\x18"}, {"7-Zip", "7z\xbc\xaf\x27\x1c"}};

/// Where the data of the first member starts; the end, if the directory is empty or damaged.
std::size_t start_of_members(Bytes archive) {
  std::size_t start = archive.size();
  try {
    for (const ZipMember& member : read_zip_directory(archive)) {
      if (!member.stored.empty())
        start = std::min<std::size_t>(start, member.stored.data() - archive.data());
    }
  } catch (const Error&) {
    // It is reported if the file is read as an archive.
  }
  return start;
}

/// Opens files one at a time, and the members of those that are zip archives.
class FileQueue {
 public:
  void put_first(const std::vector<FoundFile>& files) {
    reversed_.insert(reversed_.end(), files.rbegin(), files.rend());
  }

  /// After an Error, it goes on with the next file.
  std::optional<std::pair<InputFile, std::string>> next() {
    while (!reversed_.empty()) {
      const FoundFile found = std::move(reversed_.back());
      reversed_.pop_back();
      const input::Visit visit(found);
      if (visit.file() != nullptr) return std::pair(*visit.file(), found.path());
      put_first(visit.members());
    }
    return std::nullopt;
  }

 private:
  std::vector<FoundFile> reversed_;
};

/// A line for each of the first few that are sought.
std::string list_choices(const std::vector<FoundFile>& files, const input::Sought& sought) {
  constexpr std::size_t kMostChoices = 20;
  FileQueue queue;
  queue.put_first(files);
  std::string lines;
  std::string last;  // an archive may hold a name twice
  for (std::size_t count = 0; count <= kMostChoices;) {
    try {
      const auto file = queue.next();
      if (!file) break;
      if (sought.is_in(file->first) && std::exchange(last, file->second) != file->second)
        put(lines, "\n  ", ++count <= kMostChoices ? file->first.name() : "...");
    } catch (const Error&) {
      // What cannot be read is not worth choosing.
    }
  }
  return lines;
}

}  // namespace

bool input::is_zip(const InputFile& file) {
  return file.use([](Bytes bytes) {
    if (starts_as_zip(bytes)) return true;
    if (!ends_as_zip(bytes)) return false;
    const std::size_t start = start_of_members(bytes);
    return std::ranges::none_of(container::find_contents(bytes).images,
                                [&](const Image& image) { return image.offset < start; });
  });
}

void input::refuse_if_compressed(const InputFile& file) {
  for (const auto& [name, magic] : kCompressors) {
    if (as_text(file.bytes()).starts_with(magic))
      fail(file.name(), ": is compressed with ", name, "; unpack it first");
  }
}

input::Visit::Visit(const FoundFile& found) : found_(&found) {
  static const std::vector<std::string_view> signs = signs_of_code();
  if (!found.is_named() && found.is_large_and_lacks(signs)) return;
  opened_ = found.open();
  if (found.is_named()) refuse_if_compressed(*opened_);
  is_zip_ = is_zip(*opened_);
}

std::vector<FoundFile> input::Visit::members() const {
  return opened_ && is_zip_ ? found_->members(*opened_) : std::vector<FoundFile>();
}

std::optional<InputFile> input::open_if_single(std::vector<FoundFile>& found) {
  if (unkern::is_folder(found)) return std::nullopt;
  InputFile file = found[0].open();
  if (!is_zip(file)) return file;
  found = found[0].members(file);
  return std::nullopt;
}

InputFile input::open_one(const std::filesystem::path& path) {
  return open_one(
      path, {"GPU code", [](const InputFile& file) { return read_if_code(file, "").has_value(); }});
}

InputFile input::open_one(const std::filesystem::path& path, const Sought& sought) {
  std::vector<FoundFile> found = FoundFile::find(path);
  if (const auto count = std::ranges::count_if(found, &FoundFile::is_named); count > 1) {
    fail(printable(path.native()), ": ", count,
         " members of the archive have this name, and this takes one file; unpack the one "
         "that you mean");
  }
  const bool is_folder = unkern::is_folder(found);
  if (std::optional<InputFile> file = open_if_single(found)) return std::move(*file);
  const std::string is =
      concat(printable(path.native()), ": is ", is_folder ? "a folder" : "a zip archive");
  const std::string choices = list_choices(found, sought);
  if (choices.empty()) fail(is, ", and no file in it holds ", sought.what);
  fail(is, ", and this takes one file. ", is_folder ? "Name" : "Extract or name",
       " one of those that hold ", sought.what, ":", choices);
}

struct BinaryWalk::Impl : FileQueue {};

BinaryWalk::BinaryWalk(const std::filesystem::path& path) : impl_(std::make_shared<Impl>()) {
  impl_->put_first(FoundFile::find(path));
}

std::optional<Binary> BinaryWalk::next() {
  while (const auto file = impl_->next()) {
    if (auto binary = input::read_if_code(file->first, file->second)) return binary;
  }
  return std::nullopt;
}

}  // namespace unkern
