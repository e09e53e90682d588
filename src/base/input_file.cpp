#include "base/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/fail.h"

namespace unkern::base {
namespace {

std::vector<std::uint8_t> read_to_end(int fd, std::string_view name) {
  constexpr std::size_t kStep = 1 << 16;
  std::vector<std::uint8_t> content;
  for (std::size_t size = 0;;) {
    content.resize(size + kStep);
    const ssize_t count = ::read(fd, content.data() + size, kStep);
    if (count < 0 && errno != EINTR) fail_errno(name, "read");
    if (count > 0) size += static_cast<std::size_t>(count);
    if (count == 0) {
      content.resize(size);
      return content;
    }
  }
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : printable(path.native())) {
  Descriptor file(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) fail_errno(name_, "open");

  if (S_ISREG(status.st_mode)) mode_ = status.st_mode & ACCESSPERMS;

  // Standard input may be a file of which another program has already read the start.
  if (S_ISREG(status.st_mode) && ::lseek(file.get(), 0, SEEK_CUR) == 0) {
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start != MAP_FAILED) {
      mapping_ = {static_cast<std::uint8_t*>(start), Unmap{size}};
      file_ = std::move(file);
      return;
    }
  }
  content_ = read_to_end(file.get(), name_);
}

InputFile::InputFile(std::vector<std::uint8_t> content, std::string name)
    : name_(std::move(name)), content_(std::move(content)) {}

void InputFile::Unmap::operator()(std::uint8_t* start) const { ::munmap(start, size); }

}  // namespace unkern::base
