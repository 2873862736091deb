"""Faults on indexes and counters, in the forms that a back end's optimiser brings out late."""

import struct

import pytest

from harness import clang
from harness.executor import Pointer
from harness.faults import ROUTES, assembled, assert_it_computes, fault, run_kernel

NEGATED_FLAGS = {
    "variable": """store i32 %flag, ptr %slot
        %kept = load i32, ptr %slot
        %index = sub i32 0, %kept""",
    "member": """%member = getelementptr i32, ptr %pair, i32 1
        store i32 %flag, ptr %member
        %kept = load i32, ptr %member
        %index = sub i32 0, %kept""",
    "update": """%clear = xor i32 %flag, 1
        store i32 %clear, ptr %slot
        %kept = load i32, ptr %slot
        %less = add i32 %kept, -1
        store i32 %less, ptr %slot
        %index = load i32, ptr %slot""",
    "argument": "%index = call i32 @negate(i32 %flag)",
    "result": """%kept = call i32 @widen(i1 %is_set)
        %index = sub i32 0, %kept""",
    "branch": """br i1 %is_set, label %set, label %join
        set: br label %join
        join: %index = phi i32 [-1, %set], [0, %0]""",
    "assignment": """store i32 0, ptr %slot
        br i1 %is_set, label %set, label %join
        set: store i32 -1, ptr %slot
        br label %join
        join: %index = load i32, ptr %slot""",
}


@ROUTES
@pytest.mark.parametrize("way", NEGATED_FLAGS)
def test_an_index_may_become_a_negated_flag_late(warm_daemon, way, route):
    text = fault("negated-flag-as-two-indexes.ll")
    text = text.replace("%x = load", "%slot = alloca i32 %pair = alloca [2 x i32] %x = load")
    text = text.replace("%index = sub i32 0, %flag", NEGATED_FLAGS[way])
    text += """define internal i32 @negate(i32 %x) { %r = sub i32 0, %x  ret i32 %r }
        define internal i32 @widen(i1 %x) { %r = zext i1 %x to i32  ret i32 %r }"""
    assert_it_computes(text, assembled(warm_daemon, text, **route))


@ROUTES
def test_two_strides_may_meet_late(warm_daemon, route):
    text = fault("one-index-at-two-strides.ll").replace(
        "%word = getelementptr inbounds i32, ptr %table, i64 %wide",
        """%slot = alloca ptr
        store ptr %table, ptr %slot
        %kept = load ptr, ptr %slot
        %word = call ptr @word_at(ptr %kept, i32 %i)""",
    )
    text += """define internal ptr @word_at(ptr %words, i32 %i) {
          %wide = zext i32 %i to i64
          %at = getelementptr inbounds i32, ptr %words, i64 %wide
          ret ptr %at
        }"""
    assert_it_computes(text, assembled(warm_daemon, text, **route))


@ROUTES
@pytest.mark.parametrize(
    ("kind", "x", "step"),
    [
        ("i8", 127, 1),
        ("i16", 32767, 1),
        ("i32", 2**31 + 1, 2 - 2**31),
        ("i32", 2**31 - 1, 1),
        ("i32", 2**31, -1),
    ],
)
def test_an_index_may_wrap(warm_daemon, kind, x, step, route):
    text = f"""define ptx_kernel void @k(ptr %p, {kind} %x, {kind} %rounds, i64 %offset) {{
          %base = getelementptr i8, ptr %p, i64 %offset
          br label %round
        round:
          %i = phi {kind} [0, %0], [%next, %round]
          %y = xor {kind} %x, %i
          %sum = add {kind} %y, {step}
          %index = sext {kind} %sum to i64
          %pair = getelementptr inbounds [2 x i64], ptr %base, i64 %index
          %second = getelementptr inbounds i64, ptr %pair, i64 1
          %a = load i64, ptr %pair
          %b = load i16, ptr %second
          %next = add {kind} %i, 1
          %is_last = icmp eq {kind} %next, %rounds
          br i1 %is_last, label %end, label %round
        end:
          %other = getelementptr i64, ptr %p, i64 1
          store i64 %a, ptr %p
          store i16 %b, ptr %other
          ret void
        }}"""
    size = int(kind[1:]) // 8
    index = int.from_bytes(((x + step) % 256**size).to_bytes(size, "little"), "little", signed=True)
    arguments = [n.to_bytes(size, "little") for n in (x, 1)] + [struct.pack("q", 16 - 16 * index)]
    ptx = assembled(warm_daemon, text, **route)
    assert run_kernel(ptx, [0, 0, 7, 8], arguments)[:2] == [7, 8]


