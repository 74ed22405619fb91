/* A stream's lookup thread: it resolves the chunks of a struct lookup_queue, and keeps the snapshots between them. */
#pragma once

void *lookup_thread_run(void *queue);
