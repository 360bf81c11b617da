#include "report/report.h"

#include <array>
#include <atomic>
#include <climits>
#include <utility>

#include "os/log_file.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "os/threads.h"
#include "report/log.h"
#include "report/record.h"
#include "report/repeats.h"
#include "report/standard_error.h"
#include "report/summary.h"
#include "report/suppressions.h"
#include "report/symbolizer.h"
#include "report/workspace.h"
#include "site/stack.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::report {
namespace {

constexpr size_t kDeepestStack = 48;

struct Manner {
  bool is_fatal = false;
  // Whether the calling thread is at fault, so that its stack and its name matter.
  bool is_error = false;
};

// Under `log`, for a process that leaves /proc behind.
CLING_SEALED constinit const char* program_at_start = nullptr;
// What the user gave as halt_on_error. The modes go by the option, which is off wherever an error
// may have to be survived.
CLING_SEALED constinit bool halts_unless_suppressed = true;
// The latest thread to begin a fatal report.
constinit std::atomic<uintptr_t> dying_thread = 0;
// The thread whose turn it is to write: a pipe keeps only short writes whole.
constinit std::atomic<uintptr_t> writing_thread = 0;

// A fatal report keeps its turn. Others wait a while for it to end the process, but never for ever.
void take_turn() {
  const uint64_t deadline = os::coarse_milliseconds() + 2000;
  for (uintptr_t holder = 0;
       !writing_thread.compare_exchange_strong(holder, os::thread_identity()) &&
       holder != os::thread_identity();) {
    if (os::coarse_milliseconds() >= deadline) continue;
    holder = 0;
    os::sleep_a_millisecond();
  }
}

bool may_symbolize() { return options.symbolize || options.suppressions[0] != '\0'; }

bool is_json() { return options.log_format == LogFormat::kJson; }

// Takes what is in a text to where it belongs, in one write or a few.
class Delivery {
 public:
  explicit Delivery(const Record& record) : record_(record) {}

  // Sends what has been added since the last call.
  void send(const Text& out) {
    std::string_view text = out.view();
    text.remove_prefix(std::exchange(sent_, text.size()));
    if (text.empty()) return;
    if (log::is_on() && log_error_ == 0) {
      log_error_ = log::append(text, record_.identity.process);
      if (log_error_ == 0) return;
      write_to_standard_error(text);
      explain(log_error_);
    } else {
      write_to_standard_error(text);
    }
  }

  // Says on standard error why the log is not written.
  [[gnu::noinline]] void explain(int log_error) const {
    std::array<char, 512> words{};
    std::array<char, 4 * kKiB> line{};
    Text message(words);
    message << log::Problem{log_error, record_.identity.process};
    const auto nothing = [](Text&) {};
    const Error warning{kWarning, nothing};
    const Record record{warning, message.view(), false, record_.time, {}, {}, record_.identity};
    Text out(line);
    is_json() ? print_json(out, record) : print_headline(out, record);
    write_to_standard_error(out.view());
  }

 private:
  static void write_to_standard_error(std::string_view text) {
    const int descriptor = standard_error::descriptor();
    // With the default options, the first line needs no call that asks about the descriptor.
    const bool is_careful = log::is_on() || !options.halt_on_error;
    if (is_careful && !(log::is_standard_error(descriptor) && os::becomes_writable(descriptor)))
      return;
    os::write_or_give_up(descriptor, text);
  }

