#include "report/symbolizer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>

#include "os/lock.h"
#include "os/mappings.h"
#include "os/pages.h"
#include "os/proc_file.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "os/tool.h"
#include "support/hash.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::report::symbolizer {
namespace {

using std::string_view;
using Path = std::array<char, PATH_MAX + 128>;

constexpr size_t kBatch = 2048;

struct Entry {
  // Zero while the entry is free.
  std::atomic<uint64_t> key;
  // It publishes the answer.
  std::atomic<bool> is_answered;
  string_view answer;
};

// It starts as zeroes, and has pages only where it is used. Written under the lock.
struct Store {
  // Open addressing, and at most half full.
  std::array<Entry, size_t{1} << 17> entries;
  size_t entry_count;
  std::array<char, 16 * kMiB> answers;
  size_t answer_bytes;

  std::array<Place, kBatch> questions;
  std::array<std::array<char, 20>, kBatch> offsets;
  std::array<const char*, kBatch + 8> arguments;
};

// Each may be null. The second is for what the first cannot read.
CLING_SEALED constinit std::array<const char*, 2> tools{};
CLING_SEALED constinit uint64_t sandbox_at_start = 0;

constinit os::Lock lock;
// For a signal handler that exits.
constinit std::atomic<uintptr_t> holder = 0;
constinit std::atomic<Store*> store = nullptr;

// A folder that is not absolute would let the working directory choose what runs.
const char* find_tool(string_view name) {
  string_view folders = os::trusted_environment_variable("PATH").value_or("/usr/bin:/bin");
  while (!folders.empty()) {
    const string_view folder = os::take_field(folders, ':');
    Path path{};
    Text out({path.data(), path.size() - 1});
    out << folder << '/' << name;
    if (folder.starts_with('/') && os::is_executable_file(path.data()))
      return meta_heap::copy_string(out.view());
  }
  return nullptr;
}

uint64_t key_of(const Place& place) {
  const uint64_t module = hash_bytes(std::as_bytes(std::span(place.module)));
  return hash_step(hash_bytes(place.build_id.bytes, module), place.offset) | 1;
}

// The place's, or a free one.
Entry& entry_for(Store& in, uint64_t key) {
  for (size_t index = key >> 32;; ++index) {
    Entry& entry = in.entries[index % in.entries.size()];
    if (entry.key == key || entry.key == 0) return entry;
  }
}

// The kernel's name for a file holds after a chdir, and leads to no other build that has taken its
// place. No tool takes an absolute path for an option.
void find_file(const Place& place, Path& path) {
  Text out({path.data(), path.size() - 1});
  Path buffer;
  os::MappingList list(false, buffer);
  while (const std::optional<os::Mapping> mapping = place.is_loaded ? list.next() : std::nullopt) {
    if (!mapping->extent.contains(place.address)) continue;
    if (mapping->name.starts_with('/')) out << mapping->name;
    break;
  }
  if (out.view().empty()) out << (place.module.starts_with('/') ? "" : "./") << place.module;
}

// Each answer is a line with the address, and then pairs of lines: a function and its position.
// False unless all are there.
bool take_answers(Store& into, std::span<const Place> questions, string_view output) {
  if (!output.ends_with('\n')) return false;
  for (const Place& place : questions) {
    if (!os::take_field(output, '\n').starts_with("0x")) return false;
    const char* begin = output.data();
    do {
      os::take_field(output, '\n');
      if (os::take_field(output, '\n').empty()) return false;
    } while (!output.empty() && !output.starts_with("0x"));
    Entry& entry = entry_for(into, key_of(place));
    if (entry.is_answered) continue;
    entry.answer = {begin, output.data()};
    entry.is_answered = true;
  }
  return true;
}

void ask_about_module(Store& in, std::span<const Place> questions) {
  Path file{};
  find_file(questions.front(), file);
  size_t count = 0;
  // Under this name, llvm-symbolizer has the options and the output of the other.
  for (const char* argument : {"addr2line", "-a", "-f", "-i", "-C", "-e"})
    in.arguments[count++] = argument;
  in.arguments[count++] = file.data();
  for (size_t index = 0; index < questions.size(); ++index) {
    Text(in.offsets[index]) << Hex{questions[index].offset} << '\0';
    in.arguments[count++] = in.offsets[index].data();
  }
  in.arguments[count] = nullptr;
  for (const char* tool : tools) {
    if (tool == nullptr) continue;
    const string_view output =
        os::run_tool(tool, in.arguments.data(), std::span(in.answers).subspan(in.answer_bytes));
    in.answer_bytes += output.size();
    if (take_answers(in, questions, output)) return;
  }
}

void ask(Store& in, std::span<Place> questions) {
  if (questions.empty() || os::sandbox_state() != sandbox_at_start) return;
  while (!questions.empty()) {
    const Place first = questions.front();
    const auto others = std::partition(questions.begin(), questions.end(), [&](const Place& place) {
      return place.module == first.module && place.is_loaded == first.is_loaded;
    });
    ask_about_module(in, {questions.begin(), others});
    questions = {others, questions.end()};
  }
}

Store* make_store() {
  const Extent pages = os::reserve(sizeof(Store));
  if (pages.empty()) return nullptr;
  os::forbid_huge_pages(pages);
  if (os::open(pages)) return pointer_to<Store>(pages.begin);
  os::cancel_reservation(pages);
  return nullptr;
}

bool has_tool() { return tools[0] != nullptr || tools[1] != nullptr; }

string_view known(string_view name) { return name == "??" ? "" : name; }

}  // namespace

