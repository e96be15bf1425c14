#include "live/control/control_message.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "journal/fields.h"
#include "model/names.h"

static const char remedy[] = "use the same release of relight as the run does";

void control_request_encode(const struct control_request *request, struct text *out) {
    text_add_format(out, "{\"for_ms\":%" PRId64, request->for_ms);
    record_add_text(out, "act", act_kind_names[request->kind]);
    record_add_text(out, "subject", request->subject);
    record_add_text(out, "reason", request->reason);
    record_add_text(out, "fleet", request->fleet);
    record_add_text(out, "operator", request->operator_name);
    record_end(out);
}

static int take_text(const json_t *root, const char *name, size_t max_bytes, struct arena *arena,
                     const char **value, struct error *err) {
    const json_t *field = json_object_get(root, name);
    if (!field) return 0;
    if (!json_is_string(field)) {
        return error_set(err, ERROR_INPUT, remedy, "the request's %s is not text", name);
    }
    if (json_string_length(field) > max_bytes) {
        return error_set(err, ERROR_INPUT, "shorten it", "the %s is longer than %zu bytes", name,
                         max_bytes);
    }
    if (json_string_length(field) > 0) *value = arena_text(arena, json_string_value(field));
    return 0;
}

static int take_request(const json_t *root, struct arena *arena, struct control_request *request,
                        struct error *err) {
    const char *name = json_string_value(json_object_get(root, "act"));
    int kind = name ? name_index(act_kind_names, name) : -1;
    if (kind < 0 || kind == ACT_INTERRUPT) {
        return error_set(err, ERROR_INPUT, remedy, "the run does not know this request");
    }
    *request = (struct control_request){
        .kind = (enum act_kind)kind,
        .for_ms = json_integer_value(json_object_get(root, "for_ms")),
    };
    const bool names_hosts = kind == ACT_SKIP || kind == ACT_BROKEN;
    size_t subject_max = names_hosts ? CONTROL_MESSAGE_BYTES_MAX : CONTROL_TEXT_BYTES_MAX;
    if (take_text(root, "subject", subject_max, arena, &request->subject, err) != 0 ||
        take_text(root, "reason", CONTROL_TEXT_BYTES_MAX, arena, &request->reason, err) != 0 ||
        take_text(root, "fleet", CONTROL_TEXT_BYTES_MAX, arena, &request->fleet, err) != 0 ||
        take_text(root, "operator", CONTROL_TEXT_BYTES_MAX, arena, &request->operator_name, err)) {
        return -1;
    }
    bool has_subject = names_hosts || kind == ACT_TUNE || kind == ACT_WAIVE || kind == ACT_NOTE;
    if (has_subject && !request->subject) {
        return error_set(err, ERROR_INPUT, "see its --help", "%s was given nothing", name);
    }
    if (kind == ACT_WAIVE && (request->for_ms <= 0 || request->for_ms > TIME_NEVER)) {
        return error_set(err, ERROR_INPUT, "give a time, such as --for 30m", "a waiver must end");
    }
    return 0;
}

int control_request_parse(const char *bytes, size_t length, struct arena *arena,
                          struct control_request *request, struct error *err) {
    if (length > CONTROL_MESSAGE_BYTES_MAX) {
        return error_set(err, ERROR_INPUT, "send it in parts", "a request holds at most %d bytes",
                         CONTROL_MESSAGE_BYTES_MAX);
    }
    json_t *root = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, NULL);
    int status = take_request(root, arena, request, err);
    json_decref(root);
    return status;
}

void control_reply_encode(const char *run_id, const char *message, const struct error *refusal,
                          struct text *out) {
    text_add_format(out, "{\"ok\":%s", refusal ? "false" : "true");
    record_add_text(out, "run", run_id);
    record_add_text(out, "message", refusal ? refusal->cause : message);
    if (refusal) record_add_text(out, "remedy", refusal->remedy);
    if (refusal && refusal->kind == ERROR_BUSY) text_add(out, ",\"busy\":true");
    record_end(out);
}

static const char *field_text(const json_t *root, const char *name) {
    const char *value = json_string_value(json_object_get(root, name));
    return value ? value : "";
}

int control_reply_parse(const char *bytes, size_t length, struct text *run_id, struct text *message,
                        struct error *err) {
    json_t *root = json_loadb(bytes, length, 0, NULL);
    const json_t *ok = json_object_get(root, "ok");
    int status = 0;
    if (json_is_true(ok)) {
        text_add(run_id, field_text(root, "run"));
        text_add(message, field_text(root, "message"));
    } else if (json_is_false(ok)) {
        status = error_set(err, json_object_get(root, "busy") ? ERROR_BUSY : ERROR_INPUT,
                           field_text(root, "remedy"), "%s", field_text(root, "message"));
    } else {
        status = error_set(err, ERROR_SYSTEM, "see `relight status PLAN`",
                           "the run ended before it answered");
    }
    json_decref(root);
    return status;
}
