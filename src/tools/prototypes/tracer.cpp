#include "tools/prototypes/tracer.h"

#include <utility>

namespace unkern::prototypes {
namespace {

// Compiled code settles after a few visits to each instruction.
constexpr std::uint64_t kMostVisits = 200;
constexpr std::size_t kMostInstructions = 500'000;
constexpr std::uint64_t kMostCases = 1 << 16;
// Keeping a state is as much work as this many instructions.
constexpr std::uint64_t kStepsPerJoin = 4;

}  // namespace

Tracer::Tracer(Program& program, FunctionId id)
    : program_(program),
      library_(program.library()),
      id_(id),
      function_(program[id]),
      bounds_(library_.function_around(function_.entry)),
      swept_(function_.entry) {
  function_.status = Function::Status::kTracing;
  flow_to(function_.entry, State::at_entry());
}

std::optional<FunctionId> Tracer::run() {
  while (function_.failure.empty() && (step_ != nullptr || start_walk())) {
    if (!program_.spend(1) || ++steps_taken_ > kMostVisits * steps_.size() ||
        steps_.size() > kMostInstructions) {
      give_up("its code is too large or too tangled to follow");
      break;
    }
    const bool goes_on = execute(step_->instruction);
    if (awaited_) return std::exchange(awaited_, std::nullopt);
    if (goes_on) {
      advance();
    } else {
      step_ = nullptr;
    }
  }
  finish();
  return std::nullopt;
}

Tracer::Step& Tracer::step_at(Address address) {
  const auto [found, is_new] = steps_.try_emplace(address);
  if (is_new) found->second = {decode(library_, address), address};
  return found->second;
}

// Lowest address first: most jumps go forward, so most targets have all their paths by then.
bool Tracer::start_walk() {
  if (pending_.empty() && !enter_unreached_code()) return false;
  step_ = &step_at(pending_.extract(pending_.begin()).value());
  state_ = *step_->state;
  just_set_ = just_pushed_ = 0;
  compared_ = {};
  return true;
}

void Tracer::advance() {
  if (step_->next == nullptr) {
    const Address next = step_->address + step_->instruction.length;
    // A call at the very end of a function does not return, whatever is known of the callee.
    if (step_->instruction.op == Op::kCall) {
      const auto around = library_.function_around(step_->address);
      if (around && around->end == next) {
        step_ = nullptr;
        return;
      }
    }
    step_->next = &step_at(next);
  }
  step_ = step_->next;
  if (step_->state) flow_to(std::exchange(step_, nullptr)->address, state_);
}

void Tracer::flow_to(Address target, const State& state) {
  program_.spend(kStepsPerJoin);
  Step& step = step_at(target);
  if (!step.state) {
    step.state = std::make_unique<State>(state);
  } else if (!step.state->join(state)) {
    return;
  }
  pending_.insert(target);
}

// Returns whether the next instruction follows.
bool Tracer::execute(const Instruction& instruction) {
  const Operand& target = instruction.operands[0];
  if (instruction.condition == Condition::kSigned) {
    for (const Value& value : compared_) note(value, 0, Type::kInteger);
  } else if (instruction.condition != Condition::kOther && !compared_[0].has(Value::kPointer) &&
             !compared_[1].has(Value::kPointer)) {
    // Sizes are put in order far more often than pointers that nothing is read through.
    for (const Value& value : compared_) note(value, 0, Type::kInteger, Use::kPerhaps);
  }
  switch (instruction.op) {
    case Op::kCall:
      return call(target.kind == Operand::Kind::kImmediate
                      ? program_.at(target.number)
                      : callee_of(consume(target, Type::kPointer)),
                  target, false);
    case Op::kSystemCall:
      // The kernel takes r10 for rcx, and changes only that, r11 and rax.
      for (const Register r : {kRax, kR10}) note(read_register(r, 8), 8);
      for_each_input(kIntegerRegisters, [&](unsigned input) {
        const Value& value = state_.registers[kInputRegisters[input]];
        for_each_input(value.origins, [&](unsigned i) { function_.use(i).is_possible = true; });
      });
      for (const Register r : {kRcx, kR11}) write_register(r, {}, 8, Value::kUndefined);
      write_register(kRax, Value::integer(8), 8, Value::kInherited);
      function_.is_trivial = false;
      return true;
    case Op::kJump:
      jump(target);
      return false;
    case Op::kBranch:
      branch(instruction);
      return true;
    case Op::kReturn:
      leave(state_);
      return false;
    case Op::kInvalid:
      give_up("it runs into bytes that are no instruction");
      return false;
    case Op::kTrap:
      return false;
    default:
      compute(instruction);
      return true;
  }
}

// A compiler moves rarely run code far away, where it looks like another function. But a jump can
// be a call only if the frame is gone.
bool Tracer::is_own_code(Address target) const {
  if (state_.stack() != 0 || target == function_.entry) return true;
  if (bounds_ && target >= bounds_->start && target < bounds_->end) return true;
  const auto around = library_.function_around(target);
  if (around && around->start == target) return false;
  return !slot_of_stub(library_, target);
}

void Tracer::jump(const Operand& target) {
  if (target.kind == Operand::Kind::kImmediate) {
    if (is_own_code(target.number)) return flow_to(target.number, state_);
    call(program_.at(target.number), target, true);
    return;
  }
  const Value value = consume(target, Type::kPointer);
  if (value.kind == Value::Kind::kTableTarget && follow_table(value.number)) return;
  if (value.kind != Value::Kind::kTableTarget && state_.stack() == 0) {
    call(callee_of(value), target, true);
  } else if (!bounds_) {
    give_up("it jumps to a place that cannot be worked out");
  } else if (before_blind_jump_) {
    before_blind_jump_->join(state_);
  } else {
    before_blind_jump_ = state_;
  }
}

void Tracer::branch(const Instruction& instruction) {
  const Condition condition = instruction.condition;
  const Value& limit = compared_[1];
  const bool is_check = limit.kind == Value::Kind::kConstant && limit.number < kMostCases;
  const auto cases = [&](Condition up_to, Condition below) -> std::uint32_t {
    if (!is_check || (condition != up_to && condition != below)) return 0;
    return limit.number + (condition == up_to ? 1 : 0);
  };
  has_branched_ = true;
  just_set_ = just_pushed_ = 0;
  state_.cases = cases(Condition::kAtMost, Condition::kBelow);
  jump(instruction.operands[0]);
  state_.cases = cases(Condition::kAbove, Condition::kAtLeast);
}

bool Tracer::follow_table(Address table) {
  const Bytes entries = library_.data_at(table);
  const std::uint32_t cases = std::exchange(state_.cases, 0);
  if (cases == 0 || entries.size() / 4 < cases || !program_.spend(cases)) return false;
  std::set<Address> targets;
  for (std::uint32_t i = 0; i < cases; ++i) {
    const Address target = table + read_at<std::int32_t>(entries, 4 * i, "jump table");
    if (library_.code_at(target).empty()) return false;
    targets.insert(target);
  }
  for (const Address target : targets) flow_to(target, state_);
  return true;
}

// The targets of a table without bounds, or of a computed goto, are among the code that nothing
// else has reached.
bool Tracer::enter_unreached_code() {
  if (!before_blind_jump_) return false;
  function_.has_blind_jump = true;
  while (swept_ < bounds_->end && program_.spend(1)) {
    const Address address = swept_;
    const auto reached = steps_.find(address);
    const Instruction instruction =
        reached != steps_.end() ? reached->second.instruction : decode(library_, address);
    if (instruction.op == Op::kInvalid) break;
    swept_ += instruction.length;
    if (reached == steps_.end() && instruction.op != Op::kNothing) {
      flow_to(address, *before_blind_jump_);
      return true;
    }
  }
  return false;
}

void Tracer::leave(const State& state) {
  for (std::size_t i = 0; i < kResultRegisters.size(); ++i) {
    const Value& value = state.registers[kResultRegisters[i]];
    Value& result = function_.results[i].value;
    if (function_.returns) {
      result.join(value);
    } else {
      result = value;
    }
  }
  function_.returns = true;
  function_.x87_results = std::clamp<int>(state.x87_depth, function_.x87_results, 2);
}

// A System V function has no reason to save the registers that only Microsoft's callers keep.
void Tracer::settle_convention() {
  const bool takes_rdi_or_rsi = function_.uses[0].is_read || function_.uses[1].is_read;
  if (takes_rdi_or_rsi || (spoiled_ & ~saved_ & microsoft::kPreserved) != 0) return;
  if ((spoiled_ & microsoft::kPreserved) == 0 && !fills_home_slot_) {
    function_.microsoft = Summary::Microsoft::kPossible;
    return function_.judge_convention();
  }
  function_.microsoft = Summary::Microsoft::kSure;
  for_each_input(kAllRegisters & ~microsoft::kInputs, [&](unsigned i) { function_.uses[i] = {}; });
}

void Tracer::finish() {
  if (!function_.failure.empty()) {
    function_.status = Function::Status::kFailed;
    function_.assume_anything();
    return;
  }
  function_.status = Function::Status::kTraced;
  function_.calls.reserve(sites_.size());
  for (auto& [address, site] : sites_) function_.calls.push_back(std::move(site.call));
  function_.judge_results();
  for (std::size_t i = 0; i < kResultRegisters.size(); ++i) {
    const Result& result = function_.results[i];
    if (result.evidence >= Result::Evidence::kLikely)
      note(result.value, is_vector(kResultRegisters[i]) ? 0 : 8);
  }
  settle_variadic();
  settle_convention();
}

}  // namespace unkern::prototypes
