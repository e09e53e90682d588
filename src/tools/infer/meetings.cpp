#include "tools/infer/meetings.h"

#include <unordered_map>

namespace unkern::infer {
namespace {

using Value = Group::Value;

// A bit that is idle under some values of a modifier is taken to be so under the many others.
constexpr std::size_t kFewValues = 4;
constexpr std::size_t kFewPairs = 8;
constexpr std::size_t kLeastExam = 10;
// Two values that chance would have brought together this often exclude each other.
constexpr std::size_t kMissedMeetings = 4;
// Against the shapes of probes, which serve only to read compiled code.
constexpr std::size_t kWeightOfCompiled = 16;

class Sieve {
 public:
  Sieve(const Cluster& cluster, Factoring& factoring)
      : cluster_(cluster),
        factoring_(factoring),
        groups_(factoring.groups),
        compiled_(cluster.shapes.size()),
        is_examined_(factoring.exam.common(factoring.sound) >= kLeastExam),
        drawn_(is_examined_ ? factoring.exam & factoring.sound : factoring.sound) {
    for (std::size_t i = 0; i < cluster.shapes.size(); ++i) {
      if (cluster.shapes[i].compiled != 0) compiled_.insert(i);
    }
  }

  bool run() && {
    while (join_a_pair()) {
    }
    while (drop_strangers()) {
    }
    for (std::size_t i = 0; i < cluster_.shapes.size() && is_whole(); ++i) {
      if (!factoring_.sound.contains(i)) shut_out(cluster_.shapes[i]);
    }
    for (Group& group : groups_)
      std::ranges::stable_sort(group.values, std::greater{},
                               [&](const Value& value) { return weight(value); });
    return is_whole();
  }

 private:
  bool is_whole() const {
    return std::ranges::none_of(groups_, [](const Group& group) { return group.values.empty(); });
  }
  std::size_t weight(const Value& value) const {
    return value.shapes.size() + kWeightOfCompiled * value.shapes.common(compiled_);
  }

  // Calls `visit` with each pair of values that have not met and should have, and with how often
  // chance would have had them.
  template <typename Visitor>
  void for_each_stranger(Visitor visit) const {
    const std::size_t drawn = std::max<std::size_t>(drawn_.size(), 1);
    for (auto a = groups_.begin(); a != groups_.end(); ++a) {
      for (auto b = a + 1; b != groups_.end(); ++b) {
        if (!must_meet(*a, *b) || (is_examined_ && (a->is_idle || b->is_idle))) continue;
        const bool are_few = a->values.size() * b->values.size() <= kFewPairs;
        for (const Value& x : a->values) {
          for (const Value& y : b->values) {
            if (x.shapes.meets(y.shapes)) continue;
            const std::size_t missed = x.shapes.common(drawn_) * y.shapes.common(drawn_) / drawn;
            const bool were_drawn =
                is_examined_ && x.shapes.meets(drawn_) && y.shapes.meets(drawn_);
            if (is_examined_ && !are_few && !are_unordered(cluster_, *a, x, *b, y)) continue;
            visit(a->mask | b->mask, x, y, were_drawn && are_few ? kMissedMeetings : missed);
          }
        }
      }
    }
  }

  bool join_a_pair() {
    std::size_t most = kMissedMeetings - 1;
    Word pair = 0;
    for_each_stranger([&](Word mask, const Value& /*x*/, const Value& /*y*/, std::size_t missed) {
      if (missed > most) most = missed, pair = mask;
    });
    if (pair != 0) factoring_.join(pair, cluster_, factoring_.sound);
    return pair != 0;
  }

  // The weightiest values stay, and put out their strangers. In compiled code, a shape with a value
  // that has gone no longer vouches for its others; then it returns true, to be called again.
  bool drop_strangers() {
    std::unordered_map<const Value*, std::vector<const Value*>> strangers;
    for_each_stranger([&](Word /*mask*/, const Value& x, const Value& y, std::size_t /*missed*/) {
      strangers[&x].push_back(&y);
      strangers[&y].push_back(&x);
    });
    std::vector<const Value*> order;
    for (const Group& group : groups_) {
      for (const Value& value : group.values) order.push_back(&value);
    }
    std::ranges::stable_sort(order, std::greater{},
                             [&](const Value* value) { return weight(*value); });
    std::unordered_map<const Value*, bool> is_dropped;
    for (const Value* value : order) {
      if (is_dropped[value]) continue;
      for (const Value* stranger : strangers[value]) is_dropped[stranger] = true;
    }

    IndexSet gone(cluster_.shapes.size());
    for (Group& group : groups_) {
      for (Value& value : group.values) {
        if (!is_dropped[&value]) continue;
        if (!group.is_idle && !is_examined_) gone.add(value.shapes);
        value.shapes = IndexSet(cluster_.shapes.size());
      }
    }
    for (Group& group : groups_) {
      for (Value& value : group.values) value.shapes = value.shapes - gone;
      std::erase_if(group.values, [](const Value& value) { return value.shapes.size() == 0; });
    }
    return gone.size() != 0;
  }

  // The groups would misread this shape if they took it. The rarest of its values is the likeliest
  // cause.
  void shut_out(const Shape& shape) {
    Group* cause = nullptr;
    std::vector<Value>::iterator rarest;
    for (Group& group : groups_) {
      const auto own = std::ranges::find(group.values, shape.bits & group.mask, &Value::bits);
      if (own == group.values.end()) return;
      if (cause == nullptr || weight(*own) < weight(*rarest)) cause = &group, rarest = own;
    }
    if (cause != nullptr) cause->values.erase(rarest);
  }

  const Cluster& cluster_;
  Factoring& factoring_;
  std::vector<Group>& groups_;
  IndexSet compiled_;
  bool is_examined_;
  IndexSet drawn_;  // the shapes that are nearest to a random sample
};

}  // namespace

bool must_meet(const Group& a, const Group& b) {
  const auto excuses = [](const Group& idle, const Group& other) {
    return idle.is_idle && (other.is_idle || other.values.size() > kFewValues);
  };
  return !excuses(a, b) && !excuses(b, a);
}

bool are_unordered(const Cluster& cluster, const Group& a, const Value& x, const Group& b,
                   const Value& y) {
  const auto has = [&](const Value& value, std::uint32_t piece) {
    return std::ranges::binary_search(cluster.shapes[value.example].pieces, piece);
  };
  for (const std::uint32_t p : a.pieces) {
    if (!has(x, p)) continue;
    for (const std::uint32_t q : b.pieces) {
      if (cluster.unordered[std::max(p, q)].contains(std::min(p, q)) && has(y, q)) return true;
    }
  }
  return false;
}

bool keep_what_has_met(const Cluster& cluster, Factoring& factoring) {
  return Sieve(cluster, factoring).run();
}

}  // namespace unkern::infer
