#pragma once

/* Declares a string with the text of a file. The Makefile must list that file among the object's prerequisites. */
#define EMBED(name, path)                                                                                              \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path                   \
            "\"\n.byte 0\n.popsection");                                                                               \
    extern const char(name)[]
