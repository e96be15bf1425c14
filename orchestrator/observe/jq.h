/* jq.h: programs of the jq selector, by libjq. A program can run for ever and take all memory, so
 * jq_answer belongs in a process that can be ended. */
#pragma once

#include "base/memory.h"
#include "base/name_table.h"
#include "base/text.h"
#include "observe/problem.h"
#include "observe/span.h"

/* An answer is a JSON object with one of these keys: the list of all results, or a text. */
#define JQ_RESULTS "results"
#define JQ_PROBLEM "problem"

/* Each program is compiled once, and kept until the process ends. Zeroed, it is empty and ready. */
struct jq_programs {
    struct name_table by_source;
    struct jq_state **states;
    size_t capacity;
    struct arena arena;
};

/* source is as the plan has it, with its {{names}}. */
bool jq_check(const char *source, struct problem *problem);
/* names is a JSON array, with a string for each {{name}} of source in turn. */
void jq_answer(struct jq_programs *programs, const char *source, const char *names,
               struct span reply, struct text *answer);
void jq_answer_problem(const char *problem, struct text *answer);
