// The one loop behind every operation on a Binary. It unpacks the selected images on several
// threads, has the caller turn each into text, hands the text on in file order, and decides what
// a corrupt image or an empty selection means. Only the images in flight are held in memory.
#pragma once

#include "ir/target.h"

namespace unkern::input {

/// The share of an image that one call to a visitor works on.
struct Piece {
  const Image& image;
  const Module* module;                     // null if the image was not opened
  std::span<const Kernel* const> selected;  // in the whole image
  std::span<const Kernel* const> kernels;   // in this piece
  bool first;
  bool last;
  ir::Spill spill = {};
};

enum class Access {
  kSkip,
  kHeader,  // visit it unopened, unless the selection needs its kernels
  kWhole,   // open it and visit it once
  kPieces,  // open it and share its kernels out, so that one large image keeps all threads busy
};

inline Access machine_code_in_pieces(const Image& image) {
  return is_machine_code(image.kind) ? Access::kPieces : Access::kSkip;
}

/// One is made for each thread, so it can keep caches. If it throws Error, the image is reported.
class Visitor {
 public:
  virtual ~Visitor() = default;
  virtual void visit(const Piece& piece, TextBuffer& out) = 0;
};

/// For visitors that keep nothing between calls.
template <typename Function>
auto stateless(Function function) {
  struct Caller : Visitor {
    explicit Caller(Function to_call) : call(std::move(to_call)) {}
    void visit(const Piece& piece, TextBuffer& out) override { call(piece, out); }
    Function call;
  };
  return [function] { return std::make_unique<Caller>(function); };
}

struct Walk {
  std::function<Access(const Image&)> access;
  std::function<std::unique_ptr<Visitor>()> make_visitor;
  /// Gets each piece's text, in order, one call at a time.
  std::function<void(const Piece&, std::string_view text)> emit;
  /// Selecting one kernel of an image selects them all.
  bool whole_images = false;
};

/// Throws Error if no image could be visited, or if the file changes meanwhile. Given
/// Scope::matches, that Error is Unsupported or NothingSelected where the file is not at fault.
Problems walk(const Binary& binary, const Scope& scope, const Walk& plan);

}  // namespace unkern::input
