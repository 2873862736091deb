"""Rules that use variables. One has a type, and is only used as that type or its members."""

from dataclasses import dataclass

from meaning.aggregates import GENERIC, GLOBAL, LOCAL, SHARED, Array, Pointer, leaves
from meaning.builder import Value, copy

from .memory import WORD, choice, generic, volatile


@dataclass(frozen=True)
class Variable(Pointer):
    content: object = None


def known_variables(f, content):
    return f.known(lambda value: getattr(value.kind, "content", None) == content)


def kernel_parameter(f, content):
    pointer = f.program.add_parameter(content, content.alignment)
    f.lasting.append(Value(Variable(content=content), pointer.name))
    return f.lasting[-1]


def new_variable(f, content):
    origin = f.choose(LOCAL, LOCAL, SHARED, GLOBAL)
    alignment = content.alignment
    if origin == GLOBAL:
        values = Array(f.program.threads, content)
        start = f.own_element(content, GLOBAL, alignment, f.constant(values).name)
        return f.remember(Value(Variable(GLOBAL, GLOBAL, content), start.name))
    if f.caller and f.chance(0.4):
        argument = generic(f.caller, variable_of(f.caller, content))
        declaration = f.choose("ptr", f"ptr byval({content}) align {alignment}")
        return f.parameter(Variable(content=content), declaration, argument)
    if not f.caller and f.chance(0.25):
        parameter = kernel_parameter(f, content)
        if f.chance(0.5):  # or else it may be copied
            return parameter
    start = f.alloca(content) if origin == LOCAL else f.own_element(content, SHARED, alignment)
    others = known_variables(f, content)
    if others:
        fill = copy(start, f.choose(*others), content.size, [alignment] * 2)
    else:
        fill = f"store {f.value(content)}, {start}"
    kind = Variable(start.kind.space, origin, content)
    return f.remember(f.emit(kind, fill, f"%r = bitcast {start} to {kind}"))


def variable_of(f, content):
    known = known_variables(f, content)
    return f.choose(*known) if known and f.chance(0.7) else new_variable(f, content)


def perhaps_another(f, variable):
    if f.chance(0.85):
        return variable
    content = variable.kind.content
    pair = [generic(f, each) for each in (variable, variable_of(f, content))]
    return f.remember(choice(f, Variable(GENERIC, None, content), *pair))


def member(f, variable, path):
    """The operands of an access. An array's index is chosen anew, perhaps at run time."""
    variable = perhaps_another(f, variable)
    kind, lines, steps = variable.kind.content, [], ["i32 0"]
    alignment = kind.alignment
    for level, index in enumerate(path):
        steps.append(f"i32 {index}")
        if isinstance(kind, Array) and f.chance(0.5):
            lines.append(f"%r.index{level} = urem {f.value(WORD)}, {kind.count}")
            steps[-1] = f"i32 %r.index{level}"
        alignment = 1 if kind.packed else min(alignment, kind.members[index].alignment)
        kind = kind.members[index]
    lines.append(
        f"%r = getelementptr inbounds {variable.kind.content}, {variable}, {', '.join(steps)}"
    )
    return f"{f.emit(Pointer(variable.kind.space), *lines)}, align {alignment}"


def members_of_variables(f):
    for variable in f.known(lambda value: isinstance(value.kind, Variable)):
        content = variable.kind.content
        yield variable, content, ()
        yield from ((variable, leaf.kind, leaf.path) for leaf in leaves(content) if leaf.path)


def load_member(f, kind):
    known = [(variable, path) for variable, each, path in members_of_variables(f) if each == kind]
    if known and f.chance(0.7):
        variable, path = f.choose(*known)
    else:
        content, path = f.around(kind) if kind.size <= 32 and f.chance(0.7) else (kind, ())
        variable = new_variable(f, content)
        f.effects(1)
    return f.emit(kind, f"%r = load {volatile(f)} {kind}, {member(f, variable, path)}")


def store_member(f):
    if not (known := list(members_of_variables(f))):
        return None
    variable, kind, path = f.choose(*known)
    text = f"store {volatile(f)} {f.value(kind)}, {member(f, variable, path)}"
    return f.emit(None, text, effect=True)


PRODUCERS = {load_member: 3}
EFFECTS = {store_member: 4}
