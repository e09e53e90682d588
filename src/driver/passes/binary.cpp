#include <unkern/editable.h>

#include "driver/passes/session.h"
#include "input/files.h"
#include "input/impl.h"
#include "input/walk.h"
#include "support/fail.h"
#include "support/output_file.h"
#include "target/targets.h"

namespace unkern {

EditableBinary::EditableBinary(Binary binary, std::optional<Table> table)
    : session_(std::make_shared<passes::Session>(std::move(binary), std::move(table))) {
  target::check_table_is_of_use(original().name(), original().images(), session_->options.table);
}

// Handles may live long, and a script may well empty the file before it asks for the new bytes.
EditableBinary EditableBinary::load(const std::filesystem::path& path, std::optional<Table> table) {
  return EditableBinary(input::read_binary(input::open_one(path).in_memory(), path),
                        std::move(table));
}

const Binary& EditableBinary::original() const { return session_->binary; }

std::vector<EditableKernel> EditableBinary::kernels(const Selection& selection) const {
  std::vector<EditableKernel> found;
  const auto access = [](const Image& image) {
    return is_machine_code(image.kind) ? input::Access::kWhole : input::Access::kSkip;
  };
  const auto collect = [&](const input::Piece& piece, std::string_view /*text*/) {
    for (const Kernel* kernel : piece.kernels) {
      if (!session_->is_removed(*kernel)) found.push_back({session_, *piece.module, *kernel});
    }
  };
  const Problems problems =
      input::walk(original(), {selection},
                  {access, input::stateless([](const input::Piece&, TextBuffer&) {}), collect});
  if (!problems.errors.empty()) fail(join(problems.errors, "\n"));
  return found;
}

EditableKernel EditableBinary::kernel(const Selection& selection) const {
  constexpr std::size_t kMostShown = 10;
  const std::vector<EditableKernel> found = kernels(selection);
  if (found.size() == 1) return found[0];
  if (found.empty()) fail(original().name(), ": no kernel is selected");
  std::string choices;
  for (const EditableKernel& one : std::span(found).first(std::min(found.size(), kMostShown))) {
    put(choices, "\n  ", one.original().id(), " ", one.arch(), " ",
        printable(one.original().demangled()));
  }
  fail(original().name(), ": ", found.size(),
       " kernels are selected; choose one by its architecture or id:", choices,
       found.size() > kMostShown ? "\n  ..." : "");
}

EditableKernel EditableBinary::add_kernel(std::string_view listing,
                                          std::optional<std::size_t> image) const {
  const auto [module, kernel] = session_->add(listing, image);
  return {session_, module, *kernel};
}

void EditableBinary::remove_kernel(const EditableKernel& kernel) const {
  if (kernel.session_ != session_) fail(original().name(), ": that kernel is of another file");
  session_->remove(kernel.module_, *kernel.kernel_);
}

Assembly EditableBinary::assemble(SchedulingOptions scheduling) const {
  const Patched patched = session_->patch(scheduling);
  return {patched.bytes(), {patched.notes().begin(), patched.notes().end()}};
}

std::vector<std::string> EditableBinary::save(const std::filesystem::path& path,
                                              SchedulingOptions scheduling) const {
  if (const auto& table = session_->options.table) check_is_not_input(path, table->path());
  const Patched patched = session_->patch(scheduling);
  patched.save(path);
  return {patched.notes().begin(), patched.notes().end()};
}

}  // namespace unkern
