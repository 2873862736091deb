/*
 * libnvvmc against a socket at which the test itself plays the daemon, to bring about orders of
 * events that a real one gives only by chance. A queue never blocks, so one thread plays both.
 */

#include "tests/unit/unit.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/nvvmc.h"
#include "protocol/base/io.h"
#include "protocol/message.h"
#include "protocol/paths.h"

#define PATIENCE_MS 60000
#define OK "{\"status\":\"ok\"}"
#define BUSY "{\"status\":\"busy\",\"retry_after_ms\":1}"

static struct {
    Arena arena;
    const char *folder;
    int listener, peer;
    NvvmcClient *client;
    NvvmcQueue *queue;
    NvvmcRequest *request, *other;
    NvvmcReply *reply;
} t;

static int set_up(void **state) {
    struct sockaddr_un address;

    (void)state;
    t.folder = mkdtemp(arena_strdup(&t.arena, "/tmp/nvvmd-XXXXXX"));
    socket_address(&address, arena_printf(&t.arena, "%s/socket", t.folder));
    t.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    t.peer = -1;
    t.client = nvvmc_client_new(address.sun_path, NVVMC_NO_START);
    t.queue = nvvmc_queue_new(t.client);
    t.request = nvvmc_request_new();
    t.other = nvvmc_request_new();
    nvvmc_request_add_input(t.request, "k.ll", "kernel", 6, 0);
    return bind(t.listener, (struct sockaddr *)&address, sizeof address) || listen(t.listener, 8);
}

static int tear_down(void **state) {
    (void)state;
    nvvmc_reply_free(TAKE_PTR(t.reply));
    nvvmc_queue_free(t.queue);
    nvvmc_request_free(t.request);
    nvvmc_request_free(t.other);
    nvvmc_client_free(t.client);
    closep(&t.listener);
    closep(&t.peer);
    remove_tree(t.folder);
    arena_deinit(&t.arena);
    return 0;
}

/* Drives the queue by its descriptor alone, until `fd` is readable or a reply comes. */
static void pump(int fd) {
    struct pollfd both[] = {{fd, POLLIN, 0}, {nvvmc_queue_fd(t.queue), POLLIN, 0}};

    nvvmc_reply_free(TAKE_PTR(t.reply));
    do
        assert_true(poll(both, 2, PATIENCE_MS) > 0);
    while (!both[0].revents && !(t.reply = nvvmc_queue_next(t.queue, 0)));
}

static void expect_reply(NvvmcStatus status, const void *context) {
    pump(-1);
    assert_string_equal(nvvmc_status_name(nvvmc_reply_status(t.reply)), nvvmc_status_name(status));
    assert_ptr_equal(nvvmc_reply_context(t.reply), context);
}

static void accept_client(void) {
    closep(&t.peer);
    pump(t.listener);
    assert_null(t.reply);
    t.peer = accept(t.listener, NULL, NULL);
}

static Frame expect_frame(FrameType type) {
    Frame frame;

    if (t.peer < 0)
        accept_client();
    pump(t.peer);
    assert_null(t.reply);
    assert_int_equal(frame_receive(t.peer, &frame, &t.arena), 0);
    assert_int_equal(frame.type, type);
    return frame;
}

static void say(FrameType type, uint32_t id, const char *json) {
    assert_int_equal(frame_send(t.peer, &(Frame){type, id, bytes_of_string(json), {0}}), 0);
}

static void submit(NvvmcRequest *request) {
    assert_int_equal(nvvmc_queue_submit(t.queue, request, request), 0);
}

