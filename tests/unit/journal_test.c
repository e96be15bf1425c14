#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "journal/encode.h"
#include "journal/reader.h"
#include "journal/store.h"
#include "journal/writer.h"

#define START_MS INT64_C(1606298820000)
#define HOSTILE "a \"quote\", a \\, a\nline, \033[2J and \xe2\x80\xae\xe2\x80\xac"
#define ON_HOST(kind) (kind), START_MS + 7, 1, 1
#define ON_CELL(kind) (kind), START_MS + 7, NO_HOST, 1
#define ON_RUN(kind) (kind), START_MS + 7, NO_HOST, NO_CELL

static const struct fact facts[] = {
    {ON_RUN(FACT_SURVEYED), .survey = {1, 2, 3, 4}},
    {ON_HOST(FACT_PRIOR), .prior = {"w=40", "boot-1", 2, true, 1, 900, 9}},
    {ON_HOST(FACT_EVIDENCE), .reason = HOSTILE},
    {ON_HOST(FACT_INTENT), .change = {.kind = CHANGE_RESTART, .identity = "boot-1"}},
    {ON_CELL(FACT_OUTCOME), .change = {CHANGE_SHARE, 30, .outcome = OUTCOME_UNKNOWN}},
    {ON_RUN(FACT_OUTCOME), .change = {.kind = CHANGE_HOOK, .hook = HOOK_AFTER_RUN}},
    {ON_HOST(FACT_TRANSITION),
     .transition = {.from = HOST_RESTARTING, .to = HOST_WARMING, .identity = "boot-2"}},
    {ON_HOST(FACT_ABSENCE), .absence = {ABSENCE_HELD, "w=40", WORTH_GOOD}},
    {ON_HOST(FACT_RE_EJECTION), .reason = NULL},
    {ON_CELL(FACT_VALVE), .valve = {VALVE_CEILING, INFINITY, 0.125}},
    {ON_CELL(FACT_CELL_STARTED), .reason = NULL},
    {ON_CELL(FACT_CELL_ENDED), .reason = NULL},
    {ON_RUN(FACT_CANARY_PASSED), .reason = NULL},
    {ON_RUN(FACT_ACT), "why", .act = {ACT_WAIVE, "ops", "db", START_MS + 60000}},
    {ON_CELL(FACT_SAMPLE), .sample = {1, 2, 3, 4, 5, 6, 0.5, 1.5, NAN, {7, NAN}, {8, 9}}},
    {ON_RUN(FACT_WAITING), "the floor", .waiting = WAIT_FLOOR},
    {ON_RUN(FACT_NOTICE), .reason = "a reload"},
    {ON_HOST(FACT_MEMBER), .member = {MEMBER_LEADER, true, {(const char *[]){"p1", HOSTILE}, 2}}},
    {ON_RUN(FACT_ENDED), "stalled", .ended = {RUN_HALTED, "run relight diagnose PLAN"}},
};

/* A journal of every kind of record, and a reader that writes what it reads back into copy. */
struct bench {
    char folder[32];
    struct text path;
    struct text journal;
    size_t last_record; /* Where it begins. */
    struct text copy;
    struct journal_reader *reader;
    struct fact last_sample;
    struct error err;
};

static void copy_header(void *context, const struct journal_header *header) {
    journal_encode_header(&((struct bench *)context)->copy, header);
}

static void copy_controller(void *context, const struct journal_controller *controller) {
    journal_encode_controller(&((struct bench *)context)->copy, controller);
}

static void copy_forecast(void *context, const struct journal_forecast *forecast) {
    journal_encode_forecast(&((struct bench *)context)->copy, forecast);
}

static void copy_fact(void *context, const struct fact *fact) {
    struct bench *bench = context;
    if (fact->kind == FACT_SAMPLE) bench->last_sample = *fact;
    journal_encode_fact(&bench->copy, journal_reader_header(bench->reader)->setup.fleet, fact);
}

static void new_reader(struct bench *bench, enum journal_rigour rigour) {
    struct journal_visitor visitor = {bench, copy_header, copy_controller, copy_forecast,
                                      copy_fact};
    journal_reader_free(bench->reader);
    text_clear(&bench->copy);
    bench->reader = journal_reader_new(bench->path.bytes, visitor, rigour);
}

