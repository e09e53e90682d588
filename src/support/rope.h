// A changed copy of a large file, held as pieces of the original and a few new ones.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "support/bytes.h"

namespace unkern {

class Rope {
 public:
  struct Piece {
    Bytes bytes;
    std::uint64_t zeros;  // after them
  };

  Rope() = default;
  /// `bytes` must outlive the rope.
  explicit Rope(Bytes bytes) { append(bytes); }
  explicit Rope(Buffer bytes);

  void append(Bytes bytes);
  void append(const Rope& other);
  /// Zeros take no memory, and no room on a disk that has holes.
  void pad_to(std::uint64_t size);
  /// Pads it to `room`; or, if it is larger, to a whole number of `step`s more.
  void fill(std::uint64_t room, std::uint64_t step) {
    pad_to(room + align_up(std::max(size_, room) - room, step));
  }

  std::uint64_t size() const { return size_; }
  std::span<const Piece> pieces() const { return pieces_; }
  /// As much of that stretch as there is.
  Rope slice(std::uint64_t offset, std::uint64_t size) const;
  Buffer flatten() const;

 private:
  std::vector<Piece> pieces_;
  std::vector<std::shared_ptr<const Buffer>> owned_;
  std::uint64_t size_ = 0;
};

/// Replacements of stretches of some bytes, given in any order. A later one takes the place of
/// those that start within it; otherwise they must not overlap.
class Splices {
 public:
  explicit Splices(Bytes original) : original_(original) {}

  void replace(std::uint64_t offset, std::uint64_t size, Rope with);

  void overwrite_bytes(std::uint64_t offset, Bytes with) {
    replace(offset, with.size(), Rope(to_buffer(with)));
  }
  template <typename T>
  void overwrite(std::uint64_t offset, const T& value) {
    overwrite_bytes(offset, bytes_of(value));
  }

  /// Drops all from `offset` on, with the splices there.
  void cut_off(std::uint64_t offset);

  bool empty() const { return splices_.empty(); }

  /// Tells where a byte of the original ends up. One in a replaced stretch keeps its distance from
  /// the stretch's start.
  std::function<std::uint64_t(std::uint64_t)> mover() const;

  Rope apply() const;

 private:
  struct Splice {
    std::uint64_t size;
    Rope with;
  };

  Bytes original_;
  std::map<std::uint64_t, Splice> splices_;
};

}  // namespace unkern
