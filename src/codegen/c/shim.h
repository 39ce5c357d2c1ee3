typedef unsigned long accscope_word;
int accscope_request(unsigned directive, accscope_word *operands, unsigned count);
void accscope_resume(unsigned directive);
void accscope_leave(int *block);
