/* Loads OpenCL for itself, so that no preloaded function is called. */

#include <dlfcn.h>
#include <stddef.h>

int main(void) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW), *platform;
    int (*platforms)(unsigned, void **, unsigned *) = (int (*)(unsigned, void **, unsigned *))dlsym(library, "clGetPlatformIDs");
    int (*finish)(void *) = (int (*)(void *))dlsym(library, "clFinish");
    platforms(1, &platform, NULL);
    return finish(NULL) == 0; /* refused */
}
