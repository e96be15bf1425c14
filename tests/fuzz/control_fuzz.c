/* A message on the control socket, or a custody file. What is accepted survives being written and
 * read again. */
#include "live/control/control_message.h"
#include "live/lock/custody.h"
#include "tests/fuzz/target.h"

static void read_request(const char *bytes, size_t length) {
    struct arena arena = {0};
    struct control_request request, again;
    struct text encoded = {0};
    struct error err = {0};
    if (accepted(control_request_parse(bytes, length, &arena, &request, &err), &err)) {
        control_request_encode(&request, &encoded);
        REQUIRE(control_request_parse(encoded.bytes, encoded.length, &arena, &again, &err) == 0);
        REQUIRE(again.kind == request.kind && again.for_ms == request.for_ms);
        REQUIRE(text_equal(again.subject, request.subject));
    }
    text_free(&encoded);
    arena_free(&arena);
}

static void read_reply(const char *bytes, size_t length) {
    struct text run_id = {0}, message = {0};
    struct error err;
    control_reply_parse(bytes, length, &run_id, &message, &err);
    text_free(&run_id);
    text_free(&message);
}

static void read_custody(const char *text) {
    struct custody_book *book = NULL, *again = NULL;
    struct text first = {0}, second = {0};
    struct error err = {0};
    if (!accepted(custody_decode("input", text, &book, &err), &err)) return;
    custody_encode(book, &first);
    REQUIRE(custody_decode("input", text_string(&first), &again, &err) == 0);
    custody_encode(again, &second);
    REQUIRE(text_equal(first.bytes, second.bytes));
    text_free(&first);
    text_free(&second);
    custody_free(book);
    custody_free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = input_copy(data, size);
    read_request((const char *)data, size);
    read_reply((const char *)data, size);
    read_custody(text);
    free(text);
    return 0;
}
