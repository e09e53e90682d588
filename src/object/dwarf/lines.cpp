// .debug_line and .nv_debug_line_sass (DWARF 2 to 5, section 6.2): programs that step through the
// code and emit a row for each line. Only their steps are rewritten, and no row is added, since
// NVIDIA's notes on inlined calls refer to rows by number.

#include "object/dwarf/section.h"

namespace unkern::dwarf {
namespace {

enum Opcode : std::uint8_t {
  kExtended = 0,
  kCopy = 1,
  kAdvance = 2,
  kAdvanceLine = 3,
  kSetFile = 4,
  kConstantAdvance = 8,
  kFixedAdvance = 9
};
enum Extended : std::uint8_t { kEndSequence = 1, kSetAddress = 2 };

class Unit {
 public:
  Unit(Section& section, const Mover& move, Cursor content, Splices& splices)
      : section_(section), move_(move), in_(content), splices_(splices) {
    version_ = in_.fixed(2);
    in_.skip(version_ >= 5 ? 2 : 0);
    const std::uint64_t header_size = in_.fixed(in_.offset_size());
    Cursor& header = names_ = in_;
    in_.skip(header_size);
    step_size_ = header.fixed(1);
    header.skip(version_ >= 4 ? 2 : 1);
    line_base_ = static_cast<int>(header.fixed(1) ^ 0x80) - 0x80;
    line_range_ = header.fixed(1);
    first_special_ = header.fixed(1);
    if (step_size_ == 0 || line_range_ == 0)
      fail("at ", Hex{header.offset()}, ": the header divides by zero");
    for (std::size_t i = 1; i < first_special_; ++i) operand_counts_.push_back(header.fixed(1));
  }

  /// Returns by how much it has grown.
  std::uint64_t rewrite() && {
    while (!in_.done()) step();
    return growth_;
  }

  void read(Bytes strings, std::vector<LineRow>& rows) && {
    if (version_ >= 5) {
      read_entries(strings);  // the directories
      files_ = read_entries(strings);
    } else {
      while (!names_.string().empty()) {
      }
      for (files_ = {""}; !files_.emplace_back(names_.string()).empty();) {
        for (int i = 0; i < 3; ++i) names_.variable();
      }
    }
    rows_ = &rows;
    while (!in_.done()) step();
  }

 private:
  struct Span {
    std::uint64_t start;
    std::uint64_t end;
  };

  // DWARF 5's table of directories or of files. Returns the path of each.
  std::vector<std::string_view> read_entries(Bytes strings) {
    enum : std::uint8_t {
      kPath = 1,
      kData2 = 5,
      kData4,
      kData8,
      kString,
      kBlock,
      kData1 = 0xb,
      kNumber = 0xf,
      kData16 = 0x1e,
      kLineString
    };
    std::vector<std::pair<std::uint64_t, std::uint64_t>> layout(names_.fixed(1));
    for (auto& [content, form] : layout) content = names_.variable(), form = names_.variable();
    std::vector<std::string_view> paths;
    for (std::uint64_t count = names_.variable(); count != 0 && !layout.empty(); --count) {
      paths.emplace_back();
      for (const auto& [content, form] : layout) {
        std::string_view text;
        if (form == kString) text = names_.string();
        if (form == kLineString)
          text = read_string(strings, section_.number_at(names_.offset(), names_.offset_size()),
                             "a file's name");
        if (content == kPath) paths.back() = text;
        const std::uint64_t number = form == kBlock || form == kNumber ? names_.variable() : 0;
        if (form == kString || form == kNumber) continue;
        names_.skip(form == kBlock                     ? number
                    : form == kData1                   ? 1
                    : form == kData16                  ? 16
                    : form >= kData2 && form <= kData8 ? 2 << (form - kData2)
                                                       : names_.offset_size());
      }
    }
    return paths;
  }

  void step() {
    const std::uint64_t start = in_.offset();
    const std::uint64_t opcode = in_.fixed(1);
    if (opcode >= first_special_ && opcode != kExtended) {
      line_ += line_base_ + (opcode - first_special_) % line_range_;
      emit_row(start, (opcode - first_special_) / line_range_);
    } else if (opcode == kExtended) {
      step_extended(start);
    } else if (opcode == kCopy) {
      emit_row(start, 0);
    } else if (opcode == kSetFile) {
      file_ = in_.variable();
    } else if (opcode == kAdvanceLine) {
      const std::uint64_t number = in_.variable();
      const std::uint64_t sign = std::uint64_t{1}
                                 << std::min<std::uint64_t>(7 * (in_.offset() - start - 1) - 1, 63);
      line_ += (number ^ sign) - sign;
    } else if (opcode == kAdvance || opcode == kConstantAdvance || opcode == kFixedAdvance) {
      pending_ += opcode == kFixedAdvance
                      ? in_.fixed(2)
                      : step_size_ * (opcode == kAdvance ? in_.variable()
                                                         : (255 - first_special_) / line_range_);
      advances_.push_back({start, in_.offset()});
    } else {
      for (std::size_t i = 0; i < operand_counts_[opcode - 1]; ++i) in_.variable();
    }
  }

