int accscope_first_chunk(accscope_word *operands, long loop_count);
int accscope_next_chunk(accscope_word *operands);
int accscope_is_chunk(void);
struct accscope_bounds { long accscope_start_offset, accscope_end_offset, accscope_length; };
void accscope_find_chunk(long, long, long, long, struct accscope_bounds *);
