"""Generates one program with a case for each kind of heap bug, and a correct twin of each.

The kinds follow the weaknesses of NIST's Juliet suite, crossed with the type of element, the
allocator and the way of access. None of the code is Juliet's.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OVERFLOW = ("heap-overflow",)
LEAK = ("leak",)
MISMATCH = ("mismatched-free",)


class Case(NamedTuple):
    weakness: int
    name: str
    # The kinds of report that count as finding it.
    reports: tuple[str, ...]
    # Its T is `element`, and its constant `bad` is false in the twin.
    element: str
    body: str


WEAKNESSES = {
    122: "Write past the end",
    124: "Write before the start",
    126: "Read past the end",
    127: "Read before the start",
    401: "Leak",
    415: "Double free",
    416: "Use after free",
    590: "Free of memory that is not the heap's",
    761: "Free of an inner pointer",
    762: "Mismatched free",
}
CHARACTERS = ["char", "wchar_t"]
ELEMENTS = [*CHARACTERS, "int", "long", "int64_t", "Pair"]
ALLOCATORS = {
    "malloc": ("(T*)malloc({} * sizeof(T))", "free({})"),
    "calloc": ("(T*)calloc({}, sizeof(T))", "free({})"),
    "realloc": ("(T*)realloc(hide<void>(nullptr), {} * sizeof(T))", "free({})"),
    "new_array": ("new T[{}]", "delete[] {}"),
    "new": ("new T", "delete {}"),
    "strdup": ("duplicate(Text<T, 12>().all)", "free({})"),
}
ARRAYS = ["malloc", "new_array"]
BLOCK_COPIES = {
    "loop": "for (size_t i = 0; i < {count}; ++i) ({to})[i] = ({source})[i]",
    "memcpy": "memcpy({to}, {source}, {count} * sizeof(T))",
    "memmove": "memmove({to}, {source}, {count} * sizeof(T))",
}
STRING_COPIES = {
    "cpy": "STRING(cpy, {to}, {source})",
    "ncpy": "STRING(ncpy, {to}, {source}, {count})",
}
APPENDS = {
    "cat": "{to}[0] = 0; STRING(cat, {to}, {source})",
    "ncat": "{to}[0] = 0; STRING(ncat, {to}, {source}, {count})",
    "printf": "PRINT({to}, {count}, {source})",
}


def elements_of(allocator: str, elements: list[str] = ELEMENTS) -> list[str]:
    if allocator == "strdup":
        return CHARACTERS
    return [*elements, "Account"] if allocator.startswith("new") else elements


def allocate(allocator: str, count: object) -> str:
    return f"T* data = {ALLOCATORS[allocator][0].format(count)}; escape(data);"


def release(allocator: str, pointer: str = "data") -> str:
    return ALLOCATORS[allocator][1].format(pointer) + ";"


def overflows() -> Iterator[Case]:
    def case(name: str, allocator: str, element: str, way: str, room: int, count: int) -> Case:
        copy = way.format(to="data", source="text.all", count=count)
        body = f"Text<T, {count}> text; {allocate(allocator, f'(bad ? {room} : {count})')} {copy};"
        return Case(122, name, OVERFLOW, element, f"{body} escape(data); {release(allocator)}")

    for allocator in ARRAYS:
        for element in elements_of(allocator, [*CHARACTERS, "int", "int64_t", "Pair"]):
            is_text = element in CHARACTERS
            for name, way in (BLOCK_COPIES | (STRING_COPIES | APPENDS if is_text else {})).items():
                yield case(f"{allocator}_{name}_far", allocator, element, way, 60, 120)
            for name, way in (BLOCK_COPIES | STRING_COPIES if is_text else {}).items():
                yield case(f"{allocator}_{name}_by_one", allocator, element, way, 14, 15)
        for index in 12, 40, 100_000:
            body = f"{allocate(allocator, 12)} data[hide_size(bad ? {index} : 11)] = 1;"
            body += f" escape(data); {release(allocator)}"
            yield Case(122, f"{allocator}_index_{index}", OVERFLOW, "int", body)
    for name, way in BLOCK_COPIES.items():
        body = "Text<T, 12> text; T* data = (T*)malloc(bad ? 12 : 12 * sizeof(T));"
        body += f" {way.format(to='data', source='text.all', count=12)}; escape(data); free(data);"
        yield Case(122, f"bytes_for_elements_{name}", OVERFLOW, "int", body)
    body = """Text<T, 40> text;
        const size_t length = bad ? strlen((char*)text.all) : wcslen(text.all);
        T* data = (T*)calloc(length + 1, sizeof(T));
        wcscpy(data, text.all); escape(data); free(data);"""
    yield Case(122, "narrow_length", OVERFLOW, "wchar_t", body)
    body = """char* data = (char*)malloc(bad ? sizeof(int) : sizeof(T));
        escape(new (data) T(3)); free(data);"""
    yield Case(122, "placement_new", OVERFLOW, "Account", body)
    for element, name in itertools.product(CHARACTERS, ["memcpy", "memmove"]):
        body = f"""struct Record {{ T name[16]; long number; }}; Text<T, 32> text;
            Record* data = (Record*)malloc(sizeof(Record));
            {name}(hide(data->name), text.all, bad ? sizeof *data : sizeof data->name);
            escape(data); free(data);"""
        yield Case(122, f"next_member_{name}", OVERFLOW, element, body)


def other_bounds() -> Iterator[Case]:
    for allocator, element in itertools.product(ARRAYS, CHARACTERS):
        for name, way in (BLOCK_COPIES | STRING_COPIES).items():
            start = f"Text<T, 90> text; {allocate(allocator, 90)} fill(data, 90);"
            start += " T* moved = hide(data - (bad ? 8 : 0));"
            end = f"escape(data); escape(text.all); {release(allocator)}"
            for weakness, to, source in (124, "moved", "text.all"), (127, "text.all", "moved"):
                body = f"{start} {way.format(to=to, source=source, count=80)}; {end}"
                yield Case(weakness, f"{allocator}_{name}", OVERFLOW, element, body)
        for name, way in BLOCK_COPIES.items():
            body = f"Text<T, 90> text; {allocate(allocator, '(bad ? 45 : 90)')}"
            body += (
                f" fill(data, bad ? 45 : 90); {way.format(to='text.all', source='data', count=89)};"
            )
            yield Case(126, f"{allocator}_{name}", OVERFLOW, element, f"{body} {end}")


def lifetimes() -> Iterator[Case]:
    for allocator in ALLOCATORS:
        start = f"{allocate(allocator, 70)} data[0] = T(); escape(data);"
        for element in elements_of(allocator, [*CHARACTERS, "int", "int64_t", "Pair"]):
            yield Case(401, allocator, LEAK, element, f"{start} if (!bad) {release(allocator)}")
    for allocator in "malloc", "new_array", "new":
        count = 1 if allocator == "new" else 70
        start = f"{allocate(allocator, count)} fill(data, {count}); T* same = hide(data);"
        for element in elements_of(allocator):
            body = f"{start} if (bad) {release(allocator)} {release(allocator, 'same')}"
            yield Case(415, allocator, ("double-free",), element, body)
            use = "show(same)" if element in CHARACTERS and count > 1 else "consume(*same)"
            body = f"{start} if (bad) {release(allocator)} {use}; if (!bad) {release(allocator)}"
            yield Case(416, allocator, ("use-after-free",), element, body)

    body = "Owner* data = hide(new Owner); if (bad) data->text = nullptr; delete data;"
    yield Case(401, "forgotten_member", LEAK, "char", body)
    body = "Derived* data = hide(new Derived); if (bad) delete (Base*)data; else delete data;"
    yield Case(401, "destructor_not_virtual", LEAK + MISMATCH, "char", body)
    body = "Owner one; if (bad) { Owner other = one; escape(&other); }"
    yield Case(415, "copied_owner", ("double-free",), "char", body)
    body = "Owner one, other; if (bad) other = one; escape(&other);"
    yield Case(415, "assigned_owner", ("double-free",), "char", body)
    body = "Owner one, other; one.take_text(*hide(bad ? &one : &other));"
    yield Case(416, "assigned_to_itself", ("use-after-free",), "char", body)
    body = """T* data = duplicate(Text<T, 9>().all); T* grown = (T*)realloc(hide(data), 9000);
        show(bad ? data : grown); free(grown);"""
    yield Case(416, "moved_by_realloc", ("use-after-free",), "char", body)


def bad_frees() -> Iterator[Case]:
    places = {
        "stack": "T place[30]; T* other = place;",
        "static": "static T place[30]; T* other = place;",
        "alloca": "T* other = (T*)alloca(30 * sizeof(T));",
    }
    in_buffer = {"placement": "alignas(T) char place[sizeof(T)]; T* other = new (place) T;"}
    for allocator in "malloc", "new_array", "new":
        for element in elements_of(allocator):
            for name, place in (places | (in_buffer if allocator == "new" else {})).items():
                body = f"{place} if (!bad) {{ {allocate(allocator, 30)} other = data; }}"
                body += f" {release(allocator, 'hide(other)')}"
                yield Case(590, f"{allocator}_{name}", ("invalid-free",), element, body)
    for element in CHARACTERS:
        body = f"""{allocate("malloc", 30)} fill(data, 30); data[7] = 'z'; T* found = hide(data);
            while (*found != 'z') ++found;
            free(bad ? found : data);"""
        yield Case(761, "after_search", ("invalid-free",), element, body)
    for allocator, releaser in itertools.product(ALLOCATORS, ["malloc", "new_array", "new"]):
        if release(allocator) == release(releaser):
            continue
        for element in elements_of(allocator):
            body = f"{allocate(allocator, 30)} if (bad) {release(releaser, 'hide(data)')}"
            body += f" else {release(allocator)}"
            yield Case(762, f"{allocator}_as_{releaser}", MISMATCH, element, body)


def name_of(case: Case) -> str:
    return f"cwe{case.weakness}_{case.name}_{case.element}"


CASES = sorted([*overflows(), *other_bounds(), *lifetimes(), *bad_frees()], key=name_of)


def write_program(path: Path) -> None:
    lines = [f'#include "{Path(__file__).with_name("kinds.h")}"']
    for case in CASES:
        lines.append(f"template <bool bad> OPAQUE static void {name_of(case)}() {{")
        lines.append(f"  using T = {case.element}; {case.body}\n}}")
    lines.append("static const Case kCases[] = {")
    lines += [f'  {{"{name}", {name}<true>, {name}<false>}},' for name in map(name_of, CASES)]
    lines.append("};\nint main(int argc, char** argv) { return run_cases(kCases, argc, argv); }\n")
    path.write_text("\n".join(lines))
