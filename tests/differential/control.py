"""Rules that branch and call. Every loop and every recursion counts down from a small number."""

from meaning.aggregates import GLOBAL, Pointer
from meaning.builder import Value
from meaning.shapes import shape

from .function import RandomFunction

FLAG, WORD = shape("i1"), shape("i32")


def body(f, kind, *values):
    """The statements of a nested block, and the name of the value that it ends with."""
    with f.scope(*values) as statements:
        f.effects(2)
        return statements, f.value(kind).name


def branches(f, kind):
    """An if with or without an else, or a switch."""
    count = f.choose(2, 2, 2, 3, 5)
    if count == 2:
        parts = [f"br {f.value(FLAG)}, label %r.arm0, label %r.arm1"]
    else:
        tested = f.any_shape(0, real=False)
        tested = tested if tested.bits > 3 else WORD
        numbers = f.seeded.sample(range(8), count - 1)
        cases = " ".join(f"{tested} {n}, label %r.arm{i + 1}" for i, n in enumerate(numbers))
        parts = [
            f"%r.key = and {f.value(tested)}, {f.choose(7, 7, -1)}",
            f"switch {tested} %r.key, label %r.arm0 [{cases}]",
        ]
    incoming = []
    otherwise = f.value(kind).name if f.chance(0.4) else None
    for i in range(count):
        statements, result = ([], otherwise) if otherwise and i == 0 else body(f, kind)
        parts += [f"r.arm{i}:", *statements, f"br label %r.end{i}\nr.end{i}:\nbr label %r.join"]
        incoming.append(f"[{result}, %r.end{i}]")
    return f.emit(kind, *parts, f"r.join:\n%r = phi {kind} {', '.join(incoming)}", effect=True)


def rounds(f):
    """A line that leaves a small positive number in %r.rounds."""
    if f.chance(0.3):
        return f"%r.rounds = add i32 0, {f.choose(1, 2, 3, 5)}"
    return f"%r.few = and {f.value(WORD)}, 3\n%r.rounds = add nuw nsw i32 %r.few, 1"


def loop(f, kind):
    """It carries a value, and may end early."""
    number, first, counting = next(f.program.numbers), f.value(kind).name, rounds(f)
    with f.scope(Value(kind, f"%v{number}.old"), Value(WORD, f"%v{number}.i")) as statements:
        f.effects(2)
        new = f.value(kind)
        stop = f.value(FLAG) if f.chance(0.3) else "i1 0"
    return f.emit(
        kind,
        f"""{counting}
        br label %r.before
        r.before:
        br label %r.head
        r.head:
        %r.i = phi i32 [0, %r.before], [%r.next, %r.latch]
        %r.old = phi {kind} [{first}, %r.before], [{new.name}, %r.latch]""",
        *statements,
        f"""br label %r.test
        r.test:
        br {stop}, label %r.exit, label %r.latch
        r.latch:
        %r.next = add {f.choose("", "nsw", "nuw nsw")} i32 %r.i, 1
        %r.more = icmp {f.choose("ne", "slt", "ult")} i32 %r.next, %r.rounds
        br i1 %r.more, label %r.head, label %r.exit
        r.exit:
        %r = phi {kind} [%r.old, %r.test], [{new.name}, %r.latch]""",
        effect=True,
        number=number,
    )


def tangle(f, kind):
    """Two blocks that may each be entered first and jump to the other: an irreducible loop."""
    number, first = next(f.program.numbers), f.value(kind).name
    parts = [
        rounds(f),
        "br label %r.before\nr.before:",
        f"br {f.value(FLAG)}, label %r.a, label %r.b",
    ]
    bodies = {own: body(f, kind, Value(kind, f"%v{number}.old{own}")) for own in "ab"}
    for own, other in ["ab", "ba"]:
        parts += [
            f"""r.{own}:
            %r.left{own} = phi i32 [%r.rounds, %r.before], [%r.less{other}, %r.end{other}]
            %r.old{own} = phi {kind} [{first}, %r.before], [{bodies[other][1]}, %r.end{other}]""",
            *bodies[own][0],
            f"""br label %r.end{own}
            r.end{own}:
            %r.less{own} = sub i32 %r.left{own}, 1
            %r.done{own} = icmp eq i32 %r.less{own}, 0
            br i1 %r.done{own}, label %r.exit, label %r.{other}""",
        ]
    ending = f"r.exit:\n%r = phi {kind} [{bodies['a'][1]}, %r.enda], [{bodies['b'][1]}, %r.endb]"
    return f.emit(kind, *parts, ending, effect=True, number=number)


def recur(callee, result):
    """Ends the callee with a call of itself, as often as a new parameter says."""
    caller, kind = callee.caller, result.kind
    times = caller.emit(None, f"%r = and {caller.value(WORD)}, 3")
    left = callee.parameter(WORD, WORD, times)
    callee.lasting.pop()
    passed = [declaration for declaration, _ in callee.parameters[:-1]]
    return callee.emit(
        kind,
        f"""br label %r.test
        r.test:
        %r.done = icmp eq {left}, 0
        br i1 %r.done, label %r.end, label %r.again
        r.again:
        %r.less = sub {left}, 1
        %r.inner = call {kind} @own.v{callee.number}({", ".join([*passed, "i32 %r.less"])})
        br label %r.end
        r.end:
        %r = phi {kind} [{result.name}, %r.test], [%r.inner, %r.again]""",
    )


def call(f, kind):
    callee = RandomFunction(f.program, f)
    callee.effects(2)
    result = callee.value(kind)
    recursive = f.chance(0.1)
    if recursive:
        result = recur(callee, result)
    declarations, arguments = ([pair[i] for pair in callee.parameters] for i in range(2))
    attributes = f.choose(
        "noinline", "noinline", "", "noinline optnone", *["alwaysinline"] * (not recursive)
    )
    name = callee.define(declarations, result, attributes)
    if f.chance(0.25):
        table = f.program.define(f"@own.r = addrspace(1) global ptr {name}")
        name = f.emit(Pointer(), f"%r = load volatile ptr, {Pointer(GLOBAL)} {table}").name
    text = f"%r = call {kind} {name}({', '.join(arguments)})"
    result = f.emit(kind, text, effect=True)
    # A second call keeps the first one's constants out of the callee.
    return f.emit(kind, text, effect=True) if f.chance(0.15) else result


def observation(f):
    if f.caller:
        return None
    f.observe(f.value(f.any_type()), any_nan=True)
    return True


PRODUCERS = {branches: 2, loop: 2, tangle: 1, call: 4}
EFFECTS = {observation: 2}
