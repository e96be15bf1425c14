/* reader.h: streams a journal's records to a visitor, keeping only the header and its fleet.
 * Unknown fields and events are passed over, and so is a torn last record. Damage before that is
 * refused as ERROR_INPUT, with the line; a newer format or an unreadable file, as ERROR_SYSTEM. */
#pragma once

#include "journal/journal.h"

enum journal_rigour {
    JOURNAL_STRICT,
    JOURNAL_SALVAGE, /* Passes over damaged lines too. Only the first line must be whole. */
};

struct journal_reader;

/* Copies both. path is what journal_read opens, and what errors name. */
struct journal_reader *journal_reader_new(const char *path, struct journal_visitor visitor,
                                          enum journal_rigour rigour);
/* Reads the file to its end. Call it again to follow one that grows. On 0 there is a header. */
int journal_read(struct journal_reader *reader, struct error *err);
/* The same, but only as far as the end of the header. */
int journal_read_header(struct journal_reader *reader, struct error *err);
/* The same for a whole journal that is already in memory. */
int journal_read_bytes(struct journal_reader *reader, const char *bytes, size_t length,
                       struct error *err);
/* NULL until the visitor has been told that the run started. */
const struct journal_header *journal_reader_header(const struct journal_reader *reader);
/* How many lines salvage has passed over. */
uint32_t journal_reader_damage(const struct journal_reader *reader);
/* Frees the header too. Accepts NULL. */
void journal_reader_free(struct journal_reader *reader);
