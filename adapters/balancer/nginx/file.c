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
        while (length < rest->length && !is_mark(rest->bytes[length]) &&
               !isspace((unsigned char)rest->bytes[length])) {
            length++;
        }
    }
    *token = (struct span){rest->bytes, length};
    advance(rest, length);
    return true;
}

static struct span unquoted(struct span token) {
    bool is_quoted = token.length >= 2 && (token.bytes[0] == '"' || token.bytes[0] == '\'');
    return is_quoted ? (struct span){token.bytes + 1, token.length - 2} : token;
}

bool nginx_next_server(struct span *rest, struct nginx_server *server) {
    size_t position = 0; /* Of the token in its statement. */
    bool is_server = false;
    for (struct span token; next_token(rest, &token); position++) {
        if (is_mark(token.bytes[0])) {
            if (is_server && position >= 2 && token.bytes[0] == ';') return true;
            position = (size_t)-1;
        } else if (position == 0) {
            is_server = span_is(token, "server");
            *server = (struct nginx_server){0};
        } else if (position > 1 && span_is(unquoted(token), "down")) {
            size_t blank = token.bytes[-1] == ' ' || token.bytes[-1] == '\t';
            server->is_down = true;
            server->mark = (struct span){token.bytes - blank, token.length + blank};
        } else if (!server->is_down) {
            if (position == 1) server->address = unquoted(token);
            server->mark = (struct span){token.bytes + token.length, 0};
        }
    }
    return false;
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
