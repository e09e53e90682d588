#include "target/nvidia/execute/warp.h"

#include "support/digest.h"
#include "target/nvidia/execute/launch.h"

namespace unkern::execute {
namespace {

// How many branches back a warp takes before the next has its turn.
constexpr unsigned kTurn = 64;

Extent place_in(Extent extent, u64 number) {
  return {static_cast<u32>(number % extent.x), static_cast<u32>(number / extent.x % extent.y),
          static_cast<u32>(number / extent.x / extent.y)};
}

std::string text_of(Extent place) { return concat("(", place.x, ",", place.y, ",", place.z, ")"); }

}  // namespace

Warp::Warp(Block& in, unsigned number)
    : block(in),
      worker(in.cluster.worker),
      launch(worker.launch),
      index(number),
      rank(in.rank * launch.warps_per_block() + number),
      storage_(launch.program.rows) {
  rows = storage_.data();
  files_ = {rows, launch.constants.data()};
  is_observed = launch.options.races || launch.options.profile;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto [x, y, z] = thread_index(lane);
    thread_indices[0][lane] = x, thread_indices[1][lane] = y, thread_indices[2][lane] = z;
  }
  local.size = local.clean = launch.stack_size;
  local.bytes.resize(std::size_t{kLanes} * local.size);
}

// What a GPU leaves undefined is zero here, so that no result depends on which blocks came before.
void Warp::start() {
  const Program& program = launch.program;
  std::fill_n(rows, program.uniform_rows, Row{});
  std::fill(rows + kBarrierRows, rows + program.barrier_rows, Row{});
  std::fill(rows + kGeneralRows, rows + program.rows, Row{});
  predicates = {};
  predicates[kTrue] = kAllLanes;
  for (unsigned lane = 0; lane < kLanes && local.clean != local.size; ++lane)
    std::fill_n(&local.bytes[lane * local.size + local.clean], local.size - local.clean, 0);
  local.clean = local.size;
  if (launch.options.finds_unwritten()) local.written.assign(local.bytes.size(), 0);
  const u64 threads = launch.geometry.block.count() - index * kLanes;
  paths.start(program.operations.data(), threads >= kLanes ? kAllLanes : (1U << threads) - 1,
              {rows + kBarrierRows, rows + kCounterRows});
  open_copies.clear();
  copy_groups.clear();
  async = {};
  at_barrier = {};
  clock = cycle = cluster_phase = barrier_result = 0;
  armed.assign(program.hazards.size(), 0);
}

bool Warp::run() {
  const Operation* operation = nullptr;
  u64 count = 0;
  try {
    for (turn_ = kTurn; turn_ != 0 && paths.resume();) {
      for (; paths.active != 0; ++count) {
        operation = paths.next++;
        if (const Mask mask = paths.active & (*this)[operation->guard])
          operation->action(*this, mask);
      }
    }
  } catch (const Trap& trap) {
    throw fault(trap, operation);
  }
  worker.instructions += count;
  clock += count;
  return count != 0;
}

KernelFault Warp::fault(const Trap& trap, const Operation* at) const {
  const Program& program = launch.program;
  KernelFault fault(trap.cause, concat(quote_name(program.kernel.name), ": ", program.describe(at),
                                       ": ", name_of(trap.lane), " ", trap.message));
  const Program::Origin& origin = program.origins[program.index_of(at)];
  fault.function = program.name_of(origin.function);
  fault.offset = origin.offset;
  return fault;
}

std::string Warp::name_of(unsigned lane) const {
  return concat("thread ", text_of(thread_index(lane)), " of block ", text_of(block.index));
}

void Warp::yield() {
  block.cluster.has_polled = true;
  paths.yield();
  turn_ = 0;
}

void Warp::poll() {
  block.cluster.has_polled = true;
  paths.pause();
  turn_ = 0;
}

void Warp::await_copies(u8 scoreboards, unsigned most) {
  release_all(async.announced);
  for (auto group = copy_groups.end(); group != copy_groups.begin();) {
    if (((--group)->scoreboards & scoreboards) == 0) continue;
    if (most != 0) {
      --most;
      continue;
    }
    for (const SharedMemory::Hold& hold : group->holds) block.shared.release(hold);
    group = copy_groups.erase(group);
  }
}

Extent Warp::thread_index(unsigned lane) const {
  return place_in(launch.geometry.block, index * kLanes + lane);
}

u64 Warp::digest() const {
  const auto of = [](const auto& items) {
    const auto bytes = std::as_bytes(std::span(items));
    return digest_of(Bytes(reinterpret_cast<const u8*>(bytes.data()), bytes.size()));
  };
  std::vector<u64> parts = {of(storage_), of(predicates), of(local.bytes)};
  for (const Path& path : paths.parked())
    parts.push_back(launch.program.index_of(path.next) << 32 | path.lanes);
  return of(parts);
}

Block::Block(Cluster& in, unsigned number) : cluster(in), rank(number) {
  for (unsigned i = 0; i < in.worker.launch.warps_per_block(); ++i) warps.emplace_back(*this, i);
}

void Block::start(Extent at) {
  index = at;
  shared.reset(cluster.worker.launch.shared_size);
  barriers = {};
  async = {};
  live_warps = warps.size();
  for (Warp& warp : warps) warp.start();
}

Cluster::Cluster(Worker& on) : worker(on) {
  for (unsigned i = 0; i < on.launch.cluster.count(); ++i) blocks.emplace_back(*this, i);
  if (on.launch.options.races) races.emplace();
}

void Cluster::start(u64 at) {
  const Launch& launch = worker.launch;
  const Extent size = launch.cluster;
  const Extent own = place_in(launch.clusters, number = at);
  for (Block& block : blocks) {
    const Extent inner = place_in(size, block.rank);
    block.start({own.x * size.x + inner.x, own.y * size.y + inner.y, own.z * size.z + inner.z});
  }
  live_warps = blocks.size() * launch.warps_per_block();
  barrier = {};
  if (races) races->reset(live_warps, blocks.size(), launch.shared_size);
}

}  // namespace unkern::execute
