#include "report/page.h"

#include "base/escape.h"

static const char style_sheet[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--soft:#5b6570;--line:#d8dde3;--page:#fff;"
    "--panel:#f4f6f8;--a:#0b63c5;--b:#b35900;--bad:#c0262d;--good:#18763a}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ec;--soft:#9aa5b1;--line:#363d46;"
    "--page:#14181d;--panel:#1e242b;--a:#63aaff;--b:#f0a050;--bad:#ff7b78;--good:#56cf80}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);"
    "max-width:68rem;margin:0 auto;padding:1rem 1.25rem 3rem;overflow-wrap:anywhere}\n"
    "h1{font-size:1.5rem}h2{font-size:1.15rem;margin:2rem 0 .5rem}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{text-align:left;vertical-align:top;padding:.2rem 1.25rem .2rem 0;"
    "border-bottom:1px solid var(--line)}th{color:var(--soft);font-weight:600}\n"
    "th,td:not(:last-child){white-space:nowrap}td:last-child{min-width:6rem}\n"
    "pre{background:var(--panel);padding:.75rem;white-space:pre-wrap;max-height:24rem;"
    "overflow:auto}\n"
    ".good,.bad{font-size:1.1rem;font-weight:600}.good{color:var(--good)}\n"
    ".bad,.trouble{color:var(--bad)}.operator{font-weight:600}.step,.note{color:var(--soft)}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(26rem,100%),1fr));"
    "gap:1rem 2rem}\n"
    "figure{margin:0;break-inside:avoid}figcaption span{margin-left:.75rem;color:var(--pen)}\n"
    "svg{width:100%;height:auto}svg text{fill:var(--soft);font-size:12px}\n"
    "svg line{stroke:var(--line)}svg path{fill:none;stroke:var(--pen);stroke-width:1.75}\n"
    "svg rect{fill:var(--panel);stroke:var(--soft)}svg path.waited{stroke:var(--soft);"
    "stroke-dasharray:1 5}svg path.served{fill:var(--pen);fill-opacity:.6;stroke:none}\n"
    ".first{--pen:var(--a)}.second{--pen:var(--b)}path.second{stroke-dasharray:6 3}\n"
    ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(11rem,1fr));gap:.75rem}\n"
    ".figures p{margin:0;padding:.6rem .8rem;background:var(--panel);border-radius:.4rem}\n"
    ".figures b{display:block;font-size:1.6rem}.figures span{color:var(--soft)}\n"
    ".bar{display:flex;height:.7rem;margin:.75rem 0}.bar i{flex-basis:0;border-radius:0}\n"
    ".lead{font-weight:600}.key span{margin-right:1rem;white-space:nowrap}\n"
    ".map{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(19rem,100%),1fr));"
    "gap:.75rem 2rem}.map p{margin:.25rem 0 0;font-size:.85rem}.map "
    "div{display:flex;flex-wrap:wrap;gap:3px}\n"
    "i{display:inline-block;box-sizing:border-box;border-radius:2px}\n"
    ".map i,.key i{width:1rem;height:1rem;vertical-align:-.15rem}\n"
    "i.unselected{border:1px dotted var(--soft)}i.untouched{background:var(--line)}\n"
    "i.done{background:var(--good)}i.skipped{border:2px solid var(--soft)}\n"
    "i.soaking{background:var(--a)}i.away{background:var(--b)}i.out{border:4px solid var(--b)}\n"
    "i.failed{background:var(--bad)}.map i.away,.key i.away{border-radius:50%}\n"
    ".map i.failed,.key i.failed{clip-path:polygon(50% 0,100% 100%,0 100%)}\n";

static bool is_html(const struct report_page *page) { return page->markup == MARKUP_HTML; }

static void add_text(struct report_page *page, const char *before, const char *text,
                     const char *after) {
    text_add(page->out, before);
    escape_add(page->out, is_html(page) ? ESCAPE_HTML : ESCAPE_MARKDOWN, text);
    text_add(page->out, after);
}

