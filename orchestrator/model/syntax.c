#include "model/syntax.h"

#include <ctype.h>
#include <string.h>

bool syntax_ends_inside_json_string(const char *document) {
    bool is_inside = false;
    for (; *document; document++) {
        if (*document == '"') is_inside = !is_inside;
        if (*document == '\\' && document[1] != '\0') document++;
    }
    return is_inside;
}

bool syntax_is_json_number(const char *value) {
    static const char digits[] = "0123456789";
    if (*value == '-') value++;
    size_t whole = strspn(value, digits);
    if (whole == 0 || (whole > 1 && *value == '0')) return false;
    value += whole;
    if (value[0] == '.' && isdigit((unsigned char)value[1])) value += 1 + strspn(value + 1, digits);
    return *value == '\0';
}

bool syntax_is_at_array_item(const char *before, const char *rest) {
    size_t length = strlen(before);
    if (length == 0 || before[--length] != '"' || *rest != '"') return false;
    while (length > 0 && isspace((unsigned char)before[length - 1])) length--;
    if (length == 0 || (before[length - 1] != '[' && before[length - 1] != ',')) return false;
    return rest[1 + strspn(rest + 1, " \t\n")] != ':';
}