DESCENDING_INDEXES = {
    "factor": "%down = mul nsw i32 %x, -3  %index = add nsw i32 %down, 20",
    "factor-passed": "%down = call i32 @times(i32 %x, i32 -3)  %index = add nsw i32 %down, 20",
    "factor-of-a-negation": """%ones = call i32 @llvm.ctpop(i32 %x)
        %minus = sub i32 0, %ones
        %down = mul i32 %minus, 3
        %index = add i32 %down, 20""",
    "factor-of-a-long": """%high = shl i32 %x, 28
        %signed = ashr i32 %high, 28
        %long = sext i32 %signed to i64
        %down = mul i64 %long, -3
        %place = add i64 %down, 20
        %index = trunc i64 %place to i32""",
    "product-subtracted": "%up = mul i32 %small, 3  %index = sub i32 20, %up",
    "product-returned": "%up = call i32 @times(i32 3, i32 %small)  %index = sub i32 20, %up",
    "sum-subtracted": "%up = mul i32 %small, 3  %more = add i32 %up, 1  %index = sub i32 21, %more",
    "subtracted-often": """%once = sub i32 20, %small
        %twice = sub i32 %once, %small
        %index = sub i32 %twice, %small""",
    "subtracted-in-a-loop": """br label %round
        round: %i = phi i32 [0, %0], [%next, %round]
        %before = phi i32 [20, %0], [%index, %round]
        %index = sub i32 %before, %small
        %next = add i32 %i, 1
        %is_last = icmp eq i32 %next, 3
        br i1 %is_last, label %end, label %round
        end:""",
}


@ROUTES
@pytest.mark.parametrize("way", DESCENDING_INDEXES)
def test_a_store_at_a_descending_index_reaches_its_neighbour(warm_daemon, way, route):
    """Before sm_100, libNVVM takes p[20 - 3 * x] and p[17] to be apart."""
    text = f"""define internal i32 @times(i32 %a, i32 %b) {{ %r = mul nsw i32 %a, %b  ret i32 %r }}
        define ptx_kernel void @k(ptr %p) {{
          %x = load i32, ptr %p
          %small = and i32 %x, 7
          {DESCENDING_INDEXES[way]}
          %fixed = getelementptr i64, ptr %p, i64 17
          %chosen = getelementptr i64, ptr %p, i32 %index
          store i64 5, ptr %fixed
          store i64 7, ptr %chosen
          %found = load i64, ptr %fixed
          store i64 %found, ptr %p
          ret void
        }}"""
    assert run_kernel(assembled(warm_daemon, text, **route), [1])[0] == 7


def unoptimised(source):
    return clang(source, "-Xclang", "-disable-llvm-passes")


COUNTING = ", ".join(map(str, range(99)))
# Each makes `index` of 20 - 3 * x.
HELD_FACTORS = {
    "member": "View v; v.start = 20; v.step = -3; int index = v.start + x * v.step;",
    "method": "int index = Walk(20, -3).at(x);",
    "nested": "struct { int n; Walk walk; } outer = {x, {20, -3}}; int index = outer.walk.at(x);",
    "passed": "int index = place({20, -3}, x);",
    "passed-with-a-variable": "int index = 20 + product({x, -3});",
    "returned": "int index = 20 + x * view(x).step;",
    "copied": "View v = view(x), w = v; int index = 20 + x * w.step;",
    "set-by-a-callee": "int step = 0; set(step); int index = 20 + x * step;",
    "captured": "int step = -3; int index = [&] { return 20 + x * step; }();",
    "assigned-in-a-lambda": "int step = 0; [&] { step = -3; }(); int index = 20 + x * step;",
    "local-table": "int steps[] = {2, -3, 5}, i = 1, index = 20 + x * steps[i];",
    "constant-table": "int i = 1, index = 20 + x * table[i].step;",
    "long-table": f"""int steps[] = {{{COUNTING}, -3}}, i = 99;
        int index = 20 + x * steps[i];""",
    "far-away": f"""int s0 = -3, {", ".join(f"s{i + 1} = s{i}" for i in range(40))};
        int index = 20 + x * s40;""",
    "vector": """typedef int Pair __attribute__((vector_size(8)));
        Pair pair = {x, -3}; int index = 20 + x * pair[1];""",
    "counted-down": "int s = 3; for (int i = 0; i < 3; i++) s -= 2; int index = 20 + x * s;",
    "helper-called-twice": "int index = 20 + x * same(same(3) - 6);",
    "beside-a-long-table": f"""static const int zero_up[] = {{{COUNTING}}};
        int i = 0, up = 3 * (x & 7), index = 20 - (zero_up[i] + up);""",
    "through-a-copied-pointer": """struct { int *at; long more[4]; } a, b;
        int step = 0; a.at = &step; b = a; *b.at = -3; int index = 20 + x * step;""",
    "through-a-returned-span": "int step = 0; span(&step).data[0] = -3; int index = 20 + x * step;",
    "filled": "int steps[2]; __builtin_memset(steps, 255, 8); int index = 20 + x * (3 * steps[0]);",
    "minimum": "int step = -3; int index = 20 + x * __nv_min(step, 5);",
    "real": "float step = -3; int index = 20 + x * (int)step;",
    "function-pointer": "auto f = times; int index = 20 + f(x, -3);",
    "virtual": "Backwards b, *base = &b; int index = 20 + x * base->step();",
    "shared-array": "__shared__ int s[4]; int i = 1; s[i] = -3; int index = 20 + x * s[i];",
    "shared": "__shared__ View v; v.step = -3; v.start = x; int index = 20 + x * v.step;",
}


