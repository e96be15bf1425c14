/* A journal. One that is accepted can be reported on, shown, and resumed against a modelled fleet.
 */
#include <jansson.h>

#include "adapters/table.h"
#include "journal/reader.h"
#include "plan/plan.h"
#include "report/closing.h"
#include "report/metrics.h"
#include "report/report.h"
#include "report/view.h"
#include "sim/sim.h"
#include "tests/fuzz/target.h"

enum { STEPS_MAX = 200 };

static const char plan_text[] =
    "{version: 1, name: edge, hosts: {list: [fe1]}, identity: none,\n"
    " restart: {ssh: x}, stop: {ssh: x}, probes: [{ssh: x}],\n"
    " balancer: {haproxy: {sockets: [/x], share_map: /x}}, traffic: {},\n"
    " pace: {soak: 2s, batch: 50%}}";

struct resumption {
    const struct plan *plan;
    struct engine_settings settings;
    struct engine *engine;
    int64_t last_ms;
};

static void on_started(void *context, const struct journal_header *header) {
    struct resumption *it = context;
    it->settings = plan_engine_settings(it->plan, header->setup.mode);
    it->settings.balancer = (struct balancer_traits){
        .is_present = true, .has_hold = true, .has_weights = true, .has_share = true};
    it->engine = engine_new(&it->settings, &header->setup);
    it->last_ms = ms_max(1, header->controller.time_ms);
}

static void on_fact(void *context, const struct fact *fact) {
    struct resumption *it = context;
    engine_replay(it->engine, fact);
    it->last_ms = ms_max(it->last_ms, fact->time_ms);
}

static void carry_on(const struct resumption *it, const struct run_setup *setup) {
    struct fleet_model model = fleet_model_default();
    struct sim *sim =
        sim_new(&(struct sim_config){&it->settings, setup, &model, .start_ms = it->last_ms});
    struct event event;
    int64_t deadline_ms = 0;
    for (int step = 0; step < STEPS_MAX && !sim_result(sim).has_ended; step++) {
        if (!sim_next_event(sim, deadline_ms, &event)) break;
        struct actions actions = engine_step(it->engine, &event);
        for (size_t i = 0; i < actions.count; i++) sim_perform(sim, &actions.items[i]);
        deadline_ms = engine_deadline_ms(it->engine);
    }
    sim_free(sim);
}

static void resume(const char *bytes, size_t length) {
    static struct plan *plan;
    struct error err = {0};
    if (!plan)
        REQUIRE(plan_parse("plan", plan_text, (struct text_list){0}, adapters_all(), &plan, &err) ==
                0);
    struct resumption it = {.plan = plan};
    struct journal_visitor visitor = {&it, .started = on_started, .fact = on_fact};
    struct journal_reader *reader = journal_reader_new("input", visitor, JOURNAL_STRICT);
    if (accepted(journal_read_bytes(reader, bytes, length, &err), &err)) {
        engine_take_up(it.engine,
                       (struct take_up){.is_attended = length % 3, .retries_failed = length % 2});
        carry_on(&it, &journal_reader_header(reader)->setup);
    }
    if (it.engine) engine_free(it.engine);
    journal_reader_free(reader);
}

static void show(struct history *history) {
    const struct progress *progress = &history->progress;
    struct text out = {0};
    struct view view = {0};
    const struct run_address address = {.plan_path = "plan"};
    history_complete(history);
    report_add_json(&out, history, "crashed", &address, progress->last_ms);
    json_t *tree = json_loadb(out.bytes, out.length, JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(tree != NULL);
    json_decref(tree);
    report_add_document(&out, history,
                        (struct report_form){.markup = MARKUP_MARKDOWN, .state = "crashed"});
    if (progress->has_ended) closing_add_message(&out, progress, &address);
    REQUIRE(!memchr(out.bytes, '\x1b', out.length));
    text_clear(&out);
    report_add_document(&out, history,
                        (struct report_form){.markup = MARKUP_HTML,
                                             .state = "running",
                                             .live_ms = history->progress.last_ms});
    REQUIRE(!strstr(out.bytes, "<script"));
    view_draw(&view, &out, progress, (struct screen){80, 24, true}, progress->last_ms);
    metrics_add(&out, progress, progress->last_ms);
    text_free(&out);
}

static void report(const char *bytes, size_t length) {
    struct history *history = history_new();
    struct journal_reader *reader =
        journal_reader_new("input", history_visitor(history), JOURNAL_SALVAGE);
    struct error err = {0};
    if (accepted(journal_read_bytes(reader, bytes, length, &err), &err)) show(history);
    history_free(history);
    journal_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    report((const char *)data, size);
    resume((const char *)data, size);
    return 0;
}
