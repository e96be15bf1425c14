#include "drill/drills/scorecard.h"

#include <math.h>
#include <stdio.h>

static const struct score_row frontend_rows[] = {
    {"during", "seconds", "", "seconds"},
    {"during", "ok", "client", "requests answered"},
    {"during", "failed", "", "requests failed"},
    {"during", "failed_percent", "", "as a percentage"},
    {"during", "shed", "", "requests shed or spilled"},
    {"during", "ejections", "HAProxy", "hosts marked down"},
    {"during", "re_ejections", "", "of those, just after a return"},
    {"during", "starts", "hosts", "starts"},
    {"during", "crashes", "", "crashes"},
    {"afterwards", "ok", "client", "requests answered"},
    {"afterwards", "failed", "", "requests failed"},
    {"afterwards", "shed", "", "requests shed or spilled"},
    {"afterwards", "lowest_serving", "HAProxy", "fewest hosts up"},
    {0},
};

static const struct score_row *rows_of(const struct drill *drill) {
    return drill->rows ? drill->rows : frontend_rows;
}

/* The rounds last for different times, so only the percentage of failures compares them. */
static json_t *measure(const json_t *stats, const char *name) {
    if (text_equal(name, "seconds")) return json_incref(json_object_get(stats, name));
    if (!text_equal(name, "failed_percent")) return json_integer(stats_count(stats, name));
    return json_real(100 * (double)stats_count(stats, "failed") /
                     fmax(1, (double)stats_count(stats, "requests")));
}

json_t *scorecard_describe(const struct round *round) {
    json_t *card = json_pack("{s{} s{} sO sO sO}", "during", "afterwards", "claims", round->claims,
                             "notes", round->notes, "commands", round->stage.commands);
    for (const struct score_row *row = rows_of(round->drill); row->period; row++) {
        const json_t *stats = text_equal(row->period, "during") ? round->during : round->afterwards;
        json_object_set_new(json_object_get(card, row->period), row->count,
                            measure(stats, row->count));
    }
    json_object_set(json_object_get(card, "during"), "shares",
                    json_object_get(round->during, "shares"));
    return card;
}

static bool is_held(const json_t *claim) { return json_is_true(json_object_get(claim, "held")); }

bool scorecard_holds(const json_t *card) {
    const json_t *claims = json_object_get(card, "claims");
    for (size_t index = 0; index < json_array_size(claims); index++)
        if (!is_held(json_array_get(claims, index))) return false;
    return true;
}

static double figure(const json_t *card, const struct score_row *row) {
    return json_number_value(json_object_get(json_object_get(card, row->period), row->count));
}

static void print_claims(const char *title, const json_t *card) {
    const json_t *claims = json_object_get(card, "claims");
    const json_t *notes = json_object_get(card, "notes");
    printf("\n%s\n", title);
    for (size_t index = 0; index < json_array_size(claims); index++) {
        const json_t *claim = json_array_get(claims, index);
        printf("  %-3s  %s\n", is_held(claim) ? "yes" : "NO",
               json_string_value(json_object_get(claim, "text")));
    }
    for (size_t index = 0; index < json_array_size(notes); index++)
        printf("  --   %s\n", json_string_value(json_array_get(notes, index)));
}

void scorecard_print(const struct drill *drill, const json_t *plain, const json_t *relight) {
    const struct score_row *rows = rows_of(drill);
    for (const struct score_row *row = rows; row->period; row++) {
        if (row == rows)
            printf("%-44s %13s %10s\n", "While it was handled", "plain script", "relight");
        else if (!text_equal(row->period, row[-1].period))
            puts("Afterwards");
        printf("  %-9s %-32s %13.0f %10.0f\n", row->witness, row->label, figure(plain, row),
               figure(relight, row));
    }
    print_claims("Did the plain script do harm?", plain);
    print_claims("Did relight meet the goal?", relight);
}
