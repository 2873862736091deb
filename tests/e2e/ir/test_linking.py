"""Which definition a name gets, under which name it is exported, and what PTX cannot say."""

import re
import struct
from pathlib import Path

import pytest

from harness import kernels, run
from harness.device_code import cuobjdump, kernel_names, machine_code
from harness.executor import Launch, Pointer, execute

FAULTS = Path(__file__).with_name("faults")
WORDS = 64
ROUTES = [("nvvm", "sm_80"), ("nvvm", "sm_100"), ("llvm", "sm_80")]
every_route = pytest.mark.parametrize("route", ROUTES, ids="-".join)


@pytest.fixture
def route():
    return ROUTES[0]


@pytest.fixture
def reply(warm_daemon, route):
    backend, arch = route
    return lambda *modules, **meta: warm_daemon.compile(
        *modules, **{"backend": backend, "arch": arch, **meta}
    )


@pytest.fixture
def ptx(reply):
    """PTX that ptxas has taken."""

    def compiled(*modules, **meta):
        reply(*modules, emit="cubin", **meta).ok()
        return reply(*modules, **meta).ok().output.decode()

    return compiled


def kernel(body, name="k"):
    return f"define ptx_kernel void @{name}(ptr %p) {{\n{body}\nret void\n}}\n"


def constant(name, value, linkage=""):
    return f"define {linkage} i64 @{name}() noinline {{ ret i64 {value} }}\n"


def results(*expressions):
    """A kernel that stores the value of each (type, instruction) in a word of its own."""
    return kernel(
        "\n".join(
            f"%v{i} = {instruction}\n%at{i} = getelementptr i64, ptr %p, i64 {i}\n"
            f"store {kind} %v{i}, ptr %at{i}"
            for i, (kind, instruction) in enumerate(expressions)
        )
    )


def calls(*names):
    return results(*(("i64", f"call i64 @{name}()") for name in names))


def declared(*names):
    return "".join(f"declare i64 @{name}()\n" for name in names)


def launch(code, name="k", **options):
    return execute(code, [Launch(name, [Pointer(0)])], [bytes(8 * WORDS)], **options)


def words(code, count, name="k"):
    return list(struct.unpack_from(f"<{count}Q", launch(code, name).buffers[0]))


def bits(number):
    return struct.unpack("<Q", struct.pack("<d", number))[0]


# A signature, constant arguments that an optimiser could fold, and what C gives for them.
C_LIBRARY = {
    "y1": ("double", "double 0.0", bits(float("-inf"))),
    "sin": ("double", "double 0.0", 0),
    "fabs": ("double", "double -2.0", bits(2)),
    "sqrt": ("double", "double 4.0", bits(2)),
    "pow": ("double", "double 2.0, double 1.0", bits(2)),
    "floor": ("double", "double 2.5", bits(2)),
    "fmax": ("double", "double 2.0, double 1.0", bits(2)),
    "abs": ("i32", "i32 -3", 3),
    "strlen": ("i64", "ptr @text", 2),
    "memcmp": ("i32", "ptr @text, ptr @text, i64 2", 0),
    "putchar": ("i32", "i32 33", 33),
    "puts": ("i32", "ptr @text", 1),
}


def prototype(name):
    result, arguments, _ = C_LIBRARY[name]
    return f"{result} @{name}({', '.join(a.split()[0] for a in arguments.split(','))})"


USES_C = '@text = private constant [3 x i8] c"hi\\00"\n' + results(
    *((kind, f"call {kind} @{name}({given})") for name, (kind, given, _) in C_LIBRARY.items())
)
DECLARES_C = "".join(f"declare {prototype(name)}\n" for name in C_LIBRARY)
DEFINES_C = "".join(
    f"define {prototype(name)} {{ ret {kind} {'42.0' if kind == 'double' else 42} }}\n"
    for name, (kind, *_) in C_LIBRARY.items()
)


@every_route
@pytest.mark.parametrize("where", ["module", "input", "lazy input", "library", "object"])
def test_a_programs_own_c_library_wins(ptx, where):
    user = DECLARES_C + USES_C
    code = {
        "module": lambda: ptx(DEFINES_C + USES_C),
        "input": lambda: ptx(user, DEFINES_C),
        "lazy input": lambda: ptx(
            user, DEFINES_C, inputs=[{"name": "a"}, {"name": "b", "lazy": True}]
        ),
        "library": lambda: ptx(DEFINES_C + USES_C, relocatable=True),
        "object": lambda: [ptx(module, relocatable=True) for module in (user, DEFINES_C)],
    }[where]()
    own = [bits(42) if kind == "double" else 42 for kind, *_ in C_LIBRARY.values()]
    assert words(code, len(own)) == own


