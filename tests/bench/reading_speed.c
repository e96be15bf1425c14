/* Times the reading of replies that are already in memory.
 *
 * Usage: reading_speed METRICS_FILE SELECTOR. Prints the CPU seconds that it takes to find that
 * metric, to compare a map of 10,000 members, and for jansson only to parse that map. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "observe/roster.h"

enum { ROUNDS = 200, MEMBERS = 10000, PAGE_BYTES_MAX = 64 << 20 };

static void print_seconds_a_round(clock_t start) {
    printf("%.9f\n", (double)(clock() - start) / CLOCKS_PER_SEC / ROUNDS);
}

static void time_metric(const struct text *page, const char *selector) {
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++) {
        struct reply_page document = document_open(page->bytes, page->length);
        struct problem problem;
        double value = 0;
        REQUIRE(reading_number(&(struct reading){.metric = selector}, &document, &value, &problem));
        document_close(&document);
    }
    print_seconds_a_round(start);
}

static void time_map(void) {
    struct roster *roster = roster_new(0);
    struct text page = {0};
    roster_begin(roster);
    text_add(&page, "{\"members\": [");
    for (int member = 0; member < MEMBERS; member++) {
        char name[32];
        text_format(name, sizeof name, "fe%05d.example.net", member);
        roster_add(roster, span_of(name));
        text_add_format(&page, "\"%s\"%s", name, member + 1 < MEMBERS ? ", " : "]}");
    }
    roster_commit(roster, 0);
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++) {
        struct reply_page document = document_open(page.bytes, page.length);
        struct map_match match;
        roster_match_members(
            roster,
            &(struct map_question){&(struct reading){.json = "/members"}, &document, .now_ms = 0},
            &match);
        REQUIRE(match.verdict == VERDICT_PASS);
        document_close(&document);
    }
    print_seconds_a_round(start);
    start = clock();
    for (int round = 0; round < ROUNDS; round++) json_decref(json_loads(page.bytes, 0, NULL));
    print_seconds_a_round(start);
    text_free(&page);
    roster_free(roster);
}

int main(int argument_count, char **arguments) {
    struct text page = {0};
    struct error err = {.cause = "usage: reading_speed METRICS_FILE SELECTOR"};
    if (argument_count != 3 || file_read(arguments[1], PAGE_BYTES_MAX, &page, &err) != 0) {
        fprintf(stderr, "%s\n", err.cause);
        return EXIT_FAILURE;
    }
    time_metric(&page, arguments[2]);
    time_map();
    text_free(&page);
    return EXIT_SUCCESS;
}