  const Record& record_;
  size_t sent_ = 0;
  int log_error_ = 0;
};

void write_record(const Error& error, Manner manner, std::span<const uintptr_t> known_stack,
                  std::span<char> memory) {
  std::array<char, PATH_MAX + 256> words;
  std::array<char, PATH_MAX> program;
  std::array<uintptr_t, kDeepestStack> frames{};
  Text message(words);
  error.sentence(message);
  Record record{error, message.view(), manner.is_fatal, os::time_of_day()};
  Text out(memory);
  Delivery delivery(record);
  if (manner.is_fatal) dying_thread = os::thread_identity();
  take_turn();

  // A log, a line of JSON and a process that goes on get one write. Otherwise each part goes out
  // before the calls that the next one needs, since a sandbox may kill for any of them.
  const bool is_whole = log::is_on() || is_json() || (manner.is_error && !manner.is_fatal);
  if (!is_json()) print_headline(out, record);
  if (!is_whole) delivery.send(out);

  if (is_json() || manner.is_error || error.object) record.program = program_path(program);
  const bool must_unwind = manner.is_error && known_stack.empty();
  record.stack = must_unwind ? site::unwind_stack(frames, error.instruction) : known_stack;
  if (options.symbolize)
    symbolizer::learn([&](PlaceVisitor visit) { for_each_place(record, visit); });
  if (!is_json()) print_stacks(out, record);
  if (!is_whole) delivery.send(out);

  const auto identity = is_whole || manner.is_error ? os::identity_from_proc() : std::nullopt;
  record.identity = identity ? *identity : os::identity_on_record();
  if (is_json()) {
    print_json(out, record);
  } else if (manner.is_error) {
    if (!identity && manner.is_fatal) {
      delivery.send(out);
      record.identity = os::identity_from_calls();
    }
    print_origin(out, record);
  }
  delivery.send(out);
  if (!manner.is_fatal) writing_thread = 0;
}

void write_record(const Error& error, Manner manner) {
  in_workspace(manner.is_fatal,
               [&](std::span<char> memory) { write_record(error, manner, {}, memory); });
}

bool is_suppressed(const Error& error, std::span<const uintptr_t> stack, std::span<char> memory) {
  return suppressions::has_kind(error.kind) &&
         suppressions::apply_to({error, {}, false, {}, program_path(memory), stack});
}

void reopen_log() {
  in_workspace(false, [](std::span<char>) { log::keep_open(); });
}

}  // namespace

void halt(const Error& error) {
  write_record(error, {.is_fatal = true, .is_error = true});
  os::abort();
}

void halt_or_go_on(const Error& error) {
  if (options.halt_on_error) halt(error);
  // None if it is suppressed.
  std::optional<Novelty> novelty;
  in_workspace(false, [&](std::span<char> memory) {
    std::array<uintptr_t, kDeepestStack> frames{};
    const std::span<const uintptr_t> stack = site::unwind_stack(frames, error.instruction);
    if (is_suppressed(error, stack, memory)) return;
    suppressions::warn_if_unjudged();
    novelty = note_error(error, stack);
    if (halts_unless_suppressed) return;
    novelty == Novelty::kNew ? summary::count_error(error.kind) : summary::count_repeat();
    if (novelty == Novelty::kNew) write_record(error, {.is_error = true}, stack, memory);
  });
  if (!novelty) return summary::count_suppressed();
  if (halts_unless_suppressed) halt(error);
  if (novelty == Novelty::kFirstPastLimit)
    warn([](Text& out) {
      out << "after " << kMostErrors << " different errors, no more are shown";
    });
}

void list(const Error& finding) { write_record(finding, {}); }

void warn(Sentence sentence) { write_record({kWarning, sentence}, {}); }

void fail(Sentence sentence) {
  write_record({kFailure, sentence}, {.is_fatal = true});
  os::abort();
}

void start() {
  os::record_process();
  if (options.suppressions[0] != '\0') suppressions::load();
  if (may_symbolize()) symbolizer::start();
  halts_unless_suppressed = options.halt_on_error;
  if (suppressions::has_errors()) options.halt_on_error = false;
  if (!options.halt_on_error) prepare_for_repeats();
  if (options.leaks && !log::is_on()) standard_error::make_spare();
  if (!log::is_on()) return;
  in_workspace(false, [](std::span<char> memory) {
    const std::string_view program = os::executable_path(memory);
    if (!program.empty()) program_at_start = meta_heap::copy_string(program);
    log::start();
    const int error = log::keep_open();
    if (error == 0) return;
    // Now, while somebody may be looking. Each record tries the path again.
    const auto nothing = [](Text&) {};
    const Error warning{kWarning, nothing};
    const Record record{warning, {}, false, os::time_of_day(), {}, {}, os::identity_on_record()};
    Delivery(record).explain(error);
  });
}

void start_in_child() {
  os::record_process();
  writing_thread = dying_thread = 0;
  if (!options.halt_on_error) summary::start_in_child();
  if (may_symbolize()) symbolizer::start_in_child();
  if (options.leaks) standard_error::drop_spare();
  if (log::is_on()) reopen_log();
}

// The program may have caught the abort and gone on, so this does not wait for ever.
void wait_for_fatal_report() {
  if (dying_thread == 0 || dying_thread == os::thread_identity() || !options.symbolize) return;
  // This waits for a tool that is running, however long that takes.
  symbolizer::learn([](PlaceVisitor) {});
  take_turn();
  writing_thread = 0;
}

std::string_view program_path(std::span<char> buffer) {
  return program_at_start != nullptr ? program_at_start : os::executable_path(buffer);
}

void keep_log_open() {
  // The child of a vfork has our variables, but descriptors of its own.
  if (log::is_on() && !os::is_borrowing_thread()) reopen_log();
}

}  // namespace cling::report
