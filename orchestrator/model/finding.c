#include "model/finding.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/name_table.h"
#include "base/text.h"

enum { FINDING_BYTES_MAX = 1024 };

void findings_add(struct findings *findings, enum finding_level level, const char *topic,
                  struct place place, const char *format, ...) {
    char text[FINDING_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    findings->items = memory_grow(findings->items, &findings->capacity, findings->count + 1,
                                  sizeof *findings->items);
    findings->items[findings->count++] = (struct finding){
        .level = level, .topic = topic, .place = place, .text = arena_text(&findings->arena, text)};
}

void findings_advise(struct findings *findings, const char *format, ...) {
    REQUIRE(findings->count > 0);
    char text[FINDING_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    findings->items[findings->count - 1].remedy = arena_text(&findings->arena, text);
}

void findings_add_error(struct findings *findings, const char *topic, const struct error *err) {
    findings_add(findings, FINDING_FAULT, topic, NOWHERE, "%s", err->cause);
    if (err->remedy[0] != '\0') findings_advise(findings, "%s", err->remedy);
}

void findings_drop_repeats(struct findings *findings) {
    struct name_table said = {0};
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        if (name_table_get(&said, findings->items[i].text, NULL)) continue;
        name_table_put(&said, findings->items[i].text, 0);
        findings->items[kept++] = findings->items[i];
    }
    findings->count = kept;
    name_table_free(&said);
}

size_t findings_count(const struct findings *findings, enum finding_level level) {
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++) count += findings->items[i].level == level;
    return count;
}

int findings_refuse(const struct findings *findings, struct error *err) {
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->level != FINDING_FAULT) continue;
        error_set(err, ERROR_INPUT, finding->remedy ? finding->remedy : "", "%s", finding->text);
        return finding->place.file ? error_locate(err, finding->place) : -1;
    }
    return 0;
}

void findings_free(struct findings *findings) {
    free(findings->items);
    arena_free(&findings->arena);
    *findings = (struct findings){0};
}
