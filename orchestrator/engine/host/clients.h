/* clients.h: counts the real requests of each host, and judges a restarted host by them. */
#pragma once

#include "engine/state.h"

/* From the balancer, or from the host itself where the plan has `errors`. */
void clients_note_counts(struct engine *engine, struct host_run *host,
                         struct request_counts counts);
/* Once the counts of the set's hosts at one moment are in. */
void clients_close_round(const struct engine *engine, struct peer_set *set);
/* Cells have been parted into sets: what was summed for a whole cell is of none of them. */
void clients_note_parting(struct engine *engine);
/* It served its clients well, and now fails most of them, as the hosts that it is judged by do. */
bool clients_fail_as_peers_do(const struct host_run *host);
/* What was counted is of another process. */
void clients_forget_process(const struct engine *engine, struct host_run *host);
/* It may have failed them for want of a peer that has since been started. */
void clients_forget_stale_failures(const struct engine *engine, struct host_run *host);
/* How the host has fared so far, to be journaled before the run changes it. */
struct requests clients_baseline(const struct host_run *host);
/* Once that is in the journal. */
void clients_note_baseline(struct host_run *host);

/* Judging begins anew. */
void clients_begin_watch(const struct engine *engine, struct host_run *host);
enum clients_word { CLIENTS_CONTENT, CLIENTS_UNSURE, CLIENTS_HARMED };
enum clients_word clients_watch(struct engine *engine, struct host_run *host);
/* It likely fails more than it should, but more requests are needed to be sure. */
bool clients_seem_harmed(const struct engine *engine, const struct host_run *host);
/* For a host whose clients are harmed. */
const char *clients_complaint(struct engine *engine, const struct host_run *host);
/* Of a process with too few requests to judge: unsure if most have failed or still wait for an
 * answer, and harmed if all do. */
enum clients_word clients_first_impression(const struct engine *engine,
                                           const struct host_run *host);
/* A canary that has met no request, in a fleet that gets some, has shown nothing yet. */
bool clients_are_awaited(const struct engine *engine, const struct host_run *host);
/* At the end of a soak: warns, once a run, if its requests could not have shown a fault, or if
 * most of them failed. */
void clients_close_watch(struct engine *engine, const struct host_run *host);
