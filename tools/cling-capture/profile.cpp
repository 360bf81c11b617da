#include "profile.h"

#include <iomanip>
#include <sstream>

#include "heap_walk.h"
#include "modes/counting/vocabulary.h"
#include "modes/modes.h"
#include "one_time.h"

namespace cling::capture {
namespace {

using std::ostream;
using std::string_view;

struct HexByte {
  char value;
};

ostream& operator<<(ostream& out, HexByte byte) {
  return out << std::hex << std::setw(2) << std::setfill('0') << (byte.value & 0xff) << std::dec;
}

struct Quoted {
  string_view text;
};

ostream& operator<<(ostream& out, Quoted quoted) {
  out << '"';
  for (const char byte : quoted.text) {
    const bool is_special = static_cast<uint8_t>(byte) < ' ' || byte == '"' || byte == '\\';
    is_special ? out << "\\u00" << HexByte{byte} : out << byte;
  }
  return out << '"';
}

// An object or an array, which ends with its scope.
class Group {
 public:
  Group(ostream& out, string_view brackets) : out_(out << brackets[0]), last_(brackets[1]) {}
  ~Group() { out_ << last_; }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  ostream& next() { return out_ << std::exchange(separator_, ","); }
  ostream& operator[](string_view name) { return next() << Quoted{name} << ':'; }

 private:
  ostream& out_;
  char last_;
  string_view separator_;
};

void write_frames(Group frames, const std::vector<Place>& places) {
  for (const Place& place : places) {
    Group frame(frames.next(), "{}");
    frame["module"] << (place.module ? std::to_string(*place.module) : "null");
    // A return address may belong to the next line, or to the next function.
    frame["offset"] << less(place.offset, 1);
  }
}

void write_pool(Group pool, uint32_t id, const PoolIdentity& identity, const Tally& tally) {
  pool["id"] << id;
  pool["kind"] << Quoted{counting::name_of(identity.kind)};
  pool["name"] << Quoted{identity.name};
  write_frames({pool["frames"], "[]"}, identity.frames);
  pool["live_objects"] << tally.objects;
  pool["live_bytes"] << tally.bytes;
  pool["one_time_objects"] << tally.one_time_objects;
  pool["one_time_bytes"] << tally.one_time_bytes;
  pool["first_size"] << identity.first_size;
  Group sizes(pool["slot_sizes"], "[]");
  for (const uint64_t size : tally.slot_sizes) sizes.next() << size;
}

void write_module(Group entry, const Module& module) {
  entry["path"] << Quoted{module.binary.path};
  ostream& out = entry["build_id"] << '"';
  for (const char byte : module.build_id) out << HexByte{byte};
  out << '"';
  if (!module.binary.root.empty()) entry["root"] << Quoted{module.binary.root};
  if (!module.binary.link.empty()) entry["file"] << Quoted{module.binary.link};
  if (module.extent.empty()) entry["loaded"] << "false";
}

void write_memory(Group memory, const MemoryUse& use, std::optional<uint64_t> resident) {
  uint64_t sum = 0;
  for (const auto& [name, bytes] : {std::pair{"live", use.live},
                                    {"free_slots", use.free_slots},
                                    {"retained", use.retained},
                                    {"delayed", use.delayed},
                                    {"quarantined", use.quarantined},
                                    {"meta", use.meta},
                                    {"aliases", use.aliases}}) {
    memory[name] << bytes;
    sum += bytes;
  }
  if (!resident) return;
  // The process may have grown since RSS was read.
  memory["other"] << less(*resident, sum);
  memory["resident"] << std::max(*resident, sum);
}

void write_settings(Group& profile, const Runtime& runtime, const Health& health,
                    std::span<const Module> modules) {
  {
    Group environment(profile["environment"], "[]");
    counting::for_each_setting(runtime.layout.allocator_settings, [&](auto name, auto value) {
      environment.next() << '"' << name << '=' << value << '"';
    });
  }
  {
    Group options(profile["options"], "{}");
    for (const auto& [name, value] : runtime.options) options[name] << Quoted{value};
  }
  const uint64_t instrumented =
      std::max<uint64_t>(std::ranges::count(modules, true, &Module::counts_references),
                         runtime.layout.has_instrumented_code != 0 ? 1 : 0);
  Group members(profile["health"], "{}");
  counting::for_each_member(health, instrumented, true,
                            [&](auto name, auto value) { members[name] << value; });
}

void write_profile(Group profile, Target& target) {
  Memory memory(target);
  const std::vector<Module> modules = find_modules(target);
  const Runtime runtime = Runtime::find(memory, modules);
  Ledger ledger;
  walk_heap(memory, runtime, ledger);
  count_aliases(memory, runtime, ledger);
  count_samples(memory, runtime, ledger);
  walk_meta_heap(memory, runtime, ledger);
  // Every site that has been met is in the table by now.
  memory.refresh();
  const Pools pools(memory, runtime, modules);
  const auto unlearned = count_one_time(memory, runtime, modules, pools, ledger);

  const Target::Facts& facts = target.facts();
  profile["format"] << Quoted{"cling-profile"};
  profile["version"] << 1;
  profile["source"] << Quoted{facts.source};
  profile["time"] << facts.time;
  const auto program = std::ranges::find(modules, true, &Module::is_program);
  profile["program"] << Quoted{program != modules.end() ? program->binary.path : facts.program};
  profile["pid"] << facts.pid;
  profile["mode"] << Quoted{runtime.mode};
  write_settings(profile, runtime, *memory.copy(runtime.get<Health>(&Layout::health)), modules);
  write_memory({profile["memory"], "{}"}, ledger.memory, facts.resident_bytes);
  Tally total;
  {
    Group list(profile["pools"], "[]");
    for (const auto& [id, tally] : ledger.pools) {
      const auto identity = unlearned.contains(id) ? unlearned.at(id) : pools.identity_of(Site(id));
      write_pool({list.next(), "{}"}, id, identity.value_or(PoolIdentity()), tally);
      total.objects += tally.objects;
      total.bytes += tally.bytes;
    }
  }
  {
    Group totals(profile["totals"], "{}");
    totals["live_objects"] << total.objects;
    totals["live_bytes"] << total.bytes;
  }
  Group list(profile["modules"], "[]");
  for (const Module& module : modules) write_module({list.next(), "{}"}, module);
  for (const Module& module : pools.unloaded()) write_module({list.next(), "{}"}, module);
  runtime.expect_still_there(memory);
}

}  // namespace

std::string take_profile(Target& target) {
  std::ostringstream out;
  write_profile({out, "{}"}, target);
  return out.str();
}

}  // namespace cling::capture