static int read_text(struct bench *bench, const struct text *text, enum journal_rigour rigour) {
    new_reader(bench, rigour);
    return journal_read_bytes(bench->reader, text->bytes, text->length, &bench->err);
}

static void encode_journal(struct bench *bench, const struct fleet *fleet) {
    static const char *const lines[] = {"name = edge", "pace.batch = 10%"};
    static const struct run_host hosts[] = {{false, CUSTODY_NONE, NULL, 0},
                                            {true, CUSTODY_HELD, "w=40", 3}};
    static const struct run_cell cells[] = {{0}, {1, 2, true, true, true, 30}};
    static const float curve[] = {0, 0.25F, 1};
    static const char *const left_out[] = {"db_password"};
    struct journal_header header = {
        "20201125-100700-000",
        "edge",
        {START_MS,
         "ops",
         HOSTILE,
         "jump1",
         "edge.yaml",
         "abc",
         {lines, 2},
         {lines, 1},
         START_MS + 2,
         true,
         true},
        {MODE_RECOVER,
         fleet,
         hosts,
         cells,
         true,
         true,
         true,
         5,
         START_MS + 1,
         {.safe_rate = 0.5, .ceiling_rate = 2, .cohort = 3, .host_ms = 4, .per_peer = {1, 2}},
         UINT64_MAX,
         {0}},
        60000,
        {left_out, 1}};
    journal_encode_header(&bench->journal, &header);
    journal_encode_forecast(&bench->journal,
                            &(struct journal_forecast){START_MS, 10, 20, "defaults", curve, 3});
    journal_encode_controller(&bench->journal, &header.controller);
    for (size_t index = 0; index < COUNT_OF(facts); index++) {
        bench->last_record = bench->journal.length;
        journal_encode_fact(&bench->journal, fleet, &facts[index]);
    }
}