PRINTF_LIKE(3, 0)
static void add_formatted(struct report_page *page, const char *after, const char *format,
                          va_list arguments) {
    struct text text = {0};
    text_add_format_list(&text, format, arguments);
    add_text(page, "", text_string(&text), after);
    text_free(&text);
}

static void open_tag(struct report_page *page, const char *tag, const char *style) {
    if (*style) {
        text_add_format(page->out, "<%s class=\"%s\">", tag, style);
    } else {
        text_add_format(page->out, "<%s>", tag);
    }
}

void page_begin(struct report_page *page, const char *title) {
    if (!is_html(page)) {
        add_text(page, "# ", title, "\n");
        return;
    }
    text_add(page->out, PAGE_HTML_OPENING
             "<meta http-equiv=\"Content-Security-Policy\" "
             "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    if (page->reload_seconds > 0)
        text_add_format(page->out, "<meta http-equiv=\"refresh\" content=\"%u\">\n",
                        page->reload_seconds);
    add_text(page, "<title>", title, "</title>\n");
    text_add_format(page->out, "<style>\n%s</style>\n</head>\n<body>\n", style_sheet);
    add_text(page, "<h1>", title, "</h1>\n");
}

void page_end(struct report_page *page) {
    if (is_html(page)) text_add(page->out, "</body>\n</html>\n");
}

void page_heading(struct report_page *page, const char *title) {
    add_text(page, is_html(page) ? "<h2>" : "\n## ", title, is_html(page) ? "</h2>\n" : "\n");
}

void page_paragraph(struct report_page *page, const char *style, const char *format, ...) {
    if (is_html(page)) {
        open_tag(page, "p", style);
    } else {
        text_add_char(page->out, '\n');
    }
    va_list arguments;
    va_start(arguments, format);
    add_formatted(page, is_html(page) ? "</p>\n" : "\n", format, arguments);
    va_end(arguments);
}

void page_block(struct report_page *page, const char *lines) {
    if (!*lines) return;
    if (is_html(page)) {
        add_text(page, "<pre>", lines, "</pre>\n");
        return;
    }
    /* A list and not a code block, so that the text is safe however it is rendered. */
    struct text line = {0};
    text_add_char(page->out, '\n');
    for (; *lines; lines++) {
        if (*lines != '\n') {
            text_add_char(&line, *lines);
            continue;
        }
        add_text(page, "- ", text_string(&line), "\n");
        text_clear(&line);
    }
    if (line.length > 0) add_text(page, "- ", line.bytes, "\n");
    text_free(&line);
}

void table_begin(struct report_page *page, const char *const *columns) {
    bool html = is_html(page);
    text_add(page->out, html ? "<div class=\"scroll\"><table>\n<tr>" : "\n|");
    for (size_t index = 0; columns[index]; index++) {
        add_text(page, html ? "<th>" : " ", columns[index], html ? "</th>" : " |");
    }
    text_add(page->out, html ? "</tr>\n" : "\n|");
    if (html) return;
    for (size_t index = 0; columns[index]; index++) text_add(page->out, "---|");
    text_add_char(page->out, '\n');
}

static void end_row(struct report_page *page) {
    if (page->is_in_row) text_add(page->out, is_html(page) ? "</tr>\n" : "\n");
    page->is_in_row = false;
}

void table_row(struct report_page *page, const char *style) {
    end_row(page);
    page->is_in_row = true;
    if (is_html(page)) {
        open_tag(page, "tr", style);
    } else {
        text_add_char(page->out, '|');
    }
}

void table_cell(struct report_page *page, const char *format, ...) {
    text_add(page->out, is_html(page) ? "<td>" : " ");
    va_list arguments;
    va_start(arguments, format);
    add_formatted(page, is_html(page) ? "</td>" : " |", format, arguments);
    va_end(arguments);
}

void table_end(struct report_page *page) {
    end_row(page);
    if (is_html(page)) text_add(page->out, "</table></div>\n");
}
