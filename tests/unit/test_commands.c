/* Which bytes the framers of Redis and PostgreSQL give to a command, however they are split. */
#include "tests/unit/support/rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* In a script, ^ turns to the other direction, and what is in {braces} must come out labelled, with
 * a | in the braces where the next unit begins. For PostgreSQL, <Xtext> is a message of type X in
 * which ~ is a NUL, and <!> is the startup message. */
#define LOGIN "<!>^<R~~~~><Sa~b~><ZI>^"
#define EXECUTE "<E~~~~~><S>"

struct script {
    char *sent[DIRECTIONS];
    size_t sizes[DIRECTIONS];
    char *wanted[DIRECTIONS];
    size_t wanted_sizes[DIRECTIONS];
    size_t turns[64]; /* how much of its direction is sent when each ends */
    size_t turn_count;
};

/* Writes the item at `*at` in both files, the second of which may be NULL. */
static void write_item(const char **at, FILE *sent, FILE *wanted)
{
    const char *end = **at == '<' ? strchr(*at, '>') : NULL;
    for (FILE *out = sent; out; out = out == sent ? wanted : NULL) {
        if (!end) {
            fputc(**at, out);
        } else if ((*at)[1] == '!') {
            fwrite("\0\0\0\x09\0\3\0\0\0", 1, 9, out);
        } else {
            size_t size = (size_t)(end - *at) + 2;
            fprintf(out, "%c%c%c%c%c", (*at)[1], 0, (int)(size >> 16), (int)(size >> 8), (int)size);
            for (const char *next = *at + 2; next < end; next++)
                fputc(*next == '~' ? 0 : *next, out);
        }
    }
    *at = end ?: *at;
}

static void read_script(struct script *script, const char *text)
{
    FILE *sent[DIRECTIONS];
    FILE *wanted[DIRECTIONS];
    for (int i = 0; i < DIRECTIONS; i++) {
        sent[i] = open_memstream(&script->sent[i], &script->sizes[i]);
        wanted[i] = open_memstream(&script->wanted[i], &script->wanted_sizes[i]);
    }
    int direction = UP;
    bool is_wanted = false;
    script->turn_count = 0;
    for (const char *at = text;; at++) {
        if (*at == '^' || !*at) {
            script->turns[script->turn_count++] = (size_t)ftell(sent[direction]);
            direction = !direction;
        } else if (*at == '{' || *at == '}') {
            is_wanted = *at == '{';
        } else if (*at == '|' && is_wanted) {
            fputc('|', wanted[direction]);
        } else {
            write_item(&at, sent[direction], is_wanted ? wanted[direction] : NULL);
        }
        if (!*at)
            break;
    }
    for (int i = 0; i < DIRECTIONS; i++)
        fclose(sent[i]), fclose(wanted[i]);
}

/* The first turn stays whole unless it `opens_split`: a protocol is known by how that begins. */
static void check_as(const char *rules, const char *text, bool midstream, bool opens_split,
                     uint64_t skips)
{
    static const size_t pieces[] = {SIZE_MAX, 1, 2, 3, 7, 4096};
    struct script script;
    struct ruleset *set = rig_compile(rules);
    read_script(&script, text);
    for (size_t way = 0; way < 2 * sizeof pieces / sizeof *pieces; way++) {
        struct rig rig;
        size_t fed[DIRECTIONS] = {0};
        rig_open(&rig, &commands_protocol, set, 1, SIDE_CLIENT, midstream);
        rig.skips = way % 2;
        for (size_t turn = 0; turn < script.turn_count; turn++)
            for (int direction = turn % 2 ? DOWN : UP; fed[direction] < script.turns[turn];) {
                size_t size = least(turn || opens_split ? pieces[way / 2] : SIZE_MAX,
                                    script.turns[turn] - fed[direction]);
                rig_feed(&rig, direction, script.sent[direction] + fed[direction], size);
                fed[direction] += size;
            }
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            const struct recording *out = &rig.out[direction];
            assert_int_equal(out->size, script.sizes[direction]);
            assert_memory_equal(out->data, script.sent[direction], out->size);
            if (out->labelled_size != script.wanted_sizes[direction] ||
                memcmp(out->labelled, script.wanted[direction], out->labelled_size) != 0)
                fail_msg("%.200s: way %zu, direction %d: %zu bytes are labelled, not %zu", text,
                         way, direction, out->labelled_size, script.wanted_sizes[direction]);
        }
        assert_int_equal(fake_board()->rules[0].skipped, skips);
        rig_close(&rig);
    }
    for (int i = 0; i < DIRECTIONS; i++)
        free(script.sent[i]), free(script.wanted[i]);
    free(set);
}

