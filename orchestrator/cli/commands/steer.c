#include "cli/commands/steer.h"

#include <inttypes.h>

#include "cli/output.h"
#include "live/control/control_socket.h"
#include "model/names.h"
#include "run/note.h"
#include "run/site/site_run.h"

static int refuse_as_absent(const struct fleet_lock *fleet_lock, struct error *err) {
    struct holder holder;
    if (file_lock_holder(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock), &holder) ==
        LOCK_IS_CONTROLLED) {
        error_set(err, ERROR_BUSY, "", "the run that %s began is not yet taking requests",
                  holder.operator_name);
        return error_remedy(err,
                            "try again in a moment; if it waits for an answer at a terminal, it "
                            "has changed nothing, and `kill %" PRId64 "` ends it",
                            holder.pid);
    }
    return error_set(err, ERROR_INPUT,
                     "see `relight status PLAN`; for a run that has stopped, resume takes --set, "
                     "--waive and --exclude",
                     "no run of %s is alive in %s", fleet_lock_name(fleet_lock),
                     fleet_lock_dir(fleet_lock));
}

static void show(const struct options *options, const struct control_request *request,
                 const char *run_id, const char *message) {
    if (!option_given(options, FLAG_JSON)) {
        output_prose("run %s: %s", run_id, message);
        return;
    }
    output_event("act",
                 json_pack("{s:o, s:s, s:o, s:o, s:o}", "run", output_string(run_id), "act",
                           act_kind_names[request->kind], "subject",
                           output_string(request->subject), "reason",
                           output_string(request->reason), "message", output_string(message)));
}

static int send_one(struct fleet_lock *fleet_lock, const struct options *options,
                    struct control_request request, bool *is_absent, struct error *err) {
    request.reason = option_value(options, FLAG_REASON);
    request.operator_name = fleet_lock->self.operator_name;
    int descriptor = control_socket_connect(fleet_lock_dir(fleet_lock), fleet_lock_name(fleet_lock),
                                            is_absent, err);
    if (descriptor < 0) return *is_absent ? refuse_as_absent(fleet_lock, err) : -1;
    struct text run_id = {0};
    struct text message = {0};
    int status = control_socket_ask(descriptor, &request, &run_id, &message, err);
    if (status == 0) show(options, &request, text_string(&run_id), text_string(&message));
    text_free(&message);
    text_free(&run_id);
    return status;
}

int steer_send(struct fleet_lock *fleet_lock, const struct options *options,
               struct control_request request, bool *is_absent, struct error *err) {
    const struct text_list fleets = options->request.fleets;
    int status = 0;
    for (size_t i = 0; status == 0 && (i == 0 || i < fleets.count); i++) {
        if (fleets.count > 0) request.fleet = fleets.items[i];
        status = send_one(fleet_lock, options, request, is_absent, err);
    }
    return status;
}

static int note_stopped_run(struct fleet_lock *fleet_lock, const struct options *options,
                            struct control_request request, struct error *err) {
    struct last_run last = {0};
    request.reason = options->request.reason;
    int status = (options->request.is_site ? site_note_add : note_add)(fleet_lock, request.subject,
                                                                       &last, err);
    if (status == 0) show(options, &request, last.id.text, "has the note in its journal");
    last_run_free(&last);
    return status;
}

int steer(const struct options *options, struct control_request request, struct text_list subjects,
          struct error *err) {
    struct fleet_lock fleet_lock = {0};
    bool is_absent = false;
    int status =
        fleet_lock_open_to_steer(&fleet_lock, &options->request, act_kind_names[request.kind], err);
    for (size_t i = 0; status == 0 && (i == 0 || i < subjects.count); i++) {
        if (subjects.count > 0) request.subject = subjects.items[i];
        status = steer_send(&fleet_lock, options, request, &is_absent, err);
    }
    if (is_absent && request.kind == ACT_NOTE && err->kind != ERROR_BUSY)
        status = note_stopped_run(&fleet_lock, options, request, err);
    fleet_lock_close(&fleet_lock);
    return status;
}
