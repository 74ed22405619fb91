#pragma once

#include "cli/audit/examiner.h"

/* Finds out from its first pending entries what they are made of. It takes over those of the `others` that turn out to
 * be of the same kind. */
bool family_learn(struct family *family, const struct examiner *examiner, const GPtrArray *others, GError **error);
