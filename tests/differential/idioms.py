"""
Runs of instructions that a back end knows as one: bit fields, wide products, clamps, permutations
of bytes. Single random operations seldom add up to these. The templates are arithmetic.py's, and W
is T at twice the width.
"""

from meaning.aggregates import Aggregate
from meaning.shapes import Shape, shape

from .arithmetic import INTEGER_TESTS, REAL_TESTS, SHIFTS, expand

EXTENSIONS = ["sext", "zext"]
SUMS = ["add", "sub", "or", "xor"]


def bit_field(f):
    right = f.choose("lshr", "ashr")
    return f.choose(
        f"%r.down = {right} T %x, #shift\n%r = and T %r.down, #ones",
        f"%r.field = and T %x, #run\n%r = {right} T %r.field, #shift",
        f"%r.up = shl T %x, #shift\n%r = {right} T %r.up, #{f.choose('shift', 'shift_b')}",
        f"""%r.rest = xor T #run, #-1
        %r.kept = and T %x, %r.rest
        %r.up = shl T %y, #shift
        %r.field = and T %r.up, #run
        %r = {f.choose("or", "add")} T %r.kept, %r.field""",
        f"""%r.count = and T %y, #mask
        %r.from = and T %z, #mask
        %r.bit = shl T #1, %r.count
        %r.ones = add T %r.bit, #-1
        %r.down = {right} T %x, %r.from
        %r = and T %r.down, %r.ones""",
        f"""%r.by = and T %y, #mask
        %r.minus = sub T #0, %y
        %r.back = and T %r.minus, #mask
        %r.up = shl T %x, %r.by
        %r.down = lshr T {f.choose("%x", "%z")}, %r.back
        %r = or T %r.up, %r.down""",
    )


def permutation(f):
    lines = ["%r.sum0 = and T %x, #byte"]
    for i, letter in enumerate("bcd"[: f.choose(1, 2, 3)]):
        lines += [
            f"%r.moved{i} = {f.choose(*SHIFTS)} T {f.choose('%x', '%y')}, #bytes_{letter}",
            f"%r.byte{i} = and T %r.moved{i}, #byte_{letter}",
            f"%r.sum{i + 1} = {f.choose('or', *SUMS)} T %r.sum{i}, %r.byte{i}",
        ]
    return "\n".join(lines).replace(f"%r.sum{i + 1}", "%r")


def widened(f):
    """Such as the high half of a product, a rounded average, or a sum that saturates."""
    first = f.choose(*EXTENSIONS)
    ending = f.choose(
        f"%r.by = zext T #{f.choose('bits', 'shift', '1')} to W\n"
        f"%r.last = {f.choose('lshr', 'ashr')} W %r.total, %r.by",
        f"""%r.high = {first} T #ones to W
        %r.low = sext T #{f.choose("0", "small")} to W
        %r.below = call W @llvm.smin(W %r.total, W %r.high)
        %r.last = call W @llvm.smax(W %r.below, W %r.low)""",
    )
    return f"""%r.x = {first} T %x to W
        %r.y = {f.choose(first, *EXTENSIONS)} T {f.choose("%y", "%y", "#any")} to W
        %r.z = {f.choose(*EXTENSIONS)} T {f.choose("%z", "#0", "#1")} to W
        %r.exact = {f.choose("mul", "mul", "add", "sub")} W %r.x, %r.y
        %r.total = add W %r.exact, %r.z
        {ending}
        %r = trunc W %r.last to T"""


def narrowed(f):
    """Operands that a back end can tell to be short."""
    lines = [
        f.choose(
            f"%r.{name} = and T %{name}, #ones",
            f"%r.{name} = {f.choose(*SHIFTS)} T %{name}, #shift",
            f"%r.up{name} = shl T %{name}, #bytes\n%r.{name} = ashr T %r.up{name}, #bytes",
        )
        for name in "xy"
    ]
    lines.append(f"%r.first = {f.choose('mul', 'mul', 'add', 'sub')} T %r.x, %r.y")
    ending = f.choose(
        "add T %r.first, %z", "ashr T %r.first, #shift_b", "sdiv T %r.first, #divisor"
    )
    return "\n".join([*lines, f"%r = {ending}"])


def with_flag(f):
    test = f"icmp {f.choose(*INTEGER_TESTS)} T"
    return f.choose(
        f"%r.flag = {f.choose(*EXTENSIONS)} B %c to T\n"
        f"%r = {f.choose(*SUMS, 'and', 'mul')} T %x, %r.flag",
        "%r = select B %c, T #small, T #small_b",
        f"""%r.sum = add T %x, %y
        %r.c = {test} %r.sum, %x
        %r.carry = {f.choose(*EXTENSIONS)} B %r.c to T
        %r = {f.choose("add", "sub")} T %z, %r.carry""",
        f"""%r.c = {test} %x, %y
        %r.up = sub T %x, %y
        %r.down = sub T %y, %x
        %r.distance = select B %r.c, T %r.up, T %r.down
        %r = add T %r.distance, {f.choose("%z", "#0")}""",
        f"%r.c = {test} %x, #small\n%r.minus = sub T #0, %x\n%r = select B %r.c, T %r.minus, T %x",
    )


