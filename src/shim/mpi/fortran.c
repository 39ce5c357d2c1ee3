/* Brings MPI's calls from Fortran to the wrappers that follow this in one translation unit.
 *
 * An MPI library implements its Fortran routines, in a shared library of their own, by calling its C
 * functions. MPICH's call those by the names that the wrappers have. Open MPI's use the profiling
 * interface, so their references are bound again. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

enum { MAX_BINDINGS = 8 };

/* The code of the libraries that hold the Fortran routines. */
static struct {
    uintptr_t start, end;
} bindings[MAX_BINDINGS];
static int binding_count;

static int is_in_bindings(uintptr_t code) {
    for (int at = 0; at < binding_count; at++)
        if (code >= bindings[at].start && code < bindings[at].end) return 1;
    return 0;
}

/* Whether a function is in the same executable or library as this one. */
static int is_beside_this(void *function) {
    Dl_info theirs, ours;
    return dladdr(function, &theirs) && dladdr(&binding_count, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/* The value of a tag in a dynamic section. Some loaders leave an address there relative to `base`. */
static uintptr_t dynamic_value(const ElfW(Dyn) *entry, long tag, uintptr_t base) {
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
    return entry->d_tag == DT_NULL ? 0 : entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
}

/* Points the references to `PMPI_Name` in one table of relocations at the wrapper `MPI_Name`. */
static void rebind(const ElfW(Dyn) *dynamic, uintptr_t base, long table_tag, long size_tag) {
    const ElfW(Sym) *symbols = (void *)dynamic_value(dynamic, DT_SYMTAB, base);
    const char *names = (void *)dynamic_value(dynamic, DT_STRTAB, base);
    const ElfW(Rela) *table = (void *)dynamic_value(dynamic, table_tag, base);
    for (size_t at = 0; at < dynamic_value(dynamic, size_tag, 0) / sizeof *table; at++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[at].r_info)];
        const char *name = names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || strncmp(name, "PMPI_", 5)) continue;
        void *wrapper = dlsym(RTLD_DEFAULT, name + 1);
        if (!wrapper || !is_beside_this(wrapper)) continue;
        uintptr_t slot = base + table[at].r_offset, page = sysconf(_SC_PAGESIZE);
        if (!mprotect((void *)(slot & -page), page, PROT_READ | PROT_WRITE)) *(void **)slot = wrapper;
    }
}

static int adopt_bindings(struct dl_phdr_info *library, size_t size, void *unused) {
    const char *slash = strrchr(library->dlpi_name, '/'), *name = slash ? slash : library->dlpi_name;
    (void)size, (void)unused;
    if (!strstr(name, "libmpi") || !(strstr(name, "fort") || strstr(name, "_mpifh") || strstr(name, "_usempi"))) return 0;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) {
            rebind((void *)start, library->dlpi_addr, DT_JMPREL, DT_PLTRELSZ);
            rebind((void *)start, library->dlpi_addr, DT_RELA, DT_RELASZ);
        } else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && binding_count < MAX_BINDINGS) {
            bindings[binding_count].start = start;
            bindings[binding_count++].end = start + segment->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void find_bindings(void) { dl_iterate_phdr(adopt_bindings, NULL); }

struct search {
    int has_entered;
    void *caller;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *state) {
    struct search *search = state;
    int is_inside = is_in_bindings(_Unwind_GetIP(frame));
    search->has_entered |= is_inside;
    if (is_inside || !search->has_entered) return _URC_NO_REASON;
    search->caller = (void *)_Unwind_GetIP(frame);
    return _URC_END_OF_STACK;
}

int accscope_is_watched(void);

/* Where the program has called MPI, for a wrapper that returns to `code`. Only a check asks for that. */
static void *users_code(void *code) {
    struct search search = {0, code};
    if (is_in_bindings((uintptr_t)code) && accscope_is_watched()) _Unwind_Backtrace(visit_frame, &search);
    return search.caller;
}

#define CALLER users_code(__builtin_return_address(0))
