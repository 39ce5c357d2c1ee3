// Each kernel that includes this is faulty when FAULTY is defined, and otherwise its own sound twin.
// A comment of the form `// KIND: WORDS` marks the line of its finding, and quotes part of the message.

#ifdef FAULTY
#define EITHER(faulty, sound) faulty
#else
#define EITHER(faulty, sound) sound
#endif

#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