@ROUTES
@pytest.mark.parametrize("way", HELD_FACTORS)
def test_a_negative_factor_may_come_from_memory(warm_daemon, way, route):
    source = f"""
        struct View {{ int start, step; }};
        struct Walk {{
            int start, step;
            __device__ Walk(int start, int step) : start(start), step(step) {{}}
            __device__ int at(int i) const {{ return start + i * step; }}
        }};
        static __device__ const View table[] = {{{{1, 2}}, {{20, -3}}, {{4, 5}}}};
        static __device__ int place(View v, int i) {{ return v.start + i * v.step; }}
        static __device__ int product(View v) {{ return v.start * v.step; }}
        static __device__ View view(int start) {{ return {{start, -3}}; }}
        extern "C" __device__ int __nv_min(int, int);
        struct Span {{ int *data; long size; }};
        struct Backwards {{ __device__ virtual int step() const {{ return -3; }} }};
        static __device__ Span span(int *data) {{ return {{data, 1}}; }}
        static __device__ int same(int x) {{ return x; }}
        static __device__ int times(int x, int y) {{ return x * y; }}
        static __device__ void set(int &step) {{ step = -3; }}
        __global__ void k(long *p) {{
            int x = *(int *)p;
            {HELD_FACTORS[way]}
            p[17] = 5;
            p[index] = 7;
            p[0] = p[17];
        }}"""
    assert run_kernel(assembled(warm_daemon, unoptimised(source), **route), [1])[0] == 7


@ROUTES
def test_a_counter_may_start_from_a_member(warm_daemon, route):
    text = fault("counter-across-the-sign-bit.ll").replace("[126, %0]", "[%start, %0]")
    text = text.replace("%x = load", "%start = call i8 @start()  %x = load")
    text += """define internal i8 @start() {
          %range = alloca {i32, i8}
          store {i32, i8} {i32 0, i8 126}, ptr %range
          %member = getelementptr i8, ptr %range, i64 4
          %start = load i8, ptr %member
          ret i8 %start
        }"""
    assert_it_computes(text, assembled(warm_daemon, text, **route))


# Each reads pairs[i] and words[i + 1] of one table, at p + 2.
HELD_BASES = {
    "member": "Table t = {p + 2}; int a = pair(t, i), b = word(t, i);",
    "two-members": "Table t = {p + 2}, u = t; int a = pair(t, i), b = word(u, i);",
    "integer": """long t = (long)(p + 2);
        int a = ((Pair *)t)[i].first, b = ((int *)t + i)[1];""",
    "parameter": "int a = pair(given, i), b = word(given, i);",
}


@ROUTES
@pytest.mark.parametrize("way", HELD_BASES)
def test_two_strides_may_have_their_base_from_memory(warm_daemon, way, route):
    source = f"""
        struct Table {{ void *data; }};
        struct alignas(8) Pair {{ int first, second; }};
        static __device__ int pair(const Table &t, unsigned i) {{
            return ((Pair *)t.data)[i].first;
        }}
        static __device__ int word(const Table &t, unsigned i) {{ return ((int *)t.data + i)[1]; }}
        __global__ void k(long *p, Table given) {{
            unsigned i = *(int *)p;
            {HELD_BASES[way]}
            p[0] = a;
            p[1] = b;
        }}"""
    ptx = assembled(warm_daemon, unoptimised(source), **route)
    given = [2, 0, 0x11_00000010, 0x13_00000012, 0x15_00000014]
    assert run_kernel(ptx, given, [Pointer(0, 16)])[:2] == [0x14, 0x13]
