#include "journal/reader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "journal/decode.h"
#include "journal/tail.h"

struct journal_reader {
    char *path;
    enum journal_rigour rigour;
    struct decoder decoder;
    bool wants_only_header;
    off_t offset;        /* Where the first line that has not been taken begins. */
    uint32_t line_count; /* Line ends before offset. */
    uint32_t damage;
};

struct journal_reader *journal_reader_new(const char *path, struct journal_visitor visitor,
                                          enum journal_rigour rigour) {
    struct journal_reader *reader = memory_new(1, sizeof *reader);
    reader->path = memory_text(path);
    reader->rigour = rigour;
    reader->decoder.visitor = visitor;
    return reader;
}

static const char remedy_for_file[] = "restore it from a copy, or move it out of the folder and "
                                      "check which hosts are out of the balancer";

static int refuse_file(const struct journal_reader *reader, const char *cause, struct error *err) {
    return error_set(err, ERROR_INPUT, remedy_for_file, "%s: %s", reader->path, cause);
}

static int refuse_unreadable(const struct journal_reader *reader, struct error *err) {
    return error_set(err, ERROR_SYSTEM, "check the path, and that you may read it",
                     "cannot read the journal %s: %s", reader->path, strerror(errno));
}

static struct place current_place(const struct journal_reader *reader) {
    return (struct place){reader->path, reader->line_count + 1};
}

/* Returns 0 when the line is to be passed over. */
static int meet_damage(struct journal_reader *reader, const char *cause, struct error *err) {
    if (!reader->decoder.has_first_record) {
        return error_at(err, current_place(reader), remedy_for_file,
                        "not the start of a journal in UTF-8: %s", cause);
    }
    if (reader->rigour == JOURNAL_SALVAGE) {
        reader->damage++;
        return 0;
    }
    return error_at(err, current_place(reader),
                    "restore the line from a copy, or close the run with `relight abort`, which "
                    "passes over damaged lines",
                    "the journal is damaged: %s", cause);
}

static void salvage_header(struct journal_reader *reader) {
    struct decoder *decoder = &reader->decoder;
    if (reader->rigour != JOURNAL_SALVAGE || decoder->has_started) return;
    if (decoder->fleet.host_count > 0) decoder_start(decoder);
}

static int take_record(struct journal_reader *reader, const json_t *record, struct error *err) {
    if (!reader->decoder.has_first_record) {
        const json_t *format = json_object_get(record, "format");
        if (json_number_value(format) > JOURNAL_FORMAT) {
            error_set(err, ERROR_SYSTEM, "use the release of relight that wrote it, or a later one",
                      "the journal is in format %g, and this release reads up to format %d",
                      json_number_value(format), JOURNAL_FORMAT);
            return error_locate(err, current_place(reader));
        }
    }
    if (!decoder_is_roster(record)) salvage_header(reader);
    struct error damage;
    if (decoder_take(&reader->decoder, record, &damage) == 0) return 0;
    return meet_damage(reader, damage.cause, err);
}

static bool only_space_remains(FILE *stream) {
    int byte = 0;
    while ((byte = getc(stream)) != EOF) {
        if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n') return false;
    }
    return true;
}

/* Returns 1 at a torn last record, which is left for the next read in case it is still being
 * written. */
static int take_line(struct journal_reader *reader, FILE *stream, const char *line, size_t length,
                     struct error *err) {
    bool is_cut = line[length - 1] != '\n';
    off_t end = reader->offset + (off_t)length;
    text_trim(&line, &length);
    if (length == 0) return 0;
    json_t *record = record_parse(line, length);
    if (record) {
        int rc = take_record(reader, record, err);
        json_decref(record);
        return rc;
    }
    if (reader->decoder.has_first_record && journal_line_is_torn(line, length, !is_cut) &&
        (is_cut || only_space_remains(stream))) {
        return 1;
    }
    fseeko(stream, end, SEEK_SET);
    return meet_damage(reader, "the line is not a JSON object", err);
}

static int read_stream(struct journal_reader *reader, FILE *stream, struct error *err) {
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = 0;
    int rc = 0;
    while ((length = getline(&line, &capacity, stream)) > 0) {
        rc = take_line(reader, stream, line, (size_t)length, err);
        if (rc != 0) break;
        reader->offset += length;
        reader->line_count += line[length - 1] == '\n';
        rc = reader->wants_only_header && reader->decoder.has_started;
        if (rc != 0) break;
    }
    free(line);
    if (rc < 0) return -1;
    if (rc == 0 && !feof(stream)) return refuse_unreadable(reader, err);
    salvage_header(reader);
    if (reader->decoder.has_started) return 0;
    return refuse_file(reader, "the journal ends before its list of hosts does", err);
}

static int read_and_close(struct journal_reader *reader, FILE *stream, struct error *err) {
    int rc = stream && fseeko(stream, reader->offset, SEEK_SET) == 0
                 ? read_stream(reader, stream, err)
                 : refuse_unreadable(reader, err);
    if (stream) fclose(stream);
    return rc;
}

int journal_read(struct journal_reader *reader, struct error *err) {
    return read_and_close(reader, fopen(reader->path, "re"), err);
}

int journal_read_header(struct journal_reader *reader, struct error *err) {
    reader->wants_only_header = true;
    const int rc = journal_read(reader, err);
    reader->wants_only_header = false;
    return rc;
}

int journal_read_bytes(struct journal_reader *reader, const char *bytes, size_t length,
                       struct error *err) {
    if (length == 0) return refuse_file(reader, "the journal is empty", err);
    return read_and_close(reader, fmemopen((void *)bytes, length, "r"), err);
}

const struct journal_header *journal_reader_header(const struct journal_reader *reader) {
    return reader->decoder.has_started ? &reader->decoder.header : NULL;
}

uint32_t journal_reader_damage(const struct journal_reader *reader) { return reader->damage; }

void journal_reader_free(struct journal_reader *reader) {
    if (!reader) return;
    decoder_free(&reader->decoder);
    free(reader->path);
    free(reader);
}
