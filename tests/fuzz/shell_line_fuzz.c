/* A value on the first line, then a shell line. However the line reads, a value that a shell could
 * act on is not in it. */
#include "model/shell_line.h"
#include "tests/fuzz/target.h"

#define SETTING "relight_"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *value = input_copy(data, size);
    const char *source = input_cut_line(value);
    const struct pair names[] = {{"v", value}, {"marked", ";\3"}};
    const struct scope scope = {.extra = {names, COUNT_OF(names)}};
    struct shell_line line;
    struct text shown = {0};
    struct error err = {0};
    if (accepted(shell_line_fill(&line, source, &scope, &err), &err) && !memchr(data, '\3', size)) {
        const char *script = text_string(&line.script);
        for (const char *at = strchr(script, '\3'); at; at = strchr(at + 1, '\3'))
            REQUIRE(line.sets_variables && strstr(at, "${" SETTING));
    }
    shell_line_show(&shown, source, &scope);
    text_free(&shown);
    text_free(&line.script);
    free(value);
    return 0;
}
