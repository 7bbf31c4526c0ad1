// Times what `frames` in rust.rs does, through the XDS plugin. Arguments: LIBRARY SCAN THREADS

#include <pthread.h>
#include <stdint.h>

#include "../tests/xds.h"
#include "clock.h"

static int nx, ny, frames, threads;

static void check(int error) {
    if (error) {
        exit(1);
    }
}

static void *read_share(void *first) {
    int *data = malloc(sizeof(int) * nx * ny), info[1024], error;
    for (int frame = 1 + (intptr_t)first; frame <= frames; frame += threads) {
        plugin_get_data(&frame, &nx, &ny, data, info, &error);
        check(error);
    }
    free(data);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4 || (threads = atoi(argv[3])) < 1) {
        return 2;
    }
    load_plugin(argv[1]);
    double seconds = 0;
    for (int run = 0; run < 2; run++) {
        int info[1024], error, nbytes;
        float qx, qy;
        pthread_t ids[threads];
        double start = now();
        plugin_open(argv[2], info, &error);
        check(error);
        plugin_get_header(&nx, &ny, &nbytes, &qx, &qy, &frames, info, &error);
        check(error);
        for (intptr_t i = 0; i < threads; i++) {
            check(pthread_create(&ids[i], NULL, read_share, (void *)i));
        }
        for (int i = 0; i < threads; i++) {
            check(pthread_join(ids[i], NULL));
        }
        plugin_close(&error);
        seconds = now() - start;
    }
    printf("%.6f %d\n", seconds, frames);
    return 0;
}
