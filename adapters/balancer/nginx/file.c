#include "adapters/balancer/nginx/file.h"

#include <ctype.h>
#include <string.h>

static bool is_mark(char byte) { return byte == ';' || byte == '{' || byte == '}'; }

static void advance(struct span *span, size_t length) {
    *span = (struct span){span->bytes + length, span->length - length};
}

static size_t quoted_length(struct span rest) {
    size_t length = 1;
    while (length < rest.length && rest.bytes[length] != rest.bytes[0]) {
        length += rest.bytes[length] == '\\' ? 2 : 1;
    }
    return length < rest.length ? length + 1 : rest.length;
}

/* The braces of ${name} open no block, and nor does one after a backslash. */
static size_t word_length(struct span rest) {
    size_t length = 0;
    for (bool is_in_name = false; length < rest.length; length++) {
        char byte = rest.bytes[length];
        if (byte == '\\' && length + 1 < rest.length) {
            length++;
        } else if (byte == '{' && length > 0 && rest.bytes[length - 1] == '$') {
            is_in_name = true;
        } else if (byte == '}' && is_in_name) {
            is_in_name = false;
        } else if (is_mark(byte) || isspace((unsigned char)byte)) {
            break;
        }
    }
    return length;
}

/* A word, a quoted string or a mark. Comments are passed over. */
static bool next_token(struct span *rest, struct span *token) {
    while (rest->length > 0 && (isspace((unsigned char)rest->bytes[0]) || rest->bytes[0] == '#')) {
        if (rest->bytes[0] == '#') {
            span_cut(rest, '\n');
        } else {
            advance(rest, 1);
        }
    }
    if (rest->length == 0) return false;
    size_t length = 1;
    if (rest->bytes[0] == '"' || rest->bytes[0] == '\'') {
        length = quoted_length(*rest);
    } else if (!is_mark(rest->bytes[0])) {
        length = word_length(*rest);
    }
    *token = (struct span){rest->bytes, length};
    advance(rest, length);
    return true;
}

static struct span unquoted(struct span token) {
    bool is_quoted = token.length >= 2 && (token.bytes[0] == '"' || token.bytes[0] == '\'');
    return is_quoted ? (struct span){token.bytes + 1, token.length - 2} : token;
}

static void follow_block(struct nginx_reader *reader, char mark,
                         const struct nginx_statement *head) {
    if (mark == '{') {
        reader->depth++;
        if (!span_is(head->name, "upstream")) return;
        reader->upstream = head->value;
        reader->upstream_depth = reader->depth;
        reader->upstream_count++;
    } else if (mark == '}' && reader->depth > 0 && --reader->depth < reader->upstream_depth) {
        reader->upstream_depth = 0;
    }
}

bool nginx_next_statement(struct nginx_reader *reader, struct nginx_statement *statement) {
    *statement = (struct nginx_statement){0};
    for (struct span token; next_token(&reader->rest, &token);) {
        if (token.bytes[0] == ';' && statement->options.bytes) {
            statement->options = span_between(statement->options.bytes, token.bytes);
            return true;
        }
        if (is_mark(token.bytes[0])) {
            follow_block(reader, token.bytes[0], statement);
            *statement = (struct nginx_statement){0};
        } else if (!statement->name.bytes) {
            statement->name = token;
        } else if (!statement->options.bytes) {
            statement->value = unquoted(token);
            statement->options.bytes = token.bytes + token.length;
        }
    }
    return false;
}

bool nginx_read_server(const struct nginx_reader *reader, const struct nginx_statement *statement,
                       struct nginx_server *server) {
    if (!span_is(statement->name, "server") || reader->depth != reader->upstream_depth)
        return false;
    *server = (struct nginx_server){
        .address = statement->value, .weight = 1, .mark = {statement->options.bytes, 0}};
    if (reader->upstream_depth > 0) {
        server->upstream = reader->upstream;
        server->upstream_number = reader->upstream_count;
    }
    for (struct span rest = statement->options, token; next_token(&rest, &token);) {
        struct span word = unquoted(token);
        uint64_t weight;
        if (span_is(word, "down")) {
            size_t blank = token.bytes[-1] == ' ' || token.bytes[-1] == '\t';
            server->is_down = true;
            server->mark = (struct span){token.bytes - blank, token.length + blank};
        } else if (!server->is_down) {
            server->mark = (struct span){token.bytes + token.length, 0};
        }
        server->is_backup |= span_is(word, "backup");
        if (span_skip(&word, "weight=") && span_whole_number(word, &weight)) {
            server->weight = weight < UINT16_MAX ? (uint16_t)weight : UINT16_MAX;
        }
    }
    return true;
}

bool nginx_next_server(struct nginx_reader *reader, struct nginx_server *server) {
    for (struct nginx_statement statement; nginx_next_statement(reader, &statement);) {
        if (nginx_read_server(reader, &statement, server)) return true;
    }
    return false;
}

const char *nginx_endpoint(struct span address, struct arena *arena) {
    struct span after_host = address;
    if (span_skip(&after_host, "[")) (void)span_cut(&after_host, ']');
    bool has_port = span_mentions(after_host, ":");
    return arena_format(arena, "%.*s%s", SPAN_SHOWN(address), has_port ? "" : ":80");
}

struct span nginx_address_host(struct span address) {
    return span_skip(&address, "[") ? span_cut(&address, ']') : span_cut(&address, ':');
}

void nginx_edit_mark(struct nginx_edit *edit, const struct nginx_server *server, bool is_down) {
    if (server->is_down == is_down) return;
    size_t kept = (size_t)(server->mark.bytes - edit->rest.bytes);
    text_add_bytes(&edit->result, edit->rest.bytes, kept);
    if (is_down) text_add(&edit->result, " down");
    advance(&edit->rest, kept + server->mark.length);
}

void nginx_edit_finish(struct nginx_edit *edit) {
    text_add_bytes(&edit->result, edit->rest.bytes, edit->rest.length);
    advance(&edit->rest, edit->rest.length);
}
