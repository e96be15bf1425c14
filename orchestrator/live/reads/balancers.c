/* A joined memo has a part for each balancer, in the plan's order: "haproxy:...|!nginx:...".
 * The "!" marks a balancer in which the host had no open server. */
#include "live/reads/balancer_set.h"

#include <stdlib.h>
#include <string.h>

#include "model/joint_change.h"

int balancers_open(const struct plan *plan, const struct adapter_context *around,
                   struct balancers **result, struct error *err) {
    const struct fleet *fleet = around->fleet;
    struct balancers *balancers = memory_new(1, sizeof *balancers);
    *balancers = (struct balancers){
        .plan = plan,
        .around = around,
        .members = memory_new(plan->balancers.count + 1, sizeof(struct member)),
        .reports_all = true,
        .views = memory_new((size_t)fleet->host_count + 1, sizeof(struct server_view)),
        .changes = memory_new((size_t)fleet->host_count + 1, sizeof(struct server_change)),
        .traffic = memory_new((size_t)fleet->cell_count + 1, sizeof(struct cell_traffic)),
    };
    for (size_t i = 0; i < plan->balancers.count; i++) {
        const struct adapter_use *use = &plan->balancers.items[i];
        const struct balancer_ops *ops = use->adapter->ops;
        void *self = ops->open(use->config, around, err);
        if (!self) {
            balancers_close(balancers);
            return -1;
        }
        balancers->members[balancers->member_count++] =
            (struct member){.owner = balancers, .use = use, .ops = ops, .self = self};
    }
    *result = balancers;
    return 0;
}

void balancers_close(struct balancers *balancers) {
    if (!balancers) return;
    for (size_t i = 0; i < balancers->member_count; i++) {
        struct member *member = &balancers->members[i];
        member->ops->close(member->self);
        free(member->problem);
        arena_free(&member->answer);
    }
    for (host_id host = 0; host < balancers->around->fleet->host_count; host++) {
        free((char *)balancers->views[host].memo);
        free((void *)balancers->views[host].places);
    }
    free(balancers->views);
    free(balancers->joined_places);
    free(balancers->changes);
    free(balancers->traffic);
    free(balancers->members);
    free(balancers);
}

void balancers_select(struct balancers *balancers, const bool *selected) {
    balancers->selected = selected;
}

void balancers_skip_floor(struct balancers *balancers) { balancers->skips_floor = true; }

static struct balancer_traits traits_of(const struct member *member) {
    return member->ops->traits(member->self);
}

struct balancer_traits balancers_traits(const struct balancers *balancers) {
    struct balancer_traits sum = {.is_present = balancers->member_count > 0};
    for (size_t i = 0; i < balancers->member_count; i++) {
        struct balancer_traits traits = traits_of(&balancers->members[i]);
        sum.has_hold |= traits.has_hold;
        sum.has_weights |= traits.has_weights;
        sum.has_share |= traits.has_share;
        sum.forgets_checks |= traits.forgets_checks;
        sum.is_secondhand |= traits.is_secondhand;
        sum.notice_ms = ms_max(sum.notice_ms, traits.notice_ms);
    }
    return sum;
}

/* The places are good until the next host is joined. */
static void join_places(struct balancers *balancers, size_t member, const struct server_view *part,
                        struct server_view *sum) {
    for (uint16_t i = 0; i < part->place_count && sum->place_count < UINT16_MAX; i++) {
        balancers->joined_places =
            memory_grow(balancers->joined_places, &balancers->joined_place_capacity,
                        (size_t)sum->place_count + 1, sizeof *sum->places);
        struct backend_place *place = &balancers->joined_places[sum->place_count++];
        *place = part->places[i];
        place->backend = (uint32_t)(place->backend * balancers->member_count + member);
    }
    sum->places = balancers->joined_places;
}

static struct server_view join_views(struct balancers *balancers, host_id host, struct text *memo) {
    struct server_view sum = {0};
    uint32_t spare = 0;
    text_clear(memo);
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct member *member = &balancers->members[i];
        struct server_view part = member->views[host];
        server_view_add(&sum, &part);
        join_places(balancers, i, &part, &sum);
        if (!member->is_in_use) spare += part.servers;
        if (i > 0) text_add_char(memo, '|');
        if (part.open_servers == 0) text_add_char(memo, '!');
        text_add(memo, member->use->adapter->name);
        text_add_char(memo, ':');
        if (part.memo) text_add(memo, part.memo);
    }
    server_view_discount(&sum, spare);
    return sum;
}

