// The code of one section in the clrx style: instruction lines, and the labels among them.
#pragma once

#include <memory>

#include <unkern/clrx_code.h>

#include "support/bytes.h"
#include "support/text_buffer.h"
#include "target/amdgpu/gcn/table.h"

namespace unkern::clrx {

/// A section may hold several runs of code with other things between them, and a branch may lead
/// from one run to another. So first add all labels and relocations and scan() every run, and then
/// print in order of offset. Offsets are from the start of the section.
class CodePrinter {
 public:
  /// Branch targets with no name are `.L<offset>_<section>`. Text is appended to `out`; if there
  /// is a `sink`, `out` is emptied into it whenever it has grown large, and what is left at the end
  /// is the caller's to pass on. Throws Error unless the table is for gfx6 to gfx10.
  CodePrinter(const gcn::Table& table, const CodeOptions& options, unsigned section,
              TextBuffer& out, TextSink sink = {});
  ~CodePrinter();

  /// Forgets all labels and relocations. That is much quicker than making another printer.
  void start_section(unsigned section);

  /// In any order. Names are escaped here.
  void add(const Label& label);
  void add(const Relocation& relocation);
  /// Notes the branch targets of the code that starts at `start`.
  void scan(Bytes code, std::uint64_t start);

  /// For the code that is printed from now on.
  void set_wave32(bool is_on);

  /// The labels at or before `offset` that are not printed yet, for a listing that stands there.
  void print_labels_to(std::uint64_t offset);
  /// Makes the first label at or behind `offset` the next to be printed, also if it has been.
  void skip_labels_to(std::uint64_t offset);
  /// The instructions, each after print_labels_to() its offset.
  void print(Bytes code, std::uint64_t start);
  /// All labels that are left, for a listing that stands at `end`; those behind it after an `.org`.
  void print_last_labels(std::uint64_t end);

  /// All of that, for a section that is one run of code.
  void print_whole(Bytes code, std::uint64_t start = 0) {
    scan(code, start);
    print(code, start);
    print_last_labels(start + code.size());
  }

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace unkern::clrx