#define RULE(glob) "command='" glob "' delay=1s stream=both"
#define EACH "per=message delay=1s stream=both"

static void check(const char *rules, const char *text)
{
    check_as(rules, text, false, true, 0);
}

#define PING "*1\r\n$4\r\nPING\r\n"
#define INCR "*2\r\n$4\r\nincr\r\n$1\r\nn\r\n"
#define SUBSCRIBE "*3\r\n$9\r\nSUBSCRIBE\r\n$1\r\na\r\n$1\r\nb\r\n"
#define CONFIRMS(type, count) type "3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:" count "\r\n"
#define PUBLISHED(type) type "3\r\n$7\r\nmessage\r\n$1\r\na\r\n$2\r\nhi\r\n"

static void redis_pairs_a_pipeline(void **state)
{
    (void)state;
    static const char *const replies[] = {
        "+OK\r\n",
        "-ERR $5\r\n",
        "$-1\r\n",
        "$0\r\n\r\n",
        "$6\r\n\r\n:1\r\n\r\n",
        "*-1\r\n",
        "*0\r\n",
        "*2\r\n*1\r\n:-5\r\n$1\r\n*\r\n",
        "*3\r\n$7\r\nmessage\r\n$1\r\na\r\n$1\r\nb\r\n",
        "_\r\n",
        ",-inf\r\n",
        "(3492890328409238509324850943850943825024385\r\n",
        "!3\r\nERR\r\n",
        "=5\r\ntxt:a\r\n",
        "%2\r\n+a\r\n~1\r\n#t\r\n+b\r\n_\r\n",
        "|1\r\n+ttl\r\n:3\r\n*1\r\n|1\r\n+a\r\n+b\r\n:1\r\n",
    };
    for (size_t i = 0; i < sizeof replies / sizeof *replies; i++) {
        char *text;
        assert_true(
            asprintf(&text, PING "{" INCR "}" PING "^%s{:1\r\n}%s", replies[i], replies[i]) > 0);
        check(RULE("INCR *"), text);
        free(text);
    }
    check(EACH, "{" PING "|" INCR "}*0\r\n\r\n{|PING a  b\r\n}^{+PONG\r\n|:1\r\n|$1\r\na\r\n}");
    check(RULE("set k  v"), "{*4\r\n$3\r\nSET\r\n$1\r\nk\r\n$0\r\n\r\n$1\r\nv\r\n}^{+OK\r\n}");
    check_as(RULE("get k"), "{GET   k \r\n}^{$-1\r\n}", false, false, 0);
}

static void redis_pushes_are_no_replies(void **state)
{
    (void)state;
    check(RULE("PING"), SUBSCRIBE "{" PING "}^" CONFIRMS("*", "1") PUBLISHED("*") CONFIRMS("*", "2")
                            PUBLISHED("*") "{*2\r\n$4\r\npong\r\n$0\r\n\r\n}" PUBLISHED("*"));
    check(RULE("SUBSCRIBE *"), "{" SUBSCRIBE "}" PING "^{" CONFIRMS(">", "1") "}" PUBLISHED(
                                   ">") "{" CONFIRMS(">", "2") "}+PONG\r\n");
    check(RULE("INCR *"), "{" INCR "}^>2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nn\r\n{:1\r\n}");
    check(RULE("INCR *"), SUBSCRIBE "{" INCR "}^-NOPERM\r\n{:1\r\n}");
    /* Once it has left the channel, an array that looks like a message is a reply again. */
    check(RULE("LRANGE *"),
          PING "SUBSCRIBE a\r\nUNSUBSCRIBE\r\n{LRANGE l 0 2\r\n}^+PONG\r\n" CONFIRMS(
              "*", "1") "*3\r\n$11\r\nunsubscribe\r\n$1\r\na\r\n:0\r\n{" PUBLISHED("*") "}");
}