/* A copy of view's places, which takes over the memory of last's. */
static const struct backend_place *keep_places(const struct server_view *last,
                                               const struct server_view *view) {
    struct backend_place *kept = (struct backend_place *)last->places;
    if (view->place_count != last->place_count) {
        free(kept);
        kept = view->place_count > 0 ? memory_new(view->place_count, sizeof *kept) : NULL;
    }
    for (uint16_t i = 0; i < view->place_count; i++) kept[i] = view->places[i];
    return kept;
}

static size_t update_views(struct balancers *balancers) {
    struct text memo = {0};
    size_t count = 0;
    for (host_id host = 0; host < balancers->around->fleet->host_count; host++) {
        struct server_view *last = &balancers->views[host];
        struct server_view view = join_views(balancers, host, &memo);
        bool has_same_memo = text_equal(last->memo, text_string(&memo));
        if (has_same_memo && server_view_equal(last, &view) && !balancers->reports_all) continue;
        char *kept = (char *)last->memo;
        if (!has_same_memo) memory_replace(&kept, text_string(&memo));
        view.memo = kept;
        view.places = keep_places(last, &view);
        *last = view;
        balancers->changes[count++] = (struct server_change){host, view};
    }
    text_free(&memo);
    balancers->reports_all = false;
    return count;
}

static const struct cell_traffic *join_traffic(struct balancers *balancers) {
    uint32_t cell_count = balancers->around->fleet->cell_count;
    for (cell_id cell = 0; cell < cell_count; cell++) {
        balancers->traffic[cell] = (struct cell_traffic){.share_percent = SHARE_UNKNOWN};
    }
    bool has_any = false;
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct cell_traffic *traffic = balancers->members[i].traffic;
        has_any |= traffic != NULL;
        for (cell_id cell = 0; traffic && cell < cell_count; cell++) {
            cell_traffic_add(&balancers->traffic[cell], &traffic[cell]);
        }
    }
    return has_any ? balancers->traffic : NULL;
}

static void finish_read(struct balancers *balancers) {
    struct balancers_reading reading = {0};
    for (size_t i = 0; i < balancers->member_count && !reading.snapshot.problem; i++) {
        reading.snapshot.problem = balancers->members[i].problem;
    }
    if (!reading.snapshot.problem) {
        reading.change_count = update_views(balancers);
        reading.changes = balancers->changes;
        reading.snapshot.views = balancers->views;
        reading.snapshot.traffic = join_traffic(balancers);
        reading.snapshot.reloaded = balancers->reloaded;
        balancers->reloaded = false;
    }
    balancers->done(balancers->context, &reading);
}

static void keep_answer(struct member *member, const struct balancer_snapshot *snapshot) {
    const struct fleet *fleet = member->owner->around->fleet;
    arena_reset(&member->answer);
    member->views = arena_new(&member->answer, fleet->host_count, sizeof *member->views);
    member->is_in_use = false;
    for (host_id host = 0; host < fleet->host_count; host++) {
        member->views[host] = snapshot->views[host];
        member->is_in_use |= snapshot->views[host].open_servers > 0;
        const char *memo = snapshot->views[host].memo;
        if (memo) member->views[host].memo = arena_text(&member->answer, memo);
        server_view_keep_places(&member->views[host], &member->answer);
    }
    member->traffic = NULL;
    if (!snapshot->traffic) return;
    member->traffic = arena_new(&member->answer, fleet->cell_count, sizeof *member->traffic);
    memcpy(member->traffic, snapshot->traffic, fleet->cell_count * sizeof *member->traffic);
}

static void on_snapshot(void *context, const struct balancer_snapshot *snapshot) {
    struct member *member = context;
    memory_replace(&member->problem, snapshot->problem);
    if (!snapshot->problem) {
        member->owner->reloaded |= snapshot->reloaded;
        keep_answer(member, snapshot);
    }
    if (--member->owner->reads_pending == 0) finish_read(member->owner);
}

