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