static int set_up(void **state) {
    static const struct pair labels[] = {{"rack", "r1"}, {"db_password", "hunter2"}};
    struct bench *bench = *state = memory_new(1, sizeof *bench);
    struct fleet fleet = {0};
    text_format(bench->folder, sizeof bench->folder, "/tmp/relight-journal-XXXXXX");
    assert_non_null(mkdtemp(bench->folder));
    store_journal_path(&bench->path, bench->folder, "edge", "20201125-100700-000");
    assert_int_equal(fleet_add(&fleet, &(struct host_entry){.name = "0710"}, &bench->err), 0);
    struct host_entry entry = {"fe2", "2001:db8::5", "b", "ops", 2222, .labels = {labels, 2}};
    assert_int_equal(fleet_add(&fleet, &entry, &bench->err), 0);
    encode_journal(bench, &fleet);
    fleet_free(&fleet);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    struct bench *bench = *state;
    int rc = nftw(bench->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    journal_reader_free(bench->reader);
    text_free(&bench->path);
    text_free(&bench->journal);
    text_free(&bench->copy);
    free(bench);
    return rc;
}

static struct journal_writer *create(struct bench *bench, size_t length) {
    struct journal_writer *writer = NULL;
    unlink(bench->path.bytes);
    assert_int_equal(
        journal_create(bench->path.bytes, bench->journal.bytes, length, &writer, &bench->err), 0);
    return writer;
}

static void assert_file_holds(struct bench *bench, size_t length) {
    struct text content = {0};
    assert_int_equal(file_read(bench->path.bytes, SIZE_MAX / 2, &content, &bench->err), 0);
    assert_int_equal(content.length, length);
    assert_memory_equal(content.bytes, bench->journal.bytes, length);
    text_free(&content);
}

/* The journal with each `old` replaced. */
static struct text edited(const struct bench *bench, const char *old, const char *new) {
    struct text out = {0};
    const char *rest = bench->journal.bytes;
    assert_non_null(strstr(rest, old));
    for (const char *at = NULL; (at = strstr(rest, old)); rest = at + strlen(old)) {
        text_add_bytes(&out, rest, (size_t)(at - rest));
        text_add(&out, new);
    }
    text_add(&out, rest);
    return out;
}

static void every_record_reads_back_as_it_was_written(void **state) {
    struct bench *bench = *state;
    assert_int_equal(read_text(bench, &bench->journal, JOURNAL_STRICT), 0);
    assert_string_equal(bench->copy.bytes, bench->journal.bytes);
    const struct journal_header *header = journal_reader_header(bench->reader);
    assert_string_equal(header->controller.reason, HOSTILE);
    assert_true(header->setup.seed == UINT64_MAX);
    assert_string_equal(header->setup.hosts[1].memo, "w=40");
    assert_int_equal(header->setup.fleet->hosts[1].ssh_port, 2222);
    assert_string_equal(pairs_get(header->setup.fleet->hosts[1].labels, "rack"), "r1");
    assert_true(isnan(bench->last_sample.sample.error_percent));
    assert_true(bench->last_sample.sample.per_peer[RESOURCE_FDS] == 9);
    assert_null(strstr(bench->journal.bytes, "hunter2"));
    assert_null(strchr(bench->journal.bytes, '\033'));
}

static void a_last_record_cut_at_any_byte_is_ignored_and_then_trimmed(void **state) {
    struct bench *bench = *state;
    const struct text *whole = &bench->journal;
    for (size_t length = bench->last_record; length <= whole->length; length++) {
        bool is_whole = length >= whole->length - 1;
        size_t kept = is_whole ? whole->length : bench->last_record;
        struct run_ending ending;
        struct journal_writer *writer = NULL;
        journal_writer_close(create(bench, length));
        new_reader(bench, JOURNAL_STRICT);
        assert_int_equal(journal_read(bench->reader, &bench->err), 0);
        assert_int_equal(bench->copy.length, kept);
        assert_int_equal(store_read_ending(bench->path.bytes, &ending, &bench->err), 0);
        assert_int_equal(ending.has_ended, is_whole);
        assert_true(ending.is_unfinished);

        assert_int_equal(journal_reopen(bench->path.bytes, &writer, &bench->err), 0);
        assert_file_holds(bench, kept);
        assert_int_equal(
            journal_append(writer, whole->bytes + kept, whole->length - kept, &bench->err), 0);
        journal_writer_close(writer);
        assert_int_equal(journal_read(bench->reader, &bench->err), 0);
        assert_string_equal(bench->copy.bytes, whole->bytes);
    }
}

static void damage_is_refused_by_line_unless_salvaging(void **state) {
    static const char *const cases[][3] = {
        {"\"on\":\"floor\"", "\"on\":", ".jsonl:23: "},
        {"\"to\":\"warming\"", "\"to\":\"warmimg\"", ".jsonl:14: "},
        {"\"re_ejection\",\"host\":\"fe2\"", "\"re_ejection\",\"host\":\"fe9\"", ".jsonl:16: "},
        {"\"intent\",\"host\":\"fe2\"", "\"intent\"", ".jsonl:11: "},
        {"\"serving\":1,\"floor\"", "\"serving\":-1,\"floor\"", ".jsonl:22: "},
        {"\"floor\":1,\"rank\"", "\"floor\":\"x\",\"rank\"", ".jsonl:5: "},
    };
    struct bench *bench = *state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct text damaged = edited(bench, cases[index][0], cases[index][1]);
        assert_int_equal(read_text(bench, &damaged, JOURNAL_STRICT), -1);
        if (!strstr(bench->err.cause, cases[index][2])) fail_msg("%s", bench->err.cause);
        assert_int_equal(read_text(bench, &damaged, JOURNAL_SALVAGE), 0);
        assert_int_equal(journal_reader_damage(bench->reader), 1);
        assert_non_null(strstr(bench->copy.bytes, "run_ended"));
        text_free(&damaged);
    }
}

static void a_whole_last_line_that_does_not_parse_is_damage_and_is_kept(void **state) {
    struct bench *bench = *state;
    struct journal_writer *writer = NULL;
    bench->journal.bytes[bench->journal.length - 3] = ',';
    journal_writer_close(create(bench, bench->journal.length));
    assert_int_equal(read_text(bench, &bench->journal, JOURNAL_STRICT), -1);
    assert_int_equal(journal_reopen(bench->path.bytes, &writer, &bench->err), 0);
    journal_writer_close(writer);
    assert_file_holds(bench, bench->journal.length);

    memset(bench->journal.bytes + bench->last_record, 0, 8);
    journal_writer_close(create(bench, bench->journal.length));
    assert_int_equal(read_text(bench, &bench->journal, JOURNAL_STRICT), 0);
    assert_int_equal(journal_reopen(bench->path.bytes, &writer, &bench->err), 0);
    journal_writer_close(writer);
    assert_file_holds(bench, bench->last_record);
}

