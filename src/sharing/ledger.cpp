// The numbers here are a contract between releases. docs/reservations.md states it, and a test pins it.
#include "sharing/ledger.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <ctime>

#include "fs/real.h"
#include "sharing/processes.h"

namespace gpuprep {
namespace {

constexpr uint64_t protocol_version = 1;
constexpr unsigned version_shift = 59;
constexpr unsigned table_shift = 56;
constexpr unsigned slot_bits = 12;
constexpr unsigned key_bits = 24;
constexpr unsigned amount_bits = 20;
constexpr unsigned field_bits = 4;
constexpr unsigned value_bits = 40;
constexpr unsigned pid_bits = 22;
constexpr unsigned ticket_time_bits = 44;

enum LedgerTable : uint64_t { member_table, claim_table, ticket_table, want_table, table_count };
enum MemberField : uint64_t {
  stamp_field,
  uid_field,
  pid_field,
  beat_field,
  request_field,
  start_field,
  user_namespace_field,
  field_count = 16
};

/// The kernel gives the host's own user namespace this fixed inode number.
constexpr uint64_t initial_user_namespace = 0xEFFFFFFD;

constexpr Milliseconds shortest_beat_period{2000};
constexpr Milliseconds longest_beat_period{120000};
/// Every beat makes the kernel walk all the locks, so a request far back in the queue beats less often: its period
/// grows by this much for each request ahead of it, after the first few.
constexpr Milliseconds beat_period_per_place{2000};
constexpr int places_with_shortest_beat = 16;
constexpr Milliseconds stall_time{5000};
/// A longer queue is read from one list of all locks.
constexpr size_t short_queue = 32;

constexpr uint64_t low_bits(uint64_t value, unsigned bits) { return value & ((uint64_t{1} << bits) - 1); }
constexpr uint64_t table_start(uint64_t table) { return (protocol_version << version_shift) + (table << table_shift); }

uint64_t member_entry(LedgerSlot slot, uint64_t field, uint64_t value = 0) {
  return table_start(member_table) + (((static_cast<uint64_t>(slot) << field_bits) + field) << value_bits) +
         low_bits(value, value_bits);
}

uint64_t want_entry(LedgerSlot slot, uint64_t key) {
  return table_start(want_table) + (static_cast<uint64_t>(slot) << key_bits) + key;
}

/// Encodes an amount in MiB. 0 means the whole GPU, and is also used for an amount that is too large to encode.
uint64_t amount_code(std::optional<uint64_t> bytes) {
  const uint64_t mebibytes = (bytes.value_or(0) + mebibyte - 1) / mebibyte;
  return mebibytes >> amount_bits == 0 ? mebibytes : 0;
}

std::optional<uint64_t> amount_in(uint64_t entry) {
  const uint64_t mebibytes = low_bits(entry, amount_bits);
  return mebibytes == 0 ? std::nullopt : std::optional(mebibytes * mebibyte);
}

uint64_t claim_entry(const LedgerClaim& claim) {
  const uint64_t owner = (static_cast<uint64_t>(claim.key) << slot_bits) + static_cast<uint64_t>(claim.slot);
  return table_start(claim_table) + (owner << amount_bits) + amount_code(claim.bytes);
}

LedgerSlot slot_in(uint64_t bits) { return static_cast<LedgerSlot>(low_bits(bits, slot_bits)); }
LedgerKey key_in(uint64_t bits) { return static_cast<LedgerKey>(low_bits(bits, key_bits)); }

template <typename SomeClock, typename Unit = Milliseconds>
uint64_t clock_reading() {
  return static_cast<uint64_t>(std::chrono::duration_cast<Unit>(SomeClock::now().time_since_epoch()).count());
}

uint64_t new_stamp() { return low_bits(clock_reading<std::chrono::system_clock>(), value_bits); }

std::string token_text(LedgerSlot slot, uint64_t stamp) {
  return formatted("{}.{}.{}", protocol_version, static_cast<uint32_t>(slot), stamp);
}

std::optional<uint64_t> namespace_inode(const std::string& kind) {
  const auto space = real_filesystem().status("/proc/self/ns/" + kind);
  return space ? std::optional(space->identity.inode) : std::nullopt;
}

uint64_t pid_namespace_code() { return low_bits(namespace_inode("pid").value_or(0), value_bits - pid_bits); }
uint64_t user_namespace_code() {
  return low_bits(namespace_inode("user").value_or(initial_user_namespace), value_bits);
}

uint64_t start_code(int pid, uint64_t ticks) {
  return (low_bits(ticks, value_bits - pid_bits) << pid_bits) + static_cast<uint64_t>(pid);
}

/// FNV-1a, folded so that every bit counts.
uint64_t ledger_hash(std::string_view text) {
  const auto hash = fnv1a<uint32_t>(text);
  return hash ^ (hash >> key_bits);
}

Descriptor abstract_socket(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  if (made && attach(made.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) made.reset();
  return made;
}

/// No system call waits for a read lock to be released. So a waiter also listens on an abstract Unix socket, and those
/// behind it connect: the kernel hangs up on them when it leaves the queue or dies. Nothing is ever accepted or sent.
/// The descriptor is closed if the name is taken, and the waiters behind then poll instead.
Descriptor listen_as(const std::string& name) {
  Descriptor listener = abstract_socket(name, bind);
  if (listener && listen(listener.get(), SOMAXCONN) != 0) listener.reset();
  return listener;
}

/// The descriptor is closed if nobody listens: the waiter has left, runs release 0.1.0, or is in another network
/// namespace.
Descriptor connect_to(const std::string& name) { return abstract_socket(name, connect); }

}  // namespace

LedgerKey ledger_key(const Uuid& uuid, std::string_view scope) {
  return key_in(ledger_hash(std::string(scope) + lower(uuid.digits())));
}

Result<Ledger> Ledger::open(const std::string& directory) {
  auto locks = ByteLocks::open(directory);
  if (!locks) return failure_of(locks);
  return Ledger(std::move(*locks));
}

void Ledger::rename_holder(const Lease& lease, int pid) {
  Ledger ledger(ByteLocks::over(lease.descriptors()));
  ledger.slot_ = lease.slot();
  ledger.name_process(pid);
}

Result<void> Ledger::health() {
  const auto later = locks_.any((protocol_version + 1) << version_shift, ByteLocks::end);
  if (!later) return locks_.health();
  return tl::unexpected<Error>(
      Error{formatted("a newer gpuprep holds reservations here by protocol {}, and this one knows only {}: upgrade it",
                      *later >> version_shift, protocol_version),
            EBUSY});
}

std::vector<LedgerClaim> Ledger::claims() {
  std::vector<LedgerClaim> found;
  for (const uint64_t entry : locks_.all(table_start(claim_table), table_start(claim_table + 1))) {
    found.push_back({key_in(entry >> (amount_bits + slot_bits)), slot_in(entry >> amount_bits), amount_in(entry)});
  }
  return found;
}

std::optional<uint64_t> Ledger::field(LedgerSlot slot, uint64_t which) {
  const auto entry = locks_.any(member_entry(slot, which), member_entry(slot, which + 1));
  return entry ? std::optional(low_bits(*entry, value_bits)) : std::nullopt;
}

void Ledger::set_field(uint64_t which, uint64_t value) {
  // Add the new value before removing the old one, so that a reader always finds one.
  const uint64_t entry = member_entry(slot_, which, value);
  locks_.add(entry);
  locks_.remove(member_entry(slot_, which), entry);
  locks_.remove(entry + 1, member_entry(slot_, which + 1));
}

void Ledger::name_process(int pid) {
  if (const auto ticks = start_ticks_of(pid)) set_field(start_field, start_code(pid, *ticks));
  set_field(pid_field, (pid_namespace_code() << pid_bits) + static_cast<uint64_t>(pid));
}

std::optional<LedgerMember> Ledger::member(LedgerSlot slot) {
  const auto stamp = field(slot, stamp_field);
  const auto uid = field(slot, uid_field);
  const auto process = field(slot, pid_field);
  if (!stamp || !uid || !process) return std::nullopt;
  const auto users = field(slot, user_namespace_field).value_or(initial_user_namespace);
  const uint64_t age = low_bits(new_stamp() - *stamp, value_bits);
  const bool clock_went_back = age >> (value_bits - 1) != 0;
  return LedgerMember{token_text(slot, *stamp), static_cast<uint32_t>(*uid), Milliseconds(clock_went_back ? 0 : age),
                      *process >> pid_bits != pid_namespace_code(), users != user_namespace_code()};
}

std::optional<int> Ledger::named_process(LedgerSlot slot) {
  const auto is_the_same = [&](int pid) {
    const auto ticks = start_ticks_of(pid);
    if (!ticks) return is_hidden_process(pid);
    const uint64_t start = member_entry(slot, start_field, start_code(pid, *ticks));
    if (locks_.any(start, start + 1)) return true;
    // Release 0.1.0 records no start time. But the right process has the same user, and is at least as old as its
    // request.
    const auto owner = field(slot, start_field) ? std::nullopt : member(slot);
    const ProcessFacts process = observe_process(pid);
    return owner && process.uid == owner->uid && process.age > owner->age - std::chrono::seconds(2);
  };
  std::optional<int> named;
  // A slot can have several pids, since a nested request keeps its copy of one that has since been replaced.
  locks_.visit(member_entry(slot, pid_field), member_entry(slot, pid_field + 1), [&](uint64_t entry) {
    const auto pid = static_cast<int>(low_bits(entry, pid_bits));
    if (low_bits(entry, value_bits) >> pid_bits == pid_namespace_code() && pid > 0 && is_the_same(pid)) named = pid;
    return !named;
  });
  return named;
}

std::vector<int> Ledger::processes_holding(LedgerSlot slot) {
  const auto stamp = field(slot, stamp_field);
  return stamp ? locks_.processes_with(member_entry(slot, stamp_field, *stamp)) : std::vector<int>();
}

bool Ledger::is_held(const LedgerClaim& claim) {
  return locks_.any(claim_entry(claim), claim_entry(claim) + 1).has_value();
}

std::optional<Ledger::Beat> Ledger::read_beat(LedgerSlot slot) {
  const auto beat = field(slot, beat_field);
  const Clock::time_point stalls(Milliseconds(beat.value_or(0) >> 1U) + stall_time);
  if (!beat || stalls < Clock::now()) return std::nullopt;
  return Beat{(*beat & 1U) != 0, stalls};
}

std::vector<LedgerWaiter> Ledger::waiters() {
  size_t seen = 0;
  locks_.visit(table_start(ticket_table), table_start(ticket_table + 1), [&](uint64_t ticket) {
    if (++seen > short_queue) locks_.take_snapshot(ticket);
    return seen <= short_queue;
  });
  std::vector<LedgerWaiter> found;
  for (const uint64_t ticket : locks_.all(table_start(ticket_table), table_start(ticket_table + 1))) {
    const LedgerSlot slot = slot_in(ticket);
    const auto request = field(slot, request_field);
    if (!request) continue;
    LedgerWaiter& waiter = found.emplace_back(LedgerWaiter{slot, *request >> amount_bits, amount_in(*request), {}});
    waiter.stalled = !read_beat(slot).has_value();
    for (const uint64_t want : locks_.all(want_entry(slot, 0), want_entry(slot, uint64_t{1} << key_bits))) {
      waiter.wanted.push_back(key_in(want));
    }
  }
  return found;
}

std::optional<LedgerSlot> Ledger::slot_of(std::string_view token) {
  const Strings parts = split(token, ".");
  const auto slot = parse_integer<uint32_t>(parts.size() == 3 ? parts[1] : "");
  return slot ? std::optional(slot_in(*slot)) : std::nullopt;
}

bool Ledger::co_hold(const std::string& token) {
  const auto slot = slot_of(token);
  const auto is_live = [&] { return slot && member(*slot).value_or(LedgerMember()).token == token; };
  if (!is_live()) return false;
  std::vector<uint64_t> copies = locks_.all(member_entry(*slot, 0), member_entry(*slot, field_count));
  for (const LedgerClaim& claim : claims()) {
    if (claim.slot == *slot) copies.push_back(claim_entry(claim));
  }
  for (const uint64_t entry : copies) locks_.add(entry);
  if (is_live()) return true;
  for (const uint64_t entry : copies) locks_.remove(entry, entry + 1);
  return false;
}

bool Ledger::take_slot() {
  const uint64_t first = ledger_hash(formatted("{} {}", getpid(), clock_reading<Clock, std::chrono::nanoseconds>()));
  const uint64_t stride = (first >> slot_bits) | 1U;  // Odd, so every slot is tried.
  for (uint64_t attempt = 0; attempt >> slot_bits == 0; ++attempt) {
    slot_ = slot_in(first + attempt * stride);
    const auto taken = [&] { return locks_.any(member_entry(slot_, 0), member_entry(slot_, field_count)); };
    if (taken()) continue;
    const uint64_t stamp = member_entry(slot_, stamp_field, new_stamp());
    locks_.add(stamp);
    if (!taken()) return true;
    locks_.remove(stamp, stamp + 1);
  }
  return false;
}

Result<void> Ledger::enqueue(const std::vector<LedgerKey>& wanted, size_t count, std::optional<uint64_t> bytes) {
  if (!take_slot()) {
    return tl::unexpected<Error>(Error{formatted("{} requests already hold or wait here", 1U << slot_bits), EBUSY});
  }
  wanted_ = wanted;
  // Every entry slows a long queue, so the usual value is left out.
  if (user_namespace_code() != initial_user_namespace) set_field(user_namespace_field, user_namespace_code());
  set_field(uid_field, getuid());
  name_process(getpid());
  set_field(request_field, (count << amount_bits) + amount_code(bytes));
  beat_period_ = shortest_beat_period;
  beat(false);
  for (const LedgerKey key : wanted) locks_.add(want_entry(slot_, static_cast<uint64_t>(key)));
  const uint64_t time = low_bits(clock_reading<Clock, std::chrono::microseconds>() / 100, ticket_time_bits);
  ticket_ = table_start(ticket_table) + (time << slot_bits) + static_cast<uint64_t>(slot_);
  listener_ = listen_as(socket_name(ticket_));
  locks_.add(ticket_);
  return health();
}

void Ledger::count_place() {
  beat_period_ = shortest_beat_period;
  int place = 0;
  locks_.visit(table_start(ticket_table), ticket_, [&](uint64_t /*ticket*/) {
    if (++place > places_with_shortest_beat) beat_period_ += beat_period_per_place;
    return beat_period_ < longest_beat_period;
  });
}

Clock::time_point Ledger::beat(bool blocked) {
  if (blocked == ((beat_entry_ & 1U) != 0) && Clock::now() < last_beat_ + beat_period_ / 2)
    return last_beat_ + beat_period_;
  // A longer period is written as a time in the future, which every release reads as alive.
  last_beat_ = Clock::now();
  const uint64_t time = clock_reading<Clock>() + static_cast<uint64_t>((beat_period_ - shortest_beat_period).count());
  const uint64_t old = std::exchange(beat_entry_, member_entry(slot_, beat_field, (time << 1U) + (blocked ? 1 : 0)));
  locks_.add(beat_entry_);
  if (old != 0 && old != beat_entry_) locks_.remove(old, old + 1);
  return last_beat_ + beat_period_;
}

bool Ledger::add_common_wants(LedgerSlot slot, std::set<LedgerKey>& wanted) {
  bool competes = false;
  for (const LedgerKey key : wanted_) {
    if (competes && wanted.contains(key)) continue;
    const uint64_t want = want_entry(slot, static_cast<uint64_t>(key));
    if (!locks_.any(want, want + 1)) continue;
    competes = true;
    wanted.insert(key);
  }
  return competes;
}

QueueAhead Ledger::ahead(size_t enough) {
  QueueAhead queue;
  locks_.visit(table_start(ticket_table), ticket_, [&](uint64_t ticket) {
    const size_t known = queue.wanted.size();
    const auto beat = read_beat(slot_in(ticket));
    if (!beat || !add_common_wants(slot_in(ticket), queue.wanted)) return true;
    ++queue.count;
    if (queue.wanted.size() > known) queue.tickets.push_back(LedgerTicket{ticket});
    queue.undecided = queue.undecided || !beat->blocked;
    return queue.count < enough || queue.wanted.size() < wanted_.size();
  });
  return queue;
}

std::vector<LedgerTicket> Ledger::nearest_blockers(size_t count) {
  std::vector<LedgerTicket> blockers;
  std::set<LedgerKey> wanted;
  std::optional<uint64_t> ticket = ticket_;
  for (size_t seen = 0; seen < short_queue && (ticket = locks_.highest(table_start(ticket_table), *ticket)); ++seen) {
    const size_t known = wanted.size();
    if (read_beat(slot_in(*ticket))) add_common_wants(slot_in(*ticket), wanted);
    if (wanted.size() > known) blockers.push_back(LedgerTicket{*ticket});
    if (wanted_.size() - wanted.size() < count) return blockers;
  }
  return {};
}

std::optional<Clock::time_point> Ledger::alive_until(LedgerTicket ticket) {
  const auto entry = static_cast<uint64_t>(ticket);
  const auto beat = locks_.any(entry, entry + 1) ? read_beat(slot_in(entry)) : std::nullopt;
  return beat ? std::optional(beat->stalls) : std::nullopt;
}

std::string Ledger::socket_name(uint64_t ticket) const {
  const FileIdentity directory = locks_.identity();
  return formatted("gpuprep-{}-{}-{}", directory.device, directory.inode, ticket);
}

Descriptor Ledger::watch(LedgerTicket ticket) const { return connect_to(socket_name(static_cast<uint64_t>(ticket))); }

void Ledger::claim(LedgerKey key, std::optional<uint64_t> bytes) {
  locks_.add(claims_.emplace_back(claim_entry({key, slot_, bytes})));
}

void Ledger::withdraw_claims() {
  for (const uint64_t entry : claims_) locks_.remove(entry, entry + 1);
  claims_.clear();
}

std::string Ledger::commit() {
  const uint64_t stamp = new_stamp();
  set_field(stamp_field, stamp);
  locks_.remove(table_start(ticket_table), table_start(table_count));
  locks_.remove(member_entry(slot_, beat_field), member_entry(slot_, start_field));
  listener_.reset();
  return token_text(slot_, stamp);
}

}  // namespace gpuprep
