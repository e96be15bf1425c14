/* handout.h: the files through which people and programs find a running practice fleet. */
#pragma once

#include <jansson.h>

#include "drill/supervisor/practice.h"

/* Writes plan.yaml, the fleet's plan filled in, and fleet.json. Then prints the latter as one
 * line, or what to try next. */
int handout_publish(const struct practice *fleet, bool as_json, struct error *err);
/* The same for any fleet, given its description, but with no words for people. */
int handout_write(const char *folder, const char *plan, const json_t *description, bool as_json,
                  struct error *err);
