#include "live/driver/metrics_file.h"

#include <stdlib.h>
#include <uv.h>

#include "base/file.h"
#include "report/metrics.h"

struct metrics_file {
    const struct metrics_plan *plan;
    const struct notifier_run *run;
    const struct progress *progress;
    struct text path;
    int64_t now_ms;
    int64_t due_ms;
    bool has_written_end;
    bool has_warned;

    uv_work_t work;
    bool is_writing; /* While it is, the fields below belong to the worker. */
    struct text page;
    int rc;
    struct error err;
};

struct metrics_file *metrics_file_open(const struct metrics_plan *plan,
                                       const struct notifier_run *run,
                                       const struct progress *progress) {
    struct metrics_file *file = memory_new(1, sizeof *file);
    struct scope scope = {.vars = run->around->vars, .fleet = run->around->fleet};
    file->plan = plan;
    file->run = run;
    file->progress = progress;
    file->work.data = file;
    if (template_fill(&file->path, plan->file, &scope, TEMPLATE_PLAIN, &file->err) != 0) {
        notifier_warn(run, "no metrics will be written: %s", file->err.cause);
        text_clear(&file->path);
    }
    return file;
}

static void write_page(uv_work_t *work) {
    struct metrics_file *file = work->data;
    file->rc = file_write_atomic(file->path.bytes, file->page.bytes, file->page.length, &file->err);
}

static void on_written(uv_work_t *work, int status) {
    struct metrics_file *file = work->data;
    (void)status;
    if (file->rc != 0 && !file->has_warned) {
        notifier_warn(file->run, "the metrics were not written: %s", file->err.cause);
    }
    file->has_warned = file->rc != 0;
    file->is_writing = false;
    if (file->progress->has_ended) metrics_file_tick(file, file->now_ms);
}

void metrics_file_tick(struct metrics_file *file, int64_t now_ms) {
    file->now_ms = now_ms;
    if (file->is_writing || file->has_written_end || file->path.length == 0) return;
    if (now_ms < file->due_ms && !file->progress->has_ended) return;
    file->due_ms = now_ms + file->plan->interval_ms;
    file->has_written_end = file->progress->has_ended;
    text_clear(&file->page);
    metrics_add(&file->page, file->progress, now_ms);
    file->is_writing =
        uv_queue_work(file->run->around->loop, &file->work, write_page, on_written) == 0;
}

bool metrics_file_is_busy(const struct metrics_file *file) { return file->is_writing; }

void metrics_file_close(struct metrics_file *file) {
    text_free(&file->path);
    text_free(&file->page);
    free(file);
}
