"""detect holds each function of libc's to the very bytes that it needs."""

import re
from typing import NamedTuple

import pytest
from conftest import HERE, assert_reported, assert_silent, messages, run

MISSING = 77
LARGE = 4000


class Use(NamedTuple):
    """A call in which @ needs an array of exactly `count` characters that starts with `text`."""

    narrow: str
    wide: str
    arguments: str
    verb: str
    count: int = 7
    text: str = "abcdef"


def fortified(names):
    return " ".join(f"{name} __{name}_chk" for name in names.split())


def strings(text):
    return f"s:{len(text) + 1}:0:{text}"


SIX, ROOM = strings("abcdef"), "s:100:0:"
COPIES = fortified("memcpy memmove mempcpy") + " __mempcpy", fortified("wmemcpy wmemmove wmempcpy")
STRING_COPIES = fortified("strcpy stpcpy"), fortified("wcscpy wcpcpy")
PADDED_COPIES = fortified("strncpy stpncpy"), fortified("wcsncpy wcpncpy")
CUT_COPIES = fortified("strlcpy"), fortified("wcslcpy")
APPENDS = fortified("strcat"), fortified("wcscat")
BOUNDED_APPENDS = fortified("strncat"), fortified("wcsncat")
CUT_APPENDS = fortified("strlcat"), fortified("wcslcat")
COMPARISONS = "strcmp strcasecmp strcoll", "wcscmp wcscasecmp wcscoll"
BOUNDED_COMPARISONS = "strncmp strncasecmp", "wcsncmp wcsncasecmp"
BLOCK_COMPARISONS = "memcmp bcmp __memcmpeq", "wmemcmp"
SEARCHES = "strchr index strchrnul", "wcschr wcschrnul"
SETS = "strcspn strpbrk strtok", "wcscspn wcspbrk"
PARTS = "strstr strcasestr", "wcsstr"
FULL = {"text": "abcdefg"}