@every_route
@pytest.mark.parametrize("linkage", ["", "extern_weak"])
@pytest.mark.parametrize("relocatable", [False, True])
def test_without_its_own_a_program_gets_ours(ptx, linkage, relocatable):
    code = ptx(
        DECLARES_C.replace("declare", f"declare {linkage}") + USES_C, relocatable=relocatable
    )
    assert words(code, len(C_LIBRARY)) == [value for *_, value in C_LIBRARY.values()]
    assert launch(code).printed == "!hi\n"


@pytest.mark.parametrize("form", ["ptx", "cubin", "object", "archive", "ltoir"])
def test_a_linker_takes_the_programs_own_function(reply, folder, form):
    user = "declare i32 @abs(i32)\n" + results(
        ("i32", "load i32, ptr %p"), ("i32", "call i32 @abs(i32 %v0)")
    )
    own = reply(
        "define i32 @abs(i32 %x) { %y = xor i32 %x, 424242 ret i32 %y }",
        emit=form.replace("archive", "object"),
        relocatable=form != "ltoir",
    ).ok()
    image = own.output
    if form == "archive":
        (folder / "own.o").write_bytes(image)
        run("ar", "qc", folder / "libown.a", folder / "own.o")
        image = (folder / "libown.a").read_bytes()
    assert hex(424242) in cuobjdump(reply(user, image, emit="cubin").ok().output, "--dump-sass")


@every_route
def test_hand_written_ptx_wins_too(ptx, reply):
    user, own = ((FAULTS / name).read_text() for name in ("own-libm-user.ll", "own-libm.ptx"))
    assert words([ptx(user, relocatable=True), own], 1) == [bits(42)]
    assert len(machine_code(reply(user, own, emit="cubin").ok().output)["y1"]) < 32


@every_route
def test_a_weak_malloc_allocates(ptx):
    assert words(ptx((FAULTS / "weak-malloc.ll").read_text()), 1) != [0]


@every_route
def test_puts_can_be_called_through_a_pointer(ptx):
    module = """
        declare i32 @puts(ptr)
        @text = private constant [3 x i8] c"hi\\00"
        @hook = global ptr @puts
    """ + kernel("%f = load volatile ptr, ptr @hook\ncall i32 %f(ptr @text)")
    assert launch(ptx(module)).printed == "hi\n"


@every_route
def test_a_weak_reference_finds_what_libdevice_has_and_is_otherwise_null(ptx):
    module = """
        declare extern_weak double @__nv_fabs(double)
        declare extern_weak void @absent()
        @missing = extern_weak global i32
    """ + results(
        ("double", "call double @__nv_fabs(double -2.0)"),
        ("i64", "ptrtoint ptr @absent to i64"),
        ("i64", "ptrtoint ptr @missing to i64"),
    )
    assert words(ptx(module), 3) == [bits(2), 0, 0]


# As Zig 0.16 writes a module that exports a variable, a function, and a kernel under two names.
ALIASED = """
@main.counter = private unnamed_addr global i64 3
@counter = alias i64, ptr @main.counter
@next = alias i64 (), ptr @main.next
@first = alias void (ptr), ptr @main.kernel
@second = alias void (ptr), ptr @main.kernel
define private i64 @main.next() noinline {
  %old = atomicrmw add ptr @main.counter, i64 1 monotonic
  ret i64 %old
}
define private ptx_kernel void @main.kernel(ptr %p) unnamed_addr "nvvm.maxntid"="64" {
  %v = call i64 @main.next()
  store i64 %v, ptr %p
  ret void
}
"""


@every_route
@pytest.mark.parametrize("meta", [{}, {"relocatable": True}, {"split": True}], ids=str)
def test_what_is_exported_through_an_alias_has_that_name(ptx, meta):
    code = ptx(ALIASED, **meta)
    assert sorted(re.findall(r"\.entry (\w+)", code)) == ["first", "second"]
    assert code.count(".maxntid") == 2
    assert bool(re.search(r"\.visible \.func.* next\(", code)) == ("relocatable" in meta)

    launches = [Launch("first", [Pointer(0)]), Launch("second", [Pointer(0, 8)])]
    outcome = execute(code, launches, [bytes(16)], variables={"counter": struct.pack("<Q", 10)})
    assert struct.unpack("<3Q", outcome.buffers[0] + outcome.variables["counter"]) == (10, 11, 12)


