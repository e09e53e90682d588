#include "helpers/process.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/wait.h>

#include "helpers/files.h"
#include "support/descriptor.h"
#include "support/fail.h"

namespace unkern::test {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A pipe, or a terminal that passes bytes on as they are.
void open_channel(bool terminal, Descriptor& read_end, Descriptor& write_end) {
  int ends[2];
  termios raw{};
  ::cfmakeraw(&raw);
  if ((terminal ? ::openpty(&ends[0], &ends[1], nullptr, &raw, nullptr) : ::pipe(ends)) != 0) {
    fail_errno("standard output", "create");
  }
  read_end.reset(ends[0]);
  write_end.reset(ends[1]);
}

}  // namespace

Outcome run_unkern(const std::vector<std::string>& arguments, const Setting& setting) {
  const Scratch scratch;
  const std::string err = scratch.path("err");
  Descriptor read_end;
  Descriptor write_end;
  open_channel(setting.terminal, read_end, write_end);
  if (!setting.has_reader) read_end.reset();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, setting.input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);

  std::vector<std::string> line = {UNKERN_PROGRAM};
  line.insert(line.end(), arguments.begin(), arguments.end());
  std::vector<std::string> environment = setting.environment;
  pid_t child = 0;
  errno = ::posix_spawn(&child, UNKERN_PROGRAM, &actions, nullptr, pointers_to(line).data(),
                        pointers_to(environment).data());
  if (errno != 0) fail_errno(UNKERN_PROGRAM, "run");
  posix_spawn_file_actions_destroy(&actions);
  write_end.reset();

  std::string out;
  char block[4096];
  for (ssize_t count = 0; (count = ::read(read_end.get(), block, sizeof block)) > 0;) {
    out.append(block, count);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out, read_text(err)};
}

}  // namespace unkern::test
