#include "run/site/site_archive.h"

#include "base/file.h"
#include "journal/store.h"

static void open_reader(struct site_archive *archive, const struct logged_fleet *fleet,
                        size_t index) {
    struct text path = {0};
    store_journal_path(&path, fleet->order.state_dir, fleet->name, fleet->run_id);
    if (file_is_regular(path.bytes)) {
        archive->readers[index] = journal_reader_new(
            path.bytes, archive->visitor_for(archive->context, index), JOURNAL_SALVAGE);
    }
    text_free(&path);
}

void site_archive_read_fleets(struct site_archive *archive, const struct site_log *log) {
    for (size_t i = 0; i < log->fleet_count; i++) {
        struct error ignored;
        if (!archive->readers[i] && log->fleets[i].run_id) open_reader(archive, &log->fleets[i], i);
        if (archive->readers[i]) (void)journal_read(archive->readers[i], &ignored);
    }
}

int site_archive_read(struct site_archive *archive, const char *path, struct error *err) {
    if (site_log_read(&archive->log, path, true, err) != 0) return -1;
    site_archive_read_fleets(archive, &archive->log);
    return 0;
}

void site_archive_free(struct site_archive *archive) {
    for (size_t i = 0; i < FLEETS_MAX; i++) journal_reader_free(archive->readers[i]);
    site_log_free(&archive->log);
}
