"""
A random function grows on demand. Asked for a value of some type, it reuses one, takes an input, or
lets a rule make one, and the rule asks for its operands in turn. So no value is dead, and a
function's parameters are whatever its body came to need.
"""

from contextlib import contextmanager

from meaning.aggregates import Array, Struct
from meaning.builder import Function, Program, Value
from meaning.shapes import FORMATS, Shape, shape

USUAL_LANES = ["i8", "i16", "i32", "i32", "i64", *FORMATS]
ODD_LANES = ["i1", "i2", "i7", "i12", "i24", "i33", "i40", "i48", "i65", "i96", "i128", "i128"]
COUNTS = [1, 2, 2, 2, 3, 3, 4, 4, 5, 8, 16]
LARGEST_SHAPE = 32  # bytes
DEEPEST = 5


class RandomProgram(Program):
    """
    Each takes a few types and a part of the rules, so that those meet often. That finds more than
    drawing from everything (Groce and others, Swarm Testing, 2012).
    """

    def __init__(self, seed, producers, effects, spaces, is_optimised):
        super().__init__(f"ir {seed}")
        self.seed, seeded = seed, self.seeded
        lanes = seeded.sample(USUAL_LANES, 2) + seeded.sample(ODD_LANES, seeded.randrange(3))
        if is_optimised:  # opt would copy bytes as bfloat, of which the CPU changes signalling NaNs
            lanes = [lane.replace("bfloat", "half") for lane in lanes]
        self.lanes = [shape(lane).lane for lane in lanes]
        self.counts = seeded.choice(
            [[0], [0, 0, seeded.choice(COUNTS)], [0, *seeded.sample(COUNTS, 2)]]
        )
        self.producers = self.some_of(producers)
        self.effects = self.some_of(effects)
        self.region_size = seeded.choice([16, 32, 32, 64])
        self.region_alignment = seeded.choice([4, 8, 16, 16, 16])
        self.linear_addresses = seeded.choice([0, 0.3, 0.8])  # the share of them
        self.carried_values = seeded.choice([0, 0, 0.5])  # likewise, of their factors and bases
        self.spaces = spaces  # that a pointer's type may name
        # Then aggregates are aligned: opt 22 forgets a low alignment when it loads only a member.
        self.is_optimised = is_optimised
        self.budget = 0  # how many more times a rule may be used

    def some_of(self, rules):
        """From {rule: weight}, a list to choose from."""
        chosen = [rule for rule in rules if self.seeded.random() < 0.6] or rules
        return [rule for rule in chosen for _ in range(rules[rule])]


class RandomFunction(Function):
    def __init__(self, program, caller=None):
        super().__init__(program)
        self.caller = caller
        self.depth = caller.depth if caller else 0
        self.parameters = []  # each a declaration and what the caller passes
        self.lasting = []  # values that every block may use
        self.visible = []  # and those that this one may
        self.last_words = []  # what to do before returning

    def chance(self, probability):
        return self.seeded.random() < probability

    def choose(self, *options):
        return self.seeded.choice(options)

    def any_shape(self, count=None, real=None):
        """From the program's own, where it has a fitting lane."""
        lanes = [lane for lane in self.program.lanes if real in (None, Shape(lane).is_real)]
        lane = self.seeded.choice(lanes or [shape("float" if real else "i32").lane])
        if count is not None:
            return Shape(lane, count)
        kind = Shape(lane, self.seeded.choice(self.program.counts))
        return kind if kind.stored.size <= LARGEST_SHAPE else Shape(lane)

    def any_type(self):
        return self.around(self.any_shape())[0] if self.chance(0.2) else self.any_shape()

    def around(self, kind):
        """An aggregate that holds this type, and the path to it."""
        if self.chance(0.3) and kind.size <= 16:
            whole = Array(self.choose(1, 2, 3), kind)
            index = self.seeded.randrange(whole.count)
        else:
            members = [self.any_shape(0) for _ in range(self.choose(0, 1, 1, 2))]
            members.insert(index := self.seeded.randint(0, len(members)), kind)
            packed = self.chance(0.15) and not self.program.is_optimised
            whole = Struct(tuple(members), packed)
        if self.chance(0.2) and whole.size <= 32:
            outer, path = self.around(whole)
            return outer, (*path, index)
        return whole, (index,)

    def known(self, test):
        return [value for value in (*self.lasting, *self.visible) if test(value)]

    def remember(self, value):
        self.visible.append(value)
        return value

    def value(self, kind):
        is_leaf = self.program.budget <= 0 or self.chance(self.depth / DEEPEST)
        known = self.known(lambda value: value.kind == kind)
        if known and self.chance(0.6 if is_leaf else 0.15):
            return self.seeded.choice(known)
        if is_leaf:
            return self.constant(kind) if self.chance(0.15) else self.input(kind)
        return self.remember(self.apply(self.program.producers, kind) or self.input(kind))

    def apply(self, rules, *arguments):
        """Tries rules until one fits. One that does not gives None, and emits nothing."""
        self.program.budget -= 1
        self.depth += 1
        tries = (self.seeded.choice(rules)(self, *arguments) for _ in range(8))
        result = next(filter(None, tries), None)
        self.depth -= 1
        return result

    def effects(self, most):
        for _ in range(self.seeded.randint(0, most)):
            if self.program.budget > 0 and self.depth < DEEPEST:
                self.apply(self.program.effects)

    def input(self, kind):
        if self.caller:
            return self.parameter(kind, kind, self.caller.value(kind))
        if self.chance(0.08):
            self.lasting.append(parameter := self.program.add_parameter(kind))
            return parameter
        return self.remember(self.compose(kind, self.read))

    def parameter(self, kind, declaration, argument):
        name = f"%p{len(self.parameters)}"
        if isinstance(kind, Shape) and not kind.count and not kind.is_real and kind.bits < 32:
            declaration = f"{kind} {self.choose('', 'signext', 'zeroext')}"
        self.parameters.append((f"{declaration} {name}", f"{declaration} {argument.name}"))
        self.lasting.append(Value(kind, name))
        return self.lasting[-1]

    def exact(self, kind):
        """A Shape whose bits are defined, so no NaN."""
        value = self.value(kind)
        if not kind.is_real:
            return value
        other = kind.splat(kind.lane.encode(1.5))
        return self.emit(
            kind,
            f"%r.nan = fcmp uno {value}, {value.name}",
            f"%r = select {kind.of('i1')} %r.nan, {kind} {other}, {value}",
        )

    @contextmanager
    def scope(self, *values):
        """Yields the list that takes the statements of a nested block."""
        block, visible = self.block, self.visible
        self.block, self.visible = [], [*visible, *values]
        yield self.block
        self.block, self.visible = block, visible

    def leave(self):
        for action in self.last_words:
            action()
