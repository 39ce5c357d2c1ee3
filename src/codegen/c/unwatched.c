/* Takes the place of watch.c in a program whose own accesses are not watched. */

static accscope_word block_size(UNUSED const void *start) { return 0; }

int accscope_is_watched(void) { return 0; }
void accscope_host_reads(UNUSED const void *start, UNUSED size_t size, UNUSED void *code) {}
void accscope_host_will_write(UNUSED const void *start, UNUSED size_t size, UNUSED void *code) {}
void accscope_host_has_written(UNUSED const void *start, UNUSED size_t size, UNUSED void *code) {}