static void every_field_reaches_the_wire(void **state) {
    static const char *const values[] = {"sm_90",   "-ftz=1",     "-O2",   "f",    "cubin", "llvm",
                                         "relaxed", "background", "GPU-1", "cuda", "tag",   "name"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        assert_int_equal(nvvmc_request_set(t.request, (NvvmcOption)i, values[i]), 0);
    nvvmc_request_set(t.request, NVVMC_ARCH, "sm_80");
    nvvmc_request_enable(t.request,
                         NVVMC_RAW | NVVMC_VERIFY | NVVMC_SPLIT | NVVMC_HEADER | NVVMC_EXPLAIN);
    nvvmc_request_add_input(t.request, NULL, NULL, 0, NVVMC_INPUT_LIBDEVICE | NVVMC_INPUT_LAZY);
    nvvmc_request_set_tool(t.request, "ptxas", "/old");
    nvvmc_request_set_tool(t.request, "ptxas", "/new");
    nvvmc_request_enable(t.other,
                         NVVMC_NO_LIBDEVICE | NVVMC_RELOCATABLE | NVVMC_JIT | NVVMC_REPORT);
    submit(t.request);
    submit(t.other);

    Frame frame = expect_frame(FRAME_COMPILE);
    assert_true(bytes_equal(frame_blob(&frame, 0), bytes_of_string("kernel")));
    assert_string_equal(
        arena_copy(&t.arena, frame.meta),
        "{\"inputs\":[{\"name\":\"k.ll\"},{\"kind\":\"libdevice\",\"lazy\":true}],"
        "\"archs\":[\"sm_90\",\"sm_80\"],\"emit\":\"cubin\",\"backend\":\"llvm\","
        "\"atomics\":\"relaxed\",\"nvvm_options\":[\"-ftz=1\"],\"ptxas_options\":[\"-O2\"],"
        "\"keep\":[\"f\"],\"raw\":true,\"verify\":true,\"split\":true,\"header\":true,"
        "\"device\":\"GPU-1\",\"toolkit\":\"cuda\",\"tools\":[{\"tool\":\"ptxas\",\"path\":\"/"
        "new\"}],"
        "\"priority\":\"background\",\"name\":\"name\",\"tag\":\"tag\",\"explain\":true}");
    frame = expect_frame(FRAME_COMPILE);
    assert_true(
        bytes_contain(frame.meta, "\"no_libdevice\":true,\"relocatable\":true,\"jit\":true"));
    assert_true(bytes_contain(frame.meta, "\"report\":true"));
}

static void mistakes_show_in_the_reply(void **state) {
    (void)state;
    assert_int_equal(nvvmc_request_set(t.request, NVVMC_EMIT, "exe"), -EINVAL);
    assert_int_equal(nvvmc_request_set(t.request, NVVMC_TAG, NULL), -EINVAL);
    assert_int_equal(nvvmc_request_enable(t.request, 1U << 30), -EINVAL);
    submit(t.request);
    expect_reply(NVVMC_INVALID_OPTION, t.request);
    assert_non_null(strstr(nvvmc_reply_message(t.reply), "\"exe\": use ptx, cubin,"));
    assert_non_null(strstr(nvvmc_reply_json(t.reply), "\"invalid_option\""));

    nvvmc_request_add_input(t.other, "huge", "", SIZE_MAX, 0);
    submit(t.other);
    expect_reply(NVVMC_TOO_LARGE, t.other);

    assert_int_equal(nvvmc_request_set(NULL, NVVMC_EMIT, "ptx"), -ENOMEM);
    submit(NULL);
    expect_reply(NVVMC_INTERNAL, NULL);
    assert_int_equal(nvvmc_reply_status(nvvmc_compile(NULL, t.request)), NVVMC_INTERNAL);
}

static void a_reply_may_come_byte_by_byte(void **state) {
    const char *json = "{\"status\":\"ok\",\"cache\":\"joined\",\"backend\":\"llvm\",\"new\":[1],"
                       "\"tool_status\":9,\"kernels\":[{\"name\":\"k\",\"registers\":12}]}";
    Bytes blobs[] = {BYTES("0123456789abcdef", 0), BYTES("\177ELF", 4), BYTES("int k;", 6)};

    (void)state;
    for (; blobs[0].size <= 16; blobs[0].size++) {
        _cleanup_(buffer_deinit) Buffer wire = {0};
        size_t size;

        submit(t.request);
        uint32_t id = expect_frame(FRAME_COMPILE).id;
        say(200, id, "{\"a frame\":\"from the future\"}");
        frame_write(&(Frame){FRAME_REPLY, id, bytes_of_string(json), {blobs, 3, 3}}, &wire);
        for (size_t i = 0; i < wire.size; i++) {
            assert_null(nvvmc_queue_next(t.queue, 0));
            write_all(t.peer, BYTES(wire.data + i, 1));
        }

        expect_reply(NVVMC_OK, t.request);
        assert_string_equal(nvvmc_reply_output(t.reply, &size), "\177ELF");
        assert_int_equal(size, 4);
        assert_int_equal((uintptr_t)nvvmc_reply_output(t.reply, NULL) % 16, 0);
        assert_int_equal(strlen(nvvmc_reply_log(t.reply, NULL)), blobs[0].size);
        assert_string_equal(nvvmc_reply_header(t.reply, NULL), "int k;");
        assert_string_equal(nvvmc_reply_cache(t.reply), "joined");
        assert_string_equal(nvvmc_reply_backend(t.reply), "llvm");
        assert_int_equal(nvvmc_reply_tool_status(t.reply), 9);
        assert_int_equal(nvvmc_reply_kernel(t.reply, 0)->registers, 12);
        assert_null(nvvmc_reply_kernel(t.reply, 1));
    }
}

static void replies_come_in_any_order(void **state) {
    (void)state;
    submit(t.request);
    submit(t.other);
    uint32_t first = expect_frame(FRAME_COMPILE).id, second = expect_frame(FRAME_COMPILE).id;

    say(FRAME_REPLY, second, "{\"status\":\"from_the_future\"}");
    say(FRAME_REPLY, first, OK);
    expect_reply(NVVMC_INTERNAL, t.other);
    expect_reply(NVVMC_OK, t.request);

    close(TAKE_FD(t.peer));
    assert_int_equal(poll(&(struct pollfd){nvvmc_queue_fd(t.queue), POLLIN, 0}, 1, 0), 0);
    assert_null(nvvmc_queue_next(t.queue, -1));
}

static void repeats_through_busy_and_restarts(void **state) {
    (void)state;
    submit(t.request);
    for (int i = 0; i < 15; i++)
        say(FRAME_REPLY, expect_frame(FRAME_COMPILE).id, BUSY);
    for (int i = 0; i < 15; i++) {
        expect_frame(FRAME_COMPILE);
        say(FRAME_REPLY, 0, BUSY);
        accept_client();
    }

    say(FRAME_REPLY, expect_frame(FRAME_COMPILE).id, "{\"status\":\"shutting_down\"}");
    accept_client();
    expect_frame(FRAME_COMPILE);
    write_all(t.peer, bytes_of_string("NVMD\1")); /* and dies in mid-reply */
    accept_client();
    say(FRAME_REPLY, expect_frame(FRAME_COMPILE).id, OK);
    expect_reply(NVVMC_OK, t.request);
}

static void a_refused_connection_fails_all(void **state) {
    (void)state;
    submit(t.request);
    accept_client();
    say(FRAME_REPLY, 0, "{\"status\":\"denied\",\"message\":\"not you\"}");
    close(TAKE_FD(t.peer));
    submit(t.other); /* writes to a closed socket */
    expect_reply(NVVMC_DENIED, t.request);
    expect_reply(NVVMC_DENIED, t.other);
    assert_string_equal(nvvmc_reply_message(t.reply), "not you");

    submit(t.request);
    accept_client();
    write_all(t.peer, bytes_of_string("HTTP/1.1 400 Bad Request\r\n\r\n"));
    expect_reply(NVVMC_UNAVAILABLE, t.request);
}

static void an_answer_may_come_in_mid_send(void **state) {
    uint8_t header[FRAME_HEADER_SIZE];
    FrameHeader parsed;

    (void)state;
    nvvmc_request_add_input(t.request, "large", arena_alloc(&t.arena, 8 * MIB), 8 * MIB, 0);
    submit(t.request);
    accept_client();
    read_exactly(t.peer, header, sizeof header);
    frame_header_parse(&parsed, BYTES(header, sizeof header));

    say(FRAME_REPLY, parsed.id, "{\"status\":\"too_large\"}");
    assert_null(nvvmc_queue_next(t.queue, 0)); /* its input is still in use */
    close(TAKE_FD(t.peer));
    expect_reply(NVVMC_TOO_LARGE, t.request);
}

static void cancelling_ends_repeats(void **state) {
    (void)state;
    assert_int_equal(nvvmc_queue_cancel(t.queue, t.request), -ENOENT);
    submit(t.request);
    uint32_t id = expect_frame(FRAME_COMPILE).id;

    assert_int_equal(nvvmc_queue_cancel(t.queue, t.request), 0);
    assert_int_equal(expect_frame(FRAME_CANCEL).id, id);
    say(FRAME_REPLY, id, BUSY);
    expect_reply(NVVMC_CANCELLED, t.request);
}

static void an_older_tag_is_never_sent_again(void **state) {
    (void)state;
    nvvmc_request_set(t.request, NVVMC_TAG, "file");
    nvvmc_request_set(t.other, NVVMC_TAG, "file");
    submit(t.request);
    submit(t.other);
    uint32_t older = expect_frame(FRAME_COMPILE).id, newer = expect_frame(FRAME_COMPILE).id;

    say(FRAME_REPLY, older, BUSY);
    expect_reply(NVVMC_SUPERSEDED, t.request);
    say(FRAME_REPLY, newer, OK);
    expect_reply(NVVMC_OK, t.other);
}

static void added_requests_arrive_whole_and_in_order(void **state) {
    static const char large[40000] = "large";
    NvvmcRequest *requests[] = {t.request, t.request, t.other, t.request};

    (void)state;
    nvvmc_request_add_input(t.other, "large.ll", large, sizeof large, 0);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
        assert_int_equal(nvvmc_queue_add(t.queue, requests[i], &requests[i]), 0);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        Frame frame = expect_frame(FRAME_COMPILE);
        Bytes sent = requests[i] == t.other ? BYTES(large, sizeof large) : BYTES("kernel", 6);

        assert_true(bytes_equal(frame_blob(&frame, 0), sent));
        say(FRAME_REPLY, frame.id, OK);
        expect_reply(NVVMC_OK, &requests[i]);
    }
}