@every_route
def test_a_kernel_keeps_its_own_name_beside_an_alias(ptx):
    jump = "store volatile ptr blockaddress(@k, %end), ptr %p\n%to = load volatile ptr, ptr %p\n"
    jump += "indirectbr ptr %to, [label %end]\nend:\n"
    code = ptx("@other = alias void (ptr), ptr @k\n" + kernel(jump + "store i64 5, ptr %p"))
    assert words(code, 1, "k") == words(code, 1, "other") == [5]


def test_a_header_gives_the_types_behind_an_alias(reply):
    header = reply(ALIASED, emit="object", header=True).ok().blobs[-1].decode()
    assert re.search(r"int64_t counter_symbol", header)
    assert len(re.findall(r"stream,\s+void \*arg0", header)) == 2


def test_aliases_survive_link_time_optimisation(reply):
    library = constant("f", 1) + "@g = alias i64 (), ptr @f"
    ltoir = [reply(module, emit="ltoir").ok().output for module in (ALIASED, library)]
    cubin = reply(declared("g") + calls("g"), *ltoir, emit="cubin").ok().output
    assert kernel_names(cubin) == ["first", "k", "second"]


@every_route
def test_a_weak_alias_gives_way_and_its_target_does_not(ptx):
    module = "@hook = weak alias i64 (), ptr @usual\n" + constant("usual", 1, "internal")
    code = ptx(module + calls("hook", "usual"), relocatable=True)
    assert words(code, 2) == [1, 1]
    assert words([code, ptx(constant("hook", 2))], 2) == [2, 1]


def test_a_functions_second_name_is_an_alias_of_ptx(reply):
    library = reply(constant("f", 1) + "@g = alias i64 (), ptr @f", backend="auto").ok()
    assert b".alias g, f" in library.output
    reply(declared("g") + calls("g"), library.output, emit="cubin").ok()


@every_route
def test_a_variables_second_name_works_only_inside_its_module(ptx, reply):
    module = """
        @pair = global [2 x i64] [i64 1, i64 2]
        @tail = alias i64, getelementptr (i64, ptr @pair, i64 1)
    """ + results(("i64", "load i64, ptr @tail"))
    assert words(ptx(module), 1) == [2]
    assert "tail is a second name" in reply(module).log
    assert "tail is a second name" in reply(module, relocatable=True).message


MADE_UP = [
    *("func_retval0", "retval0", "param0", "param1", "prototype_0", "temp_param_reg"),
    *("__local_depot0", "__local_depot1", "get_param_0", "k_param_0", "$L__BB0_1", "$L__BB0_2"),
]


@every_route
@pytest.mark.parametrize("linkage", ["", "internal"])
@pytest.mark.parametrize("kind", ["variable", "function"])
def test_a_name_that_a_back_end_makes_up_is_free_for_programs(ptx, linkage, kind):
    values = {name: 1 << i for i, name in enumerate(MADE_UP)}
    if kind == "variable":
        symbols = [f"@{name} = {linkage} global i64 {value}" for name, value in values.items()]
        reads = [f"load volatile i64, ptr @{name}" for name in values]
    else:
        symbols = [
            f"define {linkage} i64 @{name}(i64 %x, i64 %y) noinline {{\n"
            f"%v = mul i64 %x, {value}\nret i64 %v }}"
            for name, value in values.items()
        ]
        reads = [f"call i64 @{name}(i64 %one, i64 %one)" for name in values]
    sums = [f"%r{i} = {read}\n%s{i + 1} = add i64 %s{i}, %r{i}" for i, read in enumerate(reads)]
    module = "\n".join(
        [
            *symbols,
            "define i64 @get(i64 %x) noinline {",
            "%slot = alloca [4 x i64]\n%at = getelementptr i64, ptr %slot, i64 %x",
            "store volatile i64 1, ptr %at\n%one = load volatile i64, ptr %at",
            "%none = icmp ne i64 %one, 1\nbr i1 %none, label %skip, label %sum",
            "skip:\nret i64 0\nsum:\n%s0 = add i64 0, 0",
            *sums,
            f"ret i64 %s{len(sums)} }}",
            kernel("%x = load i64, ptr %p\n%v = call i64 @get(i64 %x)\nstore i64 %v, ptr %p"),
        ]
    )
    code = ptx(module, relocatable=True)
    assert words(code, 1) == [sum(values.values())]
    if not linkage:
        exported = re.findall(r"\.visible .* ([\w$]+)(?:\(| =)", code)
        assert set(exported) == {*MADE_UP, "get", "k"}


