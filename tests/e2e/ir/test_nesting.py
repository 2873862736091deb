"""What nests past a stated limit is refused by that limit, and what stays within it compiles."""

import pytest

from harness import run

LIMIT, METADATA_LIMIT = 1000, 10_000


def kernel(body=""):
    return f"define ptx_kernel void @k(ptr %p) {{\n{body}\nret void\n}}\n"


def chain(depth, first, link, order):
    return "\n".join([first, *(link.format(i, i - 1) for i in range(1, depth))][::order]) + "\n"


def arrays(depth):
    return f"@v = global {'[1 x ' * depth}i8{']' * depth} zeroinitializer\n" + kernel()


def structs(depth, order=-1):
    types = chain(depth, "%t0 = type {i8}", "%t{} = type {{%t{}}}", order)
    return types + f"@v = global %t{depth - 1} zeroinitializer\n" + kernel()


def structs_of_arrays(depth):
    """Neither the brackets nor the names pass the limit alone."""
    link = "%t{} = type {{" + "[1 x " * 49 + "%t{}" + "]" * 49 + "}}"
    types = chain(depth // 50, "%t0 = type {i8}", link, -1)
    return types + f"@v = global %t{depth // 50 - 1} zeroinitializer\n" + kernel()


def constants(depth):
    address = "getelementptr (i8, ptr " * depth + "@v" + ", i64 1)" * depth
    return "@v = global i8 0\n" + kernel(f"store ptr {address}, ptr %p")


def aliases(depth):
    names = chain(depth, "@a0 = global i8 0", "@a{} = internal alias i8, ptr @a{}", 1)
    return names + kernel(f"store ptr @a{depth - 1}, ptr %p")


def metadata(depth, link="!{} = !{{!{}}}"):
    return kernel(f"store i8 0, ptr %p, !note !{depth - 1}") + chain(depth, "!0 = !{}", link, -1)


def named_metadata(depth):
    nodes = chain(depth, "!0 = !{}", "!{} = distinct !{{null, !{}}}", 1)
    return kernel() + f"!notes = !{{!{depth - 1}}}\n" + nodes


SHAPES = {
    arrays: LIMIT,
    structs: LIMIT,
    structs_of_arrays: LIMIT,
    constants: LIMIT,
    aliases: LIMIT,
    metadata: METADATA_LIMIT,
    named_metadata: METADATA_LIMIT,
}
every_shape = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)


def bitcode(text):
    command = 'ulimit -s "$(ulimit -Hs)" && exec llvm-as-22 --disable-verify'
    return run("sh", "-c", command, input=text.encode(), text=False).stdout


def assert_refused(daemon, module, limit):
    reply = daemon.compile(module)
    assert reply.status == "invalid_input"
    assert f"nested deeper than the limit of {limit} levels" in reply.message


@every_shape
def test_a_depth_that_would_overflow_a_stack_is_refused(warm_daemon, shape):
    assert_refused(warm_daemon, shape(100_000), SHAPES[shape])


@pytest.mark.parametrize("shape", [arrays, constants, metadata], ids=lambda shape: shape.__name__)
def test_so_it_is_in_bitcode(warm_daemon, shape):
    assert_refused(warm_daemon, bitcode(shape(100_000)), SHAPES[shape])


@every_shape
@pytest.mark.parametrize("form", [str, bitcode])
def test_the_limit_lies_where_it_is_said_to(warm_daemon, shape, form):
    limit = SHAPES[shape]
    assert_refused(warm_daemon, form(shape(limit + 100)), limit)
    for backend in ("nvvm", "llvm"):
        assert (
            b".entry k" in warm_daemon.compile(form(shape(limit - 5)), backend=backend).ok().output
        )


def test_typed_pointers_and_lists_of_variables_are_no_nesting(warm_daemon):
    types = chain(2 * LIMIT, "%t0 = type {i8}", "%t{} = type {{%t{}*}}", 1)
    variables = chain(2 * LIMIT, "@v0 = global ptr null", "@v{} = global ptr @v{}", 1)
    warm_daemon.compile(types + variables + kernel()).ok()
