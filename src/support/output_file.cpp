#include "support/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <atomic>
#include <cstdio>
#include <random>
#include <thread>

#include "support/attributes.h"
#include "support/fail.h"

namespace unkern {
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

/// The links of /proc stand for open files, whatever path they show.
bool is_in_proc(const std::filesystem::path& link) {
  struct statfs system {};
  return ::statfs(link.parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// Follows `path` while it is a symbolic link, up to one of /proc. The end need not exist.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;  // as in the kernel
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code no_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, no_link);
    if (no_link || is_in_proc(path)) break;
    path = path.parent_path() / next;
  }
  return path;
}

/// Opening /proc/self/fd/N anew would start at the file's beginning, and fails for a socket.
int open_descriptor_link(const std::filesystem::path& link) {
  const auto number = parse_number(link.filename().native());
  for (const char* own : {"/proc/self/fd", "/proc/thread-self/fd"}) {
    std::error_code ignored;
    if (number && std::filesystem::equivalent(link.parent_path(), own, ignored))
      return ::fcntl(static_cast<int>(*number), F_DUPFD_CLOEXEC, 0);
  }
  return ::open(link.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

/// A folder cannot be opened for writing, so it takes only read locks. Whoever holds one and then
/// sees no other is alone. Where there are no locks, it does without.
bool try_to_lock(int folder) {
  const auto control = [&](int command, decltype(flock::l_type) type) {
    struct flock lock {
      .l_type = type, .l_whence = SEEK_SET, .l_len = 1
    };
    return ::fcntl(folder, command, &lock) == 0 ? lock.l_type : F_UNLCK;
  };
  control(F_OFD_SETLK, F_RDLCK);
  if (control(F_OFD_GETLK, F_WRLCK) == F_UNLCK) return true;
  control(F_OFD_SETLK, F_UNLCK);
  return false;
}

/// The lock is on the folder, since the file is about to be replaced. It is fcntl's, since a script
/// may hold flock's on either around this very command.
Descriptor lock_folder(const std::filesystem::path& path, std::string_view name) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (!try_to_lock(folder.get())) {
    if (std::chrono::steady_clock::now() > deadline)
      fail(name, ": cannot write: another patch has kept its folder locked for a minute");
    // Two that try at once may both give way, so they wait for different times.
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 4000));
  }
  return folder;
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, Links links)
    : name_(path == "-" ? "standard output" : printable(path.native())) {
  if (path == "-") {
    file_.reset(::dup(STDOUT_FILENO));
    ::fcntl(file_.get(), F_SETPIPE_SZ, kPipeSize);  // harmless where it fails
  } else {
    open("." / path, links);
  }
  if (!file_) fail_errno(name_, "create");
}

void OutputFile::open(const std::filesystem::path& path, Links links) {
  const bool follows = links == Links::kFollow;
  struct stat old {};
  // The kernel may refuse to follow a link: in a circle, or another user's in /tmp.
  if (follows && ::stat(path.c_str(), &old) != 0 && errno != ENOENT) return;
  const std::filesystem::path end = follows ? follow_links(path) : path;
  const bool exists = ::lstat(end.c_str(), &old) == 0;
  if (follows && exists && !S_ISREG(old.st_mode)) {
    file_.reset(S_ISLNK(old.st_mode) ? open_descriptor_link(end)
                                     : ::open(end.c_str(), O_WRONLY | O_CLOEXEC));
    return;
  }
  target_ = end;
  replaces_ = exists && S_ISREG(old.st_mode);
  open_temporary();
  if (!file_ || !replaces_) return;
  mode_ = old.st_mode & ACCESSPERMS;
  ::fchmod(file_.get(), S_IRUSR | S_IWUSR);  // until it has the old file's group and access list
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::open_temporary() {
  // A temporary file with no name leaves nothing behind even if the process is killed. Naming it
  // later takes /proc, and not every file system has such files.
  if (::access("/proc/self/fd", X_OK) == 0) {
    file_.reset(
        ::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
    if (file_) return;
  }
  temporary_ = create_beside(target_, [&](const char* path) {
    file_.reset(::open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
    return static_cast<bool>(file_);
  });
}

void OutputFile::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(file_.get(), data.data(), data.size());
    if (count < 0 && errno != EINTR) fail_errno(name_, "write");
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

void OutputFile::copy(Bytes bytes, const Mapping* source) {
  if (source == nullptr) return write(as_text(bytes));
  // From a round offset, the kernel copies twice as fast.
  constexpr std::uint64_t kRound = 2 << 20;
  const auto position = static_cast<std::uint64_t>(::lseek(file_.get(), 0, SEEK_CUR));
  const std::size_t head = std::min(-position % kRound, bytes.size());
  write(as_text(bytes.first(head)));
  bytes = bytes.subspan(head);
  auto offset = static_cast<off_t>(reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                   reinterpret_cast<std::uintptr_t>(source->bytes().data()));
  while (!bytes.empty() && fits(source->bytes(), offset, bytes.size())) {
    const ssize_t count =
        ::copy_file_range(source->descriptor(), &offset, file_.get(), nullptr, bytes.size(), 0);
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
    if (is_large) {
      copy(bytes, source.mapping());
    } else {
      batch += as_text(bytes);
    }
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

std::optional<FileVersion> OutputFile::commit() {
  if (target_.empty()) return std::nullopt;
  if (mode_ && replaces_) {
    inherit_attributes(file_.get(), target_, *mode_, Privileges::kDrop);
  } else if (mode_) {
    ::fchmod(file_.get(), *mode_);
  }
  return publish_temporary();
}

FileVersion OutputFile::commit_edit(const std::function<void()>& check) {
  const std::string lost = inherit_attributes(file_.get(), target_,
                                              mode_.value_or(S_IRUSR | S_IWUSR), Privileges::kKeep);
  if (!lost.empty()) {
    fail(name_, ": not changed, since you may not give the new file ", lost,
         "; write to another path, or run as a user who may");
  }
  const Descriptor lock = lock_folder(target_.parent_path(), name_);
  check();
  return publish_temporary();
}

FileVersion OutputFile::publish_temporary() {
  if (temporary_.empty()) {
    const std::string nameless = concat("/proc/self/fd/", file_.get());
    temporary_ = create_beside(target_, [&](const char* path) {
      return ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  struct stat status {};
  if (temporary_.empty() || !file_.reset() || ::stat(temporary_.c_str(), &status) != 0 ||
      std::rename(temporary_.c_str(), target_.c_str()) != 0)
    fail_errno(name_, "write");
  temporary_.clear();
  return FileVersion(status);
}

bool is_descriptor(const std::filesystem::path& path) {
  std::error_code missing;
  return path == "-" || std::filesystem::is_symlink(follow_links("." / path), missing);
}

void refuse_to_overwrite(std::string_view output, std::string_view input) {
  fail(output == "-" ? "standard output" : printable(output), ": the output would overwrite ",
       input == "-" ? "standard input" : "the input " + printable(input),
       "; write to another file");
}

void check_is_not_input(const std::filesystem::path& output, const std::filesystem::path& input) {
  const auto id = regular_file_at(output, STDOUT_FILENO);
  if (id && id == regular_file_at(input, STDIN_FILENO))
    refuse_to_overwrite(output.native(), input.native());
}

void write_file(const std::filesystem::path& path, std::string_view data) {
  OutputFile file(path);
  file.write(data);
  file.commit();
}

}  // namespace unkern