  void step_extended(std::uint64_t start) {
    const std::uint64_t size = in_.variable();
    Cursor operands = in_;
    in_.skip(size);
    const std::uint64_t opcode = size != 0 ? operands.fixed(1) : 0;
    if (opcode == kEndSequence) {
      emit_row(start, 0, Side::kEnd);
      file_ = line_ = 1;
    }
    if (opcode != kEndSequence && opcode != kSetAddress) return;
    row_ = opcode == kSetAddress ? section_.note_address(operands.offset()) : std::nullopt;
    pending_ = 0;
    advances_.clear();
  }

  // The instruction at `start` emits a row, after `own_steps` of its own. If the row is now at
  // another distance from the last, one new advance takes the place of all that led to it.
  void emit_row(std::uint64_t start, std::uint64_t own_steps, Side side = Side::kStart) {
    const std::uint64_t old_distance = std::exchange(pending_, 0) + own_steps * step_size_;
    if (row_) {
      const std::uint64_t distance = moved_distance(move_, *row_, old_distance, side);
      row_->offset += old_distance;
      if (rows_ != nullptr)
        rows_->push_back(
            {*row_, file_ < files_.size() ? files_[file_] : "", line_, side == Side::kEnd});
      if (distance != old_distance) advance_by(distance / step_size_, start, own_steps);
    }
    advances_.clear();
  }

  void advance_by(std::uint64_t steps, std::uint64_t start, std::uint64_t own_steps) {
    for (const Span& advance : advances_) splice(advance, {});
    const std::uint64_t opcode = section_.bytes()[start] - own_steps * line_range_;
    const bool fits = own_steps != 0 && steps <= (255 - opcode) / line_range_;
    Buffer bytes;
    if (!fits && steps != 0) {
      bytes.push_back(kAdvance);
      append(bytes, encode_variable(steps));
    }
    bytes.push_back(opcode + (fits ? steps * line_range_ : 0));
    splice({start, start + 1}, std::move(bytes));
  }

  void splice(Span span, Buffer bytes) {
    growth_ += bytes.size() - (span.end - span.start);
    splices_.replace(span.start, span.end - span.start, Rope(std::move(bytes)));
  }

  Section& section_;
  const Mover& move_;
  Cursor in_;
  Splices& splices_;
  std::uint64_t growth_ = 0;
  std::uint64_t version_ = 0;
  int line_base_ = 0;

  std::uint64_t step_size_ = 0;
  std::uint64_t line_range_ = 0;
  std::uint64_t first_special_ = 0;
  std::vector<std::uint8_t> operand_counts_;

  std::optional<CodePlace> row_;  // the last, or the start of the sequence
  std::uint64_t pending_ = 0;     // bytes advanced since,
  std::vector<Span> advances_;    // by these instructions

  // Only `read` needs these.
  Cursor names_{Bytes()};
  std::vector<std::string_view> files_;
  std::uint64_t file_ = 1;
  std::uint32_t line_ = 1;
  std::vector<LineRow>* rows_ = nullptr;
};

}  // namespace

std::vector<LineRow> read_lines(Section& section, Bytes strings) {
  const Mover stay = [](CodePlace place, Side /*side*/) { return place.offset; };
  Splices unused(section.bytes());
  std::vector<LineRow> rows;
  for (Cursor all(section.bytes()); !all.done();)
    Unit(section, stay, all.unit(), unused).read(strings, rows);
  return rows;
}

std::map<std::uint64_t, std::uint64_t> move_line_addresses(Section& section, const Mover& move) {
  Splices splices(section.bytes());
  std::map<std::uint64_t, std::uint64_t> units;
  std::uint64_t total_growth = 0;
  for (Cursor all(section.bytes()); !all.done();) {
    units[all.offset()] = all.offset() + total_growth;
    const Cursor content = all.unit();
    const std::uint64_t growth = Unit(section, move, content, splices).rewrite();
    if (growth == 0) continue;
    const std::uint64_t length = all.offset() - content.offset() + growth;
    splices.overwrite_bytes(content.offset() - content.offset_size(),
                            bytes_of(length).first(content.offset_size()));
    total_growth += growth;
  }
  if (!splices.empty()) section.replace(splices.apply().flatten(), splices.mover());
  return units;
}

}  // namespace unkern::dwarf
