/* custody.h: what relight has left out of service, passed from one run to the next: hosts that it
 * holds out or has retired, cells whose traffic share it left low, and automation that it has not
 * restored. It is kept in NAME.custody in the state folder, so it outlasts the journals. */
#pragma once

#include "base/text.h"
#include "model/fact.h"
#include "model/run.h"

struct custody_book;

/* With no file the book is empty. The caller frees *result. */
int custody_load(const char *state_dir, const char *plan_name, struct custody_book **result,
                 struct error *err);
/* As custody_load, from what custody_encode wrote. origin names it in errors. */
int custody_decode(const char *origin, const char *encoded, struct custody_book **result,
                   struct error *err);
/* Sets custody and memo in hosts, and holds_share in cells, which may be NULL. The memos are valid
 * until the book changes. */
void custody_apply(const struct custody_book *book, const struct fleet *fleet,
                   struct run_host *hosts, struct run_cell *cells);
/* The names of the hosts in that custody, valid until the book changes. */
struct text_list custody_list(const struct custody_book *book, enum custody custody,
                              struct arena *arena);
struct suspension_list custody_left_off(const struct custody_book *book, struct arena *arena);

/* To follow a run: its setup, then each of its facts. Hosts outside its fleet keep their entries.
 */
void custody_follow_setup(struct custody_book *book, const struct run_setup *setup);
void custody_follow_fact(struct custody_book *book, const struct fleet *fleet,
                         const struct fact *fact);

void custody_encode(const struct custody_book *book, struct text *out);
int custody_save(const struct custody_book *book, const char *state_dir, const char *plan_name,
                 struct error *err);
void custody_free(struct custody_book *book);
