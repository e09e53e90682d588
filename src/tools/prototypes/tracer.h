// Runs one function on abstract values, along every path, and notes what becomes of its inputs.
//
// A walk starts at the entry or at a jump's target, and goes on until it meets another target,
// where its state is joined to the one that is kept there. A target whose state has grown is walked
// again. Notes are taken on the way, since all that holds on one path holds of the function.
//
// tracer.cpp follows the control flow, tracer_values.cpp the data, and tracer_calls.cpp the calls.
#pragma once

#include <memory>
#include <set>

#include "tools/prototypes/format.h"
#include "tools/prototypes/program.h"

namespace unkern::prototypes {

class Tracer {
 public:
  Tracer(Program& program, FunctionId id);

  FunctionId id() const { return id_; }

  /// Goes on until it is done, or until it needs a callee to be traced first, which it returns.
  std::optional<FunctionId> run();

 private:
  struct Step {
    Instruction instruction;
    Address address = 0;
    Step* next = nullptr;
    std::unique_ptr<State> state;  // if something jumps here
  };
  struct Site {
    Call call;
    bool is_described = false;
    std::optional<FunctionId> opaque;  // stands for a target that is not known
  };
  enum class Type { kAny, kPointer, kInteger };

  // Control flow.
  Step& step_at(Address address);
  bool start_walk();
  void advance();
  void flow_to(Address target, const State& state);
  bool execute(const Instruction& instruction);
  bool is_own_code(Address target) const;
  void jump(const Operand& target);
  void branch(const Instruction& instruction);
  bool follow_table(Address table);
  bool enter_unreached_code();
  void leave(const State& state);
  void give_up(std::string_view why) { function_.failure = why; }
  void settle_convention();
  void finish();

  // Data.
  void compute(const Instruction& instruction);
  void note(const Value& value, unsigned width, Type type = Type::kAny,
            Use::Distance distance = Use::kSure);
  Value read_register(Register r, unsigned width);
  void write_register(Register r, Value value, unsigned width, unsigned history = Value::kUnread);
  Value locate(const Operand& memory, unsigned width = 8);
  void access(const Value& place, unsigned size);
  void note_spilled_vector(const Value& place, unsigned size);
  Value reach(const Operand& memory);
  Value fetch(const Operand& operand);
  Value consume(const Operand& operand, Type type = Type::kAny,
                Use::Distance distance = Use::kSure);
  void put(const Operand& operand, Value value);
  Value sum(Value first, Value second);
  void note_frame_address(const Value& value);
  void note_saving(const Operand& to, const Operand& from, const Value& value);
  void move(const Operand& to, const Operand& from);
  void add(const Instruction& instruction);
  void mask(const Instruction& instruction);
  void mask_float(const Instruction& instruction);
  void compare(const Instruction& instruction);
  void repeat(const Instruction& instruction);
  void push(const Operand& operand);
  void pop(const Operand& operand);
  void set_stack(std::int64_t offset);
  void compute_other(const Instruction& instruction);

  // Calls.
  Program::Callee callee_of(const Value& target);
  bool call(Program::Callee target, const Operand& operand, bool is_tail);
  Call describe_call(const Function& callee, bool is_local, const Operand& target, bool is_tail);
  Value argument(unsigned input, bool is_tail) const;
  bool passes_fields(const Format& format, unsigned first, const Call& call) const;
  void read_formats(const Function& callee, Call& call);
  void apply_format(const Format& format, unsigned first, bool is_printf, Call& call);
  void take_results(Program::Callee target, State& state);
  void note_addressed_registers(bool is_tail);
  void follow_exception();
  void settle_variadic();

  Program& program_;
  const SharedObject& library_;
  FunctionId id_;
  Function& function_;
  std::optional<Range> bounds_;

  std::unordered_map<Address, Step> steps_;
  std::set<Address> pending_;
  std::map<Address, Site> sites_;
  std::optional<FunctionId> awaited_;
  std::uint64_t steps_taken_ = 0;

  // The walk.
  Step* step_ = nullptr;
  State state_;
  Registers just_set_ = 0;                  // written since the last branch or call, and not read
  unsigned just_pushed_ = 0;                // likewise, the stack slots
  std::array<Value, 2> compared_;           // by the last comparison
  std::optional<State> before_blind_jump_;  // one whose targets are not known
  Address swept_ = 0;                       // how far those have been looked for

  bool has_branched_ = false;
  Inputs addressed_registers_ = 0;
  bool has_spilled_vector_ = false;  // a whole register that holds an input

  // What shows Microsoft's convention.
  Registers spoiled_ = 0;  // by this function or by its callees
  Registers saved_ = 0;    // in the frame, as they came
  bool fills_home_slot_ = false;

  // What shows a variadic function.
  bool reads_vector_count_ = false;
  std::map<std::int64_t, Value> first_stores_;  // into the frame, by offset
};

}  // namespace unkern::prototypes
