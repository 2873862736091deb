#include "tests/unit/unit.h"

#include <sys/mman.h>

#include "client/lib/response_file.h"
#include "protocol/base/io.h"

/* The words between bars, or the problem. */
static const char *split(Bytes text, Arena *arena) {
    _cleanup_close_ int fd = memfd_create("words", MFD_CLOEXEC);
    Strings words = {0};

    assert_int_equal(write_all(fd, text), 0);
    const char *problem = response_file_read(arena_printf(arena, "/dev/fd/%d", fd), &words, arena);
    const char *joined = "|";
    array_foreach (word, &words)
        joined = arena_printf(arena, "%s%s|", joined, *word);
    return problem ?: joined;
}

static void splits_as_a_shell_does(void **state) {
    static const char *const cases[][2] = {
        {"", "|"},
        {" -a\tsm_80\n\n k.ll", "|-a|sm_80|k.ll|"},
        {"\xEF\xBB\xBF-a\r\nsm_80\r\n", "|-a|sm_80|"},
        {"'a b' \"c d\" e\\ f", "|a b|c d|e f|"},
        {"--tag='it'\"'\"s ''", "|--tag=it's||"},
        {"'a\\b' \"a\\b\" \"a\\\"b\"", "|a\\b|a\\b|a\"b|"},
        {"-a \\\n sm_80 \\\r\n k\\\n.ll", "|-a|sm_80|k.ll|"},
        {"$HOME #1 *.ll end\\", "|$HOME|#1|*.ll|end\\|"},
        {"caf\xC3\xA0.ll", "|caf\xC3\xA0.ll|"},
        {"a 'b", "a quote is not closed"},
    };
    _cleanup_(arena_deinit) Arena arena = {0};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(split(bytes_of_string(cases[i][0]), &arena), cases[i][1]);
    assert_non_null(strstr(split(BYTES("\xFF\xFE-\0a\0", 6), &arena), "UTF-8"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(splits_as_a_shell_does)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
