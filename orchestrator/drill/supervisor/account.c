#include "drill/supervisor/account.h"

#include "drill/supervisor/haproxy.h"

enum { EVERY_CELL = FLEET_CELLS_MAX };

static uint32_t count_serving(const struct board *board, uint32_t cell) {
    uint32_t count = 0;
    for (uint32_t index = 0; index < board->host_count; index++)
        count += board->hosts[index].in_rotation &&
                 (cell == EVERY_CELL || board->hosts[index].cell == cell);
    return count;
}

static double seconds_since_reset(const struct practice *fleet) {
    return (double)(uv_now(fleet->loop) - fleet->account.since_ms) / 1000;
}

void account_note_join(struct practice *fleet, uint32_t index, enum join_moment moment) {
    if (fleet->board->ready && practice_option(fleet, OPTION_JOIN_AT) == moment)
        fleet->processes[index].joined_ms =
            uv_now(fleet->loop) + practice_option(fleet, OPTION_JOIN_LAG_MS);
}

static double join_load(const struct practice *fleet) {
    const struct board *board = fleet->board;
    const uint64_t now_ms = uv_now(fleet->loop);
    double capacity = practice_option(fleet, OPTION_JOIN_CAPACITY);
    double full = practice_option(fleet, OPTION_FULL_CAPACITY);
    if (capacity <= 0) return 0;
    if (full > 0)
        capacity += (full - capacity) * count_serving(board, EVERY_CELL) / board->host_count;
    uint32_t joins = 0;
    for (uint32_t index = 0; index < board->host_count; index++) {
        uint64_t joined_ms = fleet->processes[index].joined_ms;
        joins += joined_ms > 0 && joined_ms <= now_ms &&
                 now_ms - joined_ms < practice_option(fleet, OPTION_JOIN_MS);
    }
    return joins / capacity;
}

static void note_standing(struct practice *fleet, uint32_t index, enum server_state server_state) {
    struct board_host *host = &fleet->board->hosts[index];
    struct host_account *account = &fleet->account.hosts[index];
    if (!host->in_rotation && server_state == SERVER_IN_ROTATION && fleet->board->ready) {
        account->admissions++;
        account->admitted_seconds = seconds_since_reset(fleet);
        account_note_join(fleet, index, JOIN_AT_ADMISSION);
    } else if (host->in_rotation && server_state == SERVER_DOWN) {
        account->ejections++;
        account->re_ejections += account->admissions > 0;
    }
    host->in_rotation = server_state == SERVER_IN_ROTATION;
}

static void note_share(struct practice *fleet, uint32_t cell, uint32_t shed_percent) {
    struct account *account = &fleet->account;
    if (shed_percent != fleet->shed_percent[cell] && account->share_move_count < SHARE_MOVES_MAX)
        account->share_moves[account->share_move_count++] =
            (struct share_move){cell, 100 - shed_percent, seconds_since_reset(fleet)};
    fleet->shed_percent[cell] = shed_percent;
}

bool account_observe(struct practice *fleet) {
    struct board *board = fleet->board;
    struct account *account = &fleet->account;
    struct balancer_sight sight;
    if (!practice_haproxy_read(fleet, &sight)) return false;
    for (uint32_t index = 0; index < board->host_count; index++)
        note_standing(fleet, index, sight.standings[index]);
    board->join_load = join_load(fleet);
    account->lowest_serving = count_min(account->lowest_serving, count_serving(board, EVERY_CELL));
    for (uint32_t cell = 0; cell < practice_option(fleet, OPTION_CELLS); cell++) {
        account->lowest_in_cell[cell] =
            count_min(account->lowest_in_cell[cell], count_serving(board, cell));
        note_share(fleet, cell, sight.shed_percent[cell]);
    }
    return true;
}

void account_reset(struct practice *fleet) {
    struct board *board = fleet->board;
    fleet->account = (struct account){.since_ms = uv_now(fleet->loop),
                                      .lowest_serving = count_serving(board, EVERY_CELL)};
    for (uint32_t cell = 0; cell < FLEET_CELLS_MAX; cell++)
        fleet->account.lowest_in_cell[cell] = count_serving(board, cell);
    for (uint32_t index = 0; index < board->host_count; index++)
        board->hosts[index].served = board->hosts[index].served_cold = 0;
}

static json_t *describe_host(const struct practice *fleet, uint32_t index, json_t *totals) {
    const struct board_host *host = &fleet->board->hosts[index];
    const struct host_account *account = &fleet->account.hosts[index];
    const struct {
        const char *name;
        uint32_t value;
    } counts[] = {
        {"starts", account->starts},
        {"crashes", account->crashes},
        {"served", host->served},
        {"served_cold", host->served_cold},
        {"admissions", account->admissions},
        {"ejections", account->ejections},
        {"re_ejections", account->re_ejections},
        {"stopped_in_rotation", account->stopped_in_rotation},
    };
    json_t *out = json_pack(
        "{ss ss si sb sb so}", "address", host->address, "backend",
        board_backend(fleet->board, host->cell).text, "pid", (int)fleet->processes[index].pid,
        "warm", (int)host->warm, "in_rotation", (int)host->in_rotation, "admitted_seconds",
        account->admissions > 0 ? json_real(account->admitted_seconds) : json_null());
    double started_seconds = (double)(account->started_ms - fleet->account.since_ms) / 1000;
    json_object_set_new(out, "started_seconds",
                        account->starts > 0 ? json_real(started_seconds) : json_null());
    for (size_t each = 0; each < COUNT_OF(counts); each++) {
        const char *name = counts[each].name;
        json_int_t total = json_integer_value(json_object_get(totals, name)) + counts[each].value;
        json_object_set_new(out, name, json_integer(counts[each].value));
        json_object_set_new(totals, name, json_integer(total));
    }
    return out;
}

static json_t *describe_shares(const struct practice *fleet) {
    json_t *moves = json_array();
    for (uint32_t index = 0; index < fleet->account.share_move_count; index++) {
        const struct share_move *move = &fleet->account.share_moves[index];
        json_array_append_new(moves, json_pack("{ss si sf}", "backend",
                                               board_backend(fleet->board, move->cell).text,
                                               "percent", move->percent, "seconds", move->seconds));
    }
    return moves;
}

json_t *account_describe(const struct practice *fleet) {
    const struct board *board = fleet->board;
    const struct account *account = &fleet->account;
    json_t *out =
        json_pack("{sf s{si si si si} si si si}", "seconds", seconds_since_reset(fleet), "client",
                  "ok", account->ok, "failed", account->failed, "shed", account->shed, "retries",
                  account->retries, "running", (int)board->running_count, "serving",
                  count_serving(board, EVERY_CELL), "lowest_serving", account->lowest_serving);
    json_t *backends = json_object();
    json_t *hosts = json_object();
    for (uint32_t cell = 0; cell < practice_option(fleet, OPTION_CELLS); cell++)
        json_object_set_new(backends, board_backend(board, cell).text,
                            json_pack("{si si}", "serving", count_serving(board, cell),
                                      "lowest_serving", account->lowest_in_cell[cell]));
    uint32_t warm = 0;
    for (uint32_t index = 0; index < board->host_count; index++) {
        json_object_set_new(hosts, board->hosts[index].name, describe_host(fleet, index, out));
        warm += board->hosts[index].warm;
    }
    json_object_set_new(out, "warm", json_integer(warm));
    json_object_set_new(out, "shares", describe_shares(fleet));
    json_object_set_new(out, "backends", backends);
    json_object_set_new(out, "hosts", hosts);
    return out;
}
