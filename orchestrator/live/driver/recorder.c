#include "live/driver/recorder.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "live/loop.h"

enum { UPLOAD_RETRY_MS = 200, IDLE_CHECK_NS = 250 * 1000 * 1000 };

/* libuv's pool is not used, since slow name lookups can fill it. */
struct disk_thread {
    uv_thread_t thread;
    uv_async_t *wakeup;
    uv_mutex_t mutex; /* Guards what follows. */
    uv_cond_t has_work;
    struct text waiting;
    struct text written; /* On disk, and not yet seen by the loop. */
    bool is_closing;
    bool has_mended; /* And the loop has not been told. */
    bool has_failed;
    struct error failure;
};

/* The lease's store only ever gets what is already on disk here. */
struct upload {
    struct text backlog;
    size_t sent;      /* Of the backlog. */
    size_t offset;    /* In the journal. */
    size_t in_flight; /* Kept after an unknown answer, so that the same bytes go again. */
    bool is_idle;
    uv_timer_t *retry;
};

struct recorder {
    struct recorder_setup setup;
    struct disk_thread disk;
    struct upload upload;
    ino_t mirror_inode;
    uint64_t added;
    uint64_t on_disk;
    bool is_silent; /* It has failed, or is being freed. */
};

static ino_t inode_at(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

static int write_files(const struct recorder *recorder, const struct text *batch, bool *was_mended,
                       struct error *err) {
    const struct recorder_setup *setup = &recorder->setup;
    if (journal_mend(setup->journal, was_mended, err) != 0) return -1;
    if (batch->length == 0) return 0;
    /* The batch is safe only if the file that took it is still the journal. */
    if (journal_append(setup->journal, batch->bytes, batch->length, err) != 0 ||
        journal_mend(setup->journal, was_mended, err) != 0) {
        return -1;
    }
    if (!setup->mirror) return 0;
    if (journal_append(setup->mirror, batch->bytes, batch->length, err) != 0) return -1;
    /* Each controller writes the mirror anew, so another file in its place is a successor's. */
    if (inode_at(setup->mirror_path) == recorder->mirror_inode) return 0;
    return error_set(err, ERROR_BUSY, "", "the mirror %s was taken over or removed",
                     setup->mirror_path);
}

static void write_until_closed(void *argument) {
    struct recorder *recorder = argument;
    struct disk_thread *disk = &recorder->disk;
    uv_mutex_lock(&disk->mutex);
    for (bool is_last = false; !is_last && !disk->has_failed;) {
        struct text batch = disk->waiting;
        bool was_mended = false;
        disk->waiting = (struct text){0};
        is_last = disk->is_closing;
        uv_mutex_unlock(&disk->mutex);
        int status = write_files(recorder, &batch, &was_mended, &disk->failure);
        uv_mutex_lock(&disk->mutex);
        disk->has_failed = status != 0;
        disk->has_mended |= was_mended && status == 0;
        if (status == 0) text_add_bytes(&disk->written, text_string(&batch), batch.length);
        if (batch.length > 0 || was_mended || status != 0) uv_async_send(disk->wakeup);
        text_free(&batch);
        if (disk->waiting.length == 0 && !disk->is_closing)
            (void)uv_cond_timedwait(&disk->has_work, &disk->mutex, IDLE_CHECK_NS);
    }
    uv_mutex_unlock(&disk->mutex);
}

static void report(struct recorder *recorder, const char *problem) {
    if (recorder->is_silent) return;
    recorder->is_silent = problem != NULL;
    recorder->setup.progressed(recorder->setup.context, problem);
}

static void upload_next(struct recorder *recorder);

static void on_retry_due(uv_timer_t *timer) { upload_next(timer->data); }

/* A store that does not answer is tried for as long as the lease lasts, which its keeper judges. */
static void on_uploaded(void *context, const struct lease_answer *answer) {
    struct recorder *recorder = context;
    struct upload *upload = &recorder->upload;
    upload->is_idle = true;
    if (answer->verdict == LEASE_UNKNOWN) {
        uv_timer_start(upload->retry, on_retry_due, UPLOAD_RETRY_MS, 0);
        return;
    }
    if (answer->verdict == LEASE_DENIED) {
        report(recorder, "the lease has ended, so its store refuses this controller's records");
        return;
    }
    if (answer->verdict == LEASE_REFUSED) {
        struct text problem = {0};
        text_add_format(&problem, "the lease's store refuses the journal: %s", answer->problem);
        report(recorder, problem.bytes);
        text_free(&problem);
        return;
    }
    upload->offset += upload->in_flight;
    upload->sent += upload->in_flight;
    upload->in_flight = 0;
    if (upload->sent > upload->backlog.length / 2) {
        struct text rest = {0};
        text_add_bytes(&rest, upload->backlog.bytes + upload->sent,
                       upload->backlog.length - upload->sent);
        text_free(&upload->backlog);
        upload->backlog = rest;
        upload->sent = 0;
    }
    upload_next(recorder);
    report(recorder, NULL);
}

static void upload_next(struct recorder *recorder) {
    struct upload *upload = &recorder->upload;
    size_t left = upload->backlog.length - upload->sent;
    if (left == 0 || !upload->is_idle || recorder->is_silent) return;
    if (uv_is_active((uv_handle_t *)upload->retry)) return;
    if (upload->in_flight == 0) {
        upload->in_flight = left < LEASE_APPEND_BYTES_MAX ? left : LEASE_APPEND_BYTES_MAX;
    }
    upload->is_idle = false;
    lease_keeper_append(recorder->setup.lease, upload->offset, upload->backlog.bytes + upload->sent,
                        upload->in_flight, on_uploaded, recorder);
}

static void on_written(uv_async_t *wakeup) {
    struct recorder *recorder = wakeup->data;
    struct disk_thread *disk = &recorder->disk;
    uv_mutex_lock(&disk->mutex);
    struct text written = disk->written;
    disk->written = (struct text){0};
    bool has_failed = disk->has_failed;
    bool has_mended = disk->has_mended;
    disk->has_mended = false;
    uv_mutex_unlock(&disk->mutex);
    recorder->on_disk += written.length;
    if (recorder->setup.lease) {
        text_add_bytes(&recorder->upload.backlog, text_string(&written), written.length);
        upload_next(recorder);
    }
    text_free(&written);
    if (has_mended && !recorder->is_silent) {
        recorder->setup.notice(recorder->setup.context,
                               "the journal was changed or removed, and has been written anew");
    }
    report(recorder, has_failed ? disk->failure.cause : NULL);
}

struct recorder *recorder_new(const struct recorder_setup *setup) {
    struct recorder *recorder = memory_new(1, sizeof *recorder);
    struct disk_thread *disk = &recorder->disk;
    recorder->setup = *setup;
    recorder->upload = (struct upload){
        .offset = setup->lease_length,
        .is_idle = true,
        .retry = loop_timer_new(setup->loop, recorder),
    };
    if (setup->mirror) recorder->mirror_inode = inode_at(setup->mirror_path);
    if (setup->lease) {
        text_add_bytes(&recorder->upload.backlog, text_string(setup->lease_backlog),
                       setup->lease_backlog->length);
        recorder->added = recorder->on_disk = setup->lease_backlog->length;
        upload_next(recorder);
    }
    disk->wakeup = memory_new(1, sizeof *disk->wakeup);
    REQUIRE(uv_async_init(setup->loop, disk->wakeup, on_written) == 0);
    disk->wakeup->data = recorder;
    REQUIRE(uv_mutex_init(&disk->mutex) == 0 && uv_cond_init(&disk->has_work) == 0);
    REQUIRE(uv_thread_create(&disk->thread, write_until_closed, recorder) == 0);
    return recorder;
}

void recorder_add(struct recorder *recorder, const struct text *records) {
    struct disk_thread *disk = &recorder->disk;
    if (records->length == 0) return;
    recorder->added += records->length;
    uv_mutex_lock(&disk->mutex);
    text_add_bytes(&disk->waiting, records->bytes, records->length);
    uv_cond_signal(&disk->has_work);
    uv_mutex_unlock(&disk->mutex);
}

uint64_t recorder_added(const struct recorder *recorder) { return recorder->added; }

uint64_t recorder_safe(const struct recorder *recorder) {
    return recorder->on_disk - (recorder->upload.backlog.length - recorder->upload.sent);
}

void recorder_free(struct recorder *recorder) {
    if (!recorder) return;
    struct disk_thread *disk = &recorder->disk;
    recorder->is_silent = true;
    uv_mutex_lock(&disk->mutex);
    disk->is_closing = true;
    uv_cond_signal(&disk->has_work);
    uv_mutex_unlock(&disk->mutex);
    uv_thread_join(&disk->thread);
    loop_handle_free(disk->wakeup);
    loop_run_until(recorder->setup.loop, &recorder->upload.is_idle);
    loop_handle_free(recorder->upload.retry);
    uv_cond_destroy(&disk->has_work);
    uv_mutex_destroy(&disk->mutex);
    text_free(&disk->waiting);
    text_free(&disk->written);
    text_free(&recorder->upload.backlog);
    journal_writer_close(recorder->setup.journal);
    journal_writer_close(recorder->setup.mirror);
    free(recorder);
}
