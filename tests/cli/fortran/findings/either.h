! A program that includes this is faulty when FAULTY is defined, and otherwise its own sound twin.
#ifdef FAULTY
#define EITHER(faulty, sound) faulty
#else
#define EITHER(faulty, sound) sound
#endif
