#include "cli/audit/audit.h"
#include "cli/check/findings.h"

enum { SEARCH_MS = 1000 };

void check_values(struct findings *findings, struct event_base *loop, const struct ruleset *rules)
{
    g_auto(Audit) audit = {0};
    g_autoptr(GError) error = NULL;
    struct audit_options options = {.rules_only = true, .skips_staleness = true, .search_ms = SEARCH_MS};
    if (!audit_run(&audit, loop, rules, &options, &error)) {
        finding(findings, VERDICT_NOTE, "the rules were not compared with cached values: %s", error->message);
        return;
    }
    for (guint i = 0; i < audit.families->len; i++) {
        const struct family *family = audit.families->pdata[i];
        g_autofree char *title = family_title(family);
        if (family->verdict <= FAMILY_INCOMPLETE && family->claims->len)
            finding(findings, family->verdict == FAMILY_WRONG ? VERDICT_PROBLEM : VERDICT_WARNING,
                    "rule %s, keys '%s': %s; `unstale audit` gives the evidence and a rule that fits",
                    ((struct claim *)family->claims->pdata[0])->rule->name, title,
                    (char *)family->notes->pdata[family->notes->len - 1]);
    }
}
