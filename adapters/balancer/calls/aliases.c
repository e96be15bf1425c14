/* aliases.c: a host goes out and comes back under each of its names that the balancer knows.
 * The memo has a word for the host's own listing and one for each alias: "in,out". */
#include "adapters/balancer/calls/switch.h"
#include "model/wording.h"
#include "observe/span.h"

/* Two listings are one to the balancer when `states` calls them the same, or else when one call
 * drains both. */
static const char *wording_of(struct switchboard *board, const struct host *listing) {
    struct scope scope = switch_scope(board, NO_HOST);
    scope.host = listing;
    struct text wording = {0};
    if (board->plan->states) {
        wording_add_part(&wording, board->plan->server, &scope);
    } else {
        wording_add_call(&wording, board->plan->drain, &(struct ssh_settings){0}, &scope);
    }
    const char *kept = arena_text(&board->arena, text_string(&wording));
    text_free(&wording);
    return kept;
}

void switch_list_aliases(struct switchboard *board, const struct adapter_context *around) {
    const struct fleet *fleet = around->fleet;
    size_t most = fleet->host_count;
    for (host_id id = 0; id < fleet->host_count; id++) most += fleet->hosts[id].alias_count;
    board->host_count = fleet->host_count;
    board->listings = *fleet;
    board->listings.hosts = arena_new(&board->arena, most, sizeof(struct host));
    board->context = *around;
    board->context.fleet = &board->listings;
    board->around = &board->context;
    board->first_aliases = arena_new(&board->arena, (size_t)fleet->host_count + 1, sizeof(host_id));
    for (host_id id = 0; id < fleet->host_count; id++) {
        const struct host *host = &fleet->hosts[id];
        board->listings.hosts[id] = *host;
        board->first_aliases[id] = board->listings.host_count;
        struct name_table seen = {0};
        for (uint32_t i = 0; host->alias_count > 0 && i <= host->alias_count; i++) {
            const char *wording = wording_of(board, host_listing(host, i));
            if (i > 0 && !name_table_get(&seen, wording, NULL)) {
                board->listings.hosts[board->listings.host_count++] = *host_listing(host, i);
            }
            name_table_put(&seen, wording, i);
        }
        name_table_free(&seen);
    }
    board->first_aliases[fleet->host_count] = board->listings.host_count;
}

/* An alias whose page fails may be something that the balancer has never heard of. */
static bool is_in(const struct switchboard *board, host_id listing) {
    bool has_page = board->plan->page && listing >= board->host_count;
    return has_page ? board->hosts[listing].page_passes : board->views[listing].open_servers > 0;
}

static void add_listing(struct switchboard *board, struct server_view *sum, host_id listing) {
    const struct switch_host *host = &board->hosts[listing];
    const struct server_view *part = &board->views[listing];
    server_view_add(sum, part);
    if (part->servers == 0 || (!host->place.name && !host->is_backup)) return;
    struct backend_place place =
        host->place.name ? host->place : backend_book_find(&board->backend_book, "backups");
    place.weight = 1;
    place.is_backup = host->is_backup;
    place.is_closed = part->open_servers == 0;
    place.is_down = part->check == CHECK_DOWN;
    if (part->open_servers > 0 && !place.is_down) {
        place.carried_percent = (uint8_t)(100 - part->withheld_percent);
    }
    backend_places_add((struct backend_place *)sum->places, &sum->place_count, place);
}

const struct server_view *switch_sum_up(struct switchboard *board) {
    arena_reset(&board->sums);
    struct server_view *sums = arena_new(&board->sums, board->host_count, sizeof *sums);
    for (host_id id = 0; id < board->host_count; id++) {
        host_id first = board->first_aliases[id];
        host_id end = board->first_aliases[id + 1];
        struct server_view *sum = &sums[id];
        sum->places = arena_new(&board->sums, (size_t)end - first + 1, sizeof *sum->places);
        add_listing(board, sum, id);
        sum->memo = board->views[id].memo;
        for (host_id alias = first; alias < end; alias++) {
            if (is_in(board, alias) || board->hosts[alias].is_ours) add_listing(board, sum, alias);
            sum->memo = arena_format(&board->sums, "%s,%s", sum->memo ? sum->memo : "out",
                                     is_in(board, alias) ? "in" : "out");
        }
    }
    return sums;
}

/* Only an adoption returns a host that was out under every name, and only under its own. */
static bool concerns(const struct switchboard *board, const struct server_order *order,
                     host_id listing, struct span word) {
    if (span_is(word, "in") || board->hosts[listing].is_ours) return true;
    if (order->want != WANT_SERVE && is_in(board, listing)) return true;
    return listing == order->host && !(order->memo && span_mentions(span_of(order->memo), "in"));
}

size_t switch_find_listings(const struct switchboard *board, const struct server_order *order,
                            host_id *listings) {
    struct span memo = span_of(order->memo ? order->memo : "");
    size_t count = 0;
    if (concerns(board, order, order->host, span_cut(&memo, ','))) listings[count++] = order->host;
    for (host_id alias = board->first_aliases[order->host];
         alias < board->first_aliases[order->host + 1]; alias++) {
        if (concerns(board, order, alias, span_cut(&memo, ','))) listings[count++] = alias;
    }
    if (count == 0) listings[count++] = order->host;
    return count;
}