void balancers_read(struct balancers *balancers, balancers_read_fn *done, void *context) {
    REQUIRE(balancers->member_count > 0 && balancers->reads_pending == 0);
    balancers->done = done;
    balancers->context = context;
    balancers->reads_pending = balancers->member_count;
    for (size_t i = 0; i < balancers->member_count; i++) {
        struct member *member = &balancers->members[i];
        member->ops->read(member->self, on_snapshot, member);
    }
}

/* The order as one balancer should hear it; its memo is kept in own_memo. Parts are matched by
 * kind, so that a memo outlives a balancer's being added to the plan or dropped from it. */
static struct server_order order_for(const struct member *member, const struct server_order *order,
                                     struct text *own_memo) {
    const char *kind = member->use->adapter->name;
    size_t earlier = 0;
    for (const struct member *other = member->owner->members; other < member; other++) {
        earlier += other->use->adapter == member->use->adapter;
    }
    struct server_order own = *order;
    own.memo = NULL;
    bool was_closed = false;
    bool any_was_open = false;
    size_t matches = 0;
    for (const char *part = order->memo; part && *part;) {
        const char *end = part + strcspn(part, "|");
        bool is_closed = *part == '!';
        const char *name = part + is_closed;
        any_was_open |= !is_closed;
        if (text_starts_with(name, kind) && name[strlen(kind)] == ':' && matches++ == earlier) {
            const char *memo = name + strlen(kind) + 1;
            text_add_bytes(own_memo, memo, (size_t)(end - memo));
            own.memo = own_memo->length > 0 ? own_memo->bytes : NULL;
            was_closed = is_closed && own.memo;
        }
        part = *end ? end + 1 : end;
    }
    own.was_open_elsewhere = was_closed && any_was_open;
    /* Where there is only one way to be out, that is how the host was. */
    if (own.was_open_elsewhere && !traits_of(member).has_hold) own.want = WANT_DRAIN;
    return own;
}

/* One that was never read is taken to have it. */
static bool has_server(const struct member *member, host_id host) {
    return !member->views || member->views[host].servers > 0;
}

static bool has_share_of(const struct member *member, cell_id cell) {
    const struct fleet *fleet = member->owner->around->fleet;
    if (!traits_of(member).has_share) return false;
    for (host_id host = 0; host < fleet->host_count; host++) {
        if (fleet->hosts[host].cell == cell && has_server(member, host)) return true;
    }
    return false;
}

void balancers_set_server(struct balancers *balancers, const struct server_order *order,
                          outcome_fn *done, void *context) {
    REQUIRE(balancers->member_count > 0);
    struct joint_change *change = joint_change_new(done, context);
    bool is_anywhere = false;
    for (size_t i = 0; i < balancers->member_count; i++) {
        is_anywhere |= has_server(&balancers->members[i], order->host);
    }
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct member *member = &balancers->members[i];
        /* With no server anywhere all are asked, so that one says why it cannot be done. */
        if (is_anywhere && !has_server(member, order->host)) continue;
        struct text memo = {0};
        struct server_order own = order_for(member, order, &memo);
        member->ops->set_server(member->self, &own, joint_change_note, joint_change_add(change));
        text_free(&memo);
    }
}

void balancers_set_share(struct balancers *balancers, cell_id cell, uint32_t percent,
                         outcome_fn *done, void *context) {
    REQUIRE(balancers_traits(balancers).has_share);
    struct joint_change *change = joint_change_new(done, context);
    bool is_anywhere = false;
    for (size_t i = 0; i < balancers->member_count; i++) {
        is_anywhere |= has_share_of(&balancers->members[i], cell);
    }
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct member *member = &balancers->members[i];
        if (is_anywhere ? !has_share_of(member, cell) : !traits_of(member).has_share) continue;
        member->ops->set_share(member->self, cell, percent, joint_change_note,
                               joint_change_add(change));
    }
}

void balancers_describe(const struct balancers *balancers, const struct server_order *order,
                        struct text *out) {
    size_t start = out->length;
    for (size_t i = 0; i < balancers->member_count; i++) {
        const struct member *member = &balancers->members[i];
        if (!has_server(member, order->host)) continue;
        struct text memo = {0};
        struct server_order own = order_for(member, order, &memo);
        if (out->length > start) text_add_char(out, '\n');
        member->ops->describe(member->self, &own, out);
        text_free(&memo);
    }
}