def bound(f, kind, x, limit, name):
    """A comparison with a limit, and a choice between the same two: by a select or by a branch."""
    test = f"fcmp {f.choose(*REAL_TESTS)}" if kind.is_real else f"icmp {f.choose(*INTEGER_TESTS)}"
    first, second = f.choose((x, limit), (limit, x))
    if kind.count or f.chance(0.5):
        choice = f"%{name} = select B %{name}.c, T {first}, T {second}"
    else:
        label = name.replace(".", "_")
        choice = f"""br i1 %{name}.c, label %r.{label}1, label %r.{label}2
            r.{label}1:
            br label %r.{label}3
            r.{label}2:
            br label %r.{label}3
            r.{label}3:
            %{name} = phi T [{first}, %r.{label}1], [{second}, %r.{label}2]"""
    return f"%{name}.c = {test} T {x}, {limit}\n{choice}"


def clamp(f, kind):
    if isinstance(kind, Aggregate):
        return None
    if f.chance(0.5):
        return expand(f, kind, bound(f, kind, "%x", f.choose("#small", "#any"), "r"))
    lines = bound(f, kind, "%x", "#small", "r.once"), bound(f, kind, "%r.once", "#small_b", "r")
    return expand(f, kind, "\n".join(lines))


def idiom(f, kind):
    if not isinstance(kind, Shape) or kind.is_real or not 8 <= kind.lane.bits <= 64:
        return None
    writer = f.choose(bit_field, bit_field, permutation, widened, narrowed, with_flag)
    return expand(f, kind, writer(f))


def recurrence(f, kind):
    """A loop that an optimiser may replace by a formula, or by an instruction that counts bits."""
    if not isinstance(kind, Shape) or kind.is_real or kind.count or not 8 <= kind.bits <= 64:
        return None
    start, step = f.choose(
        ("freeze T %x", "lshr T %r.i, 1"),
        ("freeze T %x", "shl T %r.i, 1"),
        ("freeze T %x", "and T %r.i, %r.less"),
        ("freeze T %x", "udiv T %r.i, 10"),
        ("and T %x, 15", "add T %r.i, -1"),
        ("and T %x, 60", "add T %r.i, -4"),
        ("or T %x, -16", "add T %r.i, 1"),
    )
    term = f.choose("1", "1", "%y", "%r.i", "%r.square", "%r.sum", "#small")
    return expand(
        f,
        kind,
        f"""%r.start = {start}
        br label %r.before
        r.before:
        br label %r.head
        r.head:
        %r.i = phi T [%r.start, %r.before], [%r.next, %r.body]
        %r.sum = phi T [{f.choose("%z", "0")}, %r.before], [%r.more, %r.body]
        %r.done = icmp eq T %r.i, 0
        br i1 %r.done, label %r.exit, label %r.body
        r.body:
        %r.less = add T %r.i, -1
        %r.square = mul T %r.i, %r.i
        %r.next = {step}
        %r.more = {f.choose("add", *SUMS, "mul")} T %r.sum, {term}
        br label %r.head
        r.exit:
        %r = phi T [%r.sum, %r.head]""",
    )


def table(f, kind):
    """A switch between constants."""
    if isinstance(kind, Aggregate):
        return None
    tested, low = f.choose(*map(shape, ["i8", "i32", "i64"])), f.choose(0, 0, -3, 1)
    numbers = [low + n for n in f.seeded.sample(range(8), f.choose(3, 5, 8))]
    entry = f.choose("#any", "#small")
    cases = " ".join(f"{tested} {n}, label %r.arm{i + 1}" for i, n in enumerate(numbers))
    arms = range(len(numbers) + 1)
    lines = [
        f"%r.key = {f.choose('srem', 'urem')} {f.value(tested)}, {f.choose(8, 9)}",
        f"switch {tested} %r.key, label %r.arm0 [{cases}]",
        *(f"r.arm{i}:\nbr label %r.join" for i in arms),
        f"r.join:\n%r = phi T {', '.join(f'[{entry}_{i}, %r.arm{i}]' for i in arms)}",
    ]
    return expand(f, kind, "\n".join(lines))


PRODUCERS = {recurrence: 1, table: 1, idiom: 10, clamp: 3}
