#include "cli/check/findings.h"

#include <stdio.h>

void finding(struct findings *findings, enum verdict verdict, const char *format, ...)
{
    static const char *const words[VERDICTS] = {"ok", "note", "warning", "PROBLEM", "PROBLEM"};
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args), *line = text_one_line(raw);
    va_end(args);
    findings->counts[verdict]++;
    printf("%-8s %s\n", words[verdict], line);
}
