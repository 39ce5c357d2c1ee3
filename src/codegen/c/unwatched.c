/* Takes the place of watch.c in a program whose own accesses are not watched. */

static accscope_word block_size(UNUSED const void *start) { return 0; }
