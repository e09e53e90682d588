#include "support/rope.h"

#include "support/fail.h"
#include "support/huge_pages.h"

namespace unkern {

Rope::Rope(Buffer bytes) : owned_{std::make_shared<const Buffer>(std::move(bytes))} {
  append(*owned_.front());
}

void Rope::append(Bytes bytes) {
  if (!bytes.empty()) pieces_.push_back({bytes, 0});
  size_ += bytes.size();
}

void Rope::append(const Rope& other) {
  pieces_.insert(pieces_.end(), other.pieces_.begin(), other.pieces_.end());
  size_ += other.size_;
  owned_.insert(owned_.end(), other.owned_.begin(), other.owned_.end());
}

void Rope::pad_to(std::uint64_t size) {
  if (size != size_) pieces_.push_back({{}, size - std::exchange(size_, size)});
}

Rope Rope::slice(std::uint64_t offset, std::uint64_t size) const {
  Rope part;
  part.owned_ = owned_;
  for (const auto& [bytes, zeros] : pieces_) {
    if (part.size_ == size) break;
    const Bytes rest = bytes.subspan(std::min<std::uint64_t>(offset, bytes.size()));
    part.append(rest.first(std::min<std::uint64_t>(rest.size(), size - part.size_)));
    offset -= bytes.size() - rest.size();
    const std::uint64_t skipped = std::min(offset, zeros);
    part.pad_to(std::min(size, part.size_ + zeros - skipped));
    offset -= skipped;
  }
  return part;
}

Buffer Rope::flatten() const {
  Buffer bytes;
  bytes.reserve(size_);
  prefer_huge_pages(bytes.data(), size_);
  for (const Piece& piece : pieces_) {
    unkern::append(bytes, piece.bytes);
    bytes.resize(bytes.size() + piece.zeros);
  }
  return bytes;
}

void Splices::replace(std::uint64_t offset, std::uint64_t size, Rope with) {
  slice(original_, offset, size, "the bytes to replace");
  splices_.erase(splices_.lower_bound(offset), splices_.lower_bound(offset + size));
  splices_.insert_or_assign(offset, Splice{size, std::move(with)});
}

void Splices::cut_off(std::uint64_t offset) {
  original_ = original_.first(offset);
  splices_.erase(splices_.lower_bound(offset), splices_.end());
}

std::function<std::uint64_t(std::uint64_t)> Splices::mover() const {
  std::map<std::uint64_t, std::uint64_t> shifts = {{0, 0}};  // each from its offset on
  std::uint64_t shift = 0;
  for (const auto& [start, splice] : splices_)
    shifts[start + splice.size] = shift += splice.with.size() - splice.size;
  return [shifts = std::move(shifts)](std::uint64_t offset) {
    return offset + std::prev(shifts.upper_bound(offset))->second;
  };
}

Rope Splices::apply() const {
  Rope result;
  std::uint64_t done = 0;
  for (const auto& [start, splice] : splices_) {
    if (start < done) fail("at ", Hex{start}, ": two parts of the file that must change overlap");
    result.append(original_.subspan(done, start - done));
    result.append(splice.with);
    done = start + splice.size;
  }
  result.append(original_.subspan(done));
  return result;
}

}  // namespace unkern
