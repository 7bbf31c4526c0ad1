// Times what `read` in rust.rs does, through the C interface. Arguments: SCAN SIDE THREADS

#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "h5frames.h"

static void check(h5frames_status status) {
    if (status != H5FRAMES_OK) {
        fprintf(stderr, "%s\n", h5frames_last_error());
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc != 4) {
        return 2;
    }
    const char *source = argv[1];
    h5frames_options options = {.threads = atoi(argv[3])};
    h5frames_selection selection = {.size = {atoi(argv[2]), atoi(argv[2])}, .dtype = H5FRAMES_FLOAT32};
    double seconds = 0, sample = 0;
    for (int run = 0; run < 2; run++) {
        double start = now();
        h5frames_scan *scan;
        h5frames_output output;
        check(h5frames_open_sources(&source, 1, &options, &scan));
        check(h5frames_get_output(scan, &selection, &output));
        float *pixels = malloc(output.bytes);
        check(h5frames_read(scan, &selection, pixels, output.bytes, NULL));
        h5frames_close(scan);
        seconds = now() - start;

        sample = 0;
        for (size_t back = 0, len = output.bytes / sizeof *pixels; back < len && back < 1009000;
             back += 1009) {
            sample += pixels[len - 1 - back];
        }
        free(pixels);
    }
    printf("%.6f %.0f\n", seconds, sample);
    return 0;
}
