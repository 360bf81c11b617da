// The functions of libc that detect checks, but for printf's family, and the start of all checks.

#include <array>
#include <bit>
#include <tuple>
#include <type_traits>
#include <utility>

#include "api/checks/formats.h"
#include "api/checks/rules.h"
#include "api/redirect.h"
#include "api/runtime.h"
#include "os/pages.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "report/report.h"
#include "support/options.h"

namespace cling::checks {
namespace {

using namespace rules;  // NOLINT(google-build-using-namespace)
using Wide = wchar_t;

// Each function of the table takes at most six words, and returns at most one.
using Word = uintptr_t;
using Words = std::array<Word, 6>;
using Function = Word(Word, Word, Word, Word, Word, Word);

template <class Argument>
Argument argument_from(Word word) {
  if constexpr (std::is_pointer_v<Argument>)
    return std::bit_cast<Argument>(word);
  else
    return static_cast<Argument>(word);
}

template <class... Arguments>
[[gnu::always_inline]] inline void apply(void (*rule)(Call, Arguments...), Call call,
                                         const Words& words) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    rule(call, argument_from<Arguments>(words[kIndex])...);
  }(std::index_sequence_for<Arguments...>());
}

template <auto kRule>
[[gnu::noinline]] void by(Call call, const Words& words) {
  apply(kRule, call, words);
}

struct Checked {
  void (*check)(Call, const Words&);
  const char* name;
};

// Only the compiler reads it: a table of addresses would cost every mode its relocations.
// clang-format off
constexpr Checked kChecked[] = {
    {by<copy<char>>, "memcpy"}, {by<copy<char>>, "__memcpy_chk"},
    {by<copy<char>>, "memmove"}, {by<copy<char>>, "__memmove_chk"},
    {by<copy<char>>, "mempcpy"}, {by<copy<char>>, "__mempcpy_chk"}, {by<copy<char>>, "__mempcpy"},
    {by<copy<Wide>>, "wmemcpy"}, {by<copy<Wide>>, "__wmemcpy_chk"},
    {by<copy<Wide>>, "wmemmove"}, {by<copy<Wide>>, "__wmemmove_chk"},
    {by<copy<Wide>>, "wmempcpy"}, {by<copy<Wide>>, "__wmempcpy_chk"},
    {by<copy_from_first>, "bcopy"}, {by<copy_up_to>, "memccpy"},
    {by<fill<char>>, "memset"}, {by<fill<char>>, "__memset_chk"},
    {by<fill<Wide>>, "wmemset"}, {by<fill<Wide>>, "__wmemset_chk"},
    {by<zero>, "bzero"}, {by<zero>, "explicit_bzero"}, {by<zero>, "__explicit_bzero_chk"},
    {by<compare_blocks<char>>, "memcmp"}, {by<compare_blocks<char>>, "bcmp"},
    {by<compare_blocks<char>>, "__memcmpeq"}, {by<compare_blocks<Wide>>, "wmemcmp"},
    {by<find_in_block<char>>, "memchr"}, {by<find_in_block<Wide>>, "wmemchr"},
    {by<find_surely>, "rawmemchr"}, {by<find_last_in_block>, "memrchr"}, {by<find_block>, "memmem"},

    {by<read<char>>, "strlen"}, {by<read<Wide>>, "wcslen"},
    {by<read<char>>, "strdup"}, {by<read<char>>, "__strdup"}, {by<read<Wide>>, "wcsdup"},
    {by<read<char>>, "strrchr"}, {by<read<char>>, "rindex"}, {by<read<Wide>>, "wcsrchr"},
    {by<read_at_most<char>>, "strnlen"}, {by<read_at_most<Wide>>, "wcsnlen"},
    {by<read_at_most<char>>, "strndup"}, {by<read_at_most<char>>, "__strndup"},
    {by<copy_string<char>>, "strcpy"}, {by<copy_string<char>>, "__strcpy_chk"},
    {by<copy_string<char>>, "stpcpy"}, {by<copy_string<char>>, "__stpcpy_chk"},
    {by<copy_string<Wide>>, "wcscpy"}, {by<copy_string<Wide>>, "__wcscpy_chk"},
    {by<copy_string<Wide>>, "wcpcpy"}, {by<copy_string<Wide>>, "__wcpcpy_chk"},
    {by<copy_and_pad<char>>, "strncpy"}, {by<copy_and_pad<char>>, "__strncpy_chk"},
    {by<copy_and_pad<char>>, "stpncpy"}, {by<copy_and_pad<char>>, "__stpncpy_chk"},
    {by<copy_and_pad<Wide>>, "wcsncpy"}, {by<copy_and_pad<Wide>>, "__wcsncpy_chk"},
    {by<copy_and_pad<Wide>>, "wcpncpy"}, {by<copy_and_pad<Wide>>, "__wcpncpy_chk"},
    {by<copy_what_fits<char>>, "strlcpy"}, {by<copy_what_fits<char>>, "__strlcpy_chk"},
    {by<copy_what_fits<Wide>>, "wcslcpy"}, {by<copy_what_fits<Wide>>, "__wcslcpy_chk"},
    {by<append<char>>, "strcat"}, {by<append<char>>, "__strcat_chk"},
    {by<append<Wide>>, "wcscat"}, {by<append<Wide>>, "__wcscat_chk"},
    {by<append_at_most<char>>, "strncat"}, {by<append_at_most<char>>, "__strncat_chk"},
    {by<append_at_most<Wide>>, "wcsncat"}, {by<append_at_most<Wide>>, "__wcsncat_chk"},
    {by<append_what_fits<char>>, "strlcat"}, {by<append_what_fits<char>>, "__strlcat_chk"},
    {by<append_what_fits<Wide>>, "wcslcat"}, {by<append_what_fits<Wide>>, "__wcslcat_chk"},
    {by<compare<char>>, "strcmp"}, {by<compare<Wide>>, "wcscmp"},
    {by<compare<char, true>>, "strcasecmp"}, {by<compare<Wide, true>>, "wcscasecmp"},
    {by<compare_at_most<char>>, "strncmp"}, {by<compare_at_most<Wide>>, "wcsncmp"},
    {by<compare_at_most<char, true>>, "strncasecmp"},
    {by<compare_at_most<Wide, true>>, "wcsncasecmp"},
    {by<read_both<char>>, "strcoll"}, {by<read_both<Wide>>, "wcscoll"},
    {by<transform<char>>, "strxfrm"}, {by<transform<Wide>>, "wcsxfrm"},
    {by<find<char>>, "strchr"}, {by<find<char>>, "index"}, {by<find<Wide>>, "wcschr"},
    {by<find<char>>, "strchrnul"}, {by<find<Wide>>, "wcschrnul"},
    {by<span<char, false>>, "strspn"}, {by<span<Wide, false>>, "wcsspn"},
    {by<span<char, true>>, "strcspn"}, {by<span<Wide, true>>, "wcscspn"},
    {by<span<char, true>>, "strpbrk"}, {by<span<Wide, true>>, "wcspbrk"},
    {by<split<char>>, "strtok"}, {by<split<char>>, "strtok_r"}, {by<split<Wide>>, "wcstok"},
    {by<split_next>, "strsep"},
    {by<find_string<char>>, "strstr"}, {by<find_string<Wide>>, "wcsstr"},
    {by<find_string<char, true>>, "strcasestr"},

    {by<read<char>>, "puts"}, {by<read<char>>, "fputs"}, {by<read<char>>, "fputs_unlocked"},
    {by<read<Wide>>, "fputws"},
    {by<put_items>, "fwrite"}, {by<put_items>, "fwrite_unlocked"},
    {by<get_items>, "fread"}, {by<get_items_fortified>, "__fread_chk"},
    {by<get_items>, "fread_unlocked"}, {by<get_items_fortified>, "__fread_unlocked_chk"},
    {by<get_line<char>>, "fgets"}, {by<get_line_fortified<char>>, "__fgets_chk"},
    {by<get_line<char>>, "fgets_unlocked"}, {by<get_line_fortified<char>>, "__fgets_unlocked_chk"},
    {by<get_line<Wide>>, "fgetws"}, {by<get_line_fortified<Wide>>, "__fgetws_chk"},
    {by<receive>, "read"}, {by<receive>, "__read_chk"},
    {by<receive>, "pread"}, {by<receive>, "__pread_chk"},
    {by<receive>, "pread64"}, {by<receive>, "__pread64_chk"},
    {by<receive>, "recv"}, {by<receive>, "__recv_chk"}, {by<receive>, "recvfrom"},
    {by<send>, "write"}, {by<send>, "pwrite"}, {by<send>, "pwrite64"},
    {by<send>, "send"}, {by<send>, "sendto"},
};
// clang-format on

