/* The ClientHello, as OpenSSL writes it and however records cut it. */
#include "control/util/file.h"
#include "core/protocols/hello.h"
#include "tests/unit/support/core_checks.h"

#define HEAD_BYTES 5

static struct buffer sample(void)
{
    struct buffer records = HEAP_BUFFER;
    assert_true(file_read(SNAG_TESTS_DIR "/fuzz/corpus/hello/openssl", SIZE_MAX, &records));
    return records;
}

static struct buffer cut_up(struct text message, size_t piece_bytes)
{
    struct buffer records = HEAP_BUFFER;
    for (; message.size; message = text_after(message, piece_bytes)) {
        struct text piece = text_first(message, piece_bytes);
        char head[] = {22, 3, 1, (char)(piece.size >> 8), (char)piece.size};
        buffer_add(&records, (struct text){head, sizeof head});
        buffer_add(&records, piece);
    }
    return records;
}

static void is_read_from_records_of_any_size(void **state)
{
    (void)state;
    struct buffer whole = sample();
    struct buffer message = HEAP_BUFFER;
    struct hello hello;
    for (size_t piece_bytes = 1; piece_bytes < whole.size; piece_bytes += 1 + piece_bytes / 2) {
        struct buffer records = cut_up(text_after(buffer_text(&whole), HEAD_BYTES), piece_bytes);
        assert_int_equal(opener_of(UP, buffer_text(&records)), OPENER_HELLO);
        for (size_t size = 0; size < records.size; size++)
            assert_int_equal(hello_read(&hello, text_first(buffer_text(&records), size), &message),
                             HELLO_PARTIAL);
        assert_int_equal(hello_read(&hello, buffer_text(&records), &message), HELLO_WHOLE);
        assert_string_equal(hello.name, "api.example.test");
        assert_true(text_equals(hello.protocols, TEXT("\2h2\x08http/1.1")));
        assert_int_equal(hello.lowest_version, 0x301);
        assert_int_equal(hello.highest_version, 0x304);
        assert_false(hello.resumes);
        buffer_clear(&records);
    }
    buffer_clear(&message);
    buffer_clear(&whole);
}

static void a_name_with_a_nul_or_too_large_a_hello_is_not_valid(void **state)
{
    (void)state;
    struct buffer records = sample();
    struct buffer message = HEAP_BUFFER;
    struct hello hello;
    *(char *)memmem(records.data, records.size, ".example", strlen(".example")) = '\0';
    assert_int_equal(hello_read(&hello, buffer_text(&records), &message), HELLO_INVALID);
    buffer_clear(&records);

    static char endless[2 * HELLO_MAX_BYTES] = {1, 0x7f};
    records = cut_up((struct text){endless, sizeof endless}, 16384);
    assert_int_equal(hello_read(&hello, buffer_text(&records), &message), HELLO_INVALID);
    buffer_clear(&records);
    buffer_clear(&message);
}

static void openers(void **state)
{
    (void)state;
    assert_int_equal(opener_of(UP, TEXT("PRI * HTTP/2.0\r\n")), OPENER_HTTP2);
    assert_int_equal(opener_of(DOWN, TEXT("\0\0\x0c\4\0\0\0\0\0")), OPENER_HTTP2);
    assert_int_equal(opener_of(UP, TEXT("CONNECT a:1 HTTP/1.1")), OPENER_CONNECT);
    assert_int_equal(opener_of(UP, TEXT("\0\0\0\x08\x04\xd2\x16\x2f")), OPENER_POSTGRES);
    assert_int_equal(opener_of(UP, TEXT("\x17\3\3\0\x20")), OPENER_RECORD);
    /* A request of PostgreSQL's to cancel, a NATS client, and MySQL's greeting. */
    assert_int_equal(opener_of(UP, TEXT("\0\0\0\x10\x04\xd2\x16\x2e....")), OPENER_OTHER);
    assert_int_equal(opener_of(UP, TEXT("CONNECT {\"verbose\":false}\r\n")), OPENER_OTHER);
    assert_int_equal(opener_of(DOWN, TEXT("\x4a\0\0\0\n8.0.36\0")), OPENER_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_read_from_records_of_any_size),
        cmocka_unit_test(a_name_with_a_nul_or_too_large_a_hello_is_not_valid),
        cmocka_unit_test(openers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