static void additions_from_later_releases_and_other_line_ends_change_nothing(void **state) {
    static const char *const cases[][2] = {
        {"}\n", ",\"later\":{\"a\":[1]}}\n"},
        {"}\n", "}\n{\"event\":\"later\"}\n"},
        {"}\n", "} \r\n\r\n"},
        {"{\"time\"", "\xEF\xBB\xBF{\"time\""},
    };
    struct bench *bench = *state;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct text other = edited(bench, cases[index][0], cases[index][1]);
        assert_int_equal(read_text(bench, &other, JOURNAL_STRICT), 0);
        assert_string_equal(bench->copy.bytes, bench->journal.bytes);
        text_free(&other);
    }
}

static void a_newer_format_is_refused_even_when_salvaging(void **state) {
    struct bench *bench = *state;
    struct text newer = edited(bench, "\"format\":1", "\"format\":2");
    assert_int_equal(read_text(bench, &newer, JOURNAL_SALVAGE), -1);
    assert_non_null(strstr(bench->err.cause, "format 2"));
    text_free(&newer);
}

static void a_write_that_runs_out_of_room_leaves_nothing_and_can_be_repeated(void **state) {
    struct bench *bench = *state;
    struct journal_writer *writer = create(bench, bench->last_record);
    const char *record = bench->journal.bytes + bench->last_record;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bench->last_record + 9, usual.rlim_max}), 0);
    int rc = journal_append(writer, record, strlen(record), &bench->err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(rc, -1);
    assert_file_holds(bench, bench->last_record);
    assert_int_equal(journal_append(writer, record, strlen(record), &bench->err), 0);
    assert_file_holds(bench, bench->journal.length);
    journal_writer_close(writer);
}

static void a_group_that_shares_the_state_folder_shares_its_journals(void **state) {
    struct bench *bench = *state;
    struct journal_writer *second = NULL;
    struct stat status;
    assert_int_equal(chmod(bench->folder, 0770), 0);
    mode_t usual = umask(077);
    journal_writer_close(create(bench, bench->journal.length));
    umask(usual);
    assert_int_equal(stat(bench->path.bytes, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0660);
    assert_int_equal(journal_create(bench->path.bytes, "{}\n", 3, &second, &bench->err), -1);
    assert_file_holds(bench, bench->journal.length);
}

static void new_runs_sort_last_even_when_the_clock_goes_back(void **state) {
    struct bench *bench = *state;
    static const char *const expected[] = {"20201125-100700-000", "20201125-100700-000-000001",
                                           "20201125-100700-000-000002"};
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        struct run_list runs = {0};
        assert_int_equal(store_list_runs(bench->folder, "edge", &runs, &bench->err), 0);
        assert_int_equal(runs.count, index);
        struct short_text id = store_new_run_id(&runs, START_MS - (int64_t)index);
        assert_string_equal(id.text, expected[index]);
        text_clear(&bench->path);
        store_journal_path(&bench->path, bench->folder, "edge", id.text);
        journal_writer_close(create(bench, bench->journal.length));
        run_list_free(&runs);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_record_reads_back_as_it_was_written),
        TEST(a_last_record_cut_at_any_byte_is_ignored_and_then_trimmed),
        TEST(damage_is_refused_by_line_unless_salvaging),
        TEST(a_whole_last_line_that_does_not_parse_is_damage_and_is_kept),
        TEST(additions_from_later_releases_and_other_line_ends_change_nothing),
        TEST(a_newer_format_is_refused_even_when_salvaging),
        TEST(a_write_that_runs_out_of_room_leaves_nothing_and_can_be_repeated),
        TEST(a_group_that_shares_the_state_folder_shares_its_journals),
        TEST(new_runs_sort_last_even_when_the_clock_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
