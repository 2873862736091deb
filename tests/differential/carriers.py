"""Ways in which unoptimised code hands a value on. An optimiser finds it again, a rule may not."""

from meaning.builder import Value

# Each makes %r of %x, which has type T. %r.box is a variable of the type BOX, as is %r.spare.
BOX = "{i64, T}"
PUT = (
    "%r.member = getelementptr inbounds BOX, ptr %r.box, i32 0, i32 1\nstore T %x, ptr %r.member\n"
)
GET = "%r.source = getelementptr inbounds i8, ptr %r.holder, i64 8\n%r = load T, ptr %r.source"
STATEMENTS = [
    f"{PUT}{GET.replace('%r.holder', '%r.box')}",
    f"""{PUT}call void @llvm.memcpy(ptr align 8 %r.spare, ptr align 8 %r.box, i64 16, i1 0)
    {GET.replace("%r.holder", "%r.spare")}""",
    f"{PUT}store ptr %r.box, ptr %r.spare\n%r.holder = load ptr, ptr %r.spare\n{GET}",
    f"{PUT}%r.whole = load BOX, ptr %r.box\n%r = extractvalue BOX %r.whole, 1",
]
# The same with a function, which calls itself CALLEE.
CALLS = {
    f"{PUT}%r = call T CALLEE(ptr %r.box)": f"T CALLEE(ptr %r.holder) {{\n{GET}\nret T %r\n}}",
    f"{PUT}%r = call T CALLEE(ptr byval(BOX) align 8 %r.box)": (
        f"T CALLEE(ptr byval(BOX) align 8 %r.holder) {{\n{GET}\nret T %r\n}}"
    ),
    f"call void CALLEE(ptr %r.box, T %x)\n{GET.replace('%r.holder', '%r.box')}": (
        f"void CALLEE(ptr %r.box, T %x) {{\n{PUT}ret void\n}}"
    ),
    "%r.whole = insertvalue BOX zeroinitializer, T %x, 1\n%r = call T CALLEE(BOX %r.whole)": (
        "T CALLEE(BOX %whole) {\n%r = extractvalue BOX %whole, 1\nret T %r\n}"
    ),
}


def carried(f, value):
    """Most often the value itself. What carries it is never dropped, so its range is kept."""
    if not f.chance(f.program.carried_values):
        return value

    def spelled(text):
        return text.replace("BOX", BOX).replace("T", str(value.kind))

    text = f.choose(*STATEMENTS, *CALLS)
    if text in CALLS:
        definition = spelled(CALLS[text]).replace("CALLEE", "@own.r")
        text = text.replace("CALLEE", f.program.define(f"define internal {definition}"))
    for name in ("%r.box", "%r.spare"):
        variable = f.emit(None, spelled("%r = alloca BOX, align 8"), into=f.entry)
        text = text.replace(name, variable.name)
    return Value(value.kind, f.emit(None, spelled(text).replace("%x", value.name)).name)
