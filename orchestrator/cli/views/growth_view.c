#include "cli/views/growth_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/views/headroom_view.h"
#include "health/diagnosis.h"
#include "model/names.h"

static void add_basis(struct text *out, const struct resource_forecast *result,
                      enum resource resource) {
    switch (result->cost.basis) {
    case COST_STATED: text_add(out, "as the plan states"); break;
    case COST_FITTED:
        text_add_format(out, "fitted to hosts that now hold %u to %u members",
                        result->cost.least_peers, result->cost.most_peers);
        break;
    case COST_FROM_JOURNAL:
        text_add_format(out, "as measured in run %s", result->journaled.run.text);
        break;
    case COST_ASSUMED:
        text_add_format(out, "at most: use / members, as headroom.%s.per_peer is not set",
                        resource_names[resource]);
        break;
    }
}

static const char *host_name(const struct growth_forecast *forecast, host_id host) {
    return forecast->inspection->session.fleet.hosts[host].name;
}

static void print_resource(const struct growth_forecast *forecast, enum resource resource) {
    const struct resource_forecast *result = &forecast->resources[resource];
    const struct projection *projection = &result->projection;
    const struct host_use *host_use = &result->tightest;
    struct text basis = {0};
    add_basis(&basis, result, resource);
    output_prose("%s", resource_words[resource]);
    output_prose("  a peer costs  %.3g, %s", result->cost.each, basis.bytes);
    text_free(&basis);
    if (isinf(host_use->use.limit)) {
        output_prose("  limit         none");
        return;
    }
    output_prose("  limit         %.0f (%s), tightest on %s", host_use->use.limit,
                 host_use->use.limit_name, host_name(forecast, host_use->host));
    if (host_use->pool.hosts > 1)
        output_prose("                %u hosts share it, and each pays for every peer",
                     host_use->pool.hosts);
    output_prose("  now           %.0f used, %.0f free, with %u member%s", host_use->use.used,
                 host_use->use.room, host_use->peers, plural(host_use->peers));
    output_prose("  then          %.0f used, %.0f %s, with %.0f members", projection->used,
                 fabs(projection->room), projection->room < 0 ? "too many" : "free",
                 projection->size);
    if (isfinite(projection->largest_size))
        output_prose("  largest fleet %.0f keeping %s free; past the limit at %.0f",
                     projection->largest_size, min_free_text(forecast->plan->min_free).text,
                     projection->breaking_size);
}

static void print_verdict(const struct growth_forecast *forecast, enum resource binding) {
    const struct resource_forecast *result = &forecast->resources[binding];
    const struct projection *projection = &result->projection;
    const char *where = forecast->is_per_cell ? " in a cell" : "";
    output_prose("%.0f hosts%s (%u at full membership, %+" PRId64 ") %s.", projection->size, where,
                 result->tightest.full_size, forecast->added_hosts,
                 projection_is_short(projection) ? "do NOT fit" : "fit");
    if (isinf(projection->largest_size)) return;
    output_prose("The largest fleet that fits is %.0f hosts%s (%+.0f).", projection->largest_size,
                 where, projection->largest_size - result->tightest.full_size);
    output_prose("The limit that breaks first is %s, on the %s of %s.",
                 result->tightest.use.limit_name, resource_words[binding],
                 host_name(forecast, result->tightest.host));
}

void growth_forecast_print_text(const struct growth_forecast *forecast, enum resource binding) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (forecast->resources[resource].is_made) print_resource(forecast, resource);
    if (binding != RESOURCE_COUNT) print_verdict(forecast, binding);
    if (forecast->unknown_hosts > 0)
        output_prose("%u host%s could not be read and may have less room. %s: %s",
                     forecast->unknown_hosts, plural(forecast->unknown_hosts),
                     host_name(forecast, forecast->first_unknown), forecast->first_problem);
}

static json_t *resource_json(const struct growth_forecast *forecast, enum resource resource) {
    static const char *const basis_names[] = {"stated", "fitted", "journal", "assumed"};
    const struct resource_forecast *result = &forecast->resources[resource];
    const struct projection *projection = &result->projection;
    const struct host_use *host_use = &result->tightest;
    const struct {
        const char *name;
        double value;
    } figures[] = {{"per_peer", result->cost.each},
                   {"limit", host_use->use.limit},
                   {"members", host_use->peers},
                   {"used", host_use->use.used},
                   {"free", host_use->use.room},
                   {"projected_members", projection->size},
                   {"projected_used", round(projection->used)},
                   {"projected_free", round(projection->room)},
                   {"largest_fleet", projection->largest_size},
                   {"breaks_at", projection->breaking_size},
                   {"short_hosts", result->short_hosts}};
    json_t *fields = json_about_host(&forecast->inspection->session.fleet, host_use->host);
    json_object_set_new(fields, "resource", json_string(resource_names[resource]));
    json_object_set_new(fields, "limit_name", output_string(host_use->use.limit_name));
    json_object_set_new(fields, "basis", json_string(basis_names[result->cost.basis]));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(fields, figures[i].name, json_figure(figures[i].value));
    return fields;
}

void growth_forecast_print_json(const struct growth_forecast *forecast, enum resource binding,
                                bool fits) {
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (forecast->resources[resource].is_made)
            output_event("projection", resource_json(forecast, resource));
    json_t *fields =
        json_pack("{s:s, s:I, s:i}", "outcome", fits ? "ok" : "trouble", "added_hosts",
                  (json_int_t)forecast->added_hosts, "unknown", (int)forecast->unknown_hosts);
    if (forecast->first_problem)
        json_object_set_new(fields, "reason", output_string(forecast->first_problem));
    if (binding != RESOURCE_COUNT) {
        const struct resource_forecast *result = &forecast->resources[binding];
        json_object_update_new(fields, json_pack("{s:o, s:s, s:o}", "largest_fleet",
                                                 json_figure(result->projection.largest_size),
                                                 "resource", resource_names[binding], "limit_name",
                                                 output_string(result->tightest.use.limit_name)));
    }
    output_event("summary", fields);
}