static void redis_may_be_told_not_to_reply(void **state)
{
    (void)state;
    check(RULE("INCR *"), PING "CLIENT REPLY SKIP\r\nPING\r\n{" INCR "}^+PONG\r\n{:1\r\n}");
    check(RULE("INCR *"), PING "client reply off\r\nPING\r\nCLIENT REPLY ON\r\n{" INCR
                               "}^+PONG\r\n+OK\r\n{:1\r\n}");
}

static void statements_are_matched_as_people_read_them(void **state)
{
    (void)state;
    static const struct {
        const char *glob;
        const char *query;
        bool matches;
    } cases[] = {
        {"COMMIT", "commit;", true},
        {"COMMIT;", " COMMIT\n", true},
        {"COMMIT", "/* a /* b; */ */ COMMIT -- c", true},
        {"COMMIT", "BEGIN; INSERT INTO t VALUES (1);COMMIT", true},
        {"SELECT a FROM t*", "SELECT a\n\tFROM/**/t WHERE b", true},
        {"SELECT ?a  b?", "SELECT 'a  b'", true},
        {"SELECT 1 - -1", "SELECT 1 - -1", true},
        {"COMMIT", "SELECT $1; COMMIT", true},
        {"COMMIT", "SELECT '\\'; COMMIT", true},
        {"COMMIT", "SELECT $a$ $$ $b$ $a$; COMMIT", true},
        {"COMMIT*", "SELECT ';COMMIT'", false},
        {"COMMIT*", "SELECT 'it''s;COMMIT'", false},
        {"COMMIT*", "SELECT E'\\';COMMIT'", false},
        {"COMMIT*", "SELECT \";COMMIT\"", false},
        {"COMMIT*", "DO $$ BEGIN NULL; COMMIT; END $$", false},
        {"COMMIT*", "DO $a$ $$; COMMIT; $a$", false},
        {"COMMIT*", "SELECT 1 -- ;COMMIT", false},
        {"COMMIT*", "", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *rule;
        char *text;
        const char *open = cases[i].matches ? "{" : "";
        assert_true(asprintf(&rule, RULE("%s"), cases[i].glob) > 0);
        assert_true(asprintf(&text, LOGIN "%s<Q%s~>}^%s<CA~><ZI>}", open, cases[i].query, open) >
                    0);
        check(rule, text);
        free(rule), free(text);
    }
}

static void postgres_notices_are_no_replies(void **state)
{
    (void)state;
    check(RULE("DO*"), LOGIN "<QSELECT~>{<QDO~>}^<T><D><C><ZI><Na~><Ab~>{<C>}<Sa~b~>{<ZI>}<Ab~>");
    check(EACH, LOGIN "{<Qa~>}^{<E><ZI>}^{|<Q~>}^{|<I><ZI>}^<X>");
}

static void postgres_follows_prepared_statements(void **state)
{
    (void)state;
    check(RULE("INSERT*"), LOGIN "{<P~INSERT~~~><B~~><DP~>" EXECUTE "}^{<1><2><n><C><ZI>}");
    check(RULE("INSERT*"),
          LOGIN "<Pa~INSERT~><DSa~><H>^<1><t><n>^<Pb~SELECT~><S>^<1><ZI>^"
                "<B~b~><E~>{<B~a~><E~>}<B~b~>" EXECUTE "^<2><D><C>{<2><C>}<2><C><ZI>");
    check(RULE("INSERT*"),
          LOGIN "<Pa~INSERT~><CSa~><Pa~SELECT~><B~a~>" EXECUTE "^<1><3><1><2><C><ZI>");
    check(RULE("SELECT*"), LOGIN "{<P~SELECT~><Bp~~><Ep~><S>}^{<1><2><D><s><ZT>}^<Qx~>^<C><ZT>^"
                                 "{|<Ep~><S>}^{|<D><C><ZT>}");
    check_as(RULE("INSERT*"), "<B~old~>" EXECUTE "^<2><C><ZI>^{<QINSERT~>}^{<C><ZI>}", true, false,
             1);
}

static void postgres_skips_to_the_sync_after_an_error(void **state)
{
    (void)state;
    check(RULE("COMMIT"),
          LOGIN "<P~a~><B~~><E~><P~b~><B~~>" EXECUTE "{<QCOMMIT~>}^<1><E><ZE>{<C><ZI>}");
}

static void postgres_copies(void **state)
{
    (void)state;
    check(RULE("COPY*"), LOGIN "{<QCOPY~>}^<G~~~>^{<d1><d2><c>}^{<C><ZI>}^<Qa~>^<C><ZI>");
    check(RULE("COPY*"), LOGIN "{<QCOPY~>}^{<H><d1><c><C><ZI>}");
    check(RULE("NEXT"),
          LOGIN "<P~COPY~><B~~>" EXECUTE "^<1><2><G>^<d1><c><S>{<QNEXT~>}^<C><ZI>{<C><ZI>}");
}

static void long_commands_are_matched_by_their_start(void **state)
{
    (void)state;
    static const struct {
        const char *rule;
        const char *format;
        uint64_t skips;
    } cases[] = {
        {RULE("SET k *"),
         "{*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\n%s\r\n}" PING "^{+OK\r\n}+PONG\r\n", 0},
        {RULE("GET *"), "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\n%s\r\n^+OK\r\n", 0},
        {RULE("SET *x"), "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\n%s\r\n^+OK\r\n", 1},
        {RULE("INSERT*"), LOGIN "{<QINSERT %s~>}^{<C><ZI>}", 0},
        {RULE("COMMIT"), LOGIN "<QINSERT %s~>^<C><ZI>", 0},
        {RULE("INSERT*"), LOGIN "{<P~INSERT~><B~~%s>" EXECUTE "}^{<1><2><C><ZI>}", 0},
    };
    char *value = memset(calloc(100001, 1), 'x', 100000);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *place = strstr(cases[i].format, "%s");
        char *text;
        assert_true(asprintf(&text, "%.*s%s%s", (int)(place - cases[i].format), cases[i].format,
                             value, place + 2) > 0);
        check_as(cases[i].rule, text, false, true, cases[i].skips);
        free(text);
    }
    free(value);
}

