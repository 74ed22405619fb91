#pragma once

/*
 * For the path that each row takes, where calls and saved registers would cost more than the work: its steps are
 * merged into their callers, and what few rows need is kept out of them.
 */
#define HOT __attribute__((always_inline)) inline
#define RARE __attribute__((noinline))
