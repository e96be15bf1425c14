/* sections.h: the key tables of the plan's core sections. */
#pragma once

#include "model/keys.h"

extern const struct section plan_section;
/* Only the keys that say where a plan's runs are kept. */
extern const struct section whereabouts_section;
/* pace_keys.c */
extern const struct section drain_section, warmup_section, pace_section, traffic_section;
/* gate_keys.c */
extern const struct section restart_section, identity_section, probe_section, guard_section,
    pressure_section, membership_section, errors_section, test_section;

/* The pace keys that have another default during recover; ends with a NULL name. */
extern const struct pair recover_defaults[];
