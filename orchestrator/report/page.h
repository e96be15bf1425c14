/* page.h: writes one document as Markdown or as HTML. All text given to it stays text. */
#pragma once

#include <stdint.h>

#include "base/text.h"

#define PAGE_HTML_OPENING "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"

enum markup { MARKUP_MARKDOWN, MARKUP_HTML };

struct report_page {
    struct text *out;
    enum markup markup;
    uint32_t reload_seconds; /* HTML only; 0 for never. */
    bool is_in_row;
};

/* An HTML page has its own style, and may load and run nothing. */
void page_begin(struct report_page *page, const char *title);
void page_end(struct report_page *page);
void page_heading(struct report_page *page, const char *title);
/* style, here and below, is a class of the page's style sheet, or "". */
void page_paragraph(struct report_page *page, const char *style, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Lines that are already safe for a terminal, shown as they are. Nothing, if there are none. */
void page_block(struct report_page *page, const char *lines);

/* columns ends with NULL. */
void table_begin(struct report_page *page, const char *const *columns);
void table_row(struct report_page *page, const char *style);
void table_cell(struct report_page *page, const char *format, ...) PRINTF_LIKE(2, 3);
void table_end(struct report_page *page);