USES = [
    Use(*COPIES, f"@ {ROOM} 7 {LARGE}", "writes"),
    Use(*COPIES, f"{ROOM} @ 7 {LARGE}", "reads"),
    Use("bcopy", "", f"{ROOM} @ 7", "writes"),
    Use("bcopy", "", f"@ {ROOM} 7", "reads"),
    Use("memccpy", "", f"@ {SIX} 0 {LARGE}", "writes"),
    Use("memccpy", "", f"{ROOM} @ 0x67 {LARGE}", "reads", **FULL),
    Use(fortified("memset"), fortified("wmemset"), f"@ 0 7 {LARGE}", "writes"),
    Use("bzero " + fortified("explicit_bzero"), "", f"@ 7 {LARGE}", "writes"),
    Use(*BLOCK_COMPARISONS, f"@ {ROOM} 7", "reads"),
    Use(*BLOCK_COMPARISONS, f"{ROOM} @ 7", "reads"),
    Use("memchr rawmemchr", "wmemchr", f"@ 0x67 {LARGE}", "reads", **FULL),
    Use("memchr memrchr", "wmemchr", "@ 1 7", "reads"),
    Use("memmem", "", f"@ 7 {SIX} 2", "reads"),
    Use("memmem", "", f"{ROOM} 99 @ 7", "reads"),
    Use("strlen strdup __strdup strrchr rindex puts", "wcslen wcsdup wcsrchr", "@ 1", "reads"),
    Use("strnlen strndup __strndup", "wcsnlen", f"@ {LARGE}", "reads"),
    Use("strnlen strndup", "wcsnlen", "@ 7", "reads", **FULL),
    Use(*STRING_COPIES, f"@ {SIX} {LARGE}", "writes"),
    Use(*STRING_COPIES, f"{ROOM} @ {LARGE}", "reads"),
    Use(*PADDED_COPIES, f"@ {strings('a')} 7 {LARGE}", "writes"),
    Use(*PADDED_COPIES, f"{ROOM} @ 99 {LARGE}", "reads"),
    Use(*PADDED_COPIES, f"{ROOM} @ 7 {LARGE}", "reads", **FULL),
    Use(*CUT_COPIES, f"@ {SIX} 99 {LARGE}", "writes"),
    Use(*CUT_COPIES, f"{ROOM} @ 2 {LARGE}", "reads"),
    Use(*APPENDS, f"@ {strings('abc')} {LARGE}", "(reads|writes)", text="abc"),
    Use(*APPENDS, f"{ROOM} @ {LARGE}", "reads"),
    Use(*BOUNDED_APPENDS, f"@ {SIX} 3 {LARGE}", "(reads|writes)", text="abc"),
    Use(*BOUNDED_APPENDS, f"{ROOM} @ 7 {LARGE}", "reads", **FULL),
    Use(*CUT_APPENDS, f"@ {SIX} 7 {LARGE}", "(reads|writes)", text="abc"),
    Use(*COMPARISONS, f"@ {SIX}", "reads"),
    Use(*COMPARISONS, f"{SIX} @", "reads"),
    Use("strcasecmp", "wcscasecmp", f"@ {strings('ABCDEF')}", "reads"),
    Use(*BOUNDED_COMPARISONS, f"@ {SIX} {LARGE}", "reads"),
    Use(*BOUNDED_COMPARISONS, f"{strings('abcdefgh')} @ 7", "reads", **FULL),
    Use(*BOUNDED_COMPARISONS, f"{strings('abcdefxy')} @ {LARGE}", "reads", **FULL),
    Use("strxfrm", "wcsxfrm", f"{ROOM} @ 99", "reads"),
    Use(*SEARCHES, "@ 1", "reads"),
    Use(*SEARCHES, "@ 0x67", "reads", **FULL),
    Use(*SEARCHES, "@ 0x62", "reads", 600, "a" * 599 + "b"),
    Use("strspn", "wcsspn", f"@ {SIX}", "reads"),
    Use(*SETS, f"@ {strings('xy')}", "reads"),
    Use(*SETS, f"{SIX} @", "reads"),
    Use("strtok_r", "wcstok", f"@ {strings('xy')} &0", "reads"),
    Use("strsep", "", f"&@ {strings('xy')}", "reads"),
    Use(*PARTS, f"@ {strings('xy')}", "reads"),
    Use(*PARTS, f"{SIX} @", "reads"),
    Use("fputs fputs_unlocked", "", "@ stream", "reads"),
    Use("", "fputws", "@ wide", "reads"),
    Use("fwrite fwrite_unlocked", "", "@ 2 4 stream", "reads", 8),
    Use("fread fread_unlocked", "", "@ 2 4 stream", "writes", 8),
    Use("__fread_chk __fread_unlocked_chk", "", f"@ {LARGE} 2 4 stream", "writes", 8),
    Use("fgets fgets_unlocked", "fgetws", "@ 7 wide", "writes"),
    Use("__fgets_chk __fgets_unlocked_chk", "__fgetws_chk", f"@ {LARGE} 7 wide", "writes"),
    Use(fortified("read pread pread64 recv") + " recvfrom", "", f"file @ 7 99 {LARGE}", "writes"),
    Use("write pwrite pwrite64 send sendto", "", "file @ 7", "reads"),
]

# The arguments before the format, with # for the buffer.
PRINTERS = [
    ("printf", "wprintf", ""),
    ("fprintf", "fwprintf", "wide"),
    ("dprintf", "", "file"),
    ("asprintf", "", "&0"),
    ("sprintf", "", "#"),
    ("snprintf", "swprintf", "# 99"),
    ("__printf_chk", "__wprintf_chk", "1"),
    ("__fprintf_chk", "__fwprintf_chk", "wide 1"),
    ("__dprintf_chk", "", "file 1"),
    ("__asprintf_chk", "", "&0 1"),
    ("__sprintf_chk", "", f"# 1 {LARGE}"),
    ("__snprintf_chk", "__swprintf_chk", f"# 99 1 {LARGE}"),
]


