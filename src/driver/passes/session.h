// What the handles of one file share.
#pragma once

#include <mutex>
#include <set>

#include <unkern/patch.h>

#include "driver/passes/code.h"

namespace unkern::passes {

/// A kernel's listing takes ten times the room of its code. So it is kept whole only while it was
/// used lately or has handles to its instructions; if it was edited, it is then compressed.
struct Session {
  Session(Binary of, std::optional<Table> table)
      : binary(std::move(of)), options{{}, std::move(table)} {}

  // These need the mutex.
  std::shared_ptr<Code> open(const Module& module, const Kernel& kernel);
  /// To be called after each edit.
  void keep(const std::shared_ptr<Code>& code);

  // These take the mutex.
  void edit(const Module& module, const Kernel& kernel, const std::function<void(Code&)>& action);
  std::uint32_t enlarge(const Module& module, const Kernel& kernel, const ir::Room& room);

  /// Returns the image with the listing's function in it, and that function.
  std::pair<Module, const Kernel*> add(std::string_view listing, std::optional<std::size_t> image);
  /// The same, unless the image has been given that listing already.
  void add_once(std::string listing, std::size_t image);
  void remove(const Module& module, const Kernel& kernel);
  bool is_removed(const Kernel& kernel);

  Patched patch(SchedulingOptions scheduling);
  /// One image with its edits, at a cost that does not grow with the rest of the file. It keeps the
  /// functions that were removed, so that each has its number.
  Module patch_image(const Module& module, SchedulingOptions scheduling);

  const Binary binary;
  const DecodeOptions options;
  std::mutex mutex;

 private:
  using Key = std::pair<std::size_t, std::size_t>;  // in file order

  /// A listing, compressed.
  struct Packed {
    Buffer bytes;
    std::size_t size;

    std::string unpack() const;
  };

  void pack_idle_kernels();
  Buffer patch_alone(const Module& module, SchedulingOptions scheduling,
                     std::optional<Replacement> addition = {});

  std::recursive_mutex adding_;  // a new function takes the next number
  std::set<std::pair<std::size_t, std::string>> added_once_;
  target::Targets targets_{options.table};

  std::map<Key, std::weak_ptr<Code>> open_;
  std::deque<std::shared_ptr<Code>> recent_;
  std::map<Key, std::variant<std::shared_ptr<Code>, std::shared_ptr<const Packed>>> edited_;
  std::map<Key, std::string> removed_;       // with a listing that says so
  std::map<std::size_t, Module> originals_;  // of the images that have been added to
  std::set<Key> added_;
  std::deque<Key> whole_;       // the edited ones that are not packed, oldest first
  std::size_t whole_size_ = 0;  // of their original code
};

struct Hold {
  std::shared_ptr<Session> session;
  std::shared_ptr<Code> code;
};

}  // namespace unkern::passes
