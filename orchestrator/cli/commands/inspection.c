#include "cli/commands/inspection.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "journal/store.h"
#include "live/clock.h"
#include "live/lock/custody.h"
#include "live/past_run.h"

static volatile sig_atomic_t is_interrupted;

static void on_signal(int number) {
    (void)number;
    is_interrupted = 1;
}

/* What a run holds out is only in its journal until the run stops in good order. */
static void follow_unended_run(struct custody_book *book, const char *state_dir, const char *name) {
    struct run_list runs = {0};
    struct text path = {0};
    struct run_ending ending;
    struct error ignored;
    if (store_list_runs(state_dir, name, &runs, &ignored) == 0 && runs.count > 0) {
        store_journal_path(&path, state_dir, name, runs.ids[0]);
        if (store_read_ending(path.bytes, &ending, &ignored) == 0 && !ending.has_ended) {
            struct past_run past = {.custody = book};
            (void)past_run_read(&past, path.bytes, NULL, JOURNAL_SALVAGE, &ignored);
            past_run_free(&past);
        }
    }
    text_free(&path);
    run_list_free(&runs);
}

/* A state folder that cannot be read must not keep an operator from looking at the fleet. */
struct run_host *inspection_read_custody(const struct session *session, struct text *state_dir) {
    struct run_host *hosts = memory_new(session->fleet.host_count, sizeof *hosts);
    struct custody_book *book = NULL;
    struct error err;
    if (session_state_dir(session, state_dir, &err) == 0 &&
        custody_load(text_string(state_dir), session->plan->name, &book, &err) == 0) {
        follow_unended_run(book, text_string(state_dir), session->plan->name);
        custody_apply(book, &session->fleet, hosts, NULL);
        custody_free(book);
    } else {
        output_warning("retired hosts are not known: %s", err.cause);
    }
    return hosts;
}

static void pass_over_retired(struct inspection *inspection) {
    const struct session *session = &inspection->session;
    uint32_t host_count = session->fleet.host_count;
    struct run_host *hosts = inspection_read_custody(session, &inspection->state_dir);
    observer_note_custody(inspection->observer, hosts);
    inspection->members = memory_new(host_count, sizeof(bool));
    inspection->hosts = memory_new(host_count, sizeof(bool));
    inspection->held = memory_new(host_count, sizeof(bool));
    for (host_id host = 0; host < host_count; host++) {
        inspection->held[host] = hosts[host].custody == CUSTODY_HELD;
        inspection->members[host] = hosts[host].custody != CUSTODY_RETIRED;
        inspection->hosts[host] = inspection->members[host] && session->selected[host];
        inspection->host_count += inspection->hosts[host];
    }
    inspection->retired_count = session->selected_count - inspection->host_count;
    free(hosts);
}

int inspection_open(struct inspection *inspection, const struct options *options,
                    struct error *err) {
    struct session *session = &inspection->session;
    inspection->as_json = option_given(options, FLAG_JSON);
    if (session_open(session, &options->request, err) != 0) return -1;
    if (session_load_live_fleet(session, true, err) != 0) return -1;
    inspection->observer = observer_new(session->plan, &session->around);
    pass_over_retired(inspection);
    if (inspection->host_count == 0)
        return error_set(err, ERROR_INPUT, "select others, or bring them back with retire --undo",
                         "every selected host is retired");
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return 0;
}

void inspection_survey(struct inspection *inspection, const bool *hosts, unsigned parts,
                       struct balancers *balancers, struct survey *survey) {
    const struct session *session = &inspection->session;
    survey_take(&(struct survey_request){.plan = session->plan,
                                         .around = &session->around,
                                         .observer = inspection->observer,
                                         .balancers = balancers,
                                         .hosts = hosts,
                                         .parts = parts,
                                         .is_called_off = inspection_is_interrupted},
                survey);
}

bool inspection_is_interrupted(void) { return is_interrupted; }

bool inspection_pause(int64_t until_ms) {
    do {
        struct pollfd reader = {.fd = STDOUT_FILENO};
        int64_t wait_ms = ms_max(0, ms_min(until_ms - clock_boot_ms(), MS_PER_SECOND));
        if (is_interrupted || poll(&reader, 1, (int)wait_ms) > 0) return false;
    } while (clock_boot_ms() < until_ms);
    return !is_interrupted;
}

void inspection_close(struct inspection *inspection) {
    observer_free(inspection->observer);
    session_close(&inspection->session);
    text_free(&inspection->state_dir);
    free(inspection->members);
    free(inspection->hosts);
    free(inspection->held);
}

json_t *json_figure(double value) {
    if (!isfinite(value)) return json_null();
    bool is_whole = value == floor(value) && fabs(value) < 0x1p53;
    return is_whole ? json_integer((json_int_t)value) : json_real(value);
}

json_t *json_about_host(const struct fleet *fleet, host_id host) {
    return json_pack("{s:o, s:o}", "host", output_string(fleet->hosts[host].name), "cell",
                     output_string(fleet->cells[fleet->hosts[host].cell].name));
}

static int ascending(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

void figures_sort(double *figures, size_t count) {
    qsort(figures, count, sizeof *figures, ascending);
}
