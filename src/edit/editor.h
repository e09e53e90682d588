// Putting kernels from listings into a cubin. `patch` gives it an existing one, a module listing
// its skeleton, and a kernel listing a blank one; from there on all three go the same way.
#pragma once

#include <set>

#include "edit/code_map.h"
#include "edit/fit_resources.h"

namespace unkern::edit {

/// What the cubin has in the place of a kernel's code.
enum class Ground { kBlank, kSkeleton, kOldCode };

class Editor {
 public:
  Editor(nvidia::EditableCubin cubin, Ground ground);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  /// The draft must outlive the editor. Adds what it has to say of it to `notes`, and what is wrong
  /// with it to `faults`.
  /// Returns whether its code was edited.
  bool install(std::size_t kernel, const listing::KernelDraft& draft, std::vector<Fault>& notes,
               Faults& faults);

  struct Image {
    Buffer bytes;
    bool has_companions = false;
    std::vector<std::string> notes;
  };
  /// `original` is the digest of the image before any edit. Throws Error.
  Image finish(std::uint64_t original) &&;

 private:
  class Installation;
  struct LinkedTable {
    std::size_t kernel;
    const listing::TableDraft* draft;
    std::set<std::uint32_t> old_targets;
  };

  struct Unedited {
    std::size_t kernel;
    const listing::KernelDraft* draft;
    std::uint32_t registers;
  };

  void write_table(const LinkedTable& table);
  std::map<std::size_t, unsigned> find_shortages() const;

  nvidia::EditableCubin cubin_;
  Ground ground_;
  nvidia::FunctionRecords records_;
  std::vector<std::vector<std::uint64_t>> anchors_;
  std::map<std::size_t, CodeMap> moves_;
  std::vector<LinkedTable> tables_;
  std::vector<Unedited> unedited_;
  std::vector<Growth> outgrown_;
};

}  // namespace unkern::edit