constexpr size_t kCount = std::size(kChecked);

// In a read-only page of their own, since every mode would pay for a second page of sealed
// variables.
CLING_SEALED constinit Function** originals = nullptr;
static_assert(kCount * sizeof(Function*) <= os::kSmallestPageSize);

// It ends in a tail call, so strdup's site and a report from inside libc are as without us.
template <size_t kIndex>
Word checked(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth) {
  constexpr Checked kEntry = kChecked[kIndex];
  {
    Words words{first, second, third, fourth, fifth, sixth};
    kEntry.check(Call(kEntry.name), words);
    // This saves each of these functions a second copy.
    std::tie(first, second, third, fourth, fifth, sixth) = std::tuple_cat(words);
  }
  return originals[kIndex](first, second, third, fourth, fifth, sixth);
}

template <size_t kIndex>
[[gnu::always_inline]] inline Redirection redirection() {
  constexpr const char* kName = kChecked[kIndex].name;
  return Redirection::untyped<checked<kIndex>>(kName, nullptr);
}

[[gnu::noinline]] void start() {
  const Extent page = os::reserve(os::page_size());
  if (page.empty() || !os::open(page))
    report::fail([](Text& out) { out << "there is no memory to start mode=detect"; });
  originals = pointer_to<Function*>(page.begin);

  std::array<Redirection, kCount + kFormatFunctions> table;
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    ((table[kIndex] = redirection<kIndex>()), ...);
  }(std::make_index_sequence<kCount>());
  for (size_t index = 0; index < kCount; ++index) table[index].original = &originals[index];
  list_format_functions(std::span(table).last<kFormatFunctions>());
  find_length_functions();
  redirect_functions(table, "detect cannot check the ranges of memcpy and its like");
  os::protect(page, {.write = false, .execute = false});
}

[[gnu::constructor(102)]] void start_in_detect() {
  if (options.mode == ModeName::kDetect && is_process_malloc()) start();
}

}  // namespace
}  // namespace cling::checks
