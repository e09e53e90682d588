#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>

#include "base/fail.h"

namespace unkern::base {
namespace {

constexpr mode_t kNewFileMode = 0666;  // less the umask

// With the usual 64 KiB, a long listing spends more time waiting for its reader than printing.
constexpr int kPipeSize = 1 << 20;

/// Calls `create` with names beside `target` until it finds a free one, and returns that.
/// Returns an empty path, with errno set, on any other failure.
template <typename Create>
std::filesystem::path create_beside(const std::filesystem::path& target, const Create& create) {
  static std::atomic<unsigned> serial;
  while (true) {
    auto path = target.parent_path() / concat(".unkern-", ::getpid(), "-", serial++);
    if (create(path.c_str())) return path;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard output" : path.native()) {
  struct stat old {};
  const bool exists = path != "-" && ::stat(path.c_str(), &old) == 0;
  if (path == "-") {
    file_.reset(::dup(STDOUT_FILENO));
    ::fcntl(file_.get(), F_SETPIPE_SZ, kPipeSize);  // harmless where it fails
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_.reset(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    // Replace what a symbolic link points to, not the link.
    std::error_code unresolved;
    target_ = std::filesystem::canonical(path, unresolved);
    if (unresolved) target_ = "." / path;
    open_draft();
    if (file_ && exists) set_mode(old.st_mode & ACCESSPERMS);
  }
  if (!file_) fail_errno(name_, "create");
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void OutputFile::open_draft() {
  // A draft with no name leaves nothing behind even if the process is killed. Naming it later
  // takes /proc, and not every file system has such files.
  if (::access("/proc/self/fd", X_OK) == 0) {
    file_.reset(
        ::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
    if (file_) return;
  }
  draft_ = create_beside(target_, [&](const char* path) {
    file_.reset(::open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
    return static_cast<bool>(file_);
  });
}

void OutputFile::set_mode(unsigned mode) {
  if (!target_.empty()) ::fchmod(file_.get(), mode);
}

void OutputFile::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(file_.get(), data.data(), data.size());
    if (count < 0 && errno != EINTR) fail_errno(name_, "write");
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

void OutputFile::copy(Bytes bytes, const InputFile& source) {
  // From a round offset, the kernel copies twice as fast.
  constexpr std::uint64_t kRound = 2 << 20;
  const auto position = static_cast<std::uint64_t>(::lseek(file_.get(), 0, SEEK_CUR));
  const std::size_t head = std::min(-position % kRound, bytes.size());
  write(as_text(bytes.first(head)));
  bytes = bytes.subspan(head);
  auto offset = static_cast<off_t>(reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                   reinterpret_cast<std::uintptr_t>(source.bytes().data()));
  while (!bytes.empty() && fits(source.bytes(), offset, bytes.size())) {
    const ssize_t count =
        ::copy_file_range(source.descriptor(), &offset, file_.get(), nullptr, bytes.size(), 0);
    if (count <= 0) break;
    bytes = bytes.subspan(count);
  }
  write(as_text(bytes));
}

void OutputFile::write(const Rope& rope, const InputFile& source) {
  constexpr std::size_t kBatch = 1 << 20;
  std::string batch;
  for (const auto& piece : rope.pieces()) {
    const Bytes bytes = piece.bytes;
    std::uint64_t zeros = piece.zeros;
    const bool is_large = bytes.size() + zeros >= kBatch / 16;
    if (is_large || batch.size() >= kBatch) write(std::exchange(batch, {}));
    is_large ? copy(bytes, source) : void(batch += as_text(bytes));
    if (is_large && zeros > 1 && !target_.empty()) {
      if (::lseek(file_.get(), static_cast<off_t>(zeros - 1), SEEK_CUR) < 0)
        fail_errno(name_, "write");
      zeros = 1;
    }
    for (; zeros > kBatch; zeros -= kBatch) write(std::string(kBatch, '\0'));
    batch.append(zeros, '\0');
  }
  write(batch);
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (draft_.empty()) {
    const std::string nameless = concat("/proc/self/fd/", file_.get());
    draft_ = create_beside(target_, [&](const char* path) {
      return ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (draft_.empty() || !file_.reset() || std::rename(draft_.c_str(), target_.c_str()) != 0) {
    fail_errno(name_, "write");
  }
  draft_.clear();
}

void write_file(const std::filesystem::path& path, std::string_view data) {
  OutputFile file(path);
  file.write(data);
  file.commit();
}

}  // namespace unkern::base