@pytest.mark.parametrize("name", ["A7", "WARP_SZ", "function_name", "inlined_at"])
def test_a_word_that_ptx_reserves_is_refused_only_if_it_is_exported(ptx, reply, name):
    module = f"@{name} = global i64 6\n" + results(("i64", f"load volatile i64, ptr @{name}"))
    assert f'"{name}"' in reply(module).message
    assert words(ptx(module.replace("= global", "= internal global")), 1) == [6]


@every_route
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ("@a = global {ptr, i64} {ptr @a, i64 7}", "of a leads back to its own address, "),
        (
            "@a = global ptr @b\n@b = internal global ptr @c\n@c = global ptr @a",
            "of a .* through c",
        ),
        ("@a = global ptr @b\n@b = global i64 ptrtoint (ptr @b to i64)", "of b leads back"),
    ],
    ids=["itself", "three", "beyond"],
)
def test_a_cycle_of_initial_values_is_refused_by_name(reply, variables, message):
    assert re.search(message, reply(variables + "\n" + kernel("store ptr @a, ptr %p")).message)


@every_route
def test_what_only_looks_like_a_cycle_compiles(ptx):
    module = """
        @top = global [2 x ptr] [ptr @shared, ptr @shared]
        @shared = global ptr @reader
        @dead = internal global ptr @dead
        define i64 @reader() {
          %left = load ptr, ptr @top
          %same = icmp eq ptr %left, @shared
          %v = zext i1 %same to i64
          ret i64 %v
        }
    """ + kernel("%f = load ptr, ptr @shared\n%v = call i64 %f()\nstore i64 %v, ptr %p")
    assert words(ptx(module), 1) == [1]


@every_route
def test_shared_memory_has_no_initial_values(reply):
    def compiled(value):
        use = kernel("store volatile i32 1, ptr addrspace(3) @weights")
        return reply(f"@weights = internal addrspace(3) global [2 x i32] {value}\n" + use)

    assert "weights has an initial value" in compiled("[i32 0, i32 6]").message
    assert "weights will not start as zeros" in compiled("zeroinitializer").ok().log
    assert not compiled("undef").ok().log
    assert not compiled("poison").ok().log


def test_a_linkonce_definition_serves_a_later_input(ptx):
    user = declared("f") + constant("g", "%v").replace("ret", "%v = call i64 @f() ret")
    assert words(ptx(declared("g") + calls("g"), constant("f", 9, "linkonce_odr"), user), 1) == [9]


def test_many_inputs_link_as_if_one_by_one(ptx, reply):
    def link(i):
        return (
            f"""
            %pair = type {{i64, [{i} x i8]}}
            @own = internal global %pair {{i64 {i}, [{i} x i8] zeroinitializer}}
            declare i64 @f{i + 1}()
            define i64 @f{i}() {{
              %rest = call i64 @f{i + 1}()
              %mine = load volatile i64, ptr @own
              %sum = add i64 %rest, %mine
              ret i64 %sum
            }}
        """
            + constant("weak", i, "weak") * (i >= 37)
        )

    inputs = [declared("f0", "weak") + calls("f0", "weak"), *map(link, range(100))]
    assert words(ptx(*inputs, constant("f100", 0)), 2) == [sum(range(100)), 37]
    assert "in input51.ll and in input101.ll" in reply(*inputs, constant("f50", 0)).message


@every_route
def test_the_ir_of_several_inputs_is_one_module(reply):
    modules = [kernels.small(), kernels.small().replace("@kernel", "@other")]
    text = reply(*modules, emit="ir").ok().output
    run("llvm-as-22", "-o", "/dev/null", input=text, text=False)
    assert kernel_names(reply(text, emit="cubin").ok().output) == ["kernel", "other"]
