// Loads the plugin as XDS does: by its path, with no header.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void (*plugin_open)(const char *master, int info[1024], int *error);
static void (*plugin_get_header)(int *nx, int *ny, int *nbytes, float *qx, float *qy, int *frames,
                                 int info[1024], int *error);
static void (*plugin_get_data)(int *frame, int *nx, int *ny, int *data, int info[1024], int *error);
static void (*plugin_close)(int *error);

#define LOOK_UP(library, name) (*(void **)&name = dlsym(library, #name))

static void *load_plugin(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library || !LOOK_UP(library, plugin_open) || !LOOK_UP(library, plugin_get_header) ||
        !LOOK_UP(library, plugin_get_data) || !LOOK_UP(library, plugin_close)) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return library;
}