void start() {
  if (options.symbolizer[0] == '\0') {
    tools = {find_tool("llvm-symbolizer"), find_tool("addr2line")};
  } else if (options.symbolizer[0] == '/' && os::is_executable_file(options.symbolizer)) {
    tools[0] = options.symbolizer;
  } else {
    Text() << "cling: symbolizer must be the absolute path of a program, not "
           << Printable{options.symbolizer} << '\n';
    os::exit(1);
  }
  sandbox_at_start = os::sandbox_state();
}

// The questions that another thread had open would never be asked.
void start_in_child() {
  if (holder == 0 && lock.try_lock()) return lock.unlock();
  new (&lock) os::Lock;
  holder = 0;
  store = nullptr;
}

void learn(Callback<void(PlaceVisitor)> list) {
  if (!has_tool() || holder == os::thread_identity()) return;
  const os::Hold hold(lock);
  if (store == nullptr) store = make_store();
  if (store == nullptr) return;
  holder = os::thread_identity();
  Store& in = *store;
  size_t count = 0;
  list([&](const Place& place) {
    const uint64_t key = key_of(place);
    Entry& entry = entry_for(in, key);
    if (place.module.empty() || entry.key != 0 || in.entry_count >= in.entries.size() / 2) return;
    entry.key = key;
    ++in.entry_count;
    in.questions[count++] = place;
    if (count == kBatch) ask(in, std::span(in.questions).first(std::exchange(count, 0)));
  });
  ask(in, std::span(in.questions).first(count));
  holder = 0;
}

std::optional<string_view> answer_for(const Place& place) {
  Store* in = store;
  if (in == nullptr) return std::nullopt;
  const uint64_t key = key_of(place);
  const Entry& entry = entry_for(*in, key);
  return entry.is_answered && entry.key == key ? std::optional(entry.answer) : std::nullopt;
}

void for_each_source(string_view answer, Callback<void(const Source&)> visit) {
  while (!answer.empty()) {
    const string_view function = os::take_field(answer, '\n');
    string_view position = os::take_field(answer, '\n');
    const size_t colon = std::min(position.rfind(':'), position.size());
    const string_view file(position.data(), colon);
    position.remove_prefix(std::min(colon + 1, position.size()));
    visit({shortened(known(function)), known(file), os::take_number(position, 10)});
  }
}

string_view reason_for_silence() {
  if (!has_tool()) return "neither llvm-symbolizer nor addr2line is on PATH";
  return os::sandbox_state() != sandbox_at_start
             ? "the process has entered a sandbox, where no symbolizer is run"
             : "the symbolizer could not be run, or could not read the file";
}

}  // namespace cling::report::symbolizer