def printing_uses():
    for narrow, wide, leading in PRINTERS:
        for prefix, dots in ("", ""), ("v", "..."):
            one, other = (re.sub(r"^_*(?=\w)", rf"\g<0>{prefix}", name) for name in (narrow, wide))
            before = leading.replace("#", ROOM)
            yield Use(one, "", f"{before} {strings('%*d%%%-9s')} {dots} 3 4 @", "reads")
            yield Use("", other, f"{before} {strings('%c%.*ls')} {dots} 65 7 @", "reads", **FULL)
            if "#" in leading:
                arguments = f"{leading.replace('#', '@')} {strings('%06d')} {dots} 1"
                yield Use(one, other, arguments, "writes")
    yield Use("printf", "wprintf", "@", "reads")
    yield Use("printf", "", f"{strings('%lld%.7s')} 1 @", "reads", **FULL)
    yield Use("printf", "", f"{strings('%hn')} @", "writes", 2)
    yield Use("snprintf", "", f"@ 7 {strings('%099d')} 1", "writes")


CALLS = [
    pytest.param(name, is_wide, use, id=f"{name}-{index}")
    for index, use in enumerate([*USES, *printing_uses()])
    for is_wide, names in ((False, use.narrow), (True, use.wide))
    for name in names.split()
]


@pytest.fixture(scope="module")
def call(build):
    program = build("call.c", "-ldl")
    return lambda *arguments, **settings: run(program, *arguments, **settings)


@pytest.mark.parametrize(("name", "is_wide", "use"), CALLS)
def test_function_is_held_to_the_byte(call, name, is_wide, use):
    def with_array(kind, count, at=0):
        words = use.arguments.replace("@", f"{kind}:{count}:{at}:{use.text}").split()
        widen = str.upper if is_wide else str
        return call(name, *(re.sub(r"\b[hfs]:", lambda m: widen(m[0]), word) for word in words))

    exact = with_array("h", use.count)
    if exact.returncode == MISSING:
        pytest.skip("this libc lacks it")
    assert_silent(exact)
    culprit = f"{name.removeprefix('__').removesuffix('_chk')} {use.verb} "
    for kind, result in (
        ("heap-overflow", with_array("h", use.count - 1)),
        ("heap-overflow", with_array("h", use.count, -1)),
        ("use-after-free", with_array("f", use.count)),
    ):
        assert_reported(result, kind)
        assert re.search(culprit, messages(result)[0]), result.stderr


def test_every_redirected_function_is_tried():
    sources = (HERE / "../../lib/api/checks" / name for name in ("functions.cpp", "formats.cpp"))
    names = {name for source in sources for name in re.findall(r'"(\w+)"', source.read_text())}
    assert names == {case.values[0] for case in CALLS}


@pytest.mark.parametrize(
    "arguments",
    [
        "memcpy h:7:7: f:7:0: 0",
        "strncmp h:7:7: f:7:0: 0",
        "snprintf h:7:7: 0 s:3:0:%d 1",
        "printf s:5:0:%.0s f:7:0:",
        "printf s:3:0:%s 0",
        "printf s:9:0:%2$s%1$p f:7:0: h:7:0:",
        "printf s:5:0:%p%m f:7:0:",
        "fgets f:7:0: 0 stream",
    ],
)
def test_what_is_not_accessed_is_not_reported(call, arguments):
    assert_silent(call(*arguments.split()))


@pytest.mark.parametrize("bounds", ["after", "before", "none"])
@pytest.mark.parametrize("size", [1, 48, 4096, 40_000, 3_000_001])
def test_size_is_exact_for_any_object(call, bounds, size):
    options = f"mode=detect:bounds={bounds}"
    assert_silent(call("memset", f"h:{size}:0:", 1, size, options=options))
    result = call("memset", f"h:{size}:0:", 1, size + 1, options=options)
    assert_reported(
        result, f"heap-overflow: memset writes {size + 1} bytes at offset 0 of the {size}-byte"
    )
    assert "allocated" in result.stderr


def test_count_that_wraps_around_is_an_overflow(call):
    assert_reported(call("wmemset", "H:7:0:", 0, 2**62 + 1), "heap-overflow: wmemset")
    assert_reported(call("memcpy", "h:7:3:", ROOM, 2**64 - 2), "heap-overflow: memcpy")


@pytest.mark.parametrize("options", ["", "mode=hardened", "sample=1"])
def test_other_modes_check_nothing(call, options):
    assert_silent(call("memcpy", ROOM, "h:7:0:", 8, options=options))
