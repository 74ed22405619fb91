/* What can happen to the simulated servers. Each acts on a random key, or on the server that has it. */
#pragma once

#include "tests/simulation/redis/server.h"

struct redis_fault {
    const char *name;
    void (*run)(struct network *network, unsigned key);
};

extern const struct redis_fault REDIS_FAULTS[];
extern const size_t REDIS_FAULT_COUNT;

/* Ends what lasts: refusals and reshards. */
void faults_heal(struct network *network);