static void a_request_that_cannot_be_sent_strands_no_other(void **state) {
    (void)state;
    nvvmc_request_add_input(t.other, "huge.ll", "never read", 2 * GIB, 0);
    assert_int_equal(nvvmc_queue_add(t.queue, t.request, t.request), 0);
    submit(t.other);
    expect_reply(NVVMC_TOO_LARGE, t.other);

    accept_client();
    accept_client();
    say(FRAME_REPLY, expect_frame(FRAME_COMPILE).id, OK);
    expect_reply(NVVMC_OK, t.request);
}

static void a_child_repeats_on_its_own_connection(void **state) {
    int status;

    (void)state;
    submit(t.request);
    uint32_t id = expect_frame(FRAME_COMPILE).id;

    pid_t child = fork();
    if (child == 0)
        _exit((int)nvvmc_reply_status(nvvmc_queue_next(t.queue, -1)));

    _cleanup_close_ int parents = TAKE_FD(t.peer);
    say(FRAME_REPLY, expect_frame(FRAME_COMPILE).id, "{\"status\":\"crashed\"}");
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), NVVMC_CRASHED);

    frame_send(parents, &(Frame){FRAME_REPLY, id, bytes_of_string(OK), {0}});
    expect_reply(NVVMC_OK, t.request);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_field_reaches_the_wire),
        TEST(mistakes_show_in_the_reply),
        TEST(a_reply_may_come_byte_by_byte),
        TEST(replies_come_in_any_order),
        TEST(repeats_through_busy_and_restarts),
        TEST(a_refused_connection_fails_all),
        TEST(an_answer_may_come_in_mid_send),
        TEST(cancelling_ends_repeats),
        TEST(an_older_tag_is_never_sent_again),
        TEST(a_child_repeats_on_its_own_connection),
        TEST(added_requests_arrive_whole_and_in_order),
        TEST(a_request_that_cannot_be_sent_strands_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