static void other_protocols_have_turns(void **state)
{
    (void)state;
    check(EACH, "^220 hi\r\n^{HELO\r\n}^{250 a\r\n250 b\r\n}^{|QUIT\r\n}^{|221\r\n}");
    check_as(EACH, "{*hello}^{a}^{|b}", false, true, 0);
    check_as(RULE("*"), "get k\r\n^END\r\n^get k\r\n", false, true, 1);
    check_as(RULE("*"), "GET / HTTP/1.1\r\n\r\n^HTTP/1.1 204 A\r\n\r\n", false, false, 0);
    check_as(RULE("INCR *"), PING "^?\r\n", false, true, 1);
    check_as(RULE("INCR *"), "the rest of a value\r\n^+OK\r\n", true, false, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(redis_pairs_a_pipeline),
        cmocka_unit_test(redis_pushes_are_no_replies),
        cmocka_unit_test(redis_may_be_told_not_to_reply),
        cmocka_unit_test(statements_are_matched_as_people_read_them),
        cmocka_unit_test(postgres_notices_are_no_replies),
        cmocka_unit_test(postgres_follows_prepared_statements),
        cmocka_unit_test(postgres_skips_to_the_sync_after_an_error),
        cmocka_unit_test(postgres_copies),
        cmocka_unit_test(long_commands_are_matched_by_their_start),
        cmocka_unit_test(other_protocols_have_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
